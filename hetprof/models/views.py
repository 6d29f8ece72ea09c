"""Bags of features as weighted rows: what the linear models read."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.relation import Relation
from hetprof.graph.similarity import idf
from hetprof.graph.summary_ranks import summary_knots, summary_ranks
from hetprof.models import bags
from hetprof.models.bags import Bag
from hetprof.storage import State

MAX_FEATURES = 300_000
"""Per view."""
_WEIGHTS = {"context": 0.3, "event": 0.5, "user": 0.5, "values": 0.5, "summary": 0.5}
_BAGS = {
    "tokens": bags.tokens,
    "typed": bags.tokens_by_event_type,
    "phrases": bags.phrases,
    "moments": bags.tokens_by_clock_hour,
    "context": bags.units,
    "event": bags.event_categories,
    "user": bags.user_category,
}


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

    def fit(self, behaviour: BehaviourGraph, population: np.ndarray, learners: int) -> tuple["View", sp.csr_array]:
        """Keep the features that two users have, one of them among the first `learners`; return all users' rows."""
        if self.kind == "summary":
            fitted = replace(self, keys=np.arange(len(summary_knots(behaviour))))
            return fitted, fitted.transform(behaviour, population)
        bag, keys = self._bag(behaviour, population)
        users = np.bincount(bag.sources, minlength=len(keys))
        first = bag.select(np.arange(learners))
        kept = np.flatnonzero((users >= 2) & (np.bincount(first.sources, minlength=len(keys)) > 0))
        if len(kept) > MAX_FEATURES:  # of equally common features, a random sample stays
            kept = np.random.default_rng(0).permutation(kept)
            kept = kept[np.argsort(-users[kept], kind="stable")[:MAX_FEATURES]]
        kept = kept[np.argsort(keys[kept])]
        fitted = replace(self, keys=keys[kept], idf=idf(np.append(users[kept], 1), len(population)))
        return fitted, fitted._weigh(bag, keys)

    def transform(self, behaviour: BehaviourGraph, users: np.ndarray) -> sp.csr_array:
        if self.kind == "summary":
            ranks = summary_ranks(behaviour, users)
            return sp.csr_array(ranks / np.float32(np.sqrt(ranks.shape[1])))
        return self._weigh(*self._remembered_bag(behaviour, users))

    def _remembered_bag(self, behaviour: BehaviourGraph, users: np.ndarray) -> Bag:
        """The members of an ensemble and the baselines ask for the same users in turn."""
        last_users, bag = behaviour.derived.get(self.identity, (None, None))
        if bag is None or not np.array_equal(users, last_users):
            bag = self._bag(behaviour, users)
            behaviour.derived[self.identity] = (users.copy(), bag)
        return bag

    def _weigh(self, bag: Relation, keys: np.ndarray) -> sp.csr_array:
        assert self.keys is not None and self.idf is not None
        position = np.searchsorted(self.keys, keys)
        known = self.keys.take(position, mode="clip") == keys if len(self.keys) else np.zeros(len(keys), bool)
        columns = np.where(known, position, -1).astype(np.int32)[bag.sources]
        if self.kind == "values":  # their size is the evidence, so the rows are not brought to length one
            weights = bag.edge_weights / np.sqrt(np.maximum(bag.degrees, 1))[bag.destinations]
        else:
            weights = np.log2(1 + bag.edge_weights) * self.idf[columns]
            owners = bag.destinations
            weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        return replace(bag, weights=weights.astype(np.float32)).renumber(columns, len(self.keys)).matrix()

    def _bag(self, behaviour: BehaviourGraph, users: np.ndarray) -> Bag:
        if self.kind == "values":
            return bags.relative_values(behaviour, users, self.source, self.number)
        return _BAGS[self.kind](behaviour, users, self.source)

    def state(self) -> State:
        return {"kind": self.kind, "source": self.source, "keys": self.keys, "idf": self.idf, "number": self.number}
