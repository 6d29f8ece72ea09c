"""The calendar graph's unit nodes: one per user and hour, week, weekday or place."""

from dataclasses import dataclass

import numpy as np

from hetprof.batching import offsets_of
from hetprof.graph.relation import Relation
from hetprof.pairs import pair_keys

PLACE = "place"
WEEK = "week"
UNITS = ("hour", WEEK, "weekday", PLACE)
"""The usual ones."""


@dataclass(frozen=True, eq=False)
class Units:
    """The nodes of one kind of unit, between the sessions and their users."""

    sessions: Relation
    """session -> unit, in time order."""
    users: Relation
    """unit -> user, in calendar order, or for places in order of first visit."""
    keys: np.ndarray
    """Which hour, week or location each unit is."""


def group_into_units(user_sessions: Relation, keys: np.ndarray, *, by_first_visit: bool = False) -> Units:
    """Group each user's sessions by key. `keys` has one entry per edge; a session is its edge's position."""
    owners = user_sessions.destinations
    combined = pair_keys(owners, keys + 1)  # the unknown place is -1
    order = np.argsort(combined, kind="stable")
    starts = np.flatnonzero(np.diff(combined[order], prepend=-1))
    first_sessions = order[starts]
    units = np.argsort(first_sessions) if by_first_visit else np.arange(len(starts))
    per_user = np.bincount(owners[first_sessions], minlength=user_sessions.num_destinations)
    return Units(
        Relation(np.append(starts, len(order)), order, len(order)),
        Relation(offsets_of(per_user), units, len(starts)),
        keys[first_sessions],
    )
