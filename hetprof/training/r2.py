"""The share of a number's variance that is explained, with each user's influence on it."""

import numpy as np

from hetprof.training.uncertainty import UNKNOWN, Estimate, Interval, Sampling


class R2:
    """For one set of users."""

    def __init__(self, truth: np.ndarray, sampling: Sampling) -> None:
        self.truth = truth
        self.sampling = sampling

    def estimate(self, predicted: np.ndarray) -> Estimate:
        count = len(self.truth)
        if not np.ptp(self.truth):
            return Estimate(np.nan, np.full(count, np.nan))
        errors = np.square(predicted - self.truth)
        deviations = np.square(self.truth - self.truth.mean())
        unexplained = errors.sum() / deviations.sum()
        # Where all the others have one value, a user's influence has no bound.
        remaining = np.maximum(deviations.sum() - deviations * count / (count - 1), 1e-9 * deviations.sum())
        return Estimate(1 - unexplained, (errors.sum() - errors) / remaining - unexplained)

    def interval(self, estimate: Estimate) -> Interval:
        if np.isnan(estimate.value):
            return UNKNOWN
        _, low, high = self.sampling.of_positive(Estimate(1 - estimate.value, -estimate.influence))
        return Interval(estimate.value, 1 - high, 1 - low)

    def lead(self, ours: Estimate, theirs: Estimate) -> Interval:
        return self.sampling.around(ours.minus(theirs))
