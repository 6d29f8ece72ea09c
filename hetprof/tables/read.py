"""Reading the tables for the first time, and again for a request."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables import roles
from hetprof.tables.columns import REQUIRED, find_column
from hetprof.tables.descriptions import Descriptions, attribute_kind, read_items, read_locations
from hetprof.tables.events import Events, read_events
from hetprof.tables.labels import label_columns, labels_frame, labels_of
from hetprof.tables.log import DEFAULT_EVENT_TYPE, Log
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Kind, Schema
from hetprof.tables.sessions import sessionize
from hetprof.tables.sources import Source
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, renumber

MIN_JOINED = 0.02
"""A join is refused if it matches no more than this share of its smaller side."""
_NOTHING = Coded(pa.array([], TEXT), np.empty(0, np.int32))


@dataclass(frozen=True)
class Tables:
    log: Log
    labels: pd.DataFrame
    """As from `read_labels`; it includes labelled users who have no events."""
    schema: Schema
    rejected: list[dict[str, Any]]
    """Rows that could not be used in full: `table`, `reason`, `count` and `example`."""


def read_tables(
    events: Source,
    users: Source | None = None,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    schema: Schema | None = None,
) -> Tables:
    """Check, number and join the tables. Options and headers are checked before any rows are read."""
    schema = (schema or Schema()).options()
    schema.check()
    rejections = Rejections()
    tables = _open(schema, rejections, events=events, users=users, items=items, locations=locations, links=links)
    roles.check_options(tables, schema)
    users_table, items_table = tables.get("users"), tables.get("items")
    names, attributes = [], {}
    if users_table is not None:
        names = label_columns(users_table, schema.labels, roles.is_shared(users_table, tables))
    if items_table is not None:
        attributes = roles.attribute_columns(items_table, names, roles.is_shared(items_table, tables))
    columns = {name: roles.input_columns(table, names, users_table) for name, table in tables.items()}

    labels = labels_frame(_NOTHING.values, {})
    if users_table is not None:
        labels = labels_of(users_table, names, named=schema.labels is not None)
        users_table.release()
    rows = _read_events(tables["events"], columns["events"])
    if users_table is not None:
        _check_join("users", "user_id", pa.array(labels.index, TEXT), rows.user.values)
    kinds: dict[str, Kind] = {}
    for name, table in tables.items():
        if name not in ("events", "users"):
            table.load([*roles.optional(name, columns[name]), *(attributes if name == "items" else [])])
    if items_table is not None:
        kinds = {
            name: kind for name, given in attributes.items() if (kind := given or attribute_kind(items_table, name))
        }
    log = _join(rows, tables, schema, kinds, known_locations=None)
    rejections.warn()

    used = [*names, *kinds, *(column for found in columns.values() for column in found.values())]
    unused = {
        name: [column for column in table.other_columns() if not find_column(used, [column])]
        for name, table in tables.items()
        if name == "events" or not table.shares_a_part(tables["events"])
    }
    settled = {
        "columns": columns,
        "label_columns": list(labels.columns),
        "attribute_kinds": kinds,
        "unused_columns": unused,
        "flat_tables": [name for name, table in tables.items() if name != "events" and table.holds_events()],
        "date_order": rows.date_order,
    }
    return Tables(log, labels, schema.model_copy(update=settled), rejections.entries)


def read_request(
    events: Source,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    *,
    schema: Schema,
    known_locations: pa.Table,
) -> Log:
    """Read later tables as the first were read. Columns that the first did not have are ignored.

    `known_locations` gives the time zones of locations that the request does not describe.
    """
    rejections = Rejections()
    tables = _open(schema, rejections, events=events, items=items, locations=locations, links=links)
    wanted = {name: roles.optional(name, schema.columns.get(name, {})) for name in ("items", "locations", "links")}
    wanted["items"] += schema.attribute_kinds
    for name in ("items", "locations"):
        if name in schema.flat_tables and name not in tables:
            flat = Table(name, tables["events"].parts, schema, rejections)
            if all(map(flat.spelling, REQUIRED[name])) and any(map(flat.spelling, wanted[name])):
                tables[name] = flat
    rows = _read_events(tables["events"], schema.columns["events"])
    for name, table in tables.items():
        if name != "events":
            table.load(wanted[name], may_be_empty=True)
    log = _join(rows, tables, schema, schema.attribute_kinds, known_locations)
    rejections.warn()
    return log


def _open(schema: Schema, rejections: Rejections, **sources: Source | None) -> dict[str, Table]:
    if sources["events"] is None:
        raise InputError("The events table is required: give --events.")
    return {
        name: Table.open(name, source, schema, rejections) for name, source in sources.items() if source is not None
    }


def _read_events(table: Table, columns: dict[str, str]) -> Events:
    table.load(roles.optional("events", columns))
    events = read_events(table)
    table.release()
    return events


def _join(
    events: Events, tables: dict[str, Table], schema: Schema, kinds: dict[str, Kind], known_locations: pa.Table | None
) -> Log:
    """Number each kind of id across the tables. Joins are checked on the first reading, which knows no locations."""

    def joined(name: str, ids: Coded, described: Descriptions | None) -> tuple[Coded, pa.Table]:
        id_column = REQUIRED[name][0]
        if described is None:
            return ids, pa.table({id_column: ids.values})
        if known_locations is None:
            _check_join(name, id_column, described.ids.values, ids.values)
        ids, own = renumber([ids, described.ids])
        tables[name].release()
        return ids, replace(described, ids=own).per_id(id_column)

    events.item, items = joined("items", events.item, read_items(tables["items"], kinds) if "items" in tables else None)
    location, locations = joined(
        "locations", events.location or _NOTHING, read_locations(tables["locations"]) if "locations" in tables else None
    )
    events.location = events.location and location
    links = None
    if "links" in tables:
        one, other = (tables["links"].ids(column) for column in REQUIRED["links"])
        kept = tables["links"].identified(one, other)
        one, other = renumber([one, other])
        tables["links"].reject(kept & (one.codes == other.codes), "left out for linking a user to the same user")
        kept &= one.codes != other.codes
        one, other = one.where(kept), other.where(kept)
        if known_locations is None:
            _check_join("links", "user_id", pc.unique(pa.concat_arrays([one.values, other.values])), events.user.values)
        events.user, one, other = renumber([events.user, one, other])
        pairs = np.minimum(one.codes, other.codes).astype(np.int64) << 32 | np.maximum(one.codes, other.codes)
        links = np.array(np.divmod(np.unique(pairs), 1 << 32), np.int32)
    return Log(
        user_ids=events.user.values,
        items=items,
        locations=locations,
        event_types=events.type.values.to_pylist() if events.type else [DEFAULT_EVENT_TYPE],
        links=links,
        **sessionize(events, schema.gap, _zones(locations, known_locations, schema.timezone)),
    )


def _zones(locations: pa.Table, known: pa.Table | None, default: str | None) -> Coded:
    """The time zone of each location, and then that of events without one."""
    zones = pa.chunked_array([pa.nulls(len(locations), TEXT)])
    for table in (locations, known):
        if table is not None and "timezone" in table.column_names:
            rows = pc.index_in(locations["location_id"], table["location_id"])
            zones = pc.coalesce(zones, table["timezone"].take(rows).cast(TEXT))
    return Coded.of(pa.chunked_array([*zones.chunks, pa.nulls(1, TEXT)]).fill_null(pa.scalar(default, TEXT)))


def _check_join(table: str, id_column: str, ids: pa.Array, event_ids: pa.Array) -> None:
    matched = pc.sum(pc.is_in(ids, event_ids), min_count=0).as_py()
    smaller = min(len(ids), len(event_ids))
    if 2 * matched > smaller:
        return
    strays = [
        ours.filter(pc.invert(pc.is_in(ours, theirs)))[:3] for ours, theirs in ((ids, event_ids), (event_ids, ids))
    ]
    here, there = (", ".join(map(repr, examples.to_pylist())) or "none" for examples in strays)
    message = (
        f"Only {matched:,} of the {len(ids):,} ids in the {table} table match a {id_column} in the events. "
        f"Unmatched in {table}: {here}; in events: {there}. Check for lost zeros or prefixes, "
        f"or name the right column with --map {table}.{id_column}=COLUMN."
    )
    if matched <= MIN_JOINED * smaller:
        raise InputError(message)
    logger.warning(message)
