"""The items and locations tables, and user features: one row for each id, whatever the file repeats."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.tables.features import read_feature
from hetprof.tables.numbers import as_numbers, looks_numeric
from hetprof.tables.schema import Kind, time_zone
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, as_chunks, as_text, concatenate, flattened, mask, take

_DEGREES = {"latitude": 90, "longitude": 360}


@dataclass(frozen=True)
class Descriptions:
    """The rows of a table as they were given."""

    ids: Coded
    columns: dict[str, pa.Array | pa.ChunkedArray]

    @classmethod
    def of_table(cls, table: pa.Table) -> "Descriptions":
        """Its first column holds the ids."""
        ids = concatenate([Coded.of(table.column(0))])
        return cls(ids, {name: table[name] for name in table.column_names[1:]})

    def where(self, kept: np.ndarray) -> "Descriptions":
        return Descriptions(self.ids.where(kept), {name: cells.filter(kept) for name, cells in self.columns.items()})

    def per_id(self, id_column: str, latest: bool = False) -> pa.Table:
        """One row for each of `ids.values`. Where an id has several values, the commonest or the `latest` is kept."""
        codes, size = self.ids.codes, len(self.ids.values)
        repeats = np.bincount(codes[codes >= 0]).max(initial=0) > 1
        columns = {id_column: self.ids.values}
        for name, cells in self.columns.items():
            owners = codes
            if latest:
                owners = np.where(mask(cells.is_valid()), codes, -1)
            elif repeats:
                owners, cells = _commonest(codes, cells)
            rows = np.full(size + 1, -1)  # the spare entry takes the rows without an id
            rows[owners] = np.arange(len(owners))
            columns[name] = take(cells, rows[:-1])
        return pa.table(columns)


def _commonest(owners: np.ndarray, cells: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.ChunkedArray]:
    pairs = pa.table({"owner": owners, "cell": cells}).drop_null()
    counts = pairs.group_by(["owner", "cell"], use_threads=False).aggregate([([], "count_all")])
    counts = counts.sort_by([("owner", "ascending"), ("count_all", "descending"), ("cell", "ascending")])
    distinct, first = np.unique(counts["owner"].to_numpy(), return_index=True)
    return distinct, counts["cell"].take(first)


def attribute_kinds(items: Table, given: dict[str, Kind | None]) -> dict[str, Kind]:
    """Unless given: fractional numbers are quantities, anything else is a category, and an empty column is nothing."""
    kinds: dict[str, Kind] = {}
    for name, kind in given.items():
        if kind:
            kinds[name] = kind
        elif len(text := items.codes(name).values):
            fractional = looks_numeric(text) and (as_numbers(text, ".", name) % 1 > 0).any()
            kinds[name] = "number" if fractional else "category"
    return kinds


def read_items(items: Table, kinds: dict[str, Kind]) -> Descriptions:
    ids = items.ids("item_id")
    items.identified(ids)
    columns = {"title": items.text("title")} if "title" in items else {}
    for name, kind in kinds.items():
        columns[name] = _quantities(items, name) if kind == "number" else _categories(items, name)
    return Descriptions(ids, columns)


def read_locations(locations: Table) -> Descriptions:
    ids = locations.ids("location_id")
    locations.identified(ids)
    columns = {name: locations.codes(name).cells() for name in ("country", "region", "city") if name in locations}
    if "timezone" in locations:
        columns |= read_zones(locations).columns
    for name, limit in _DEGREES.items():
        if name in locations:
            columns[name] = _quantities(locations, name, limit)
    return Descriptions(ids, columns)


def read_zones(locations: Table) -> Descriptions:
    zones = locations.codes("timezone")
    names = pa.array([time_zone(name).key for name in zones.values.to_pylist()], TEXT)
    return Descriptions(locations.ids("location_id"), {"timezone": take(names, zones.codes)})


def read_user_features(users: Table, kinds: dict[str, Kind]) -> Descriptions:
    """The rows that have a user and some feature."""
    ids = users.ids("user_id")
    features = {name: read_feature(users, name, kind) for name, kind in kinds.items()}
    kept = np.any([feature.is_known for feature in features.values()], axis=0) & (ids.codes >= 0)
    cells = {name: feature.take(kept).cells() for name, feature in features.items()}
    return Descriptions(ids.where(kept), {name: flattened(as_chunks(own)) for name, own in cells.items()})


def _quantities(table: Table, column: str, limit: float = np.inf) -> pa.Array:
    numbers, unreadable = table.numbers(column)
    unusable = unreadable | (np.abs(numbers) > limit)
    wanted = "a number" if limit == np.inf else f"a number from -{limit} to {limit}"
    table.reject(unusable, f"kept without their {column}, which is not {wanted}", "Write it without units or symbols.")
    return pa.array(numbers, mask=unusable | np.isnan(numbers))


def _categories(items: Table, column: str) -> pa.Array:
    coded = items.codes(column)
    values = pc.utf8_trim(pc.replace_substring_regex(coded.values, r"\s*\|[\s|]*", "|"), "|")
    # Each file format has its own letter case for these.
    booleans = pc.match_substring_regex(values, "^(true|false)$", ignore_case=True)
    return take(as_text(pc.if_else(booleans, pc.utf8_capitalize(values), values)), coded.codes)
