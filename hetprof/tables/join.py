"""The tables joined by id into one Log."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables.columns import REQUIRED
from hetprof.tables.described import Described
from hetprof.tables.descriptions import Descriptions, read_zones
from hetprof.tables.events import Events
from hetprof.tables.features import Feature
from hetprof.tables.links import distinct_links
from hetprof.tables.log import DEFAULT_EVENT_TYPE, Log
from hetprof.tables.schema import Schema
from hetprof.tables.sessions import sessionize
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, renumber

MIN_JOINED = 0.02
"""A join is refused if it matches no more than this share of its smaller side."""


def join(events: Events, described: Described, schema: Schema, known_locations: pa.Table | None = None) -> Log:
    """Number each kind of id across the tables. This uses up `events` and `described`, to save memory."""

    def describe(id_column: str, ids: Coded, rows: Descriptions | None) -> tuple[Coded, pa.Table]:
        if rows is None:
            return ids, pa.table({id_column: ids.values})
        ids, own_ids = renumber([ids, rows.ids])
        return ids, replace(rows, ids=own_ids).per_id(id_column)

    events.item, items = describe("item_id", events.item, described.items)
    no_location = Coded(pa.array([], TEXT), np.empty(0, np.int32))
    location, locations = describe("location_id", events.location or no_location, described.locations)
    events.location = events.location and location
    described.items = described.locations = None
    pa.default_memory_pool().release_unused()  # the sort needs it
    if described.users:
        events.user, _ = renumber([events.user, described.users.ids])
    links = None
    if described.links:
        events.user, ends = renumber([events.user, described.links])
        links = distinct_links(ends)
    return Log(
        user_ids=events.user.values,
        user_features=_features_of(events.user, described.users, schema),
        items=items,
        locations=locations,
        event_types=events.type.values.to_pylist() if events.type else [DEFAULT_EVENT_TYPE],
        links=links,
        **sessionize(events, schema, time_zones(locations, known_locations, schema.timezone)),
    )


def until_as_of(events: Events, tables: dict[str, Table], schema: Schema, known: pa.Table | None = None) -> Events:
    """As if the later rows were not in the files. Their times are local by the zones that `join` will use."""
    if schema.as_of is None:
        return events
    ids = events.location.values if events.location else pa.array([], TEXT)
    locations = pa.table({"location_id": ids})
    if "locations" in tables and "timezone" in tables["locations"]:
        given = read_zones(tables["locations"]).per_id("location_id")
        locations = locations.append_column("timezone", given["timezone"].take(pc.index_in(ids, given["location_id"])))
    return events.until(schema.last_moment, time_zones(locations, known, schema.timezone)).compacted()


def _features_of(users: Coded, described: Descriptions | None, schema: Schema) -> dict[str, Feature]:
    if described is None:
        return {name: Feature.empty(kind, len(users.values)) for name, kind in schema.user_feature_kinds.items()}
    ids, _ = renumber([described.ids, users])
    rows = replace(described, ids=ids).per_id("user_id")
    return {name: Feature.of_cells(rows[name]) for name in schema.user_feature_kinds}


def check_joins(events: Events, described: Described) -> None:
    """`check_join` for each table that was given."""
    if described.items:
        check_join("items", described.items.ids.values, events.item.values)
    if described.locations and events.location:
        check_join("locations", described.locations.ids.values, events.location.values)
    if described.links:
        featured = [described.users.ids.values] if described.users else []
        check_join("links", described.links.values, pa.concat_arrays([events.user.values, *featured]).unique())


def check_join(table: str, ids: pa.Array, event_ids: pa.Array) -> None:
    """Refuse a table whose ids are next to none of the events', and warn if they are under half."""
    matched = pc.sum(pc.is_in(ids, event_ids), min_count=0).as_py()
    smaller = min(len(ids), len(event_ids))
    if 2 * matched >= smaller and matched:
        return

    def unmatched(ours: pa.Array, theirs: pa.Array) -> str:
        return ", ".join(map(repr, ours.filter(pc.invert(pc.is_in(ours, theirs)))[:3].to_pylist())) or "none"

    id_column = REQUIRED[table][0]
    message = (
        f"{matched:,} of the {len(ids):,} ids in the {table} table match a {id_column} in the events. "
        f"Unmatched in {table}: {unmatched(ids, event_ids)}; in events: {unmatched(event_ids, ids)}. "
        f"Check for lost zeros or prefixes, or name the right column with --map {table}.{id_column}=COLUMN."
    )
    if matched <= MIN_JOINED * smaller:
        raise InputError(message)
    logger.warning(message)


def time_zones(locations: pa.Table, known: pa.Table | None, default: str | None) -> Coded:
    """The time zone of each location, and then that of events without one."""
    zones = pa.chunked_array([pa.nulls(len(locations), TEXT)])
    for table in (locations, known):
        if table is not None and "timezone" in table.column_names:
            rows = pc.index_in(locations["location_id"], table["location_id"])
            zones = pc.coalesce(zones, table["timezone"].take(rows).cast(TEXT))
    return Coded.of(pa.chunked_array([*zones.chunks, pa.nulls(1, TEXT)]).fill_null(pa.scalar(default, TEXT)))
