"""Users' summaries as ranks among the reference users, which is how networks and kernels can read them."""

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.summary import summarise, summary_of

_KNOTS = "summary knots"
_LEVELS = np.linspace(0, 1, 33)
_SAMPLE_USERS, _SAMPLE_EVENTS, _FEWEST_USERS = 3_000, 300_000, 300


def summary_knots(reference: BehaviourGraph) -> np.ndarray:
    """(columns, levels): the quantiles of each column, over a sample of the users."""
    if reference.known_knots is not None:
        return reference.known_knots
    if _KNOTS not in reference.derived:
        users = reference.sample_users(np.arange(reference.num_users), _SAMPLE_USERS, _SAMPLE_EVENTS, _FEWEST_USERS)
        sample = summarise(reference, users)
        reference.derived[_KNOTS] = np.ascontiguousarray(sample.quantile(_LEVELS).fillna(0).to_numpy(np.float32).T)
    return reference.derived[_KNOTS]


def summary_ranks(graph: BehaviourGraph) -> np.ndarray:
    """(users, columns), centred, and with a variance of about 1 in a column without ties. No value is 0."""
    if "summary ranks" not in graph.derived:
        values = summary_of(graph).to_numpy()
        ranks = np.empty(values.shape, np.float32)
        for column, knots in enumerate(summary_knots(graph.reference)):
            distinct, runs = np.unique(knots, return_inverse=True)
            middles = np.bincount(runs, _LEVELS) / np.bincount(runs)  # tied values share their mean rank
            ranks[:, column] = np.interp(values[:, column], distinct, middles)
        graph.derived["summary ranks"] = np.where(np.isnan(values), 0, (ranks - 0.5) * np.float32(12**0.5))
    return graph.derived["summary ranks"]
