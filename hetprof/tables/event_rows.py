"""The usable rows of the events table."""

import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from hetprof.errors import InputError, see_recipe
from hetprof.messages import logger
from hetprof.scratch import by_rows, picked
from hetprof.tables.events import Events
from hetprof.tables.features import feature_kinds, read_feature
from hetprof.tables.ids import guest_ids
from hetprof.tables.log import DEFAULT_EVENT_TYPE, NEGATIVE
from hetprof.tables.numbers import as_codes
from hetprof.tables.overlaps import repeated_rows
from hetprof.tables.schema import Kind
from hetprof.tables.table import Table
from hetprof.tables.times import read_times
from hetprof.tables.values import NULL_MARKERS, TEXT, Coded, concatenate, lower_case, without

MAX_EVENT_TYPES = 100


def read_events(
    table: Table, optional_columns: list[str], features: Mapping[str, Kind | None], is_first: bool = False
) -> Events:
    """The first reading finds the guest ids, and later ones have them from the schema."""
    table.load([*optional_columns, *features])
    with ThreadPoolExecutor(1) as pool:
        numbering_items = pool.submit(table.ids, "item_id")  # takes as long as all the rest
        user = table.ids("user_id")
        time, offset, date_order = read_times(table) if "timestamp" in table else (None, None, None)
        session, location = (table.ids(name) if name in table else None for name in ("session_id", "location_id"))
        item = numbering_items.result()
    kept = table.identified(user, item)
    _hint_at_continuation_rows(user, session)
    guests = guest_ids(user, table.schema.keep) if is_first else table.schema.guest_ids
    for guest in guests:
        is_guest = kept & user.is_in(pa.array([guest], TEXT))
        table.reject(is_guest, f"left out for the guest id {guest} (if it is one user: --keep={shlex.quote(guest)})")
        kept &= ~is_guest
    is_negative = np.zeros(0, bool)
    weight = None
    if "weight" in table:
        weight, unreadable = table.numbers("weight")
        unusable = unreadable | (np.abs(weight) > np.finfo(np.float32).max)
        advice = "Correct the column, or --ignore it if it is not the strength of each event."
        table.reject(kept & unusable, "left out for a weight that is not a number", advice)
        kept &= ~unusable
        weight = picked(weight, kept)
        is_negative = weight < 0
        weight = by_rows(lambda own: np.nan_to_num(np.abs(own), nan=1).astype(np.float32), weight)
    if not kept.any():
        raise InputError(f"No row of {table.parts[0].name} has a real user, an item and a usable weight.")
    rows = slice(None) if kept.all() else kept
    types = _event_types(table, kept) if "event_type" in table else None
    if is_negative.any():
        types = _apart_where_negative(types, is_negative)
    kinds = feature_kinds(table, features)
    values = {name: read_feature(table, name, kind).take(rows) for name, kind in kinds.items()}
    id_type = table.given_type("user_id")
    events = Events(
        user=user.where(kept),
        item=item.where(kept),
        type=types,
        session=session and session.where(kept),
        location=location and location.where(kept),
        time=None if time is None else picked(time, kept),
        offset=None if offset is None else picked(offset, kept),
        weight=weight,
        features=values,
        date_order=date_order,
        id_type=id_type,
        guest_ids=guests,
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


def _hint_at_continuation_rows(user: Coded, session: Coded | None) -> None:
    if session is None or (user.codes >= 0).all():
        return
    has_user = np.zeros(len(session.values) + 1, bool)
    has_user[session.codes[user.codes >= 0]] = True
    if count := np.count_nonzero((user.codes < 0) & (session.codes >= 0) & has_user[session.codes]):
        logger.warning(
            f"{count:,} rows without a user_id are in a session that has one. {see_recipe('Continuation rows')}"
        )


def _apart_where_negative(types: Coded | None, is_negative: np.ndarray) -> Coded:
    """A refund or a dislike is evidence of its own kind, and as strong as its weight is large."""
    types = types or Coded(pa.array([DEFAULT_EVENT_TYPE], TEXT), np.zeros(len(is_negative), np.int32))
    names = types.values.to_pylist()
    both = pa.array([*names, *(name + NEGATIVE for name in names)], TEXT)
    return concatenate([Coded(both, (types.codes + len(names) * is_negative).astype(np.int32))]).compacted()


def _event_types(table: Table, kept: np.ndarray) -> Coded:
    def fold(values: pa.Array, where: str) -> pa.Array:
        names = without(as_codes(values, ".", where), NULL_MARKERS).to_pylist()
        return pa.array([name and " ".join(lower_case(name).split()).removesuffix(".") for name in names], TEXT)

    types = table.coded("event_type", fold).where(kept)
    if (types.codes < 0).any():
        values = pa.concat_arrays([pa.array([DEFAULT_EVENT_TYPE], TEXT), types.values])
        types = concatenate([Coded(values, types.codes + 1)])
    if len(types.values) > MAX_EVENT_TYPES:
        raise InputError(
            f"The column {table.spelling('event_type')!r} has {len(types.values):,} event types; the limit is "
            f"{MAX_EVENT_TYPES}, since each is a relation of its own. Group them, or --ignore the column."
        )
    return types
