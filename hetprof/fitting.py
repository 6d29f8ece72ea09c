"""From prepared data and a recipe to a run."""

import platform
import zlib
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.leaks import check_for_leaks
from hetprof.messages import logger
from hetprof.models import HeldOut, Model, NeuralModel, get_model
from hetprof.models.cross_validated import CrossValidated
from hetprof.models.predictor import Predictor
from hetprof.models.unfamiliar import UnfamiliarGaps
from hetprof.prepared import Dataset, active_labels
from hetprof.run import Recipe, Run
from hetprof.training import distributed, splits
from hetprof.training.checkpoints import Checkpoints
from hetprof.training.loop import Job
from hetprof.training.metrics import BASELINES, score_table
from hetprof.training.settings import Settings
from hetprof.training.targets import Labels, Targets, choose

_LIBRARIES = ("hetprof", "dgl", "torch", "numpy", "pandas", "scikit-learn", "lightgbm", "gensim", "duckdb")


def fit_run(recipe: Recipe, data: Dataset, checkpoint_folder: Path | None = None) -> Run:
    if data.labels.columns.empty and not recipe.targets:
        return _fit_without_labels(recipe, data, checkpoint_folder)
    graph, settings = data.behaviour, recipe.model_settings()
    users, labels = chosen_labels(data, recipe.targets)
    test = splits.is_test(labels.index, recipe.seed, recipe.test_size)
    targets = Targets.infer(recipe.targets, labels[~test])
    learning = splits.learning_labels(targets, users[~test], labels[~test], recipe.seed, settings.validation_size)
    model = get_model(recipe.model)(settings, targets)
    model.check(graph)
    job = _job(recipe, graph, learning, checkpoint_folder)
    logger.info(
        f"Fitting {recipe.model} on {job.device} with {len(learning.users):,} labelled users "
        f"({learning.held_out.sum():,} of them validate), and testing on {test.sum():,}."
    )
    testing = Labels(users[test], encode_labels(targets, labels[test]), test[test])
    split, held_out = ("test", testing) if np.isfinite(testing.values).any() else ("validation", learning.validation)
    predictors, scores = {}, {}
    predictors[model.name], scores[model.name] = train(model, graph, learning, job, recipe.balanced)
    for name in BASELINES:
        if name not in predictors:
            predictors[name], scores[name] = _train_baseline(name, model, graph, learning, job, recipe.balanced, split)
    model.fitted_members = {}
    if split == "test":
        for name, predictor in predictors.items():
            scores[name] = distributed.sharded(partial(predictor.scores, graph), held_out.users)
    lines = [line for predictor in predictors.values() for line in predictor.model.describe().splitlines()]
    notes = "\n".join(dict.fromkeys(lines))
    run = Run(
        recipe=recipe,
        data=data,
        predictors=predictors,
        learned_from=learning.users,
        split=split,
        held_out=held_out,
        held_out_scores=scores,
        metrics=pd.DataFrame(),
        history=model.history,
        notes=notes,
        versions=_versions(),
    )
    return replace(run, metrics=score_table(run.held_out_outcomes(), held_out.values))


