"""From prepared data and a recipe to a run."""

import platform
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hetprof.assessing import assess, cross_validate
from hetprof.errors import InputError
from hetprof.experiment import FOLDS, Experiment
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.messages import logger
from hetprof.models import Model, get_model
from hetprof.models.cross_validated import CrossValidated, fit_once
from hetprof.models.predictor import Predictor
from hetprof.models.view_matrices import ViewModel
from hetprof.origin import Origin
from hetprof.prepared import Dataset
from hetprof.recipe import Recipe
from hetprof.run import Run
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.threads import in_background, one_thread_for_blas
from hetprof.training import distributed
from hetprof.training.assessment import VALIDATION, Assessment
from hetprof.training.checkpoints import Checkpoints
from hetprof.training.class_scores import class_table
from hetprof.training.job import Job
from hetprof.training.metrics import BASELINES, score_table
from hetprof.training.settings import Settings
from hetprof.training.splits import Cohort
from hetprof.training.targets import Labels, Targets

_LIBRARIES = ("hetprof", "dgl", "torch", "numpy", "pandas", "scikit-learn", "lightgbm", "gensim", "duckdb")


@one_thread_for_blas()
def fit_run(recipe: Recipe, data: Dataset, checkpoint_folder: Path | None = None) -> Run:
    """Train the model and its baselines, and score them. Without labels, learn embeddings."""
    if data.labels.columns.empty and not (recipe.targets or recipe.group or recipe.split or recipe.test_from):
        return _fit_without_labels(recipe, data, checkpoint_folder)
    experiment = Experiment.of(recipe, data)
    reference = experiment.reference
    targets = experiment.targets
    testers = experiment.testers
    settings = recipe.model_settings()
    get_model(recipe.model)(settings, targets).check(reference)
    learning = experiment.learners.learning(targets, recipe.seed, settings.validation_size)
    job = _job(recipe, reference, learning, checkpoint_folder)
    scoring = (
        f"scoring it by {FOLDS}-fold cross-validation" if experiment.cross_validates else f"testing on {len(testers):,}"
    )
    logger.info(
        f"Fitting {recipe.model} with {len(learning.users):,} labelled users "
        f"({learning.validates.sum():,} of them validate), and {scoring}."
    )
    is_tested = bool(np.isfinite(targets.encode(testers.labels)).any())
    shows_validation = not is_tested and not experiment.cross_validates
    trained = _train_with_baselines(recipe, targets, reference, learning, job, shows_validation)
    predictors = {name: own.predictor for name, own in trained.items()}

    def train_fold(learners: Cohort) -> dict[str, Predictor]:
        labels = learners.learning(targets, recipe.seed, settings.validation_size)
        fitted = _train_with_baselines(recipe, targets, reference, labels, Job(recipe.seed, job.device), False)
        return {name: own.predictor for name, own in fitted.items()}

    if experiment.cross_validates:
        logger.info("Cross-validating, since a test split would be too small to tell. --test-size keeps one instead.")
        assessment = cross_validate(experiment, train_fold, FOLDS, recipe.seed)
    elif is_tested:
        assessment = assess(predictors, experiment.behaviour, testers)
    else:
        assessment = _on_validation_users(trained, reference, learning.validation)
    scored_behaviour = experiment.behaviour if is_tested else reference
    lines = [line for predictor in predictors.values() for line in predictor.model.describe().splitlines()]
    return Run(
        recipe=recipe,
        schema=data.schema,
        origin=Origin.of(data),
        reference=reference,
        predictors=predictors,
        learned=Pseudonyms.of(reference.log.user_ids.take(learning.users)),
        scored=Pseudonyms.of(scored_behaviour.log.user_ids.take(assessment.users)),
        predictions=assessment,
        metrics=score_table(assessment.evaluations()),
        class_metrics=class_table(assessment.evaluations()),
        history=predictors[recipe.model].model.history,
        notes="\n".join(dict.fromkeys(lines)),
        versions=_versions(),
    )


