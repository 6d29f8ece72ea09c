"""Each user's most similar reference users, by the cosine of TF-IDF item bags, without forming all pairs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from hetprof.batching import batches, group_ranges, offsets_of, ranges
from hetprof.graph.relation import Relation
from hetprof.scratch import spilled
from hetprof.storage import State
from hetprof.tables.ties import hash_ranks
from hetprof.threads import thread_count

PAIR_BUDGET = 100_000_000
MIN_CANDIDATES = 32


def idf(users_with_token: np.ndarray, users: int) -> np.ndarray:
    """An unseen token counts as one that a single user has."""
    return (1 + np.log((1 + users) / (1 + np.maximum(users_with_token, 1)))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class SimilarityIndex:
    """For each item, the users through whom it may make neighbours.

    A popular item lists only its users with the shortest histories, for whom it says the most.
    """

    idf: np.ndarray
    listed: Relation
    """user -> item, weighted by the user's TF-IDF bag of length one."""

    @classmethod
    def build(cls, user_items: Relation, item_users: np.ndarray, user_ids: pa.Array) -> "SimilarityIndex":
        count = user_items.num_destinations
        rarity = idf(item_users, count)

        def bags(pairs: Relation) -> sp.csr_array:
            return replace(pairs, weights=pairs.edge_weights * rarity[pairs.sources]).matrix()

        runs = map(user_items.run, group_ranges(user_items.degrees))
        lengths = np.concatenate([np.sqrt(bags(run).power(2).sum(1, dtype=np.float64)) for run in runs])
        ranks = hash_ranks(user_ids)
        order = np.lexsort((ranks, lengths)).astype(np.int32)
        # A nudge far below any real difference makes equally similar users rank by the hashes of their ids.
        scale = (1 - ranks * 1e-14) / np.maximum(lengths, 1e-30)

        offsets = offsets_of(np.minimum(item_users, _candidates(item_users)))
        free = offsets[:-1].copy()
        listed = np.empty(offsets[-1], np.int32)
        weights = np.empty(offsets[-1])
        for users in batches(order, user_items.degrees[order]):
            by_item = Relation.of_matrix(bags(user_items.select(users)).T.tocsr())
            taken = np.minimum(by_item.degrees, offsets[1:] - free)
            edges = ranges(by_item.offsets[:-1], taken)
            places = ranges(free, taken)
            listed[places] = users[by_item.sources[edges]]
            weights[places] = by_item.edge_weights[edges] * scale[listed[places]]
            free += taken
        return cls(rarity, Relation(offsets, spilled(listed), count, spilled(weights)))

    def among(self, stays: np.ndarray) -> "SimilarityIndex":
        return SimilarityIndex(self.idf, self.listed.keep(stays[self.listed.sources]))

    @cached_property
    def matrix(self) -> sp.csr_matrix:
        return sp.csr_matrix(self.listed.matrix(), copy=not self.listed.sources.flags.writeable)

    def state(self) -> State:
        return {"idf": self.idf, "listed": self.listed.state()}

    @classmethod
    def restore(cls, state: State) -> "SimilarityIndex":
        return cls(state["idf"], Relation.restore(state["listed"]))

    def neighbours(self, user_items: Relation, own_numbers: np.ndarray, count: int) -> Relation:
        """reference user -> user, most similar first. `own_numbers` are the users' reference numbers, or -1."""
        weights = (user_items.edge_weights * self.idf[user_items.sources]).astype(np.float64)
        bags = replace(user_items, sources=user_items.sources.astype(np.int32), weights=weights).matrix()
        threads = thread_count() if len(weights) > 10_000 else None
        best = sp_matmul_topn(sp.csr_matrix(bags), self.matrix, count + 1, sort=True, n_threads=threads)
        found = Relation(best.indptr.astype(np.int64), best.indices, best.shape[1])
        others = found.keep(found.sources != own_numbers[found.destinations])
        return others.select(np.arange(others.num_destinations), first=count)


def _candidates(item_users: np.ndarray) -> int:
    """The most users per item that keeps the pairs formed within the budget."""
    items_by_size = np.bincount(item_users, minlength=1)
    edges_by_size = items_by_size * np.arange(len(items_by_size))
    # Raising the limit from p to p + 1 adds one pair per edge of each item with more than p users.
    pairs = np.cumsum(edges_by_size.sum() - np.cumsum(edges_by_size))
    return max(MIN_CANDIDATES, int(np.searchsorted(pairs, PAIR_BUDGET, side="right")))
