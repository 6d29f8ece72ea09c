"""What is known about items, or about locations: their ids, words and attributes as numbered tokens."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.graph import tokens
from hetprof.graph.names import find, number
from hetprof.graph.relation import Relation
from hetprof.graph.word_vectors import WordVectors
from hetprof.storage import State

TITLE = "title"
QUANTITY_BINS = 10


@dataclass(frozen=True, eq=False)
class Field:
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

    def numbers_of(self, names: pa.Array) -> np.ndarray:
        """Each name's token, or -1."""
        order, sorted_names = self._in_order
        return np.append(order, -1)[find(names, sorted_names)]

    @cached_property
    def _in_order(self) -> tuple[np.ndarray, pa.Array]:
        order = pc.sort_indices(self.names)
        return order.to_numpy().astype(np.int64), self.names.take(order)

    def state(self) -> State:
        tokens = self.tokens.state()
        return {"cells": self.cells, "tokens": tokens, "names": self.names, "users": self.users, "bins": self.bins}


@dataclass(frozen=True, eq=False)
class Catalog:
    fields: dict[str, Field]
    """The id first, then the title and attributes."""
    vectors: WordVectors | None = None
    unseen_words: pa.Array | None = None
    splits_kana: bool = True

    @classmethod
    def build(cls, table: pa.Table, owners: Relation, word_dimensions: int = 0) -> "Catalog":
        """`table` has the sorted ids first; `owners` is the relation thing -> user, without repeats."""
        users = np.bincount(owners.sources, minlength=len(table)).astype(np.int32)
        fields = {table.column_names[0]: _id_field(table, users)}
        for name in sorted(table.column_names[1:]):
            column = table[name].combine_chunks()
            bins = _quantile_borders(column) if pa.types.is_floating(column.type) else None
            cells, relation, names = _read_cells(name, column, bins)
            if len(relation.sources):
                fields[name] = Field(cells, relation, names, _count_users(owners, cells, relation), bins)
        title = fields.get(TITLE)
        return cls(fields, WordVectors.train(title.tokens, title.names, word_dimensions) if title else None)

    @property
    def id(self) -> Field:
        return next(iter(self.fields.values()))

    @cached_property
    def reference_numbers(self) -> np.ndarray:
        """Each thing's number in the reference catalogue, or -1."""
        of_cell = np.full(self.id.tokens.num_targets, -1)
        of_cell[self.id.tokens.degrees > 0] = self.id.tokens.sources
        return of_cell[self.id.cells]

    def adapt(self, table: pa.Table, used: np.ndarray) -> "Catalog":
        """A request's things in this catalogue's tokens. The request describes only what is not described here."""
        known = find(table.column(0).combine_chunks(), self.id.names)
        fields, unseen_words = {}, None
        for name, field in self.fields.items():
            stored = np.zeros(len(known), int)
            stored[known >= 0] = field.cells[known[known >= 0]]
            cells, distinct = pd.factorize(np.append(0, stored))
            cells, relation = cells[1:], field.tokens.select(distinct)
            described = name in table.column_names[1:]
            if described and pa.types.is_floating(table[name].type) != (field.bins is not None):
                kind = "category" if field.bins is None else "number"
                option = shlex.quote(f"{name}:{kind}")
                raise InputError(f"The run reads {name} as a {kind}. Prepare this data with --attribute {option}.")
            if described and len(blank := np.flatnonzero((stored == 0) & used)):
                new_cells, new, names = _read_cells(
                    name, table[name].take(blank).combine_chunks(), field.bins, self.splits_kana
                )
                numbers = field.numbers_of(names) if field.bins is None else np.arange(len(names))
                if name == TITLE:
                    unseen_words = names.filter(numbers < 0)
                    numbers[numbers < 0] = len(field.names) + np.arange(len(unseen_words))
                cells[blank] = np.where(new_cells > 0, new_cells + relation.num_targets, 0)
                width = max(len(field.names), numbers.max(initial=-1) + 1)
                relation = Relation.stack([relation, new.renumber(numbers[new.sources], width)])
            fields[name] = replace(field, cells=cells, tokens=relation)
        vectors = self.vectors.with_unseen(unseen_words) if self.vectors and unseen_words else self.vectors
        return Catalog(fields, vectors, unseen_words, self.splits_kana)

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
            fields[name] = Field(**field | {"tokens": Relation.restore(field["tokens"])})
        return cls(fields, state["vectors"] and WordVectors(**state["vectors"]), splits_kana=state["splits_kana"])


def _id_field(table: pa.Table, users: np.ndarray) -> Field:
    """Each thing has a cell of its own, whose one token is its id."""
    own_id = Relation.of_choices(np.arange(-1, len(table), dtype=np.int32), len(table))
    return Field(np.arange(1, len(table) + 1, dtype=np.int32), own_id, table.column(0).combine_chunks(), users)


def _read_cells(
    name: str, column: pa.Array, bins: np.ndarray | None, splits_kana: bool = True
) -> tuple[np.ndarray, Relation, pa.Array]:
    if bins is None:
        cells, texts = number(column)
        relation, names = tokens.words(texts, splits_kana) if name == TITLE else tokens.categories(texts)
    else:
        values = column.to_numpy(zero_copy_only=False)
        cells = np.where(np.isnan(values), -1, np.searchsorted(bins, values, side="right")).astype(np.int32)
        labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise([-np.inf, *bins, np.inf])]
        relation, names = Relation.of_ranges(np.arange(len(labels) + 1)), pa.array(labels, pa.large_string())
    return cells + 1, replace(relation, offsets=np.append(0, relation.offsets)), names


def _quantile_borders(column: pa.Array) -> np.ndarray:
    borders = pc.quantile(column, np.arange(1, QUANTITY_BINS) / QUANTITY_BINS, interpolation="higher")
    return np.unique(borders.drop_null().to_numpy())


def _count_users(owners: Relation, cells: np.ndarray, cell_tokens: Relation) -> np.ndarray:
    counts, by_cell = np.zeros(cell_tokens.num_sources, np.int32), cell_tokens.matrix()
    for users in np.array_split(np.arange(owners.num_targets), len(owners.sources) // 1_000_000 + 1):
        owned = owners.select(users)
        by_user = Relation(owned.offsets, cells[owned.sources], cell_tokens.num_targets).matrix() @ by_cell
        counts += np.bincount(by_user.indices, minlength=len(counts))
    return counts
