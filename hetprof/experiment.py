"""Who a fit learns from, who it is scored on, and which events it may see."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.leaks import check_for_leaks
from hetprof.graph.names import find
from hetprof.messages import logger
from hetprof.prepared import Dataset, active_labels
from hetprof.recipe import Recipe
from hetprof.training.auc import FEWEST_IN_CLASS
from hetprof.training.splits import FEWEST_GROUPS, TEST_SIZE, TRAIN, Cohort, read_roles
from hetprof.training.targets import MIN_LABELS, Targets, choose, learnable

FOLDS = 5
FEWEST_TO_TEST = 80
"""With fewer test users, an AUC's interval is over a quarter wide."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """The users and events of one fit, split as its recipe says."""

    reference: BehaviourGraph
    """What the models are fitted on."""
    behaviour: BehaviourGraph
    """All the data's users, with all their events. Without `test_from` it is the reference."""
    targets: Targets
    learners: Cohort
    """Numbered as in `reference`."""
    testers: Cohort
    """Numbered as in `behaviour`."""
    cross_validates: bool

    @classmethod
    def of(cls, recipe: Recipe, data: Dataset, cross_validates: bool = False) -> "Experiment":
        """Where the recipe names no test users, `cross_validates` keeps none back, however many there are."""
        chosen = _chosen_targets(recipe, data)
        cohort = _cohort(recipe, data, list(choose(chosen, list(data.labels.columns))))
        reference = behaviour = data.behaviour
        if recipe.test_from:
            reference, learners, testers = _split_in_time(recipe, data, cohort)
            behaviour = data.in_terms_of(reference, data.schema)
        else:
            is_test = cohort.is_test(recipe.seed, TEST_SIZE if recipe.test_size is None else recipe.test_size)
            if not recipe.split and (cross_validates or _is_too_small(recipe, chosen, cohort[~is_test])):
                nobody = cohort[np.zeros(len(cohort), bool)]
                return cls(behaviour, behaviour, Targets.infer(chosen, cohort.labels), cohort, nobody, True)
            learners = cohort[~is_test]
            testers = cohort[is_test]
        return cls(reference, behaviour, Targets.infer(chosen, learners.labels), learners, testers, False)


def _chosen_targets(recipe: Recipe, data: Dataset) -> list[str]:
    """By default, every label column that can be learned, and does not describe the splits."""
    splitting = {data.user_column(name).name for name in (recipe.group, recipe.split) if name}
    columns = list(data.labels.columns)
    if not recipe.targets:
        _, labels = active_labels(data.behaviour, data.labels.drop(columns=list(splitting), errors="ignore"))
        faults = {name: fault for name, fault in learnable(labels).items() if fault}
        if faults and len(faults) == labels.shape[1]:
            raise next(iter(faults.values()))
        for name, fault in faults.items():
            logger.warning(f"{name} is left out. {fault}")
        return list(choose(None, [name for name in labels.columns if name not in faults]))
    for name in splitting & choose(recipe.targets, columns).keys():
        raise InputError(f"{name!r} decides the splits, so it cannot be a target too.")
    return recipe.targets


def _cohort(recipe: Recipe, data: Dataset, columns: list[str]) -> Cohort:
    """The users who have events, features or links, and a label for some target."""
    labels = data.labels[columns].dropna(how="all")
    users, active = active_labels(data.behaviour, labels)
    if len(active) < len(labels):
        logger.info(f"{len(labels) - len(active):,} labelled users have no events, and are left out.")
    check_for_leaks(data.behaviour, users, active, data.schema)
    group = data.user_column(recipe.group) if recipe.group else None
    roles = read_roles(data.user_column(recipe.split)) if recipe.split else None
    cohort = Cohort.of(users, active, group, roles)
    if len(cohort) < len(active):
        logger.info(f"{len(active) - len(cohort):,} labelled users have no {recipe.split}, and are left out.")
    if cohort.roles is not None and TRAIN not in cohort.roles:
        raise InputError(f"--split {recipe.split} says 'train' for no labelled user.")
    return cohort


def _is_too_small(recipe: Recipe, chosen: list[str], learners: Cohort) -> bool:
    """Whether the default test split would tell too little, going by the other users, and folds would tell more."""
    labels = learners.labels
    if recipe.test_size is not None or min(labels.count()) < MIN_LABELS or len(set(learners.keys)) < 2 * FEWEST_GROUPS:
        return labels.count().min() < MIN_LABELS and recipe.test_size is None
    in_test = TEST_SIZE / (1 - TEST_SIZE)
    for target in Targets.infer(chosen, labels):
        values = pd.Series(target.encode(labels[target.name]), learners.keys).dropna()
        if values.index.nunique() * in_test < FEWEST_TO_TEST:
            return True
        if target.classes:
            others = values[values != values.mode()[0]].index.nunique()
            if FEWEST_IN_CLASS <= others < 2 * FEWEST_IN_CLASS / in_test:
                return True
    return False


def _split_in_time(recipe: Recipe, data: Dataset, cohort: Cohort) -> tuple[BehaviourGraph, Cohort, Cohort]:
    """The graph of the earlier events, its labelled users, and those who were first seen later."""
    behaviour = data.behaviour
    times = behaviour.log.session_time[behaviour.timed_sessions.sources]
    if not len(times):
        raise InputError("--test-from needs timestamps, and these events have none.")
    if not times.min() < np.datetime64(recipe.test_start) <= times.max():
        first, last = (pd.Timestamp(moment) for moment in (times.min(), times.max()))
        raise InputError(f"--test-from {recipe.test_from} must lie within the log, which is from {first} to {last}.")
    reference = data.until(recipe.test_start - timedelta(seconds=1))
    earlier_numbers = find(behaviour.log.user_ids.take(cohort.users), reference.log.user_ids)
    is_earlier = earlier_numbers >= 0
    is_new = ~np.isin(cohort.groups, cohort.groups[is_earlier])
    if joined := np.count_nonzero(~is_earlier & ~is_new):
        logger.info(f"{joined:,} later users are of a {recipe.group} that was seen earlier, and are left out.")
    if not is_new.any():
        raise InputError(f"No labelled user is first seen from {recipe.test_from} on. Choose an earlier --test-from.")
    learners = Cohort(earlier_numbers, cohort.labels, cohort.keys)[is_earlier]
    return reference, learners, cohort[is_new]
