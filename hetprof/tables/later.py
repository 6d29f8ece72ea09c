"""Later events, read as the first ones were, so that a model meets nothing that it was not trained on."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables.clocks import NO_TIME
from hetprof.tables.columns import REQUIRED
from hetprof.tables.described import Described
from hetprof.tables.event_rows import read_events
from hetprof.tables.events import OFFSET, Events
from hetprof.tables.features import Feature
from hetprof.tables.join import join, time_zones, until_as_of
from hetprof.tables.log import DEFAULT_EVENT_TYPE, NEGATIVE, Log
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Kind, Schema
from hetprof.tables.sessions import sessionize
from hetprof.tables.sources import Source, read_once
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, mask


@dataclass(frozen=True)
class FirstLog:
    """What reading later events needs to know of the first ones."""

    event_types: list[str]
    commonest_type: int
    locations: pa.Table
    as_of: np.datetime64
    user_numbers: Callable[[pa.Array], np.ndarray]
    """From ids; -1 for a user that it did not have."""


@dataclass(frozen=True)
class LaterLog:
    """A request's log, with what reading it found."""

    log: Log
    user_ids: pa.Array
    """The users that are asked about. It may be that none of a user's events could be read."""
    id_type: str | None
    lacking: list[str]
    """The columns that the first events had, and these do not."""


def read_request(
    events: Source | None,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    users: Source | None = None,
    *,
    schema: Schema,
    first: FirstLog,
) -> LaterLog:
    """Read later tables by the schema of the `first` log. Columns that the first did not have are ignored.

    Without `events`, the users are those of the users or links table, and have no history.
    """
    rejections = Rejections()
    if users is not None and not schema.user_feature_kinds:
        raise InputError("A users table gives user features, and this run reads none. Leave --users out.")
    given = {"events": events, "items": items, "locations": locations, "links": links, "users": users}
    tables = open_later_tables(read_once(given, always=bool(schema.flat_tables)), schema, rejections)
    wanted = {name: wanted_columns(schema, name) for name in REQUIRED}

    lacking = []
    if "events" in tables:
        table = tables.pop("events")
        lacking = [column for column in [*wanted["events"], *schema.event_feature_kinds] if not table.spelling(column)]
        if len(table.parts) > 1:
            table.drop_copies()
        rows = read_events(table, wanted["events"], schema.event_feature_kinds)
        lacking = _with_empty_times(lacking, rows)
    else:
        logger.info("No events were given, so these users have no history to be predicted from.")
        rows = _no_events(schema)
    for name, table in tables.items():
        table.load(wanted[name], may_be_empty=True)
    rows = until_as_of(rows, tables, schema, first.locations)
    with_events = rows.user.values
    id_type = rows.id_type or (tables["users"].given_type("user_id") if "users" in tables else None) or schema.id_type
    rows = _in_known_types(rows, first, has_types="event_type" in set(wanted["events"]) - set(lacking))
    log = join(rows, Described.read(tables, schema), schema, first.locations)
    rejections.warn()

    # Links name the run's own users too, who are not asked about.
    asked = mask(pc.is_in(log.user_ids, with_events))
    for feature in log.user_features.values():
        asked |= feature.is_known
    if log.links is not None:
        asked |= first.user_numbers(log.user_ids) < 0
    if not asked.any():
        raise InputError("These tables name no user to predict for. Give their events with --events.")
    return LaterLog(_counted_back(log, schema, first), log.user_ids.filter(asked), id_type, lacking)


def wanted_columns(schema: Schema, table: str) -> list[str]:
    """The optional ones that the first reading had, with the items' attributes or the users' features."""
    described = {"items": schema.attribute_kinds, "users": schema.user_feature_kinds}.get(table, {})
    return [*schema.optional_columns(table), *described]


def open_later_tables(sources: Mapping[str, Source | None], schema: Schema, rejections: Rejections) -> dict[str, Table]:
    """A table that was first read from the rows of events is so again, unless it is given."""
    tables = {name: Table.open(name, own, schema, rejections) for name, own in sources.items() if own is not None}
    for name in ("items", "locations", "users"):
        if name in schema.flat_tables and name not in tables and "events" in tables:
            flat = Table(name, tables["events"].parts, schema, rejections)
            if all(map(flat.spelling, REQUIRED[name])) and any(map(flat.spelling, wanted_columns(schema, name))):
                tables[name] = flat
    return tables