def _fit_without_labels(recipe: Recipe, data: Dataset, checkpoint_folder: Path | None) -> Run:
    if recipe.model == "auto":
        settings = (recipe.settings or {}).get("member_settings", {}).get("hgat")
        recipe = recipe.model_copy(update={"model": "hgat", "settings": settings})
    graph = data.behaviour
    kind = get_model(recipe.model)
    given = ({} if recipe.preset else kind.settings_type.without_labels) | (recipe.settings or {})
    model = kind(kind.settings_type.resolve(recipe.preset, given, recipe.epochs), Targets())
    if not isinstance(model, NeuralModel):
        raise InputError(
            f"There are no labels, and {recipe.model} learns from nothing else. Give a users table with a label "
            "column to prepare or to fit --users; or for embeddings alone, fit a graph model such as hgat."
        )
    model.check(graph)
    nobody = Labels(np.zeros(0, int), np.zeros((0, 0)), np.zeros(0, bool))
    job = _job(recipe, graph, nobody, checkpoint_folder)
    logger.info(
        f"There are no labels, so {recipe.model} learns embeddings from behaviour alone, on {job.device}. "
        "To predict, give labels with --users."
    )
    model.fit_without_labels(graph, job)
    return Run(
        recipe=recipe,
        data=data,
        predictors={model.name: Predictor.without_targets(model)},
        learned_from=nobody.users,
        split="validation",
        held_out=nobody,
        held_out_scores={},
        metrics=pd.DataFrame({"target": [], "model": []}, dtype=str),
        history=model.history,
        notes=model.describe(),
        versions=_versions(),
    )


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def train(
    model: Model, graph: BehaviourGraph, labels: Labels, job: Job, balanced: bool, held_out: HeldOut | None = None
) -> tuple[Predictor, np.ndarray]:
    """The calibrated model, and its scores for the validation users from before it learned their labels.

    `held_out` is given for a model that is fitted already.
    """
    held_out = held_out or model.fit(graph, labels, job)
    predictor = Predictor.calibrate(model, held_out, balanced, UnfamiliarGaps.among(graph, labels.users))
    model.finish(graph, labels, job)
    return predictor, predictor.calibrated(held_out.validation.scores, graph, labels.validation.users)


def _train_baseline(
    name: str, model: Model, graph: BehaviourGraph, labels: Labels, job: Job, balanced: bool, split: str
) -> tuple[Predictor, np.ndarray]:
    kind = get_model(name)
    # A baseline whose validation scores are shown must not learn from those users, unless the scores are out-of-fold.
    settings = Settings.resolve(None, {"refit": split == "test" or issubclass(kind, CrossValidated)})
    baseline, held_out = model.fitted_members.get(name, (None, None))
    if not isinstance(baseline, CrossValidated) or baseline.settings.refit != settings.refit:
        baseline, held_out = kind(settings, model.targets), None
    return train(baseline, graph, labels, job, balanced and name != "majority", held_out)


def chosen_labels(data: Dataset, targets: list[str] | None) -> tuple[np.ndarray, pd.DataFrame]:
    """The users who have events, features or links, and a label for some target, with those labels."""
    labels = data.labels[list(choose(targets, list(data.labels.columns)))].dropna(how="all")
    users, active = active_labels(data.behaviour, labels)
    if len(active) < len(labels):
        logger.info(f"{len(labels) - len(active):,} labelled users have no events, and are left out.")
    check_for_leaks(data.behaviour, users, active, data.schema)
    return users, active


def encode_labels(targets: Targets, labels: pd.DataFrame) -> np.ndarray:
    """For scoring. A label that no training user has cannot be scored, and is counted."""
    if not any(target.name in labels for target in targets):
        raise InputError(f"The users table has none of the run's targets: {', '.join(t.name for t in targets)}.")
    values = targets.encode(labels)
    for target, column in zip(targets, values.T, strict=True):
        if target.name in labels and len(lost := labels[target.name][np.isnan(column)].dropna()):
            logger.warning(
                f"{len(lost):,} held-out users are not scored for {target.name}: "
                f"the model has never seen a label like {lost.iloc[0]!r}."
            )
    return values


def _job(recipe: Recipe, graph: BehaviourGraph, labels: Labels, checkpoint_folder: Path | None) -> Job:
    fingerprint = _fingerprint(recipe, graph, labels) if checkpoint_folder else ""
    return Job(recipe.seed, distributed.pick_device(recipe.device), Checkpoints(checkpoint_folder, fingerprint))


def _fingerprint(recipe: Recipe, graph: BehaviourGraph, labels: Labels) -> str:
    log, checksum = (
        graph.log,
        zlib.crc32(f"{recipe.model_dump_json()} {distributed.world_size()} {graph.log.as_of}".encode()),
    )
    tokens = [array for field in graph.items.fields.values() for array in (field.cells, field.tokens.sources)]
    features = [feature.values for part in (log.event_features, log.user_features) for feature in part.values()]
    for array in (*vars(labels).values(), *log.state().values(), graph.neighbours.sources, *tokens, *features):
        if isinstance(array, np.ndarray):
            checksum = zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data, checksum)
    return f"{checksum:08x}"