def _fit_without_labels(recipe: Recipe, data: Dataset, checkpoint_folder: Path | None) -> Run:
    from hetprof.models.neural import NeuralModel

    if recipe.model == "auto":
        settings = (recipe.settings or {}).get("member_settings", {}).get("hgat")
        recipe = recipe.model_copy(update={"model": "hgat", "settings": settings})
    behaviour = data.behaviour
    kind = get_model(recipe.model)
    given = ({} if recipe.preset else kind.settings_type.without_labels) | (recipe.settings or {})
    model = kind(kind.settings_type.resolve(recipe.preset, given, recipe.epochs), Targets())
    if not isinstance(model, NeuralModel):
        raise InputError(
            f"There are no labels, and {recipe.model} learns from nothing else. Give a users table with a label "
            "column to prepare or to fit --users; or for embeddings alone, fit a graph model such as hgat."
        )
    model.check(behaviour)
    nobody = Labels(np.zeros(0, int), np.zeros((0, 0)), np.zeros(0, bool), np.zeros(0, int))
    job = _job(recipe, behaviour, nobody, checkpoint_folder)
    logger.info(
        f"There are no labels, so {recipe.model} learns embeddings from behaviour alone. "
        "To predict, give labels with --users."
    )
    model.fit_without_labels(behaviour, job)
    return Run(
        recipe=recipe,
        schema=data.schema,
        origin=Origin.of(data),
        reference=behaviour,
        predictors={model.name: Predictor.without_targets(model)},
        learned=Pseudonyms(),
        scored=Pseudonyms(),
        predictions=Assessment.of_nobody(),
        metrics=score_table([]),
        class_metrics=class_table([]),
        history=model.history,
        notes=model.describe(),
        versions=_versions(),
    )


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


class Trained(NamedTuple):
    """A calibrated model, with its scores for the validation users."""

    predictor: Predictor
    validation_scores: np.ndarray
    """Uncalibrated, and from before the model learned those users' labels."""


def train(model: Model, behaviour: BehaviourGraph, labels: Labels, job: Job, balanced: bool) -> Trained:
    """Fit, finish and calibrate. Under torchrun, only networks need more than one rank."""

    def train_here() -> Trained:
        fitted, held_out = fit_once(model, behaviour, labels, job)
        fitted.finish(behaviour, labels, job)
        predictor = Predictor.calibrate(fitted, behaviour, labels, held_out, balanced, job)
        return Trained(predictor, held_out.validation.scores)

    return distributed.from_first_rank(train_here) if isinstance(model, ViewModel) else train_here()


def _train_with_baselines(
    recipe: Recipe, targets: Targets, behaviour: BehaviourGraph, labels: Labels, job: Job, shows_validation: bool
) -> dict[str, Trained]:
    def train_baseline(name: str) -> Trained:
        kind = get_model(name)
        # A baseline whose validation scores are shown must not learn from those users, unless they are out-of-fold.
        settings = Settings.resolve(None, {"refit": not shows_validation or issubclass(kind, CrossValidated)})
        return train(kind(settings, targets), behaviour, labels, job, recipe.balanced and name != "majority")

    baselines: dict[str, Callable[[], Trained]] = {name: partial(train_baseline, name) for name in BASELINES}
    baselines.pop(recipe.model, None)
    if recipe.model == "auto" and distributed.world_size() == 1:
        get_model("linear")  # here, since two threads must not import the same packages at once
        import_module("sklearn.linear_model")
        baselines["linear"] = in_background(baselines["linear"])
    model = get_model(recipe.model)(recipe.model_settings(), targets)
    trained = {model.name: train(model, behaviour, labels, job, recipe.balanced)}
    return trained | {name: result() for name, result in baselines.items()}


def _on_validation_users(trained: dict[str, Trained], behaviour: BehaviourGraph, labels: Labels) -> Assessment:
    outcomes = {}
    for name, (predictor, scores) in trained.items():
        calibrated = predictor.calibrated(scores, behaviour, labels.users)
        outcomes[name] = predictor.outcomes(calibrated, behaviour.event_counts[labels.users])
    return Assessment(VALIDATION, labels.users, labels.values, labels.groups, np.zeros_like(labels.users), outcomes)


def _job(recipe: Recipe, behaviour: BehaviourGraph, labels: Labels, checkpoint_folder: Path | None) -> Job:
    fingerprint = _fingerprint(recipe, behaviour, labels) if checkpoint_folder else ""
    return Job(recipe.seed, recipe.device, Checkpoints(checkpoint_folder, fingerprint))


def _fingerprint(recipe: Recipe, behaviour: BehaviourGraph, labels: Labels) -> str:
    log = behaviour.log
    circumstances = [recipe.model_dump_json(), distributed.world_size(), log.as_of, behaviour.neighbour_count]
    checksum = zlib.crc32(repr(circumstances).encode())
    arrays = [labels.users, labels.values, labels.validates, labels.groups, *log.state().values()]
    arrays += [array for column in behaviour.items.fields.values() for array in (column.cells, column.tokens.sources)]
    arrays += [feature.values for part in (log.event_features, log.user_features) for feature in part.values()]
    for array in arrays:
        if isinstance(array, np.ndarray):
            checksum = zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data, checksum)
    return f"{checksum:08x}"
