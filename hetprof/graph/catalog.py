"""What is known about items, or about locations: their ids, words and attributes as numbered tokens."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.batching import batches, value_counts
from hetprof.errors import InputError
from hetprof.graph import tokens
from hetprof.graph.names import find, number, take_or
from hetprof.graph.relation import Relation
from hetprof.graph.word_vectors import WordVectors
from hetprof.storage import State
from hetprof.threads import in_parallel

TITLE = "title"
QUANTITY_BINS = 10
_OWNED_AT_ONCE = 250_000


class _Cells(NamedTuple):
    """A column as it was read, in tokens of its own."""

    cells: np.ndarray
    tokens: Relation
    names: pa.Array


@dataclass(frozen=True, eq=False)
class CatalogField:
    """One column. Things with the same cell share its tokens, so a layer encodes each cell once."""

    cells: np.ndarray
    """Each thing's cell. Cell 0 is the empty one."""
    tokens: Relation
    """token -> cell. In a request, words numbered past `names` are unseen."""
    names: pa.Array
    users: np.ndarray
    """How many reference users have each token."""
    bins: np.ndarray | None = None
    """For a quantity, the borders between its tokens."""

    def of(self, things: np.ndarray) -> Relation:
        """token -> thing."""
        return self.tokens.select(self.cells[things])

    def of_known(self, things: np.ndarray) -> "CatalogField":
        """The column of these things alone. Number -1 stands for an unknown one, whose cell is empty."""
        stored = np.zeros(len(things), int)
        stored[things >= 0] = self.cells[things[things >= 0]]
        cells, distinct = pd.factorize(np.append(0, stored))
        return replace(self, cells=cells[1:], tokens=self.tokens.select(distinct))

    def filled(self, things: np.ndarray, given: "_Cells", numbers: np.ndarray) -> "CatalogField":
        """With the `given` cells for these things. `numbers` has this column's token for each of theirs, or -1."""
        cells = self.cells.copy()
        cells[things] = np.where(given.cells > 0, given.cells + self.tokens.num_destinations, 0)
        width = max(len(self.names), numbers.max(initial=-1) + 1)
        added = given.tokens.renumber(numbers[given.tokens.sources], width)
        return replace(self, cells=cells, tokens=Relation.stack([self.tokens, added]))

    def numbers_of(self, names: pa.Array) -> np.ndarray:
        """Each name's token, or -1."""
        order, sorted_names = self._in_order
        return take_or(order, find(names, sorted_names), -1)

    @cached_property
    def _in_order(self) -> tuple[np.ndarray, pa.Array]:
        order = pc.sort_indices(self.names)
        return order.to_numpy().astype(np.int64), self.names.take(order)

    def state(self) -> State:
        tokens = self.tokens.state()
        return {"cells": self.cells, "tokens": tokens, "names": self.names, "users": self.users, "bins": self.bins}


