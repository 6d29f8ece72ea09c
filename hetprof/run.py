"""A finished fit: the predictor, its baselines and how it scored. Stored, it holds no user's id, events or labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.habits import Habits
from hetprof.models.predictor import Predictor
from hetprof.origin import Origin
from hetprof.prepared import Dataset
from hetprof.recipe import Recipe
from hetprof.reliance import RelianceProbe
from hetprof.storage import State
from hetprof.tables import Schema
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.values import TEXT
from hetprof.training.assessment import Assessment
from hetprof.training.prevalence import Scored, ShareEstimator
from hetprof.training.verdicts import verdicts


@dataclass(eq=False)
class Measurements:
    """What is measured on the fit's users when it is first needed, and at the latest when the run is saved."""

    habits: Habits | None = None
    share_estimators: dict[str, list[ShareEstimator]] | None = None
    labels_digest: str | None = None
    needed_by: dict[str, str | None] = field(default_factory=dict)
    """For each optional input, the target that relies on it."""


@dataclass(frozen=True, eq=False)
class Run:
    """Everything that a fit made."""

    recipe: Recipe
    schema: Schema
    origin: Origin
    reference: BehaviourGraph
    """What the models were fitted on: the data's graph, or with `test_from` that of its earlier events."""
    predictors: dict[str, Predictor]
    """The model first, then the baselines."""
    learned: Pseudonyms
    """The users whose labels trained, stopped or calibrated the model."""
    scored: Pseudonyms
    predictions: Assessment
    """The held-out users, and what was predicted for them. `assessment` joins their labels to it."""
    metrics: pd.DataFrame
    class_metrics: pd.DataFrame
    history: list[State]
    notes: str
    """What the model chose for itself."""
    versions: dict[str, str]
    measurements: Measurements = field(default_factory=Measurements)
    forgotten: int = 0
    """How many users have been forgotten whose labels it had learned from."""

    @property
    def predictor(self) -> Predictor:
        return self.predictors[self.recipe.model]

    @property
    def split(self) -> str:
        return self.predictions.split

    def verdicts(self) -> list[str]:
        return verdicts(self.metrics, self.recipe.model)

    def check_has_targets(self) -> None:
        if not self.predictor.targets:
            raise InputError("This run was fitted without labels, so it can only embed. Fit again with --users.")

    def memory(self) -> Memory:
        """With links, every model counts a user's neighbours."""
        least = Memory.NOTHING if self.reference.log.links is None else Memory.NEIGHBOURS
        return max(least, self.predictor.model.memory())

    @cached_property
    def data(self) -> Dataset:
        """The fit's prepared data, with its labels."""
        if not self.has_labels:
            raise InputError(
                "A run holds no labels, and those of its fit were not in its prepared data or in a file that is still "
                "there. Give them with --users; in Python, hetprof.load(run, users=...)."
            )
        return self.origin.labelled

    @cached_property
    def has_labels(self) -> bool:
        origin = self.origin
        labelled = self.origin.labelled
        if not all(target.name in labelled.labels for target in self.predictor.targets):
            return False
        # The data's own labels may have the same names as those that the fit was given.
        return not origin.label_source or bool(labelled.label_source) or self.was_fitted_on(labelled.labels)

    @cached_property
    def behaviour(self) -> BehaviourGraph:
        """The data's users, as the models read them."""
        return self.behaviour_of(self.origin.prepared)

    def behaviour_of(self, data: Dataset) -> BehaviourGraph:
        if self.recipe.test_from or data.fingerprint != self.origin.fingerprint:
            return data.in_terms_of(self.reference, self.schema)
        if self.reference.pseudonyms is None:
            return self.reference
        neighbours = self.reference.neighbours if self.reference.num_users else None
        return replace(self.reference, log=data.log, pseudonyms=None, known_neighbours=neighbours)

    @cached_property
    def learned_from(self) -> np.ndarray:
        """The numbers of those users in `behaviour`."""
        return np.flatnonzero(self.learned.find(self.behaviour.log.user_ids) >= 0)

    @cached_property
    def assessment(self) -> Assessment:
        return self.assessment_by(self.behaviour, self.data.labels) if self.predictor.targets else self.predictions

    def assessment_by(self, behaviour: BehaviourGraph, labels: pd.DataFrame) -> Assessment:
        """Of the held-out users who are in this graph, with their numbers there."""
        ids = behaviour.log.user_ids
        rows = self.scored.find(ids)
        users = np.flatnonzero(rows >= 0)
        users = users[np.argsort(rows[users])]
        values = self.predictor.targets.encode(labels.reindex(ids.take(users).to_pandas()))
        return replace(self.predictions.select(rows[users]), users=users, values=values)

    def was_fitted_on(self, labels: pd.DataFrame) -> bool:
        """Whether these are the labels of the users that it learned from and was scored on."""
        return self.digest_of(labels) == self.labels_digest

    @property
    def labels_digest(self) -> str:
        if self.measurements.labels_digest is None:
            self.measurements.labels_digest = self.digest_of(self.origin.labelled.labels)
        return self.measurements.labels_digest

    def digest_of(self, labels: pd.DataFrame) -> str:
        if not self.predictor.targets:
            return ""
        ids = pa.array(labels.index, TEXT)
        rows = (self.learned.find(ids) >= 0) | (self.scored.find(ids) >= 0)
        values = np.nan_to_num(self.predictor.targets.encode(labels[rows]), nan=np.inf)
        return blake2b(self.learned.hash(ids.filter(rows)).tobytes() + values.tobytes(), digest_size=4).hexdigest()

    @property
    def habits(self) -> Habits:
        """Of the users that it learned from; without labels, of everyone."""
        if self.measurements.habits is None:
            is_learned = self.learned.find(self.reference.log.user_ids) >= 0
            self.measurements.habits = Habits.of(self.reference, np.flatnonzero(is_learned | (not is_learned.any())))
        return self.measurements.habits

    @property
    def share_estimators(self) -> dict[str, list[ShareEstimator]]:
        """For each target, one for each class."""
        if self.measurements.share_estimators is None:
            self.measurements.share_estimators = {
                target.name: self._share_estimators(number) for number, target in enumerate(self.predictor.targets)
            }
        return self.measurements.share_estimators

    def _share_estimators(self, number: int) -> list[ShareEstimator]:
        held_out = self.assessment.of_target(number)
        target, _, probabilities = held_out.outcome
        learned_ids = self.behaviour.log.user_ids.take(self.learned_from).to_pandas()
        labels = int(self.data.labels[target.name].reindex(learned_ids).count())
        counts = self.behaviour.event_counts[held_out.users]
        return [
            ShareEstimator.fit(Scored(probabilities[:, own], counts), held_out.truth == own, labels, np.exp(prior))
            for own, prior in enumerate(target.prior if target.classes else [])
        ]

    def needed_by(self, column: str) -> str | None:
        """The target whose predictions rest on this optional input, if there is one."""
        known = self.measurements.needed_by
        if column not in known:
            known[column] = self._reliance.target_that_needs(column) if self.predictor.targets else None
        return known[column]

    @cached_property
    def _reliance(self) -> RelianceProbe:
        return RelianceProbe(self.predictor, self.behaviour, self.assessment)
