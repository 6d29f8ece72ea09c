"""The gap between two groups of users that chance explains least."""

from typing import NamedTuple

import numpy as np

from hetprof.graph.relation import Relation
from hetprof.insight.runs import MIN_USERS

_SHUFFLES = 400


class Gap(NamedTuple):
    """A difference between two groups' means."""

    column: int
    """Of the values, or the stratum."""
    size: float
    highest: int
    lowest: int
    by_chance: float
    """What these two groups' gap would have to be, to stand out in 95% of random groupings."""


def clearest_gap(values: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> Gap | None:
    """Between two groups' means, over the columns of `values` or the strata of users.

    Gaps are compared in standard errors. Otherwise the luck of a group of five would hide a gap between large ones.
    """
    count = groups.max(initial=0) + 1
    layers = strata.max(initial=0) + 1
    order = np.argsort(strata, kind="stable")
    values = values[order].astype(float)
    strata = strata[order]
    groups = groups[order]

    def sums(cells: np.ndarray, size: int, of: np.ndarray) -> np.ndarray:
        return Relation.of_choices(cells, size).matrix().T @ of

    sizes = sums(groups * layers + strata, count * layers, np.ones_like(values)).reshape(count, -1)
    sizes[sizes < MIN_USERS] = np.nan
    in_stratum = np.maximum(sums(strata, layers, np.ones_like(values)), 1)
    deviations = values - (sums(strata, layers, values) / in_stratum)[strata]
    variances = (sums(strata, layers, deviations**2) / in_stratum).ravel()
    errors = np.sqrt(np.maximum(variances, 1e-300) * (1 / sizes[:, None] + 1 / sizes))
    errors[np.arange(count), np.arange(count)] = np.nan
    if np.isnan(errors).all():
        return None

    def differences(groups: np.ndarray) -> np.ndarray:
        """(groups, groups, columns)"""
        means = sums(groups * layers + strata, count * layers, deviations).reshape(count, -1) / sizes
        return means[:, None] - means

    rng = np.random.default_rng(0)
    shuffles = (groups[np.argsort(strata + rng.random(len(strata)))] for _ in range(_SHUFFLES))
    limit = np.quantile([np.nanmax(differences(shuffled) / errors) for shuffled in shuffles], 0.95)
    observed = differences(groups)
    # With two classes the parity gaps are equal, and rounding keeps the choice between them steady.
    by_column = np.moveaxis((observed / errors).round(9), 2, 0)
    column, highest, lowest = map(int, np.unravel_index(np.nanargmax(by_column), by_column.shape))
    return Gap(column, observed[highest, lowest, column], highest, lowest, limit * errors[highest, lowest, column])
