"""Models side by side, cross-validated on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from hetprof.assessing import assess, cross_validate
from hetprof.errors import InputError
from hetprof.experiment import FOLDS, Experiment
from hetprof.fitting import train
from hetprof.messages import logger, quiet
from hetprof.models import get_model
from hetprof.models.predictor import Predictor
from hetprof.prepared import Dataset, as_dataset
from hetprof.profiler import Profiler
from hetprof.recipe import Recipe
from hetprof.tables import Source
from hetprof.threads import use_one_thread_if_forked
from hetprof.training.job import Job
from hetprof.training.metrics import BASELINES, score_table
from hetprof.training.splits import Cohort


def compare(
    data: Dataset,
    models: Sequence[str | Profiler] | None = None,
    *,
    users: Source | None = None,
    folds: int = FOLDS,
    **parameters: Any,
) -> pd.DataFrame:
    """A row per target and model, scored on every labelled user, with the mean `fit_seconds` of a fold.

    A model is a name, a name with a preset such as "hgat:paper", or a `Profiler`. The baselines are always
    included. `parameters` are those of `Profiler`, for the models given by name. `targets`, `seed` and `group` hold for
    all. With `split` or `test_from`, the models are scored on those test users, in the place of folds.
    """
    if folds < 2:
        raise InputError(f"folds must be 2 or more, not {folds}.")
    use_one_thread_if_forked()
    data, shared = as_dataset(data).with_labels(users), Profiler(**parameters).recipe()
    if not models:
        models = ["hgat", *["calendar"] * bool(len(data.behaviour.timed_sessions.sources)), "auto"]
    recipes = {name: profiler.recipe() for name, profiler in (_named(m, parameters) for m in [*BASELINES, *models])}
    for name, recipe in recipes.items():
        for option in ("group", "split", "test_from"):
            if getattr(recipe, option) not in (None, getattr(shared, option)):
                raise InputError(f"All models share their splits, so give {option} to compare, and not to {name}.")
    # Folds share one set of classes and one scale, so that their predictions can be scored together.
    experiment = Experiment.of(shared, data, cross_validates=True)
    for recipe in recipes.values():
        get_model(recipe.model)(recipe.model_settings(), experiment.targets).check(experiment.reference)
    if not experiment.cross_validates and not len(experiment.testers):
        raise InputError(f"--split {shared.split} says 'test' for no labelled user, so there is nobody to compare on.")

    assessments, seconds = [], {}
    for name, recipe in recipes.items():
        logger.info(f"{'Cross-validating' if experiment.cross_validates else 'Fitting'} {name}.")
        train_on = partial(_train, name, recipe, experiment)
        start = time.perf_counter()
        if experiment.cross_validates:
            assessments.append(cross_validate(experiment, train_on, folds, shared.seed))
        else:
            assessments.append(assess(train_on(experiment.learners), experiment.graph, experiment.testers))
        seconds[name] = (time.perf_counter() - start) / (folds if experiment.cross_validates else 1)
    outcomes = {name: own for assessment in assessments for name, own in assessment.outcomes.items()}
    table = score_table(replace(assessments[0], outcomes=outcomes).evaluations())
    return table.assign(fit_seconds=table.model.map(seconds))


def _train(name: str, recipe: Recipe, experiment: Experiment, learners: Cohort) -> dict[str, Predictor]:
    model = get_model(recipe.model)(recipe.model_settings(), experiment.targets)
    labels = learners.learning(experiment.targets, recipe.seed, model.settings.validation_size)
    job = Job(recipe.seed, recipe.device)
    with quiet():
        return {name: train(model, experiment.reference, labels, job, recipe.balanced).predictor}


def _named(model: str | Profiler, parameters: dict[str, Any]) -> tuple[str, Profiler]:
    if isinstance(model, Profiler):
        changes = " ".join(f"{key}={value}" for key, value in (model.settings or {}).items())
        return f"{':'.join(filter(None, (model.model, model.preset)))} {changes}".strip(), model
    if model in BASELINES:
        return model, Profiler(model, seed=parameters.get("seed", 0))
    name, _, preset = model.partition(":")
    return model, Profiler(name, **parameters).set_params(preset=preset or parameters.get("preset"))