@dataclass(frozen=True, eq=False)
class Catalog:
    """The fields of all items, or of all locations."""

    fields: dict[str, CatalogField]
    """The id first, then the title and attributes."""
    vectors: WordVectors | None = None
    unseen_words: pa.Array | None = None
    splits_kana: bool = True

    @classmethod
    def build(cls, table: pa.Table, owners: Relation, word_dimensions: int = 0) -> "Catalog":
        """`table` has the sorted ids first; `owners` is the relation thing -> user, without repeats."""
        users = value_counts(owners.sources, len(table)).astype(np.int32)
        fields = {table.column_names[0]: _id_field(table, users)}
        for name in sorted(table.column_names[1:]):
            column = table[name].combine_chunks()
            bins = _quantile_borders(column) if pa.types.is_floating(column.type) else None
            cells, relation, names = _read_cells(name, column, bins)
            if len(relation.sources):
                fields[name] = CatalogField(cells, relation, names, _count_users(owners, cells, relation), bins)
        title = fields.get(TITLE)
        return cls(fields, WordVectors(title.tokens, title.names, word_dimensions) if title else None)

    @property
    def id(self) -> CatalogField:
        return next(iter(self.fields.values()))

    @cached_property
    def reference_numbers(self) -> np.ndarray:
        """Each thing's number in the reference catalogue, or -1."""
        of_cell = np.full(self.id.tokens.num_destinations, -1)
        of_cell[self.id.tokens.degrees > 0] = self.id.tokens.sources
        return of_cell[self.id.cells]

    def adapt(self, table: pa.Table, used: np.ndarray) -> "Catalog":
        """A request's things in this catalogue's tokens. The request describes only what is not described here.

        Parameters
        ----------
        table : Table
            The request's ids, and whichever of the columns it has.
        used : array of bool
            Which of those things its events have.
        """
        known = find(table.column(0).combine_chunks(), self.id.names)
        fields = {}
        unseen_words = None
        for name, field in self.fields.items():
            fields[name] = field.of_known(known)
            if name not in table.column_names[1:]:
                continue
            _check_same_kind(name, table[name], field)
            blank = np.flatnonzero((fields[name].cells == 0) & used)
            if len(blank):
                given = _read_cells(name, table[name].take(blank).combine_chunks(), field.bins, self.splits_kana)
                numbers = field.numbers_of(given.names) if field.bins is None else np.arange(len(given.names))
                if name == TITLE:  # a word can be read from its spelling, and so keeps a token of its own
                    unseen_words = given.names.filter(numbers < 0)
                    numbers[numbers < 0] = len(field.names) + np.arange(len(unseen_words))
                fields[name] = fields[name].filled(blank, given, numbers)
        return Catalog(fields, self.vectors, unseen_words, self.splits_kana)

    def has_tokens(self) -> np.ndarray:
        """Whether anything is known about each thing."""
        return np.any([field.tokens.degrees[field.cells] > 0 for field in self.fields.values()], axis=0)

    def state(self) -> State:
        """All but the id field, of which only the user counts cannot be had from the table."""
        described = {name: field.state() for name, field in list(self.fields.items())[1:]}
        vectors = self.vectors and self.vectors.state()
        return {"users": self.id.users, "fields": described, "vectors": vectors, "splits_kana": self.splits_kana}

    @classmethod
    def restore(cls, state: State, table: pa.Table) -> "Catalog":
        fields = {table.column_names[0]: _id_field(table, state["users"])}
        for name, field in state["fields"].items():
            fields[name] = CatalogField(**field | {"tokens": Relation.restore(field["tokens"])})
        title = fields.get(TITLE)
        vectors = WordVectors.restore(state["vectors"], title.tokens, title.names) if title else None
        return cls(fields, vectors, splits_kana=state["splits_kana"])


def _check_same_kind(name: str, given: pa.ChunkedArray, stored: CatalogField) -> None:
    if pa.types.is_floating(given.type) != (stored.bins is not None):
        kind = "category" if stored.bins is None else "number"
        option = shlex.quote(f"{name}:{kind}")
        raise InputError(f"The run reads {name} as a {kind}. Prepare this data with --attribute {option}.")


def _id_field(table: pa.Table, users: np.ndarray) -> CatalogField:
    """Each thing has a cell of its own, whose one token is its id."""
    own_id = Relation.of_choices(np.arange(-1, len(table), dtype=np.int32), len(table))
    return CatalogField(np.arange(1, len(table) + 1, dtype=np.int32), own_id, table.column(0).combine_chunks(), users)


def _read_cells(name: str, column: pa.Array, bins: np.ndarray | None, splits_kana: bool = True) -> _Cells:
    if bins is None:
        cells, texts = number(column)
        relation, names = tokens.words(texts, splits_kana) if name == TITLE else tokens.categories(texts)
    else:
        values = column.to_numpy(zero_copy_only=False)
        cells = np.where(np.isnan(values), -1, np.searchsorted(bins, values, side="right")).astype(np.int32)
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise([-np.inf, *bins, np.inf])]
        relation = Relation.of_ranges(np.arange(len(labels) + 1))
        names = pa.array(labels, pa.large_string())
    return _Cells(cells + 1, replace(relation, offsets=np.append(0, relation.offsets)), names)


def _quantile_borders(column: pa.Array) -> np.ndarray:
    borders = pc.quantile(column, np.arange(1, QUANTITY_BINS) / QUANTITY_BINS, interpolation="higher")
    return np.unique(borders.drop_null().to_numpy())


def _count_users(owners: Relation, cells: np.ndarray, cell_tokens: Relation) -> np.ndarray:
    by_cell = cell_tokens.matrix()

    def count(users: np.ndarray) -> np.ndarray:
        owned = owners.select(users)
        by_user = Relation(owned.offsets, cells[owned.sources], cell_tokens.num_destinations).matrix() @ by_cell
        return value_counts(by_user.indices, cell_tokens.num_sources)

    parts = in_parallel(count, batches(np.arange(owners.num_destinations), owners.degrees, _OWNED_AT_ONCE))
    return sum(parts, np.zeros(cell_tokens.num_sources)).astype(np.int32)