def reread(
    log: Log, events: Callable[[], pa.Table], own_schema: Schema, *, schema: Schema, first: FirstLog
) -> LaterLog:
    """Prepared data as `read_request` would have read its files. Its times stay in the zones that it was given."""
    wanted = [*schema.optional_columns("events"), *schema.event_feature_kinds]
    present = [*own_schema.optional_columns("events"), *own_schema.event_feature_kinds]
    lacking = [column for column in wanted if column not in present]
    id_type = own_schema.id_type or schema.id_type
    user_features = _as_wanted(log.user_features, schema.user_feature_kinds, len(log.user_ids), "--user-feature")
    log = replace(log, user_features=user_features)
    is_cut = schema.as_of is not None
    schema = schema.model_copy(update={"as_of": schema.as_of or own_schema.as_of})

    if (
        wanted != present
        or is_cut
        or schema.gap != own_schema.gap
        or not set(log.event_types) <= set(first.event_types)
    ):
        table = events()
        kept = {"user_id", "item_id", "event_type", *wanted, *([OFFSET] if "timestamp" in wanted else [])}
        rows = Events.of_table(table.select([name for name in table.column_names if name in kept]))
        lacking = _with_empty_times(lacking, rows)
        rows = _in_known_types(rows, first, has_types="event_type" in set(wanted) & set(present))
        rows.user = rows.user.numbered_as(log.user_ids)
        rows.item = rows.item.numbered_as(log.items["item_id"].combine_chunks())
        rows.location = rows.location and rows.location.numbered_as(log.locations["location_id"].combine_chunks())
        rows.features = _as_wanted(rows.features, schema.event_feature_kinds, len(rows.user.codes), "--event-feature")
        zones = time_zones(log.locations, first.locations, own_schema.timezone)
        log = replace(
            log, event_types=first.event_types, **sessionize(rows.until(schema.last_moment, zones), schema, zones)
        )
    event_features = _as_wanted(log.event_features, schema.event_feature_kinds, len(log.event_item), "--event-feature")
    log = _counted_back(replace(log, event_features=event_features), schema, first)
    return LaterLog(log, log.user_ids, id_type, lacking)


def _counted_back(log: Log, schema: Schema, first: FirstLog) -> Log:
    """Unless an as-of date is given, it is the later of the first log's and this log's last event."""
    return log if schema.as_of else replace(log, as_of=np.fmax(log.as_of, first.as_of))


def _as_wanted(features: dict[str, Feature], kinds: dict[str, Kind], size: int, option: str) -> dict[str, Feature]:
    for name, kind in kinds.items():
        if name in features and features[name].kind != kind:
            value = shlex.quote(f"{name}:{kind}")
            raise InputError(f"The run reads {name} as a {kind}. Prepare this data with {option} {value}.")
    return {name: features.get(name) or Feature.empty(kind, size) for name, kind in kinds.items()}


def _no_events(schema: Schema) -> Events:
    nobody = Coded(pa.array([], TEXT), np.empty(0, np.int32))
    features = {name: Feature.empty(kind, 0) for name, kind in schema.event_feature_kinds.items()}
    return Events(nobody, nobody, None, None, None, None, None, None, features)


def _with_empty_times(lacking: list[str], events: Events) -> list[str]:
    empty = events.time is not None and (events.time == NO_TIME).all()
    return [*lacking, "timestamp"] if empty and "timestamp" not in lacking else lacking


def _in_known_types(events: Events, first: FirstLog, has_types: bool) -> Events:
    """Numbered as the first log's types. Events of another type are no evidence, so they go before sessions form."""
    known = pa.array(first.event_types, TEXT)
    events = replace(
        events, type=events.type or Coded(pa.array([DEFAULT_EVENT_TYPE], TEXT), np.zeros_like(events.user.codes))
    )
    assert events.type
    names = events.type.values.to_pylist()
    if not has_types:  # a model that tells the types apart refuses such events
        commonest = first.event_types[first.commonest_type].removesuffix(NEGATIVE)
        names = [commonest + NEGATIVE if name.endswith(NEGATIVE) else commonest for name in names]
    by_name = {name.removesuffix("."): number for number, name in enumerate(first.event_types)}
    numbers = np.array([by_name.get(name.removesuffix("."), -1) for name in names], np.int32)
    codes = events.type.spread(numbers, -1)
    events = replace(events, type=Coded(known, codes))
    if (codes >= 0).all():
        return events
    unseen = ", ".join(repr(name) for name in dict.fromkeys(names) if name not in first.event_types)
    logger.warning(f"{(codes < 0).sum():,} events are left out, since the model has never seen their type: {unseen}.")
    return events.select(codes >= 0)
