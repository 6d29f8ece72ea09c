"""The links table as undirected pairs of users."""

import numpy as np

from hetprof.tables.table import Table
from hetprof.tables.values import Coded, concatenate


def read_links(links: Table) -> Coded:
    """The users at one end of each link, then those at the other."""
    one, other = links.ids("user_id"), links.ids("other_user_id")
    kept = links.identified(one, other)
    ends = concatenate([one, other])
    is_loop = np.equal(*ends.codes.reshape(2, -1))
    links.reject(kept & is_loop, "left out for linking a user to the same user")
    return ends.where(np.tile(kept & ~is_loop, 2))


def distinct_links(ends: Coded) -> np.ndarray:
    smaller, larger = np.sort(ends.codes.reshape(2, -1), axis=0).astype(np.int64)
    return np.array(np.divmod(np.unique(smaller << 32 | larger), 1 << 32), np.int32)
