"""Prepared data: the graph, the labels beside it, and the schema that read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, PositiveInt

from hetprof import migration, storage
from hetprof.errors import InputError, unknown
from hetprof.files import PathLike, as_path
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.catalog import TITLE
from hetprof.graph.names import find
from hetprof.graph.summary_ranks import KNOTS, summary_knots
from hetprof.messages import logger
from hetprof.options import Options, check_keys, plain, validated
from hetprof.storage import LargeTable, State
from hetprof.tables import Schema, Source, read_tables, read_users, reread, source_paths
from hetprof.tables.columns import find_column
from hetprof.tables.events import events_of_sessions
from hetprof.tables.join import check_join
from hetprof.tables.subset import log_until

_SPELLING = ("map", "labels", "missing", "time_format", "encoding", "decimal", "as_of")
_LISTS = ("labels", "attributes", "missing", "event_features", "user_features")


class GraphOptions(Options):
    neighbours: PositiveInt = Field(20, le=100, description="similar users that each user keeps")
    word_dimensions: PositiveInt = Field(200, le=1024, description="of the FastText vectors")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `prepare` returns."""

    behaviour: BehaviourGraph
    labels: pd.DataFrame
    """One text column per label, indexed by `user_id`. The graph never depends on it."""
    schema: Schema
    rejected: list[dict[str, Any]]
    """Rows that could not be used: `table`, `reason`, `count` and `example`."""
    kept_events: LargeTable | None
    """The events themselves. None where only the graph was stored."""
    sources: list[str]
    """The files that were read, which no output may replace."""

    @cached_property
    def graph(self) -> Any:
        """The DGL heterograph that the networks read, with labels and masks for the splits."""
        return self.to_graph()

    def to_graph(
        self,
        targets: Sequence[str] | None = None,
        *,
        reverse: bool = False,
        seed: int = 0,
        test_size: float = 0.125,
        group: str | None = None,
        split: str | None = None,
        validation_size: float = 0.2,
        time_units: Sequence[str] = (),
    ) -> Any:
        """The DGL heterograph. User nodes are numbered as `user_ids`, and item nodes as `item_ids`.

        Parameters
        ----------
        targets : list of str, optional
            Label columns; by default all that could be learned. Users have `label_<name>` for each, and the first as
            `label` too: a number, or a position in the graph's `classes[name]`. Without a label it is NaN or -1.
        reverse : bool
            Add each relation's reverse, named with "rev_" in front.
        seed, test_size, group, split, validation_size
            Choose `train_mask`, `val_mask` and `test_mask` as a fit with these would.
        time_units : list of str
            Units to add to the usual ones, such as "month".
        """
        from hetprof.labelled_graph import labelled_graph
        from hetprof.training.splits import Cohort, read_roles

        users, labels = active_labels(self.behaviour, self.labels)
        groups = self.user_column(group) if group else None
        roles = read_roles(self.user_column(split)) if split else None
        splitting = [column.name for column in (groups, roles) if column is not None]
        cohort = Cohort.of(users, labels.drop(columns=splitting, errors="ignore"), groups, roles)
        sizes: dict[str, Any] = {"seed": seed, "test_size": test_size, "validation_size": validation_size}
        return labelled_graph(self.behaviour, cohort, targets, reverse, time_units, **sizes)

    @property
    def user_ids(self) -> pd.Index:
        return pd.Index(self.behaviour.log.user_ids.to_pandas(), name="user_id")

    @property
    def item_ids(self) -> pd.Index:
        return pd.Index(self.behaviour.items.id.names.to_pandas(), name="item_id")

    def counts(self) -> dict[str, int]:
        graph, log = self.behaviour, self.behaviour.log
        counts = {"users": graph.num_users, "events": len(log.event_item), "sessions": len(log.session_time)}
        counts |= {"items": len(log.items), "locations": len(log.locations)}
        for name, field in list(graph.items.fields.items())[1:]:
            counts["words" if name == TITLE else f"{name} values"] = len(field.names)
        counts["user-user edges"] = len(graph.neighbours.sources)
        return {name: count for name, count in counts.items() if count}

    def summary(self) -> str:
        lines = [", ".join(f"{count:,} {name}" for name, count in self.counts().items()) + "."]
        if len(types := self.behaviour.log.event_types) > 1:
            lines.append(f"Event types: {', '.join(types)}.")
        if not np.isnat(as_of := self.behaviour.log.as_of):
            lines.append(f"As of {pd.Timestamp(as_of)}.")
        _, labels = active_labels(self.behaviour, self.labels)
        for name, column in labels.items():
            share, values = column.count() / self.behaviour.num_users, column.dropna().str.casefold().nunique()
            lines.append(f"Label {name}: {column.count():,} users ({share:.0%}), {values:,} distinct values.")
        if idle := len(self.labels.dropna(how="all")) - len(labels):
            lines.append(f"{idle:,} labelled users have no events, and are left out.")
        lines += [f"Rows of {row['table']} with {row['reason']}: {row['count']:,}." for row in self.rejected]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Dataset: {self.summary()}"

    def _repr_html_(self) -> str:
        return f"<b>Dataset</b><pre>{escape(self.summary())}\n\n{escape(self.schema.describe())}</pre>"

    @property
    def events(self) -> pd.DataFrame:
        """The usable rows of the events table, under the standard column names."""
        return self.event_table().to_pandas()

    def event_table(self) -> pa.Table:
        return self.kept_events.read() if self.kept_events else events_of_sessions(self.behaviour.log, self.schema)

    def save(self, folder: PathLike) -> None:
        """Replaces earlier prepared data there, and nothing else."""
        storage.save(as_path(folder), "data", self.state(), overwrite=True)

    @classmethod
    def load(cls, folder: PathLike) -> "Dataset":
        return cls.restore(migration.current_data(storage.load(as_path(folder), "data")))

    def state(self) -> State:
        columns = [self.labels.index, *(column for _, column in self.labels.items())]
        return {
            "graph": self.behaviour.state(),
            "summary_knots": summary_knots(self.behaviour),
            "events": self.kept_events,
            "labels": pa.table([pa.array(c, pa.large_string()) for c in columns], ["user_id", *self.labels.columns]),
            "schema": self.schema.model_dump(mode="json"),
            "rejected": self.rejected,
            "sources": self.sources,
        }

    @classmethod
    def restore(cls, state: State) -> "Dataset":
        behaviour = BehaviourGraph.restore(state["graph"])
        if state["summary_knots"] is not None:
            behaviour.derived[KNOTS] = state["summary_knots"]
        return cls(
            behaviour=behaviour,
            labels=state["labels"].to_pandas().set_index("user_id"),
            schema=Schema(**state["schema"]),
            rejected=state["rejected"],
            kept_events=state["events"],
            sources=state["sources"],
        )

    def schema_for(self, spelling: Mapping[str, Any]) -> Schema:
        """The schema for a later file that is written otherwise than the first."""
        check_keys(spelling, _SPELLING, "argument named")
        given = {name: value for name, value in _listed(spelling).items() if value is not None}
        if not given:
            return self.schema.model_copy(update={"as_of": None})
        schema = validated(Schema, self.schema.model_dump() | {"as_of": None} | given)
        schema = schema.model_copy(update={"map": self.schema.map | schema.map})
        schema.check()
        return schema

    def with_labels(self, users: Source | None, **spelling: Any) -> "Dataset":
        """The same graph, with the labels of another users table if one is given."""
        if users is None:
            for name in spelling:
                raise InputError(f"The option {name!r} says how to read a users table, so it goes with --users.")
            return self
        schema = self.schema_for(spelling)
        table = read_users(users, schema, schema.labels if plain(spelling.get("labels")) else None)
        check_join("users", pa.array(table.labels.index, pa.large_string()), self.behaviour.log.user_ids)
        changes = {
            "missing": schema.missing,
            "id_type": table.id_type or schema.id_type,
            "label_types": table.label_types,
        }
        sources = [*self.sources, *_files_of(users)]
        return replace(self, labels=table.labels, schema=self.schema.model_copy(update=changes), sources=sources)

    def user_column(self, name: str) -> pd.Series:
        """A label column or a user feature, as text, indexed by `user_id`."""
        features = self.behaviour.log.user_features
        if spelling := find_column(list(self.labels.columns), [name]):
            return self.labels[spelling]
        if spelling := find_column(list(features), [name]):
            cells = features[spelling].cells().cast(pa.large_string())
            return pd.Series(cells.to_pandas().to_numpy(), self.user_ids, name=spelling)
        raise unknown("users column", name, [*self.labels.columns, *features])

    def until(self, moment: datetime) -> BehaviourGraph:
        """The graph that the events up to that second would have given."""
        schema = self.schema.model_copy(update={"as_of": moment.isoformat()})
        vectors = self.behaviour.items.vectors
        log = log_until(self.behaviour.log, self.event_table(), schema)
        return BehaviourGraph.build(log, self.behaviour.neighbour_count, vectors.dimensions if vectors else 0)

    def in_terms_of(self, reference: BehaviourGraph) -> BehaviourGraph:
        """These users as a request to a graph of some of the same events."""
        schema = self.schema_for({})
        later = reread(self.behaviour.log, self.event_table, self.schema, schema=schema, first=reference.log)
        return reference.adapt(later.log)

    def has_same_log(self, other: "Dataset") -> bool:
        ours, theirs = self.behaviour.log, other.behaviour.log
        return ours is theirs or _same(ours.state(), theirs.state())


