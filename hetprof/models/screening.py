"""A quick test of whether a network has anything to add to a blend of linear models and trees.

Those read bags of items, times and places. What they cannot see is the order of events, what happens when and where
together, and links between users. A network takes most of a fit's time, so it trains only where these tell something.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.catalog import TITLE
from hetprof.models.base import HeldOut
from hetprof.pairs import pair_keys
from hetprof.training.targets import MIN_LABELS, Targets

_MOST_USERS = 5_000
_MOST_EVENTS = 300_000
_FEWEST_USERS = 500
_STANDARD_ERRORS = 3.5
_LEAST_EXPLAINED = 0.02
"""Of the variance of the blend's errors."""
_LEAST_UNEXPLAINED = 0.01
"""Of the variance of the labels. A blend that leaves less has no need of a network."""
_HOURS_PER_PART = 3


def has_calendar_signal(behaviour: BehaviourGraph, targets: Targets, blend: HeldOut) -> bool:
    """Whether the order of events, or some pair of time, place and item, predicts the blend's held-out errors."""
    users = behaviour.sample_users(blend.labels.users, _MOST_USERS, _MOST_EVENTS, _FEWEST_USERS)
    sample = pd.Index(blend.labels.users).get_indexer(users)
    bags = list(_pattern_bags(behaviour, users))
    for target, columns, rows, values in targets.labelled(blend.labels.values[sample]):
        if target.is_skewed or len(rows) < MIN_LABELS:  # networks are never blended for a skewed amount
            continue
        errors = target.residuals(blend.scores[sample[rows], columns], values)
        errors_of_guessing = target.residuals(np.tile(targets.prior[columns], (len(rows), 1)), values)
        if np.square(errors).sum() < _LEAST_UNEXPLAINED * np.square(errors_of_guessing).sum():
            continue
        # Leaving one out, a chance likeness of two users counts twice.
        least = max(np.sqrt(_LEAST_EXPLAINED), _STANDARD_ERRORS * np.sqrt(2 / len(rows)))
        if any(_leave_one_out_correlation(bag[rows], errors) > least for bag in bags):
            return True
    return False


def _leave_one_out_correlation(bag: sp.csr_array, errors: np.ndarray) -> float:
    """Of each user's error with the others' errors, weighted by how much more alike their rows are than most."""
    count = len(errors)
    errors = errors - errors.mean(0)
    own_likeness = bag.power(2).sum(1)[:, None]

    def from_others(values: np.ndarray) -> np.ndarray:
        return bag @ (bag.T @ values) - own_likeness * values

    # Székely and Rizzo's U-centring, under which unrelated errors correlate by 0 on average.
    usual = from_others(np.ones((count, 1))) / (count - 2)
    overall = usual.sum() / (count - 1)
    predicted = from_others(errors) + (2 * usual - overall) * errors - usual.T @ errors
    return float((predicted * errors).sum() / ((np.linalg.norm(predicted) + 1e-3) * (np.linalg.norm(errors) + 1e-3)))


def _pattern_bags(behaviour: BehaviourGraph, users: np.ndarray) -> Iterator[sp.csr_array]:
    sessions = behaviour.timed_sessions.select(users)
    events = behaviour.events_of(sessions.sources)
    owners = sessions.destinations[events.destinations]
    items = behaviour.log.event_item[events.sources]
    things = [column.cells[items] for name, column in behaviour.items.fields.items() if name != TITLE]

    is_later = (np.diff(events.destinations) > 0) | (np.diff(behaviour.log.event_seconds[events.sources]) > 0)
    follows = np.flatnonzero((np.diff(owners) == 0) & is_later)
    for own in things:
        earlier = own[follows]
        later = own[follows + 1]
        # A step and its reverse cancel, so that only their order counts.
        pairs = (np.minimum(earlier, later), np.maximum(earlier, later))
        yield _bag_of_pairs(owners[follows], *pairs, np.sign(later - earlier), len(users))

    keys = {
        unit: behaviour.units.keys(unit, sessions.sources)
        for unit in ("hour", "weekday", PLACE)
        if behaviour.units.varies(unit)
    }
    if "hour" in keys:
        keys["hour"] = keys["hour"] // _HOURS_PER_PART
    for unit, own_keys in keys.items():
        if unit != PLACE and PLACE in keys:
            yield _bag_of_pairs(sessions.destinations, own_keys, keys[PLACE], np.ones(len(own_keys)), len(users))
        for own in things:
            yield _bag_of_pairs(owners, own_keys[events.destinations], own, np.ones(len(own)), len(users))


def _bag_of_pairs(
    owners: np.ndarray, first: np.ndarray, second: np.ndarray, values: np.ndarray, users: int
) -> sp.csr_array:
    """(users, distinct pairs), with rows of length one."""
    columns, pairs = pd.factorize(pair_keys(first, second + 1))
    bag = sp.csr_array((values.astype(float), (owners, columns)), (users, len(pairs) + 1))
    lengths = np.sqrt(bag.power(2).sum(1))
    bag.data /= np.repeat(np.maximum(lengths, 1), np.diff(bag.indptr))
    return bag
