"""The links table as undirected pairs of users."""

import numpy as np

from hetprof.pairs import distinct_pairs
from hetprof.tables.table import Table
from hetprof.tables.values import Coded, concatenate


def read_links(links: Table) -> Coded:
    """The users at one end of each link, then those at the other."""
    one = links.ids("user_id")
    other = links.ids("other_user_id")
    kept = links.identified(one, other)
    ends = concatenate([one, other])
    is_loop = np.equal(*ends.codes.reshape(2, -1))
    links.reject(kept & is_loop, "left out for linking a user to the same user")
    return ends.where(np.tile(kept & ~is_loop, 2))


def distinct_links(ends: Coded) -> np.ndarray:
    """As `Log.links` has them."""
    smaller, larger = np.sort(ends.codes.reshape(2, -1), axis=0)
    return np.array(distinct_pairs(smaller, larger), np.int32)
