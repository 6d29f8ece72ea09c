"""Users' summaries as ranks among the reference users, which is how networks and kernels can read them."""

import numpy as np

from hetprof.batching import batches
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_behaviour
from hetprof.graph.summary import summary_rows
from hetprof.scratch import concatenated

_LEVELS = np.linspace(0, 1, 33)
_SAMPLE_USERS = 3_000
_SAMPLE_EVENTS = 300_000
_FEWEST_USERS = 300
_USERS_AT_ONCE = 50_000


@once_per_behaviour
def summary_knots(reference: BehaviourGraph) -> np.ndarray:
    """(columns, levels): the quantiles of each column, over a sample of the users."""
    if reference.known_knots is not None:
        return reference.known_knots
    users = reference.sample_users(np.arange(reference.num_users), _SAMPLE_USERS, _SAMPLE_EVENTS, _FEWEST_USERS)
    columns = [column[~np.isnan(column)] for column in summary_rows(reference, users).T]
    return np.array([np.quantile(own if len(own) else [0], _LEVELS) for own in columns], np.float32)


def summary_ranks(behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
    """(users, columns), centred, and with a variance of about 1 in a column without ties. No value is 0."""
    curves = _rank_curves(behaviour.reference)
    parts = batches(users, np.ones(len(users), int), _USERS_AT_ONCE)
    return concatenated(_ranks(summary_rows(behaviour, part), curves) for part in parts)


def _ranks(values: np.ndarray, curves: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    ranks = np.empty(values.shape, np.float32)
    for column, (knots, levels) in enumerate(curves):
        ranks[:, column] = np.interp(values[:, column], knots, levels)
    return np.where(np.isnan(values), 0, (ranks - 0.5) * np.float32(12**0.5))


@once_per_behaviour
def _rank_curves(reference: BehaviourGraph) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column, its distinct knots and their ranks. Tied values share their mean rank."""
    curves = []
    for knots in summary_knots(reference):
        distinct, runs = np.unique(knots, return_inverse=True)
        curves.append((distinct.astype(float), np.bincount(runs, _LEVELS) / np.bincount(runs)))
    return curves
