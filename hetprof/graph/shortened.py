"""Histories cut short, which stand for users who are lighter than the labelled ones."""

from dataclasses import dataclass

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph

_MOST_SPANS = 400
_FEWEST_SPANS = 100
_EVENTS = 20_000
"""For each length."""
_SPANS_PER_USER = 4
_FEWEST_USERS = 10
_MOST_OF_WHOLE = 0.5


@dataclass(frozen=True, eq=False)
class Shortened:
    """Spans of some users' histories, as a request."""

    request: BehaviourGraph
    """A user for each span of a history."""
    origins: np.ndarray
    """For each span, the position of its user among those that were offered."""

    @classmethod
    def of(cls, behaviour: BehaviourGraph, users: np.ndarray, lengths: np.ndarray, seed: int) -> "Shortened":
        """Spans of those `lengths` that are much shorter than most histories.

        Half are the start of a history, as a new user's is, and the others begin anywhere.
        """
        rng = np.random.default_rng(seed)
        counts = behaviour.event_counts[users]
        origins = np.zeros(0, int)
        sizes = np.zeros(0, int)
        for length in lengths:
            longer = rng.permutation(np.flatnonzero(counts * _MOST_OF_WHOLE >= length))
            if len(longer) >= max(_FEWEST_USERS, np.count_nonzero(counts) / 2):
                wanted = np.clip(_EVENTS // length, _FEWEST_SPANS, _MOST_SPANS)
                chosen = np.resize(longer, min(wanted, _SPANS_PER_USER * len(longer)))
                origins = np.append(origins, chosen)
                sizes = np.append(sizes, np.full(len(chosen), length))
        skipped = rng.integers(counts[origins] - sizes + 1) * (rng.random(len(origins)) < 0.5)
        return cls(behaviour.of_spans(users[origins], skipped, sizes), origins)
