"""How much each member of `auto` counts for one target, by its held-out scores."""

import numpy as np

from hetprof.training.calibration import weigh
from hetprof.training.targets import Target
from hetprof.training.uncertainty import is_clearly_positive

_CROSS_VALIDATED_SPREAD = 0.5
_VALIDATED_SPREAD = 0.15
"""The prior's standard deviations for a weight. A small validation split must not move one far."""
_NETWORKS_START = 0.15
"""The networks' share before any evidence."""
_MIN_SHARE = 0.05
_STANDARD_ERRORS = 2


def member_weights(
    target: Target, evidence: np.ndarray, values: np.ndarray, validates: np.ndarray, cross_validated: np.ndarray
) -> np.ndarray:
    """A weight for each member, and 0 for those that add next to nothing.

    Members that are cross-validated are weighed first, on every labelled user. The networks have held-out scores only
    for the users who validate, so they are then weighed against that blend on those.

    Parameters
    ----------
    evidence : array of shape (members, users, outputs)
    values, validates : arrays of shape (users,)
    cross_validated : array of shape (members,)
    """
    weights = np.zeros(len(evidence))
    if count := int(cross_validated.sum()):
        start = np.full(count, 1 / count)
        weights[cross_validated] = weigh(target, evidence[cross_validated], values, start, _CROSS_VALIDATED_SPREAD)
    networks = np.flatnonzero(~cross_validated)
    # A few users hold most of a skewed amount, and a validation split has too few of them to judge by.
    if len(networks) and not (count and target.is_skewed):
        parts = np.stack([np.tensordot(weights, evidence, 1), *evidence[networks]])[:, validates]
        share = _NETWORKS_START if count else 1.0
        start = np.array([1 - share, *[share / len(networks)] * len(networks)])
        found = weigh(target, parts, values[validates], start, _VALIDATED_SPREAD)
        weights *= found[0]
        weights[networks] = found[1:]
    influence = weights * np.sqrt(np.square(evidence[:, validates]).sum((1, 2)))
    if not influence.any():
        return np.eye(len(evidence))[0]
    weights *= influence >= _MIN_SHARE * influence.sum()
    if count and target.is_skewed:
        weights[cross_validated] = _unless_luck(target, evidence[cross_validated], values, weights[cross_validated])
    return weights


def _unless_luck(target: Target, evidence: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The blend, with weights that sum to 1; or the best member alone, if a few large users account for the gain."""
    weights = weights / weights.sum()
    alone = np.stack([target.losses(target.prior + own, values) for own in evidence])
    best = alone.mean(1).argmin()
    gains = alone[best] - target.losses(target.prior + np.tensordot(weights, evidence, 1), values)
    return weights if is_clearly_positive(gains, _STANDARD_ERRORS) else np.eye(len(weights))[best]
