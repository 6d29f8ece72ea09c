"""Reading the tables for the first time."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables.described import Described
from hetprof.tables.descriptions import attribute_kinds, placeholders_of
from hetprof.tables.event_rows import read_events
from hetprof.tables.features import feature_kinds
from hetprof.tables.join import check_join, check_joins, join, until_as_of
from hetprof.tables.labels import UsersTable, labels_frame, labels_of
from hetprof.tables.log import Log
from hetprof.tables.rejections import Rejections
from hetprof.tables.roles import assign_roles
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source, read_once
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT


@dataclass(frozen=True)
class Tables:
    """All that a first reading gives."""

    log: Log
    events: pa.Table
    """The usable rows, as `Events.to_table` gives them."""
    labels: pd.DataFrame
    """As from `read_users`; it includes labelled users who have no events."""
    schema: Schema
    rejected: list[dict[str, Any]]
    """Rows that could not be used in full: `table`, `reason`, `count` and `example`."""
    receipts: list[str]
    """The checksums of the files of events."""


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
    schema, described = assign_roles(tables, schema)
    attributes = described["items"]

    labelled = UsersTable(labels_frame(pa.array([], TEXT), {}), None, {})
    if "users" in tables:
        labelled = labels_of(tables["users"], schema.label_columns, named=schema.labels is not None)
    labels = labelled.labels
    if not described["users"]:
        tables.pop("users", None)
    receipts = tables["events"].drop_copies()
    rows = read_events(tables.pop("events"), schema.optional_columns("events"), described["events"], is_first=True)
    if users is not None:
        check_join("users", pa.array(labels.index, TEXT), rows.user.values)
    for name, table in tables.items():
        table.load([*schema.optional_columns(name), *described.get(name, [])])
    rows = until_as_of(rows, tables, schema)
    kinds = attribute_kinds(tables["items"], attributes) if attributes else {}
    user_kinds = feature_kinds(tables["users"], described["users"]) if "users" in tables else {}
    settled = {
        "label_columns": list(labels.columns),
        "label_types": labelled.label_types,
        "id_type": labelled.id_type or rows.id_type,
        "attribute_kinds": kinds,
        "event_feature_kinds": {name: feature.kind for name, feature in rows.features.items()},
        "user_feature_kinds": user_kinds,
        "placeholders": placeholders_of(tables["users"], user_kinds) if user_kinds else {},
        "guest_ids": rows.guest_ids,
        "date_order": rows.date_order,
        "has_instants": rows.offset is not None,
    }
    schema = schema.model_copy(update=settled)
    kept_rows = rows.to_table()
    descriptions = Described.read(tables, schema)
    check_joins(rows, descriptions)
    log = join(rows, descriptions, schema)
    rejections.warn()
    return Tables(log, kept_rows, labels, schema, rejections.entries, receipts)


def _open(schema: Schema, rejections: Rejections, **sources: Source | None) -> dict[str, Table]:
    if sources["events"] is None:
        raise InputError("The events table is required: give --events.")
    return {
        name: Table.open(name, given, schema, rejections)
        for name, given in read_once(sources).items()
        if given is not None
    }
