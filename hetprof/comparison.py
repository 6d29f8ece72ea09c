"""Models side by side, cross-validated on the same folds."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetprof.errors import InputError
from hetprof.fitting import chosen_labels, train
from hetprof.messages import logger, quiet
from hetprof.models import get_model
from hetprof.prepared import Dataset, as_dataset
from hetprof.profiler import Profiler
from hetprof.tables import Source
from hetprof.threads import use_one_thread_if_forked
from hetprof.training import distributed, splits
from hetprof.training.loop import Job
from hetprof.training.metrics import BASELINES, Outcome, score_table
from hetprof.training.targets import Targets


def compare(
    data: Dataset,
    models: Sequence[str | Profiler] | None = None,
    *,
    users: Source | None = None,
    folds: int = 5,
    **parameters: Any,
) -> pd.DataFrame:
    """A row per target and model, scored on every labelled user, with the mean `fit_seconds` of a fold.

    A model is a name, a name with a preset such as "hgat:paper", or a `Profiler`. The baselines are always
    included. `parameters` are those of `Profiler`, for the models given by name; `targets` and `seed` hold for all.
    """
    if folds < 2:
        raise InputError(f"folds must be 2 or more, not {folds}.")
    use_one_thread_if_forked()
    data, shared = as_dataset(data).with_labels(users), Profiler(**parameters).recipe()
    graph = data.behaviour
    if not models:
        models = ["hgat", *["calendar"] * bool(len(graph.timed_sessions.sources)), "auto"]
    profilers = dict(_named(model, parameters) for model in [*BASELINES, *models])
    recipes = {name: profiler.recipe() for name, profiler in profilers.items()}
    numbers, labels = chosen_labels(data, shared.targets)
    # Folds share one set of classes and one scale, so that their predictions can be scored together.
    targets = Targets.infer(shared.targets, labels)
    fold_of = np.argsort(np.argsort(splits.lottery(labels.index, shared.seed, "fold"))) % folds
    for recipe in recipes.values():
        get_model(recipe.model)(recipe.model_settings(), targets).check(graph)

    outcomes, seconds = {}, {}
    for name, recipe in recipes.items():
        logger.info(f"Cross-validating {name}.")
        start, parts = time.perf_counter(), []
        for fold in range(folds):
            known = fold_of != fold
            model = get_model(recipe.model)(recipe.model_settings(), targets)
            size = model.settings.validation_size
            learning = splits.learning_labels(targets, numbers[known], labels[known], recipe.seed, size)
            with quiet():
                predictor, _ = train(
                    model, graph, learning, Job(recipe.seed, distributed.pick_device(recipe.device)), recipe.balanced
                )
            parts.append(predictor.outcomes(predictor.scores(graph, numbers[~known])))
        seconds[name] = (time.perf_counter() - start) / folds
        outcomes[name] = [_joined(of_target) for of_target in zip(*parts, strict=True)]
    table = score_table(outcomes, targets.encode(labels)[np.argsort(fold_of, kind="stable")])
    return table.assign(fit_seconds=table.model.map(seconds))


def _named(model: str | Profiler, parameters: dict[str, Any]) -> tuple[str, Profiler]:
    if isinstance(model, Profiler):
        changes = " ".join(f"{key}={value}" for key, value in (model.settings or {}).items())
        return f"{':'.join(filter(None, (model.model, model.preset)))} {changes}".strip(), model
    if model in BASELINES:
        return model, Profiler(model, seed=parameters.get("seed", 0))
    name, _, preset = model.partition(":")
    return model, Profiler(name, **parameters).set_params(preset=preset or parameters.get("preset"))


def _joined(outcomes: Sequence[Outcome]) -> Outcome:
    predicted, spread = np.concatenate([o.predicted for o in outcomes]), np.concatenate([o.spread for o in outcomes])
    return Outcome(outcomes[0].target, predicted, spread)
