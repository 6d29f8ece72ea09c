"""Models side by side, cross-validated on the same folds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetprof.assessing import assess, cross_validate
from hetprof.assignments import pairs, with_assignments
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
from hetprof.threads import one_thread_for_blas, use_one_thread_if_forked
from hetprof.training.job import Job, SharedWork
from hetprof.training.metrics import BASELINES, score_table
from hetprof.training.splits import Cohort


@one_thread_for_blas()
def compare(
    data: Dataset,
    models: Sequence[str | Profiler] | None = None,
    *,
    users: Source | None = None,
    folds: int = FOLDS,
    **parameters: Any,
) -> pd.DataFrame:
    """Cross-validate models on the same folds, beside the baselines.

    Parameters
    ----------
    data : Dataset
    models : list of str or Profiler, optional
        A name may have a preset and settings after colons, as in "hgat:paper" or "hgat:width=16". By default
        hgat, calendar and auto. `majority`, `linear` and `trees` are always included.
    users : table, optional
        Labels in the place of the data's.
    folds : int, default 5
    **parameters : dict
        Those of `Profiler`, for the models given by name. `targets`, `seed` and `group` hold for all. With
        `split` or `test_from`, the models are scored on those test users, in the place of folds.

    Returns
    -------
    DataFrame
        A row per target and model, scored on every labelled user, with the mean `fit_seconds` of a fold.

    Examples
    --------
    >>> list(hetprof.compare(data, ["hgat:width=16"], targets=["group"], folds=2, epochs=2).model)
    ['majority', 'linear', 'trees', 'hgat:width=16']
    """
    if folds < 2:
        raise InputError(f"folds must be 2 or more, not {folds}.")
    use_one_thread_if_forked()
    data = as_dataset(data).with_labels(users)
    shared = Profiler(**parameters).set_params(settings=None).recipe()
    if not models:
        models = ["hgat", "calendar", "auto"] if data.behaviour.census.has_times else ["hgat", "auto"]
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

    contest = _Contest(experiment, recipes)
    if experiment.cross_validates:
        logger.info(f"Cross-validating {', '.join(recipes)}.")
        assessment = cross_validate(experiment, contest.train, folds, shared.seed)
    else:
        logger.info(f"Fitting {', '.join(recipes)}.")
        assessment = assess(contest.train(experiment.learners), experiment.behaviour, experiment.testers)
    table = score_table(assessment.evaluations())
    return table.assign(fit_seconds=[np.mean(contest.seconds[name]) for name in table.model])


class _Contest:
    """Trains every model on the same users. What several of them need is computed once, and timed for each."""

    def __init__(self, experiment: Experiment, recipes: dict[str, Recipe]) -> None:
        self.experiment = experiment
        self.recipes = recipes
        self.seconds: dict[str, list[float]] = {name: [] for name in recipes}

    def train(self, learners: Cohort) -> dict[str, Predictor]:
        shared_by_seed: defaultdict[int, SharedWork] = defaultdict(SharedWork)
        predictors = {}
        for name, recipe in self.recipes.items():
            shared = shared_by_seed[recipe.seed]
            shared.asked.clear()
            done_earlier = dict(shared.seconds)
            start = time.perf_counter()
            predictors[name] = self._train_one(recipe, learners, Job(recipe.seed, recipe.device, shared=shared))
            saved = sum(done_earlier.get(key, 0) for key in shared.asked)
            self.seconds[name].append(time.perf_counter() - start + saved)
        return predictors

    def _train_one(self, recipe: Recipe, learners: Cohort, job: Job) -> Predictor:
        targets = self.experiment.targets
        model = get_model(recipe.model)(recipe.model_settings(), targets)
        labels = learners.learning(targets, recipe.seed, model.settings.validation_size)
        with quiet():
            return train(model, self.experiment.reference, labels, job, recipe.balanced).predictor


def _named(model: str | Profiler, parameters: dict[str, Any]) -> tuple[str, Profiler]:
    if isinstance(model, Profiler):
        changes = " ".join(f"{key}={value}" for key, value in (model.settings or {}).items())
        return f"{':'.join(filter(None, (model.model, model.preset)))} {changes}".strip(), model
    if model in BASELINES:
        return model, Profiler(model, seed=parameters.get("seed", 0))
    return model, profiler_named(model, **parameters)


def profiler_named(description: str, **parameters: Any) -> Profiler:
    """From a model's name, with a preset or settings after colons, as in "hgat:paper:width=16"."""
    name, *parts = description.split(":")
    presets = [part for part in parts if part and "=" not in part]
    if len(presets) > 1:
        raise InputError(f"{description!r} names two presets. A setting is written KEY=VALUE, as in hgat:width=16.")
    if presets:
        parameters["preset"] = presets[0]
    assignments = pairs([part for part in parts if "=" in part], "--model")
    settings = with_assignments(parameters.pop("settings", None) or {}, assignments)
    return Profiler(name, settings=settings or None, **parameters)
