"""Rows that are added to prepared data, read as its first files were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.storage import LargeTable, State
from hetprof.tables.clocks import NO_TIME
from hetprof.tables.described import Described
from hetprof.tables.event_rows import read_events
from hetprof.tables.events import Events
from hetprof.tables.join import join, until_as_of
from hetprof.tables.labels import labels_from_table, labels_to_table, read_users
from hetprof.tables.later import open_later_tables, wanted_columns
from hetprof.tables.log import Log
from hetprof.tables.overlaps import repeated_rows
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source, read_once
from hetprof.tables.values import TEXT


@dataclass(frozen=True)
class Addition:
    """The rows of one append."""

    events: pa.Table | None
    described: Described
    labels: pd.DataFrame | None
    rejected: list[State]
    receipts: list[str]
    """The checksums of its files of events."""

    def state(self) -> State:
        return {
            "events": None if self.events is None else LargeTable(self.events),
            "described": self.described.state(),
            "labels": None if self.labels is None else labels_to_table(self.labels),
            "rejected": self.rejected,
            "receipts": self.receipts,
        }

    @classmethod
    def restore(cls, state: State) -> "Addition":
        labels = None if state["labels"] is None else labels_from_table(state["labels"])
        events = state["events"] and state["events"].read()
        return cls(events, Described.restore(state["described"]), labels, state["rejected"], state["receipts"])


def read_addition(
    sources: Mapping[str, Source | None], schema: Schema, receipts: Sequence[str], erased: Pseudonyms
) -> Addition:
    """Without the files of events that have one of the `receipts`, and without the rows of the `erased` users."""
    sources = read_once(sources, always=True)
    for name in ("items", "locations", "links"):
        if sources[name] is not None and name not in schema.columns:
            raise InputError(f"This data was prepared without {name}, so none can be added. Prepare it all again.")
    label_source = sources["users"]
    if label_source is None and "users" in schema.flat_tables and schema.label_columns:
        label_source = sources["events"]
    labels = None if label_source is None else read_users(label_source, schema).labels

    rejections = Rejections()
    given = {name: own for name, own in sources.items() if name != "users" or schema.user_feature_kinds}
    tables = open_later_tables(given, schema, rejections)
    rows = None
    new_receipts = []
    if (events := tables.pop("events", None)) is not None:
        new_receipts = events.drop_copies(receipts)
        if events.parts:
            rows = read_events(events, wanted_columns(schema, "events"), schema.event_feature_kinds)
            _check_zones(rows, schema)
    for name, table in tables.items():
        table.load(wanted_columns(schema, name), may_be_empty=True)
    rows = rows and until_as_of(rows, tables, schema)
    described = Described.read(tables, schema)
    rejections.warn()

    named = [*described.user_ids(), *([rows.user.values] if rows else [])]
    named.append(pa.array([] if labels is None else labels.index, TEXT))
    ids = pa.concat_arrays(named).unique()
    ids = ids.filter(erased.find(ids) >= 0)
    if len(ids):
        logger.info(f"The rows of {len(ids):,} forgotten users are left out.")
        rows = rows and rows.select(~rows.user.is_in(ids)).compacted()
        described = described.without_users(ids)
        labels = None if labels is None else labels.drop(ids.to_pylist(), errors="ignore")
    # An example might be the row of a user who was forgotten.
    rejected = [entry | {"example": ""} for entry in rejections.entries]
    return Addition(
        rows.to_table() if rows and len(rows.user.codes) else None, described, labels, rejected, new_receipts
    )


def _check_zones(rows: Events, schema: Schema) -> None:
    if rows.time is not None and (rows.time != NO_TIME).any() and (rows.offset is not None) != schema.has_instants:
        theirs, ours = ("have a zone", "have none") if schema.has_instants else ("have no zone", "have one")
        raise InputError(
            f"The prepared timestamps {theirs}, and these {ours}. Write them alike, or prepare all the files again "
            "with --source-timezone."
        )


def merged_log(log: Log, events: pa.Table, additions: Sequence[Addition], schema: Schema) -> tuple[Log, pa.Table]:
    """What preparing all the rows together gives, with its table of events."""
    parts = [events, *(addition.events for addition in additions if addition.events is not None)]
    rows = Events.join([Events.of_table(part) for part in parts])
    rows = rows.select(~repeated_rows(rows, [len(part) for part in parts]))
    table = rows.to_table()
    described = Described.merge([Described.of_log(log), *(addition.described for addition in additions)])
    return join(rows, described, schema), table


def merged_labels(labels: pd.DataFrame, additions: Sequence[Addition]) -> pd.DataFrame:
    """A later label replaces an earlier one."""
    later = [addition.labels for addition in additions if addition.labels is not None]
    if not later:
        return labels
    spellings = {name.casefold(): name for name in labels.columns}
    later = [own.rename(columns=lambda name: spellings.setdefault(name.casefold(), name)) for own in later]
    return labels_from_table(labels_to_table(pd.concat([labels, *later]).groupby(level=0).last()))
