"""Later events, read as the first ones were, so that a model meets nothing that it was not trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hetprof.messages import logger
from hetprof.tables.clocks import NO_TIME
from hetprof.tables.columns import REQUIRED
from hetprof.tables.events import Events, read_events
from hetprof.tables.join import join, time_zones
from hetprof.tables.log import DEFAULT_EVENT_TYPE, Log
from hetprof.tables.read import open_tables
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Schema
from hetprof.tables.sessions import sessionize
from hetprof.tables.sources import Source
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, renumber


@dataclass(frozen=True)
class LaterLog:
    log: Log
    user_ids: pa.Array
    """The users that are asked about. It may be that none of a user's events could be read."""
    id_type: str | None
    lacking: list[str]
    """The columns that the first events had, and these do not."""


def read_request(
    events: Source,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    *,
    schema: Schema,
    first: Log,
) -> LaterLog:
    """Read later tables by the schema of the `first` log. Columns that the first did not have are ignored."""
    rejections = Rejections()
    tables = open_tables(schema, rejections, events=events, items=items, locations=locations, links=links)
    wanted = {name: schema.optional_columns(name) for name in REQUIRED}
    wanted["items"] += schema.attribute_kinds
    for name in ("items", "locations"):
        if name in schema.flat_tables and name not in tables:
            flat = Table(name, tables["events"].parts, schema, rejections)
            if all(map(flat.spelling, REQUIRED[name])) and any(map(flat.spelling, wanted[name])):
                tables[name] = flat
    lacking = [column for column in wanted["events"] if not tables["events"].spelling(column)]
    rows = read_events(tables.pop("events"), wanted["events"])
    user_ids = rows.user.values
    lacking = _with_empty_times(lacking, rows)
    rows = _in_known_types(rows, first, has_types="event_type" in set(wanted["events"]) - set(lacking))
    for name, table in tables.items():
        table.load(wanted[name], may_be_empty=True)
    log = join(rows, tables, schema, checked=False, known_locations=first.locations)
    rejections.warn()
    return LaterLog(log, user_ids, rows.id_type or schema.id_type, lacking)


def reread(log: Log, events: Callable[[], pa.Table], own_schema: Schema, *, schema: Schema, first: Log) -> LaterLog:
    """Prepared data as `read_request` would have read its files. Its times stay in the zones that it was given."""
    wanted = schema.optional_columns("events")
    present = own_schema.optional_columns("events")
    lacking = [column for column in wanted if column not in present]
    id_type = own_schema.id_type or schema.id_type
    if wanted == present and schema.gap == own_schema.gap and set(log.event_types) <= set(first.event_types):
        return LaterLog(log, log.user_ids, id_type, lacking)

    table = events()
    kept = {"user_id", "item_id", *wanted, *(["utc_offset"] if "timestamp" in wanted else [])}
    rows = Events.of_table(table.select([name for name in table.column_names if name in kept]))
    lacking = _with_empty_times(lacking, rows)
    rows = _in_known_types(rows, first, has_types=rows.type is not None)
    rows.user = _numbered_as(rows.user, log.user_ids)
    rows.item = _numbered_as(rows.item, log.items["item_id"].combine_chunks())
    rows.location = rows.location and _numbered_as(rows.location, log.locations["location_id"].combine_chunks())
    sessions = sessionize(rows, schema.gap, time_zones(log.locations, first.locations, own_schema.timezone))
    types = rows.type.values.to_pylist() if rows.type else [DEFAULT_EVENT_TYPE]
    return LaterLog(replace(log, event_types=types, **sessions), log.user_ids, id_type, lacking)


def _with_empty_times(lacking: list[str], events: Events) -> list[str]:
    empty = events.time is not None and (events.time == NO_TIME).all()
    return [*lacking, "timestamp"] if empty and "timestamp" not in lacking else lacking


def _numbered_as(column: Coded, ids: pa.Array) -> Coded:
    return renumber([column, Coded(ids, np.empty(0, np.int32))])[0]


def _in_known_types(events: Events, first: Log, has_types: bool) -> Events:
    """Numbered as the first log's types. Events of another type are no evidence, so they go before sessions form."""
    known = pa.array(first.event_types, TEXT)
    if events.type is None or not has_types:
        # A model that tells the types apart refuses such events.
        return replace(events, type=Coded(known, np.full(len(events.user.codes), first.commonest_type, np.int32)))
    names = events.type.values.to_pylist()
    numbers = np.array([first.event_types.index(name) if name in first.event_types else -1 for name in names], np.int32)
    codes = events.type.spread(numbers, -1)
    events = replace(events, type=Coded(known, codes))
    if (codes >= 0).all():
        return events
    unseen = ", ".join(repr(name) for name in names if name not in first.event_types)
    logger.warning(f"{(codes < 0).sum():,} events are left out, since the model has never seen their type: {unseen}.")
    return events.select(codes >= 0)
