"""The usable rows of the events table."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables.events import Events
from hetprof.tables.features import feature_kinds, read_feature
from hetprof.tables.log import DEFAULT_EVENT_TYPE
from hetprof.tables.numbers import as_codes
from hetprof.tables.overlaps import repeated_rows
from hetprof.tables.schema import Kind
from hetprof.tables.table import Table
from hetprof.tables.times import read_times
from hetprof.tables.values import TEXT, Coded, concatenate, lower_case

MAX_EVENT_TYPES = 100


def read_events(table: Table, optional_columns: list[str], features: Mapping[str, Kind | None]) -> Events:
    table.load([*optional_columns, *features])
    with ThreadPoolExecutor(1) as pool:
        numbering_items = pool.submit(table.ids, "item_id")  # takes as long as all the rest
        user = table.ids("user_id")
        time, offset, date_order = read_times(table) if "timestamp" in table else (None, None, None)
        session, location = (table.ids(name) if name in table else None for name in ("session_id", "location_id"))
        item = numbering_items.result()
    kept = table.identified(user, item)
    weight = None
    if "weight" in table:
        weight, unreadable = table.numbers("weight")
        unusable = unreadable | (weight < 0) | (weight > np.finfo(np.float32).max)
        advice = "Correct the column, or rename it if it is not the strength of each event."
        table.reject(kept & unusable, "left out for a weight that is not a number of 0 or more", advice)
        kept &= ~unusable
        weight = np.nan_to_num(np.abs(weight[kept]), nan=1).astype(np.float32)
    if not kept.any():
        raise InputError(f"No row of {table.parts[0].name} has both ids and a usable weight.")
    rows = slice(None) if kept.all() else kept
    types = _event_types(table, kept) if "event_type" in table else None
    kinds = feature_kinds(table, features)
    values = {name: read_feature(table, name, kind).take(rows) for name, kind in kinds.items()}
    id_type = table.given_type("user_id")
    events = Events(
        user=user.where(kept),
        item=item.where(kept),
        type=types,
        session=session and session.where(kept),
        location=location and location.where(kept),
        time=None if time is None else time[rows],
        offset=None if offset is None else offset[rows],
        weight=weight,
        features=values,
        date_order=date_order,
        id_type=id_type,
    )
    sizes = [int(own.sum()) for own in np.split(kept, np.cumsum(table.part_sizes())[:-1])]
    repeated = repeated_rows(events, sizes)
    if repeated.any():
        in_table = np.zeros_like(kept)
        in_table[kept] = repeated
        table.reject(in_table, "left out for being in another file too")
        events = events.select(~repeated)
    table.release()
    return events


def _event_types(table: Table, kept: np.ndarray) -> Coded:
    def fold(values: pa.Array, where: str) -> pa.Array:
        names = as_codes(values, ".", where).to_pylist()
        return pa.array([name and " ".join(lower_case(name).split()) for name in names], TEXT)

    types = table.coded("event_type", fold).where(kept)
    if (types.codes < 0).any():
        values = pa.concat_arrays([pa.array([DEFAULT_EVENT_TYPE], TEXT), types.values])
        types = concatenate([Coded(values, types.codes + 1)])
    if len(types.values) > MAX_EVENT_TYPES:
        raise InputError(
            f"The column {table.spelling('event_type')!r} has {len(types.values):,} event types; the limit is "
            f"{MAX_EVENT_TYPES}, since each is a relation of its own. Group them, or rename the column to leave it out."
        )
    return types
