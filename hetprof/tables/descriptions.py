"""The items and locations tables, and user features: one row for each id, whatever the file repeats."""

import re
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.features import is_code, read_feature
from hetprof.tables.label_values import placeholder_numbers
from hetprof.tables.numbers import as_numbers, looks_numeric
from hetprof.tables.schema import Kind, time_zone
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, as_chunks, as_text, concatenate, flattened, mask, take

_NAMES_A_QUANTITY = re.compile(
    r"(?i)(price|cost|amount|msrp|weight|duration|length|year|preis|prix|precio|价格|価格|цена)(?![\W_]*(id|code|band|tier)$)"
)
_NAMES_A_GROUP = re.compile(
    r"(?i)cat|class|type|group|brand|maker|manufacturer|vendor|seller|depart|aisle|genre|sku|id$"
)
_FEW_VALUES = 20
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
        codes = self.ids.codes
        size = len(self.ids.values)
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
    """Where they are not given, the cells settle them. An empty column is nothing."""
    kinds = items.each_readable(
        given, lambda name: given[name] or _kind_of(items, name), items.schema.attributes is not None
    )
    return {name: kind for name, kind in kinds.items() if kind}


def _kind_of(items: Table, column: str) -> Kind | None:
    """Whole numbers may be prices or codes. Their name tells, or else whether most of them differ."""
    coded = items.codes(column)
    text = coded.values
    if not len(text):
        return None
    if not looks_numeric(text) or items.numbers(column)[1].mean() > 0.5:
        return "category"
    if (as_numbers(text, ".", column) % 1 > 0).any() or _NAMES_A_QUANTITY.search(column):
        return "number"
    if is_code(column, text) or _NAMES_A_GROUP.search(column):
        return "category"
    return "number" if len(text) > max(_FEW_VALUES, len(items.ids("item_id").values) / 5) else "category"


def read_items(items: Table, kinds: dict[str, Kind]) -> Descriptions:
    """The titles, and the attributes of these `kinds`."""
    ids = items.ids("item_id")
    items.identified(ids)
    columns = {"title": items.text("title")} if "title" in items else {}
    for name, kind in kinds.items():
        columns[name] = _quantities(items, name) if kind == "number" else _all_of_each(ids, _categories(items, name))
    return Descriptions(ids, columns)


def _all_of_each(ids: Coded, categories: Coded) -> pa.Array:
    """For each row, the categories on all its item's rows."""
    if np.bincount(ids.codes + 1)[1:].max(initial=0) < 2:
        return categories.cells()
    known = (ids.codes >= 0) & (categories.codes >= 0)
    pairs = pd.DataFrame({"item": ids.codes[known], "cell": categories.codes[known]}).drop_duplicates()
    if pairs.item.is_unique:
        return categories.cells()
    pairs = pairs.sort_values(["item", "cell"])
    offsets = np.searchsorted(pairs.item, np.arange(len(ids.values) + 1))
    lists = pa.LargeListArray.from_arrays(offsets, categories.values.take(pairs.cell.to_numpy()))
    return take(as_text(pc.binary_join(lists, pa.scalar("|", TEXT))), ids.codes)


def read_locations(locations: Table) -> Descriptions:
    """The administrative levels, time zones and coordinates."""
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
    """Each location's IANA name."""
    zones = locations.codes("timezone")
    if looks_numeric(zones.values):
        column = locations.spelling("timezone")
        raise InputError(
            f"The column {column!r} holds offsets from UTC, and not names of zones. As a column of the events, name it "
            f"with --map {shlex.quote(f'utc_offset={column}')}, in the place of --map timezone."
        )
    names = pa.array([time_zone(name).key for name in zones.values.to_pylist()], TEXT)
    return Descriptions(locations.ids("location_id"), {"timezone": take(names, zones.codes)})


def placeholders_of(users: Table, kinds: dict[str, Kind]) -> dict[str, list[float]]:
    """For each user feature that has them, the numbers such as 999 that stand for none."""
    numeric = [name for name, kind in kinds.items() if kind == "number"]
    found = {name: placeholder_numbers(np.unique(users.numbers(name)[0])) for name in numeric}
    kept = {name: [own for own in numbers if f"{own:.0f}" not in users.schema.keep] for name, numbers in found.items()}
    return {name: numbers for name, numbers in kept.items() if numbers}


def read_user_features(users: Table, kinds: dict[str, Kind], placeholders: dict[str, list[float]]) -> Descriptions:
    """The rows that have a user and some feature."""
    ids = users.ids("user_id")
    features = {name: read_feature(users, name, kind) for name, kind in kinds.items()}
    for name, numbers in placeholders.items():
        stands_in = np.isin(features[name].values, numbers)
        users.reject(stands_in, f"kept without their {name}, which is a placeholder such as {numbers[0]:.0f}")
        features[name] = features[name].blanked(stands_in)
    kept = np.any([feature.is_known for feature in features.values()], axis=0) & (ids.codes >= 0)
    cells = {name: feature.take(kept).cells() for name, feature in features.items()}
    return Descriptions(ids.where(kept), {name: flattened(as_chunks(own)) for name, own in cells.items()})


def _quantities(table: Table, column: str, limit: float = np.inf) -> pa.Array:
    numbers, unreadable = table.numbers(column)
    unusable = unreadable | (np.abs(numbers) > limit)
    wanted = "a number" if limit == np.inf else f"a number from -{limit} to {limit}"
    table.reject(unusable, f"kept without their {column}, which is not {wanted}", "Write it without units or symbols.")
    return pa.array(numbers, mask=unusable | np.isnan(numbers))


def _categories(items: Table, column: str) -> Coded:
    """Several in a cell are joined by "|", whether they came so or as PostgreSQL, JSON or Python write a list."""
    coded = items.codes(column)
    inside = pc.replace_substring_regex(coded.values, r"""^[\[{]\s*["']?|["']?\s*[\]}]$""", "")
    listed = pc.replace_substring_regex(inside, r"""["']\s*,?\s*["']|["']?\s*,\s*["']?""", "|")
    values = pc.if_else(pc.match_substring_regex(coded.values, r"^\[.*\]$|^\{.*\}$"), listed, coded.values)
    values = pc.utf8_trim(pc.replace_substring_regex(values, r"\s*\|[\s|]*", "|"), "|")
    # Each file format has its own letter case for these.
    booleans = pc.match_substring_regex(values, "^(true|false)$", ignore_case=True)
    return concatenate([Coded(as_text(pc.if_else(booleans, pc.utf8_capitalize(values), values)), coded.codes)])