def prepare(
    events: Source | None = None,
    users: Source | None = None,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    **options: Any,
) -> Dataset:
    """Read the tables, from DataFrames or files, and build the graph. With no tables it uses the example.

    `options` are those of `Schema` (`map`, `labels`, `attributes`, `event_features`, `user_features`, `as_of`,
    `missing`, `timezone`, `source_timezone`, `session_gap`,
    `time_format`, `decimal`, `encoding`) and of `GraphOptions` (`neighbours`, `word_dimensions`).
    """
    schema, shape = _split_options(options)
    if events is None:
        if any(table is not None for table in (users, items, locations, links)):
            raise InputError("The events table is required: give --events.")
        from hetprof.datasets import example

        logger.info("No input was given, so this uses the example data: The Complete Journey (84.51°, simulated).")
        return prepare(**example(), **options)
    tables = read_tables(events, users, items, locations, links, schema)
    pa.default_memory_pool().release_unused()  # reading's buffers would add to the graph's peak
    graph = BehaviourGraph.build(tables.log, shape.neighbours, shape.word_dimensions)
    sources = _files_of(events, users, items, locations, links)
    data = Dataset(graph, tables.labels, tables.schema, tables.rejected, LargeTable(tables.events), sources)
    logger.info(f"{data.schema.describe()}\n{data.summary()}")
    return data


