"""A log without some of its events and users, numbered as if they had never been in the files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.described import Described
from hetprof.tables.descriptions import Descriptions
from hetprof.tables.events import Events
from hetprof.tables.join import join, time_zones
from hetprof.tables.log import Log
from hetprof.tables.schema import Schema
from hetprof.tables.values import Coded, mask


def log_until(log: Log, events: pa.Table, schema: Schema) -> Log:
    """Without the events after the schema's as-of date, and without the users who have no others."""
    rows = Events.of_table(events)
    rows.location = rows.location and rows.location.numbered_as(log.locations["location_id"].combine_chunks())
    rows = rows.until(schema.last_moment, time_zones(log.locations, None, schema.timezone)).compacted()
    is_later = ~mask(pc.is_in(log.user_ids, rows.user.values)) & (np.diff(log.user_events) > 0)
    return _log_of(rows, Described.of_log(log).without_users(log.user_ids.filter(is_later)), schema)


def log_without_users(log: Log, events: pa.Table, ids: pa.Array, schema: Schema) -> tuple[Log, pa.Table]:
    """With the events that are left."""
    rows = Events.of_table(events)
    rows = rows.select(~rows.user.is_in(ids)).compacted()
    if not len(rows.user.codes):
        raise InputError("These are all the users who have events. Delete the prepared data instead.")
    left = rows.to_table()
    return _log_of(rows, Described.of_log(log).without_users(ids), schema), left


def _log_of(rows: Events, described: Described, schema: Schema) -> Log:
    described.items = _still_known(described.items, rows.item, "items" in schema.flat_tables)
    described.locations = _still_known(described.locations, rows.location, "locations" in schema.flat_tables)
    return join(rows, described, schema)


def _still_known(things: Descriptions | None, used: Coded | None, came_with_events: bool) -> Descriptions | None:
    """The items or locations that the events use, or that a table of their own described."""
    if things is None or used is None:
        return things
    known = things.ids.is_in(used.values)
    if not came_with_events:
        for cells in things.columns.values():
            known = known | mask(cells.is_valid())
    return things.where(known)
