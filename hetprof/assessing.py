"""Predicting for labelled users that the models did not learn from."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from hetprof.experiment import Experiment
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.messages import logger, quiet
from hetprof.models.predictor import Predictor
from hetprof.training.assessment import TEST, Assessment
from hetprof.training.splits import Cohort
from hetprof.training.targets import Targets


def assess(predictors: Mapping[str, Predictor], behaviour: BehaviourGraph, cohort: Cohort) -> Assessment:
    """The models' predictions for the cohort, with its labels."""
    values = _encode(next(iter(predictors.values())).targets, cohort.labels)
    outcomes = {name: predictor.predict(behaviour, cohort.users) for name, predictor in predictors.items()}
    return Assessment(TEST, cohort.users, values, cohort.groups, np.zeros(len(cohort), int), outcomes)


def cross_validate(
    experiment: Experiment, train: Callable[[Cohort], Mapping[str, Predictor]], folds: int, seed: int
) -> Assessment:
    """Each user is scored by the models that `train` makes of the other folds."""
    cohort = experiment.learners
    fold_of = cohort.folds(folds, seed)
    parts = []
    for fold in range(folds):
        with quiet():
            predictors = train(cohort[fold_of != fold])
        parts.append(assess(predictors, experiment.behaviour, cohort[fold_of == fold]))
    return Assessment.of_folds(parts)


def _encode(targets: Targets, labels: pd.DataFrame) -> np.ndarray:
    """A label that no training user has cannot be scored, and is counted."""
    values = targets.encode(labels)
    for target, column in zip(targets, values.T, strict=True):
        if target.name in labels and len(lost := labels[target.name][np.isnan(column)].dropna()):
            logger.warning(
                f"{len(lost):,} held-out users are not scored for {target.name}: "
                f"the model has never seen a label like {lost.iloc[0]!r}."
            )
    return values