def as_dataset(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise InputError(f"Prepared data is needed here, not a {type(data).__name__}. Call hetprof.prepare first.")
    return data


def active_labels(graph: BehaviourGraph, labels: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The numbers and labels of the labelled users who have events, features or links."""
    labels = labels.dropna(how="all")
    users = find(pa.array(labels.index, pa.large_string()), graph.log.user_ids)
    active = (users >= 0) & graph.is_described[users]
    return users[active], labels[active]


def _files_of(*tables: Source | None) -> list[str]:
    return sorted({str(path.resolve()) for table in tables for path in source_paths(table)})


def _split_options(options: Mapping[str, Any]) -> tuple[Schema, GraphOptions]:
    check_keys(options, [*Schema.option_names(), *GraphOptions.model_fields], "option of prepare named")
    reading = {key: value for key, value in _listed(options).items() if key not in GraphOptions.model_fields}
    shape = {key: value for key, value in options.items() if key in GraphOptions.model_fields}
    return validated(Schema, reading), validated(GraphOptions, shape)


def _listed(options: Mapping[str, Any]) -> dict[str, Any]:
    """One name may stand for a list of one."""
    single = [key for key in _LISTS if isinstance(options.get(key), str)]
    return dict(options) | {key: [options[key]] for key in single}


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind in "Mf")
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return type(a) is type(b) and a == b
