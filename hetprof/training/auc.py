"""ROC AUC over the classes that are large enough to score, with each user's influence on it."""

from dataclasses import dataclass

import numpy as np

from hetprof.training.uncertainty import UNKNOWN, Estimate, Interval, Sampling

FEWEST_IN_CLASS = 5
"""A class with fewer users, or with fewer outside it, is left out of the mean."""
_FEWEST_IN_FOLD = 4


def scored_classes(truth: np.ndarray) -> np.ndarray:
    """Those with enough users inside and outside them."""
    sizes = np.bincount(truth)
    return np.flatnonzero(np.minimum(sizes, len(truth) - sizes) >= FEWEST_IN_CLASS)


@dataclass(frozen=True, eq=False)
class MacroAUC:
    """One class against the rest, averaged over `classes`, for one set of users.

    Only users of one fold are compared, since different models' probabilities need not be on one scale.
    """

    truth: np.ndarray
    classes: np.ndarray
    folds: np.ndarray
    sampling: Sampling

    def estimate(self, probabilities: np.ndarray) -> Estimate:
        each = [self._of_class(probabilities[:, own], self.truth == own) for own in self.classes]
        if not each:
            return Estimate(np.nan, np.full(len(self.truth), np.nan))
        area = float(np.mean([own.value for own in each]))
        return Estimate(area, np.mean([own.influence for own in each], axis=0))

    def interval(self, estimate: Estimate) -> Interval:
        """Newcombe's score interval, which starts from Hanley and McNeil's variance."""
        if np.isnan(estimate.value):
            return UNKNOWN
        if _only_guesses(estimate):
            return Interval(0.5, 0.5, 0.5)
        members, others = self._sizes()
        # Classes' areas rise and fall together, and with two classes they are equal.
        overlap = 1 + 1 / max(len(self.classes) - 1, 1) if len(self.classes) > 1 else 1

        def formula(area: float) -> float:
            ties = (1 - area) / (2 - area) + area / (1 + area)
            of_classes = area * (1 - area) * (1 + ((members + others) / 2 - 1) * ties) / (members * others)
            return overlap * of_classes.sum() / len(self.classes) ** 2

        return self.sampling.of_bounded(estimate, formula, int(min(members.min(), others.min())))

    def lead(self, ours: Estimate, theirs: Estimate) -> Interval:
        if np.isnan(ours.value):
            return UNKNOWN
        if _only_guesses(theirs):
            value, low, high = self.interval(ours)
            return Interval(value - 0.5, low - 0.5, high - 0.5)
        if _only_guesses(ours):
            value, low, high = self.lead(theirs, ours)
            return Interval(-value, -high, -low)
        # One more member of the smallest class could have been placed quite differently by the two.
        least_error = 0.25 / np.min(self._sizes()) / max(len(self.classes) - 1, 1)
        return self.sampling.around(ours.minus(theirs), least_error)

    def _sizes(self) -> tuple[np.ndarray, np.ndarray]:
        members = [self.sampling.count(self.truth == own) for own in self.classes]
        others = [self.sampling.count(self.truth != own) for own in self.classes]
        return np.array(members), np.array(others)

    def _of_class(self, probabilities: np.ndarray, is_member: np.ndarray) -> Estimate:
        folds = self.folds
        sizes = np.bincount(folds)
        members = np.bincount(folds, is_member)
        if sizes[sizes > 0].mean() < _FEWEST_IN_FOLD or (members * (sizes - members)).sum() <= len(folds) / 2:
            folds = np.zeros_like(folds)
        pairs = np.zeros(len(folds))
        right = np.zeros(len(folds))
        for fold in np.unique(folds):
            inside = np.flatnonzero((folds == fold) & is_member)
            outside = np.flatnonzero((folds == fold) & ~is_member)
            pairs[inside] = len(outside)
            pairs[outside] = len(inside)
            right[inside] = _count_below(probabilities[outside], probabilities[inside])
            right[outside] = len(inside) - _count_below(probabilities[inside], probabilities[outside])
        total = pairs[is_member].sum()
        area = right[is_member].sum() / total
        return Estimate(area, (right - area * pairs) / np.maximum(total - pairs, 1))


def _count_below(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each limit. A tie counts half."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, limits, "left") + np.searchsorted(ordered, limits, "right")) / 2


def _only_guesses(estimate: Estimate) -> bool:
    return estimate.value == 0.5 and not estimate.influence.any()
