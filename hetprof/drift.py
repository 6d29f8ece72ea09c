"""How a request differs from the users that a model learned from."""

from collections.abc import Iterator

import numpy as np

from hetprof.graph.habits import EVENTS, HOURS, LEVELS, WEEKDAYS, Habits

FEWEST_USERS = 10
"""Fewer can be unusual in any way."""
_FAR_QUANTILES = 0.25
_FAR_MIX = 0.2
_FAR_LONE_ITEMS = 0.2
"""Beyond chance: a Kolmogorov-Smirnov distance, a total variation distance, and a share of events."""
_FAR_ACTIVITY = 2
_SHIFTED_MIX = 0.05
_SHORTER = 0.25
_LONGER = 2.0
_FEWEST_DAYS = 14


def what_has_moved(learned: Habits, asked: Habits) -> list[str]:
    """A sentence for each thing that differs by more than chance, and by enough to matter."""
    chance = np.sqrt(1 / learned.users + 1 / asked.users)
    sentences = [*_period(learned, asked), *_numbers(learned, asked, chance), *_mixes(learned, asked, chance)]
    if asked.lone_items - learned.lone_items > _FAR_LONE_ITEMS + chance / 2:
        sentences.append(
            f"Unseen items: {asked.lone_items:.0%} of the events are of items that no other user of the fit had, "
            f"against {learned.lone_items:.0%} in the fit."
        )
    return sentences


def other_activity(learned: Habits, event_counts: np.ndarray) -> list[str]:
    """Even one user's lightness is worth a word."""
    before = np.median(learned.numbers[EVENTS])
    now = np.median(event_counts) if len(event_counts) else before
    medians = f"median events {now:,.0f} against {before:,.0f}"
    if now < before / _FAR_ACTIVITY:
        return [f"Activity: they are far less active, with {medians}. The test scores flatter them."]
    if now > before * _FAR_ACTIVITY and len(event_counts) >= FEWEST_USERS:
        return [f"Activity: they are far more active, with {medians}."]
    return []


def later_period(learned: Habits, days_later: float) -> list[str]:
    """`days_later` is from the fit's as-of date to the request's."""
    if not learned.days_ago or not days_later > max(_FEWEST_DAYS, _SHORTER * learned.days_ago[1]):
        return []
    return [
        f"Period: these events are {_days(days_later)} later than the fit's. "
        "Fit with --test-from to measure how well a model holds for later users."
    ]


def _period(learned: Habits, asked: Habits) -> Iterator[str]:
    if not learned.days_ago or not asked.days_ago:
        return
    fitted = max(np.ptp(learned.days_ago), 1)
    covered = max(np.ptp(asked.days_ago), 1)
    if not _SHORTER * fitted <= covered <= _LONGER * fitted:
        yield (
            f"Period: these events cover {_days(covered)}, and the fit's covered {_days(fitted)}. "
            "Give each user's whole history, over as long a time."
        )
    if asked.days_ago[0] - learned.days_ago[0] > max(_FEWEST_DAYS, _SHORTER * fitted):
        yield (
            f"Period: the last event is {_days(asked.days_ago[0])} before the as-of date, so every user looks "
            "lapsed. To predict as of then, give --as-of."
        )


def _numbers(learned: Habits, asked: Habits, chance: float) -> Iterator[str]:
    for name in (name for name in learned.numbers if name in asked.numbers and name != EVENTS):
        ours = learned.numbers[name]
        theirs = asked.numbers[name]
        points = np.concatenate([ours, theirs])
        below = np.searchsorted(ours, points, "right") - np.searchsorted(theirs, points, "right")
        if np.abs(below).max() / len(LEVELS) <= _FAR_QUANTILES + 1.63 * chance:
            continue
        before = np.median(ours)
        now = np.median(theirs)
        yield f"Features: the median {name} is {now:,.4g}, against {before:,.4g} in the fit."


def _mixes(learned: Habits, asked: Habits, chance: float) -> Iterator[str]:
    for name in (name for name in learned.mixes if name in asked.mixes):
        ours, variances = learned.mixes[name]
        theirs, _ = asked.mixes[name]
        beyond_chance = _distance(ours, theirs) - 0.75 * chance * np.sqrt(variances).sum()
        if name == HOURS and beyond_chance > _SHIFTED_MIX:
            shift = min(range(-11, 13), key=lambda hours: _distance(np.roll(ours, hours), theirs))
            if _distance(np.roll(ours, shift), theirs) < _distance(ours, theirs) / 2:
                hours = f"{abs(shift)} hour{'s' if abs(shift) > 1 else ''} {'later' if shift > 0 else 'earlier'}"
                yield f"Hours: the events fall about {hours} in the day than the fit's. Check their time zone."
                continue
        if beyond_chance > _FAR_MIX:
            topic = {HOURS: "Hours", WEEKDAYS: "Weekdays"}.get(name, "Features")
            yield f"{topic}: the mix of {name} differs from the fit's by {_distance(ours, theirs):.0%}."


def _distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Total variation. What the shares leave over is one more kind."""
    return float(np.abs(ours - theirs).sum() + abs(ours.sum() - theirs.sum())) / 2


def _days(count: float) -> str:
    return "1 day" if round(count) == 1 else f"{count:,.0f} days"
