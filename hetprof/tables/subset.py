"""A log of some of its events, numbered as if the others had never been in the files."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.tables.events import Events
from hetprof.tables.features import Feature
from hetprof.tables.join import time_zones
from hetprof.tables.log import Log
from hetprof.tables.schema import Schema
from hetprof.tables.sessions import sessionize
from hetprof.tables.values import Coded, mask


def log_until(log: Log, events: pa.Table, schema: Schema) -> Log:
    """Without the events after the schema's as-of date, and without the users who have no others."""
    rows = Events.of_table(events)
    rows.location = rows.location and rows.location.numbered_as(log.locations["location_id"].combine_chunks())
    rows = rows.until(schema.last_moment, time_zones(log.locations, None, schema.timezone)).compacted()
    stays = mask(pc.is_in(log.user_ids, rows.user.values)) | (np.diff(log.user_events) == 0)
    return log_of(log, rows, stays, schema)


def log_of(log: Log, rows: Events, stays: np.ndarray, schema: Schema) -> Log:
    """`rows` are compacted, and are events of the users who stay."""
    user_ids = log.user_ids.filter(stays)
    items = _still_known(log.items, rows.item, "items" in schema.flat_tables)
    locations = _still_known(log.locations, rows.location, "locations" in schema.flat_tables)
    rows = replace(
        rows,
        user=rows.user.numbered_as(user_ids),
        item=rows.item.numbered_as(items["item_id"].combine_chunks()),
        location=rows.location and rows.location.numbered_as(locations["location_id"].combine_chunks()),
        features={name: _compacted(feature) for name, feature in rows.features.items()},
    )
    links = log.links
    if links is not None:
        links = (np.cumsum(stays, dtype=np.int32) - 1)[links[:, stays[links].all(0)]]
    return Log(
        user_ids=user_ids,
        user_features={name: _compacted(own.take(np.flatnonzero(stays))) for name, own in log.user_features.items()},
        items=items,
        locations=locations,
        event_types=rows.type.values.to_pylist() if rows.type else log.event_types,
        links=links,
        **sessionize(rows, schema, time_zones(locations, None, schema.timezone)),
    )


def _still_known(table: pa.Table, used: Coded | None, came_with_events: bool) -> pa.Table:
    """The items or locations that the events use, or that a table of their own described."""
    known = np.zeros(len(table), bool) if used is None else mask(pc.is_in(table.column(0), used.values))
    for column in [] if came_with_events else table.columns[1:]:
        known = known | mask(column.is_valid())
    return table.filter(known)


def _compacted(feature: Feature) -> Feature:
    if feature.names is None:
        return feature
    coded = Coded(feature.names, feature.values).where(np.ones(len(feature.values), bool), compact=True)
    return Feature(coded.codes, coded.values)
