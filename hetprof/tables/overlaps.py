"""Events that two files both hold, as overlapping exports do, count once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hetprof.scratch import by_rows
from hetprof.tables.clocks import NO_TIME
from hetprof.tables.events import Events

_SHARED = 0.5
"""Of the rows in the time that two parts both cover. With less, equal rows are events that happened twice."""


def repeated_rows(events: Events, sizes: Sequence[int]) -> np.ndarray:
    """Which rows repeat one of an earlier part. Equal rows within a part all count."""
    repeated = np.zeros(len(events.user.codes), bool)
    if len(sizes) < 2 or events.time is None:
        return repeated
    times = np.split(events.time, np.cumsum(sizes)[:-1])
    spans = [(own.min(initial=-(NO_TIME + 1), where=own != NO_TIME), own.max(initial=NO_TIME)) for own in times]
    rows = pd.concat(_equal_rows(events, spans))
    rows = rows.assign(part=np.searchsorted(np.cumsum(sizes), rows.index, side="right"))
    rows = rows.assign(occurrence=rows.groupby(["hash", "part"]).cumcount())
    rows = rows.assign(first_part=rows.groupby(["hash", "occurrence"]).part.transform("min"))
    for part, own in rows[rows.part != rows.first_part].groupby("part"):
        for first_part, shared in own.groupby("first_part"):
            start = max(spans[part][0], spans[first_part][0])
            end = min(spans[part][1], spans[first_part][1])
            inside = min(int(np.sum((times[each] >= start) & (times[each] <= end))) for each in (part, first_part))
            repeated[shared.index] = len(shared) > _SHARED * inside or len(own) > _SHARED * sizes[part]
    return repeated


def _equal_rows(events: Events, spans: list[tuple[int, int]]) -> Iterator[pd.DataFrame]:
    """The hashes of the rows that might be in another part and are like some other row, indexed by position."""
    assert events.time is not None
    is_suspect = by_rows(lambda times: _in_several_spans(times, spans), events.time)
    for _, rows in events.by_users():
        suspects = np.flatnonzero(is_suspect) if isinstance(rows, slice) else rows[is_suspect[rows]]
        hashes = pd.DataFrame({"hash": _row_hashes(events.select(suspects))}, suspects)
        yield hashes[hashes.hash.duplicated(keep=False)]


def _in_several_spans(times: np.ndarray, spans: list[tuple[int, int]]) -> np.ndarray:
    """Rows without a time may be in any."""
    starts, ends = np.sort(np.array([span for span in spans if span[0] <= span[1]], np.int64).reshape(-1, 2).T)
    return (np.searchsorted(starts, times, "right") - np.searchsorted(ends, times, "left") > 1) | (times == NO_TIME)


def _row_hashes(events: Events) -> np.ndarray:
    coded = (events.user, events.item, events.type, events.session, events.location)
    columns = [*(column.codes for column in coded if column), events.time, events.weight]
    columns += [feature.values for feature in events.features.values()]
    frame = pd.DataFrame({number: column for number, column in enumerate(columns) if column is not None})
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
