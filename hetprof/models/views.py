"""The graph as bags of features per user: what the linear models read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_graph
from hetprof.graph.calendar import PLACE, WEEK
from hetprof.graph.relation import Relation
from hetprof.graph.similarity import idf
from hetprof.graph.summary_ranks import summary_knots, summary_ranks
from hetprof.storage import State

MAX_ITEMS = 2_000
"""A user's strongest items that count."""
MAX_FEATURES = 300_000
"""Per view."""
_WEIGHTS = {"context": 0.3, "event": 0.5, "user": 0.5, "values": 0.5, "summary": 0.5}
HOUR_OF_WEEK, WEEKS_AGO = "hour_of_week", "weeks_ago"

Bag = tuple[Relation, np.ndarray]
"""feature -> user with counts, and each feature's key, which is the same in any request."""


@dataclass(frozen=True, eq=False)
class View:
    """One kind of feature. Counts become sublinear TF-IDF, in rows of length one."""

    kind: str
    """tokens, typed (tokens by event type), moments (tokens by clock hour), phrases, context, event or user (a
    feature's categories), values (tokens by their events' relative numbers) or summary."""
    source: str
    """The item field, unit or feature."""
    keys: np.ndarray | None = None
    idf: np.ndarray | None = None
    """One per key, then the IDF of any other feature."""
    number: str = ""
    """For values, which of the events' numbers."""

    @property
    def name(self) -> str:
        forms = {
            "typed": "{} by event type",
            "moments": "{} by clock hour",
            "phrases": "{} phrases",
            "values": "{} by {}",
        }
        return forms.get(self.kind, "{}").format(self.source, self.number)

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.kind, self.source, self.number

    @property
    def weight(self) -> float:
        """Its weight where all views form one matrix."""
        return _WEIGHTS.get(self.kind, 1.0)

    def fit(self, graph: BehaviourGraph, population: np.ndarray, learners: int) -> tuple["View", sp.csr_array]:
        """Keep the features that two users have, one of them among the first `learners`; return all users' rows."""
        if self.kind == "summary":
            fitted = replace(self, keys=np.arange(len(summary_knots(graph))))
            return fitted, fitted.transform(graph, population)
        bag, keys = self._bag(graph, population)
        users = np.bincount(bag.sources, minlength=len(keys))
        first = bag.select(np.arange(learners))
        kept = np.flatnonzero((users >= 2) & (np.bincount(first.sources, minlength=len(keys)) > 0))
        if len(kept) > MAX_FEATURES:  # of equally common features, a random sample stays
            kept = np.random.default_rng(0).permutation(kept)
            kept = kept[np.argsort(-users[kept], kind="stable")[:MAX_FEATURES]]
        kept = kept[np.argsort(keys[kept])]
        fitted = replace(self, keys=keys[kept], idf=idf(np.append(users[kept], 1), len(population)))
        return fitted, fitted._weigh(bag, keys)

    def transform(self, graph: BehaviourGraph, users: np.ndarray) -> sp.csr_array:
        if self.kind == "summary":
            ranks = summary_ranks(graph, users)
            return sp.csr_array(ranks / np.float32(np.sqrt(ranks.shape[1])))
        return self._weigh(*self._remembered_bag(graph, users))

    def _remembered_bag(self, graph: BehaviourGraph, users: np.ndarray) -> Bag:
        """The members of an ensemble and the baselines ask for the same users in turn."""
        last_users, bag = graph.derived.get(self.identity, (None, None))
        if bag is None or not np.array_equal(users, last_users):
            bag = self._bag(graph, users)
            graph.derived[self.identity] = (users.copy(), bag)
        return bag

    def _weigh(self, bag: Relation, keys: np.ndarray) -> sp.csr_array:
        assert self.keys is not None and self.idf is not None
        position = np.searchsorted(self.keys, keys)
        known = self.keys.take(position, mode="clip") == keys if len(self.keys) else np.zeros(len(keys), bool)
        columns = np.where(known, position, -1).astype(np.int32)[bag.sources]
        if self.kind == "values":  # their size is the evidence, so the rows are not brought to length one
            weights = bag.edge_weights / np.sqrt(np.maximum(bag.degrees, 1))[bag.targets]
        else:
            weights, owners = np.log2(1 + bag.edge_weights) * self.idf[columns], bag.targets
            weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        return replace(bag, weights=weights.astype(np.float32)).renumber(columns, len(self.keys)).matrix()

    def _bag(self, graph: BehaviourGraph, users: np.ndarray) -> Bag:
        if self.kind == "context":
            sessions = graph.user_sessions.select(users)
            keys = _context_keys(graph, self.source, sessions.sources)
            return _counted(sessions.renumber(keys, 0))
        if self.kind == "event":
            events = Relation(graph.log.user_events, graph.features.event_categories[self.source], 0).select(users)
            return _counted(events.renumber(events.sources, 0))
        if self.kind == "user":
            return _counted(Relation.of_choices(graph.features.of_users[self.source][users], 0))
        if self.kind == "values":
            return self._values(graph, users)
        if self.kind == "moments":
            return self._moments(graph, users)
        if self.kind == "typed":
            parts = [self._tokens(graph, typed.select(users)) for typed in graph.typed_user_items]
            keyed = [bag.renumber(keys[bag.sources] * len(parts) + n, 0) for n, (bag, keys) in enumerate(parts)]
            return _counted(Relation.merge(keyed))
        return self._tokens(graph, graph.user_items.select(users))

    def _tokens(self, graph: BehaviourGraph, items: Relation) -> Bag:
        field, items = graph.items.fields[self.source], items.strongest(MAX_ITEMS, graph.item_hashes)
        if field is graph.items.id:  # an id counts by its events; a word or an attribute, by its items
            own, numbers = replace(items, weights=np.exp2(items.edge_weights) - 1).compacted()
            known = graph.items.reference_numbers[numbers]
            return own, np.where(known < 0, graph.items.id.tokens.num_sources + numbers, known)
        cells, distinct = Relation(items.offsets, field.cells[items.sources], 0).compacted()
        tokens = field.tokens.select(distinct)
        if self.kind == "phrases":
            following = np.append(tokens.sources[1:], 0).astype(np.int64)[: len(tokens.sources)]
            following[tokens.offsets[1:][tokens.degrees > 0] - 1] = 2**31 - 1  # the end of a title
            tokens = replace(tokens, sources=(following << 31) + tokens.sources)
        tokens, keys = tokens.compacted()
        present = replace(tokens.summed(), weights=None)
        return Relation.of_matrix(cells.matrix() @ present.matrix()), keys.astype(np.int64)

    def _values(self, graph: BehaviourGraph, users: np.ndarray) -> Bag:
        """The mean for each token, drawn towards 0 where it rests on few items."""
        items = _relative_values(graph, self.number).select(users)
        tokens = graph.items.fields[self.source].of(items.sources)
        of_users, keys = Relation(tokens.offsets[items.offsets], tokens.sources, 0).compacted()
        sums = replace(of_users, weights=items.edge_weights[tokens.targets]).summed()
        return replace(sums, weights=sums.edge_weights / (of_users.summed().edge_weights + 1)), keys.astype(np.int64)

    def _moments(self, graph: BehaviourGraph, users: np.ndarray) -> Bag:
        sessions = graph.timed_sessions.select(users, last=MAX_ITEMS)
        events = graph.events_of(sessions.sources, last=MAX_ITEMS)
        tokens = graph.items.fields[self.source].of(graph.log.event_item[events.sources])
        hours = graph.log.session_time[sessions.sources].astype("datetime64[h]").astype(np.int64)
        keys = (hours[events.targets][tokens.targets] << 31) + tokens.sources
        return _counted(Relation(tokens.offsets[events.offsets[sessions.offsets]], keys, 0))

    def state(self) -> State:
        return {"kind": self.kind, "source": self.source, "keys": self.keys, "idf": self.idf, "number": self.number}


@once_per_graph
def _relative_values(graph: BehaviourGraph, number: str) -> Relation:
    """item -> user, weighted by the mean of its events' relative values."""
    return replace(graph.user_items, weights=graph.pair_means(graph.features.event_values[number].relative))


def _context_keys(graph: BehaviourGraph, unit: str, sessions: np.ndarray) -> np.ndarray:
    if unit == HOUR_OF_WEEK:
        return graph.unit_keys("weekday", sessions) * 8 + graph.unit_keys("hour", sessions) // 3
    if unit == WEEKS_AGO:  # a week that the reference never had must not even dilute the others
        weeks = graph.weeks_ago(graph.log.session_time[sessions])
        return np.where(weeks < len(graph.unit_sessions(WEEK)), weeks, -1)
    keys = graph.unit_keys(unit, sessions)
    return np.append(graph.locations.reference_numbers, -1)[keys] if unit == PLACE else keys


def _counted(keyed: Relation) -> Bag:
    """From a relation whose sources are keys."""
    numbers, keys = pd.factorize(keyed.sources)
    return keyed.renumber(numbers, len(keys)).summed(), keys.astype(np.int64)
