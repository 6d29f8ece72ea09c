"""A log's links as edges between users."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hetprof.graph.relation import Relation
from hetprof.tables.log import Log
from hetprof.tables.ties import hash_ranks


def linked_users(log: Log, reference_numbers: np.ndarray, reference_users: int) -> Relation:
    """reference user -> user, in the order of the ids' hashes. A link to anyone else is dropped."""
    assert log.links is not None
    users, others = np.concatenate([log.links, log.links[::-1]], axis=1)
    ranks = hash_ranks(log.user_ids)
    by_rank = sp.csr_array((np.ones(len(users), bool), (users, ranks[others])), (len(ranks), len(ranks)))
    linked = replace(Relation.of_matrix(by_rank.sorted_indices()), weights=None)
    numbers = reference_numbers[np.argsort(ranks)].astype(np.int32)
    return linked.renumber(numbers[linked.sources], reference_users)
