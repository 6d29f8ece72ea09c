"""Generated logs in which the label lies in one known place."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from hetprof.errors import unknown

Signal = Literal["items", "words", "links", "event_type", "hour", "weekday", "place", "order", "place_hour", "none"]

_ITEMS = 200
_PLANTED_ITEMS = 10
_SESSION_EVENTS = 3
_NOUNS = ["lamp", "chair", "table", "kettle", "towel", "brush", "clock", "spoon", "pillow", "basket"]
_COLOURS = ["amber", "blue", "coral", "green", "ivory", "olive", "slate"]


def planted(
    signal: Signal = "items", users: int = 600, sessions: int = 8, strength: float = 0.8, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """A generated log, in which the label lies in one known place.

    The users table has `group` (a or b), and two labels that follow it loosely: `tier` and the number `spend`.

    Parameters
    ----------
    signal : str, default "items"
        What tells group a from group b, unless it is "none":

        - items: a takes i000 to i004, and b takes i005 to i009.
        - words: a takes one-off items titled "velvet", and b "granite".
        - links: as items, but it is their unlabelled friends who take them.
        - event_type: a orders i000 and clicks i001, and b does the reverse.
        - hour: a comes at 09:00, and b at 21:00.
        - weekday: a comes on Tuesday, and b on Saturday.
        - place: a comes to p0, and b to p1.
        - order: a takes i000 and then i001, and b does the reverse.
        - place_hour: a is at p0 at 09:00 and at p1 at 21:00, and b does the reverse.
    users, sessions : int
        How many users, and how many sessions of three events each has.
    strength : float, default 0.8
        The probability that a session carries the signal.
    seed : int, default 0

    Returns
    -------
    dict of DataFrame
        Tables for `hetprof.prepare`.

    Examples
    --------
    >>> hetprof.datasets.planted("hour", users=10)["events"].shape
    (240, 5)
    """
    if signal not in get_args(Signal):
        raise unknown("signal", signal, get_args(Signal))
    rng = np.random.default_rng(seed)
    everyone = 3 * users if signal == "links" else users
    group = rng.integers(2, size=users)[np.arange(everyone) % users]
    owner = np.repeat(np.arange(everyone), sessions)
    count = len(owner)
    side = group[owner]
    carries = (rng.random(count) < strength) & ((owner >= users) | (signal != "links"))
    week, weekday, hour, place = (rng.integers(n, size=count) for n in (26, 7, 24, 6))
    item = rng.integers(_PLANTED_ITEMS, _ITEMS, (count, _SESSION_EVENTS))
    ordered = np.zeros(item.shape, bool)
    coin = rng.integers(2, size=count)
    titles = [f"{_COLOURS[n % len(_COLOURS)]} {_NOUNS[n % len(_NOUNS)]}" for n in range(_ITEMS)]
    plants: list[tuple[np.ndarray, np.ndarray]] = []
    match signal:
        case "items" | "links":
            plants = [(item[:, 0], 5 * side + rng.integers(5, size=count))]
        case "words":
            plants = [(item[:, 0], _ITEMS + np.arange(count))]
            titles += [
                f"{('velvet', 'granite')[s]} {noun}" for s, noun in zip(side, rng.choice(_NOUNS, count), strict=True)
            ]
        case "event_type":
            plants = [
                (item[:, 0], coin),
                (item[:, 1], 1 - coin),
                (ordered[:, 0], coin == side),
                (ordered[:, 1], coin != side),
            ]
        case "hour":
            plants = [(hour, 9 + 12 * side)]
        case "weekday":
            plants = [(weekday, 1 + 4 * side)]
        case "place":
            plants = [(place, side)]
        case "order":
            plants = [(item[:, 1], side), (item[:, 2], 1 - side)]
        case "place_hour":
            plants = [(hour, 9 + 12 * coin), (place, coin ^ side)]
    for column, values in plants:
        column[carries] = values[carries]

    def per_event(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, _SESSION_EVENTS)

    minutes = per_event(((week * 7 + weekday) * 24 + hour) * 60) + np.tile(np.arange(_SESSION_EVENTS), count)
    user_ids = _ids("u", everyone, 4)
    item_ids = _ids("i", len(titles), 3)
    events = {
        "user_id": user_ids[per_event(owner)],
        "item_id": item_ids[item.ravel()],
        "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, unit="min"),
        "session_id": per_event(np.arange(count)),
        "location_id": _ids("p", 6, 1)[per_event(place)],
    }
    if signal == "event_type":
        events["event_type"] = np.where(ordered.ravel(), "order", "click")
    level = group[:users] + rng.normal(0, 0.4, users)
    labels = {
        "user_id": user_ids[:users],
        "group": np.array(["a", "b"])[group[:users]],
        "tier": np.array(["low", "middle", "high"])[np.digitize(level, [0.1, 0.9])],
        "spend": (100 + 50 * level).round(2),
    }
    categories = [f"aisle {n % 4}" for n in range(len(titles))]
    if signal == "words":
        categories[_ITEMS:] = ["specials"] * count
    tables = {
        "events": events,
        "users": labels,
        "items": {"item_id": item_ids, "title": titles, "category": categories},
    }
    if signal == "links":
        tables["links"] = {"user_id": user_ids[np.arange(users, everyone) % users], "other_user_id": user_ids[users:]}
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def _ids(prefix: str, count: int, digits: int) -> np.ndarray:
    return np.array([f"{prefix}{n:0{digits}}" for n in range(count)])
