"""The users table: one row of labels for each user."""

import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.pairs import distinct_pairs
from hetprof.tables.columns import find_column
from hetprof.tables.label_values import NO_LABEL, label_key, placeholder_numbers
from hetprof.tables.rejections import Rejections
from hetprof.tables.roles import label_columns
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source
from hetprof.tables.table import Table
from hetprof.tables.values import PLACEHOLDERS, TEXT, Coded


@dataclass(frozen=True)
class UsersTable:
    """The labels, as they were read."""

    labels: pd.DataFrame
    """Text, NA where there is none, indexed by sorted `user_id`."""
    id_type: str | None
    label_types: dict[str, str]
    """The types that ids and labels came in."""


def read_users(source: Source, schema: Schema, columns: list[str] | None = None) -> UsersTable:
    """Labels that arrive after the inputs did. A column that was read as an input is refused.

    Without `columns`, they are those that the schema names if the table has them all, else all its other columns
    but the user features.
    """
    users, names = _open(source, schema, columns)
    # Only rows of events can hold the very columns that were inputs; other tables may share a name by chance.
    inputs = list(schema.user_feature_kinds)
    if schema.flat_tables or users.holds_events():
        inputs += [column for table in ("events", *schema.flat_tables) for column in schema.columns[table].values()]
        inputs += schema.event_feature_kinds
        inputs += schema.attribute_kinds if "items" in schema.flat_tables else []
    for name in names:
        if find_column(inputs, [name]):
            raise InputError(f"{name!r} is one of the model's inputs, so it cannot be a label. Prepare without it.")
    table = labels_of(users, names, named=columns is not None)
    users.rejections.warn()
    return table


def read_labels(source: Source, schema: Schema, columns: list[str] | None = None) -> pd.DataFrame:
    """Columns of a users table that nothing learns from, such as groups. They may be inputs too."""
    users, names = _open(source, schema, columns)
    table = labels_of(users, names, named=columns is not None)
    users.rejections.warn()
    return table.labels


def _open(source: Source, schema: Schema, columns: list[str] | None) -> tuple[Table, list[str]]:
    schema.check()
    users = Table.open("users", source, schema, Rejections())
    if columns is None and schema.labels and all(map(users.spelling, schema.labels)):
        columns = schema.labels
    features = [] if users.holds_events() else list(schema.user_feature_kinds)
    return users, label_columns(users, columns, users.holds_events(), features)


def labels_of(users: Table, columns: list[str], named: bool) -> UsersTable:
    """Unless the columns were named, one without a single label is left out, and so is one that cannot be read."""
    users.load(columns)
    ids = users.ids("user_id")
    users.identified(ids)
    read = users.each_readable(columns, lambda name: _one_per_user(users, name, ids), named)
    labels = {name: cells for name, cells in read.items() if named or pd.notna(cells).any()}
    types = {name: kind for name in labels if (kind := users.given_type(name))}
    return UsersTable(labels_frame(ids.values, labels), users.given_type("user_id"), types)


def labels_frame(user_ids: pa.Array, labels: dict[str, np.ndarray]) -> pd.DataFrame:
    """The labels in the form that `Dataset.labels` has."""
    # pandas 2 would turn None into "None" if asked for str.
    text = pd.Series(["text"]).dtype
    return pd.DataFrame(labels, index=pd.Index(user_ids.to_pandas(), dtype=text, name="user_id"), dtype=text)


def labels_to_table(labels: pd.DataFrame) -> pa.Table:
    """For storing."""
    columns = [labels.index, *(column for _, column in labels.items())]
    return pa.table([pa.array(column, TEXT, from_pandas=True) for column in columns], ["user_id", *labels.columns])


def labels_from_table(table: pa.Table) -> pd.DataFrame:
    """The reverse of `labels_to_table`."""
    return table.to_pandas().set_index("user_id")


def _one_per_user(table: Table, column: str, users: Coded) -> np.ndarray:
    labels = table.codes(column, with_markers=True)
    spellings = np.array(labels.values.to_pylist(), object)
    folded = np.array([label_key(spelling) for spelling in spellings], object)
    is_label = ~np.isin(folded, [label_key(value) for value in table.schema.missing])
    is_open = is_label & ~np.isin(folded, [label_key(value) for value in table.schema.keep])
    numbers = pd.to_numeric(pd.Series(spellings), errors="coerce").to_numpy(float, na_value=np.nan)
    is_placeholder = is_open & (
        np.isin(folded, list(NO_LABEL)) | np.isin(numbers, placeholder_numbers(numbers[is_open]))
    )
    for spelling in spellings[is_placeholder]:
        reason = f"read as having no {column} for holding {spelling} (to keep it: --keep={shlex.quote(spelling)})"
        table.reject(labels.is_in(pa.array([spelling], TEXT)), reason)
    is_label &= ~is_placeholder
    for spelling in spellings[is_label & is_open & np.isin(folded, PLACEHOLDERS)][:1]:
        option = f"--missing {shlex.quote(spelling)}"
        logger.warning(f"{spelling!r} is read as a value of {column}. If it means no label, give {option}.")

    rows = (users.codes >= 0) & labels.spread(is_label, False)
    user, label = distinct_pairs(users.codes[rows], labels.codes[rows])
    repeats = np.flatnonzero(user[1:] == user[:-1])
    clashes = repeats[folded[label[repeats]] != folded[label[repeats + 1]]]
    if len(clashes):
        at = clashes[0]
        count = len(set(user[clashes]))
        raise InputError(
            f"The user {users.values[user[at]].as_py()!r} has two values of {column}: {spellings[label[at]]!r} and "
            f"{spellings[label[at + 1]]!r} (users with this fault: {count:,}). Keep one value for each user, or give "
            "--missing for a value that means no label."
        )
    cells = np.full(len(users.values), None, object)
    labelled, first = np.unique(user, return_index=True)
    cells[labelled] = spellings[label[first]]
    return cells
