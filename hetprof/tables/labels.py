"""The users table: one row of labels for each user."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables.columns import find_column
from hetprof.tables.rejections import Rejections
from hetprof.tables.roles import label_columns
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source
from hetprof.tables.table import Table
from hetprof.tables.values import PLACEHOLDERS, Coded


def read_labels(source: Source, schema: Schema, columns: list[str] | None = None) -> pd.DataFrame:
    """Labels as text, NA where there is none, indexed by sorted `user_id`.

    Without `columns`, they are those that the schema names if the table has them all, else all its other columns.
    """
    schema.check()
    rejections = Rejections()
    users = Table.open("users", source, schema, rejections)
    if columns is None and schema.labels and all(map(users.spelling, schema.labels)):
        columns = schema.labels
    names = label_columns(users, columns, shared=users.holds_events())
    # Only inputs that came from rows of events can be these very columns; other tables may share a name by chance.
    flat = ["events", *schema.flat_tables] if schema.flat_tables else []
    inputs = [column for table in flat for column in schema.columns[table].values()]
    inputs += schema.attribute_kinds if "items" in flat else []
    for name in names:
        if find_column(inputs, [name]):
            raise InputError(f"{name!r} is one of the model's inputs, so it cannot be a label. Prepare without it.")
    labels = labels_of(users, names, named=columns is not None)
    rejections.warn()
    return labels


def labels_of(users: Table, columns: list[str], named: bool) -> pd.DataFrame:
    """A column without a single label is left out, unless it was named."""
    users.load(columns)
    ids = users.ids("user_id")
    users.identified(ids)
    labels = {name: _one_per_user(name, ids, users.codes(name), users.schema.missing) for name in columns}
    return labels_frame(ids.values, {name: cells for name, cells in labels.items() if named or pd.notna(cells).any()})


def labels_frame(user_ids: pa.Array, labels: dict[str, np.ndarray]) -> pd.DataFrame:
    # pandas 2 would turn None into "None" if asked for str.
    text = pd.Series(["text"]).dtype
    return pd.DataFrame(labels, index=pd.Index(user_ids.to_pandas(), dtype=text, name="user_id"), dtype=text)


def _one_per_user(column: str, users: Coded, labels: Coded, missing: list[str]) -> np.ndarray:
    spellings = np.array(labels.values.to_pylist(), object)
    folded = np.array([_fold(spelling) for spelling in spellings], object)
    no_label = {_fold(value) for value in missing}
    is_label = np.array([value not in no_label for value in folded], bool)
    for spelling in spellings[is_label & np.isin(folded, PLACEHOLDERS)][:1]:
        logger.warning(
            f"{spelling!r} is read as a value of {column}. If it means no label, give --missing {spelling!r}."
        )

    rows = (users.codes >= 0) & labels.spread(is_label, False)
    user, label = np.divmod(np.unique(users.codes[rows].astype(np.int64) << 32 | labels.codes[rows]), 1 << 32)
    repeats = np.flatnonzero(user[1:] == user[:-1])
    clashes = repeats[folded[label[repeats]] != folded[label[repeats + 1]]]
    if len(clashes):
        at, count = clashes[0], len(set(user[clashes]))
        raise InputError(
            f"The user {users.values[user[at]].as_py()!r} has two values of {column}: {spellings[label[at]]!r} and "
            f"{spellings[label[at + 1]]!r} (users with this fault: {count:,}). Keep one value for each user, or give "
            "--missing for a value that means no label."
        )
    cells = np.full(len(users.values), None, object)
    labelled, first = np.unique(user, return_index=True)
    cells[labelled] = spellings[label[first]]
    return cells


def _fold(value: str) -> str:
    return unicodedata.normalize("NFC", value).strip().casefold().removesuffix(".0")
