"""The trees' columns: each user's summary, their shares of common things, and the main components of their views."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.catalog import TITLE
from hetprof.graph.names import take_or
from hetprof.graph.relation import Relation
from hetprof.graph.summary import Histories, summary_columns, summary_rows
from hetprof.models.view_matrices import basic_views, by_chunk, fit_views, side_by_side, transform_views
from hetprof.models.views import View
from hetprof.storage import State
from hetprof.training.job import Job

_COMPONENTS = 32
_COMPONENT_FEATURES = 20_000
_COMMONEST = 60
_FEWEST_HOLDERS = 0.05
"""Per kind of thing, and the share of users who must have one."""
_VALUED = 120
"""Columns for the mean values of things, in all."""
_SAMPLE_USERS = 2_000
_SHARES_WEIGHT = 0.5
"""There are hundreds of shares, so some will look good by chance. A split on one must gain twice as much."""


@dataclass(frozen=True, eq=False)
class Aggregates:
    """From users to their rows."""

    common: dict[str, np.ndarray]
    """For each kind of thing, the tokens that get columns, commonest first."""
    views: list[View]
    projection: np.ndarray
    """(kept features, components)"""
    kept_features: np.ndarray
    """Among those of the views, side by side."""

    @classmethod
    def fit(cls, behaviour: BehaviourGraph, learners: np.ndarray, job: Job) -> tuple["Aggregates", np.ndarray]:
        """With the learners' rows."""
        from sklearn.utils.extmath import randomized_svd

        bags = [view for view in basic_views(behaviour) if view.kind != "summary"]
        views, matrices = fit_views(bags, behaviour, learners, job, others_too=True)
        features = side_by_side(views, matrices, matrices[0].shape[0] if matrices else len(learners))
        holders = np.bincount(features.indices, minlength=features.shape[1])
        kept = np.sort(np.argsort(-holders, kind="stable")[:_COMPONENT_FEATURES])
        features = features[:, kept]
        # With a component for every few users, those that it was fitted to would stand apart from new ones.
        count = max(min(_COMPONENTS, features.shape[0] // 10, len(kept)), 1)
        _, _, directions = randomized_svd(features, count, n_iter=3, random_state=job.seed % 2**32)
        projection = np.ascontiguousarray(directions.T, np.float32)

        sample = Histories(behaviour, np.sort(np.random.default_rng(job.seed).permutation(learners)[:_SAMPLE_USERS]))
        common = {kind: _commonest(things.summed()) for kind, things, _ in _things(sample)}
        aggregates = cls(common, views, projection, kept)
        return aggregates, aggregates._with_counts(behaviour, learners, features[: len(learners)] @ projection)

    def transform(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """The summary's columns come first."""
        return self._with_counts(behaviour, users, self.components(behaviour, users))

    def components(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        features = side_by_side(self.views, transform_views(self.views, behaviour, users), len(users))
        return features[:, self.kept_features] @ self.projection

    def column_weights(self, behaviour: BehaviourGraph, columns: int) -> list[float]:
        weights = np.ones(columns)
        weights[len(summary_columns(behaviour.reference)) : columns - self.projection.shape[1]] = _SHARES_WEIGHT
        return weights.tolist()

    def _with_counts(self, behaviour: BehaviourGraph, users: np.ndarray, components: np.ndarray) -> np.ndarray:
        shares = by_chunk(lambda chunk: np.hstack(list(self._shares(Histories(behaviour, chunk)))), behaviour, users)
        return np.hstack([summary_rows(behaviour, users), shares, components], dtype=np.float32)

    def _shares(self, histories: Histories) -> Iterator[np.ndarray]:
        """Of a user's events or sessions; and for each number on events, its mean with each of the commonest things."""
        behaviour = histories.behaviour
        yield np.empty((len(histories.users), 0))
        valued_kinds = len(behaviour.features.event_values) * sum(
            kind.startswith(("item", "event")) and len(own) > 0 for kind, own in self.common.items()
        )
        for kind, things, events in _things(histories):
            tokens = self.common[kind]
            if not len(tokens):
                continue
            columns = np.full(max(things.num_sources, tokens.max() + 1), -1)
            columns[tokens] = np.arange(len(tokens))
            chosen = columns[things.sources] >= 0
            things = things.renumber(columns[things.sources], len(tokens))
            totals = (histories.user_sessions if events is None else histories.user_events).sizes
            yield things.matrix().toarray() / np.where(totals, totals, np.nan)[:, None]
            if events is None:
                continue
            for values in behaviour.features.event_values.values():
                scaled = values.scaled[events[chosen]]
                known = things.keep(~np.isnan(scaled))
                sums = replace(known, weights=scaled[~np.isnan(scaled)]).matrix().toarray()
                counts = known.matrix().toarray()
                yield (sums / np.where(counts, counts, np.nan))[:, : _VALUED // valued_kinds]

    def state(self) -> State:
        views = [view.state() for view in self.views]
        return {"common": self.common, "views": views, "projection": self.projection, "kept": self.kept_features}

    @classmethod
    def restore(cls, state: State) -> "Aggregates":
        return cls(state["common"], [View(**view) for view in state["views"]], state["projection"], state["kept"])


def _things(histories: Histories) -> Iterator[tuple[str, Relation, np.ndarray | None]]:
    """For each kind: token -> user with an edge per event or session, and each edge's event if it has one."""
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    by_user = histories.user_events.offsets
    for name, field in behaviour.items.fields.items():
        if name != TITLE:
            tokens = field.of(behaviour.log.event_item[histories.events])
            of_users = Relation(tokens.offsets[by_user], tokens.sources, len(field.names))
            yield f"item {name}", of_users, histories.events[tokens.destinations]
    for name, codes in behaviour.features.event_categories.items():
        own = codes[histories.events]
        size = len(reference.log.event_features[name].names or ())
        yield f"event {name}", Relation(by_user, own, size).renumber(own, size), histories.events[own >= 0]
    for unit, size in (("hour", 24), (PLACE, len(reference.log.locations))):
        if reference.units.varies(unit):
            keys = behaviour.units.keys(unit, histories.sessions)
            keys = take_or(behaviour.locations.reference_numbers, keys, -1) if unit == PLACE else keys
            yield unit, Relation(histories.user_sessions.offsets, keys, size).renumber(keys, size), None


def _commonest(holdings: Relation) -> np.ndarray:
    holders = np.bincount(holdings.sources, minlength=holdings.num_sources)
    common = np.random.default_rng(0).permutation(
        np.flatnonzero(holders >= _FEWEST_HOLDERS * holdings.num_destinations)
    )
    return common[np.argsort(-holders[common], kind="stable")][:_COMMONEST]
