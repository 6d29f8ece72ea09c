"""Prepared data: the graph, the labels beside it, and the schema that read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from html import escape
from pathlib import Path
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
from hetprof.messages import logger
from hetprof.options import Options, plain
from hetprof.storage import LargeTable, State
from hetprof.tables import LaterLog, Log, Schema, Source, read_users, reread, source_paths
from hetprof.tables.additions import Addition, merged_labels, merged_log
from hetprof.tables.columns import find_column
from hetprof.tables.events import events_of_sessions
from hetprof.tables.join import check_join
from hetprof.tables.label_values import label_key
from hetprof.tables.labels import labels_from_table, labels_to_table
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.rejections import Rejections, rejection_lines
from hetprof.tables.spelling import later_schema
from hetprof.tables.subset import log_until, log_without_users
from hetprof.tables.values import TEXT


class GraphOptions(Options):
    """The options of `prepare` that shape the graph."""

    neighbours: PositiveInt = Field(20, le=100, description="similar users that each user keeps")
    word_dimensions: PositiveInt = Field(200, le=1024, description="of the FastText vectors")


@dataclass(eq=False)
class _Shared:
    """What copies of one data set with other labels find out for each other."""

    behaviour: BehaviourGraph | None = None
    fingerprint: str | None = None
    folder: Path | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Prepared data: a numbered log, the labels beside it, and how its tables were read.

    It comes from `prepare` or `Dataset.load`.

    Attributes
    ----------
    labels : DataFrame
        One text column per label, indexed by `user_id`.
    schema : Schema
        How the tables were read.
    rejected : list of dict
        Rows that could not be used: `table`, `reason`, `count` and `example`.

    Examples
    --------
    >>> data.graph.num_nodes("user") == len(data.user_ids) == 120
    True
    """

    log: Log
    options: GraphOptions
    labels: pd.DataFrame
    """One text column per label, indexed by `user_id`. The graph never depends on it."""
    schema: Schema
    rejected: list[dict[str, Any]]
    """Rows that could not be used: `table`, `reason`, `count` and `example`."""
    kept_events: LargeTable | None
    """The events themselves. None where only the graph was stored."""
    sources: list[str]
    """The files that were read, which no output may replace."""
    receipts: list[str] | None
    """The checksums of its files of events. None where nothing can be appended."""
    erased: Pseudonyms | None = None
    """Users who must not come back."""
    label_source: State | None = None
    """Where the labels are not those that it was prepared with: `files`, and the `options` that read them."""
    shared: _Shared = field(default_factory=_Shared)

    def build(self) -> BehaviourGraph:
        """After an append this waits until a fit needs it. A run that scores the data has its own vocabularies."""
        if self.shared.behaviour is None:
            self.shared.behaviour = BehaviourGraph.build(
                self.log, self.options.neighbours, self.options.word_dimensions
            )
        return self.shared.behaviour

    @property
    def behaviour(self) -> BehaviourGraph:
        return self.build()

    @property
    def is_built(self) -> bool:
        return self.shared.behaviour is not None

    @property
    def fingerprint(self) -> str:
        self.shared.fingerprint = self.shared.fingerprint or self.log.checksum()
        return self.shared.fingerprint

    @property
    def folder(self) -> Path | None:
        """Where it was last saved, or loaded from."""
        return self.shared.folder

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
            Add each relation's reverse, named with `rev_` in front.
        seed, test_size, group, split, validation_size
            Choose `train_mask`, `val_mask` and `test_mask` as a fit with these would.
        time_units : list of str
            Units to add to the usual ones, such as "month".

        Returns
        -------
        DGLGraph

        Examples
        --------
        >>> graph = data.to_graph(["group"], reverse=True)
        >>> graph.classes
        {'group': ['a', 'b']}
        >>> ("user", "rev_event", "item") in graph.canonical_etypes
        True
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
        """The id of each user node."""
        return pd.Index(self.log.user_ids.to_pandas(), name="user_id")

    @property
    def item_ids(self) -> pd.Index:
        """The id of each item node."""
        return pd.Index(self.log.items["item_id"].to_pandas(), name="item_id")

    def counts(self) -> dict[str, int]:
        """How many users, events, sessions, items and other things there are.

        Returns
        -------
        dict of int

        Examples
        --------
        >>> data.counts()["events"]
        2880
        """
        log = self.log
        counts = {"users": len(log.user_ids), "events": len(log.event_item), "sessions": len(log.session_time)}
        counts |= {"items": len(log.items), "locations": len(log.locations)}
        counts["links"] = 0 if log.links is None else log.links.shape[1]
        if behaviour := self.shared.behaviour:
            for name, described in list(behaviour.items.fields.items())[1:]:
                counts["words" if name == TITLE else f"{name} values"] = len(described.names)
        return {name: count for name, count in counts.items() if count}

    def summary(self) -> str:
        """The counts, the labels and the rejected rows, as `hetprof prepare` prints them.

        Returns
        -------
        str

        Examples
        --------
        >>> data.summary().split(",")[0]
        '120 users'
        """
        lines = [", ".join(f"{count:,} {name}" for name, count in self.counts().items()) + "."]
        if len(types := self.log.event_types) > 1:
            lines.append(f"Event types: {', '.join(types)}.")
        if not np.isnat(as_of := self.log.as_of):
            lines.append(f"As of {pd.Timestamp(as_of)}.")
        labels = self.labels.dropna(how="all")
        labels = labels[self.user_numbers(pa.array(labels.index, TEXT)) >= 0]
        for name, column in labels.items():
            share = column.count() / len(self.log.user_ids)
            values = len(set(map(label_key, column.dropna().unique())))
            lines.append(f"Label {name}: {column.count():,} users ({share:.0%}), {values:,} distinct values.")
        if idle := len(self.labels.dropna(how="all")) - len(labels):
            lines.append(f"{idle:,} labelled users have no events, and are left out.")
        return "\n".join([*lines, *rejection_lines(self.rejected)])

    def __repr__(self) -> str:
        return f"Dataset: {self.summary()}"

    def _repr_html_(self) -> str:
        return f"<b>Dataset</b><pre>{escape(self.summary())}\n\n{escape(self.schema.describe())}</pre>"

    @property
    def events(self) -> pd.DataFrame:
        """The usable rows of the events table, under the standard column names."""
        return self.event_table().to_pandas()

    def event_table(self) -> pa.Table:
        return self.kept_events.read() if self.kept_events else events_of_sessions(self.log, self.schema)

    def save(self, folder: PathLike) -> None:
        """Write it to a folder, whole or not at all.

        Parameters
        ----------
        folder : path
            Earlier prepared data there is replaced, and nothing else. Users who were forgotten there stay so.

        Examples
        --------
        >>> data.save("data")
        """
        folder = as_path(folder)
        with storage.writing(folder, "data", overwrite=True):
            data = self._heeding(_erased_in(folder))
            storage.save(folder, "data", data.state(), overwrite=True)
        self.shared.folder = folder.resolve()

    @classmethod
    def load(cls, folder: PathLike) -> "Dataset":
        """Open saved data of any format, with all that was appended to it.

        Parameters
        ----------
        folder : path

        Returns
        -------
        Dataset

        Examples
        --------
        >>> data.save("data")
        >>> len(hetprof.Dataset.load("data").user_ids)
        120
        """
        state = migration.current_data(storage.load(as_path(folder), "data"))
        data = cls.restore(state)
        if state["additions"]:
            data = data._with_additions(state["additions"])
        data.shared.folder = as_path(folder).resolve()
        return data

    def state(self) -> State:
        return {
            "graph": self.behaviour.state(),
            "options": self.options.model_dump(),
            "events": self.kept_events,
            "labels": labels_to_table(self.labels),
            "schema": self.schema.model_dump(mode="json"),
            "rejected": self.rejected,
            "sources": self.sources,
            "receipts": self.receipts,
            "erased": None if self.erased is None else self.erased.state(),
            "fingerprint": self.fingerprint,
        }

    @classmethod
    def restore(cls, state: State) -> "Dataset":
        behaviour = BehaviourGraph.restore(state["graph"])
        return cls(
            log=behaviour.log,
            options=GraphOptions(**state["options"]),
            labels=labels_from_table(state["labels"]),
            schema=Schema(**state["schema"]),
            rejected=state["rejected"],
            kept_events=state["events"],
            sources=state["sources"],
            receipts=state["receipts"],
            erased=state["erased"] and Pseudonyms(**state["erased"]),
            shared=_Shared(behaviour, state["fingerprint"]),
        )

    def _with_additions(self, states: list[State]) -> "Dataset":
        additions = [Addition.restore(state) for state in states]
        dated = [state["as_of"] for state in states if state["events"]]
        schema = self.schema.model_copy(update={"as_of": dated[-1]} if dated else {})
        log, events = merged_log(self.log, self.event_table(), additions, schema)
        rejections = Rejections()
        for entry in [*self.rejected, *(entry for addition in additions for entry in addition.rejected)]:
            rejections.add(**entry)
        return replace(
            self,
            log=log,
            labels=merged_labels(self.labels, additions),
            schema=schema,
            rejected=rejections.entries,
            kept_events=LargeTable(events),
            sources=sorted({*self.sources, *(name for state in states for name in state["sources"])}),
            receipts=[*(self.receipts or []), *(receipt for addition in additions for receipt in addition.receipts)],
            shared=_Shared(),
        )

    def user_numbers(self, ids: pa.Array) -> np.ndarray:
        """-1 for a user who is not in the log."""
        return find(ids, self.log.user_ids)

    def without_users(self, ids: pa.Array) -> "Dataset":
        """As if they had never been in the files, and with their ids among the `erased`."""
        erased = Pseudonyms() if self.erased is None else self.erased
        data = replace(
            self,
            labels=self.labels.drop(ids.to_pylist(), errors="ignore"),
            rejected=[entry | {"example": ""} for entry in self.rejected],  # an example may be one of their rows
            erased=erased.adding(ids.filter(erased.find(ids) < 0)),
        )
        if (self.user_numbers(ids) < 0).all():
            return data
        log, events = log_without_users(self.log, self.event_table(), ids, self.schema)
        return replace(data, log=log, kept_events=self.kept_events and LargeTable(events), shared=_Shared())

    def _heeding(self, erased: Pseudonyms | None) -> "Dataset":
        """Without the users who were forgotten in the folder that it is about to replace."""
        if erased is None or (self.erased is not None and self.erased.includes(erased)):
            return self
        ids = pa.concat_arrays([self.log.user_ids, pa.array(self.labels.index, TEXT)]).unique()
        ids = ids.filter(erased.find(ids) >= 0)
        if len(ids):
            logger.info(f"{len(ids):,} users who were forgotten in that folder are left out.")
        return replace(self, erased=erased).without_users(ids)

    def with_labels(self, users: Source | None, **spelling: Any) -> "Dataset":
        """The same log with other labels.

        Parameters
        ----------
        users : table or None
            `user_id` and label columns. With None, the labels stay.
        **spelling : dict
            How to read it: `labels`, `map`, `missing`, `keep`, `encoding` or `decimal`.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> list(data.with_labels(tables["users"], labels="tier").labels)
        ['tier']
        """
        if users is None:
            for name in spelling:
                raise InputError(f"The option {name!r} says how to read a users table, so it goes with --users.")
            return self
        schema = later_schema(self.schema, spelling)
        table = read_users(users, schema, schema.labels if plain(spelling.get("labels")) else None)
        check_join("users", pa.array(table.labels.index, pa.large_string()), self.log.user_ids)
        changes = {
            "missing": schema.missing,
            "keep": schema.keep,
            "id_type": table.id_type or schema.id_type,
            "label_types": table.label_types,
        }
        return replace(
            self,
            labels=table.labels,
            schema=self.schema.model_copy(update=changes),
            sources=[*self.sources, *files_of(users)],
            label_source={"files": files_of(users), "options": plain(spelling)},
        )

    def user_column(self, name: str) -> pd.Series:
        """A label column or a user feature, as text, indexed by `user_id`."""
        features = self.log.user_features
        if spelling := find_column(list(self.labels.columns), [name]):
            return self.labels[spelling]
        if spelling := find_column(list(features), [name]):
            cells = features[spelling].cells().cast(pa.large_string())
            return pd.Series(cells.to_pandas().to_numpy(), self.user_ids, name=spelling)
        raise unknown("users column", name, [*self.labels.columns, *features])

    def until(self, moment: datetime) -> BehaviourGraph:
        """The graph that the events up to that second would have given."""
        schema = self.schema.model_copy(update={"as_of": moment.isoformat()})
        log = log_until(self.log, self.event_table(), schema)
        return BehaviourGraph.build(log, self.options.neighbours, self.options.word_dimensions)

    def reread(self, reference: BehaviourGraph, schema: Schema) -> LaterLog:
        """As a request with this schema would have read its files."""
        return reread(self.log, self.event_table, self.schema, schema=schema, first=reference.as_first_log)

    def in_terms_of(self, reference: BehaviourGraph, first: Schema) -> BehaviourGraph:
        """These users as a request to a graph that was read by the `first` schema."""
        return reference.adapt(self.reread(reference, later_schema(first, {})).log)


def as_dataset(data: object) -> Dataset:
    """Refuse anything but prepared data."""
    if not isinstance(data, Dataset):
        raise InputError(f"Prepared data is needed here, not a {type(data).__name__}. Call hetprof.prepare first.")
    return data


def active_labels(behaviour: BehaviourGraph, labels: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The numbers and labels of the labelled users who have events, features or links."""
    labels = labels.dropna(how="all")
    users = find(pa.array(labels.index, pa.large_string()), behaviour.log.user_ids)
    active = (users >= 0) & behaviour.is_described[users]
    return users[active], labels[active]


def files_of(*tables: Source | None) -> list[str]:
    """The absolute paths of the files that these tables name."""
    return sorted({str(path.resolve()) for table in tables for path in source_paths(table)})


def _erased_in(folder: Path) -> Pseudonyms | None:
    if not storage.is_finished(folder):
        return None
    try:
        erased = storage.load(folder, "data", only=["erased"]).get("erased")
    except InputError:  # damaged data must not stand in the way of its replacement
        return None
    return erased and Pseudonyms(**erased)
