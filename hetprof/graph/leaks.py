"""Finding a label among the inputs by its values, whatever its column is called and however it arrived."""

import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.messages import logger
from hetprof.tables import Schema
from hetprof.tables.features import Feature
from hetprof.tables.values import as_chunks, flattened

_SAMPLE_USERS = 2_000
_SAMPLE_EVENTS = 50
_FEWEST_USERS = 8
_FEWEST_FOR_RECODING = 30
_AGREEMENT = 0.9
"""Averaged over the label's values, so that a constant input cannot pass for a lopsided label."""
_VARIES = "\0"
"""Stands for the value of a user who has several."""


def check_for_leaks(behaviour: BehaviourGraph, users: np.ndarray, labels: pd.DataFrame, schema: Schema) -> None:
    """Refuse a label that is a copy of an input. One that merely follows an input may be true, and gets a warning."""
    rows = np.sort(np.random.default_rng(0).permutation(len(users))[:_SAMPLE_USERS])
    sampled = {name: _comparable(pa.array(column.iloc[rows], pa.large_string())) for name, column in labels.items()}
    for column, values in _values_per_user(behaviour, users[rows], schema):
        for name, label in sampled.items():
            pairs = pd.DataFrame({"label": label, "input": values}).dropna()
            if len(pairs) < _FEWEST_USERS or pairs.label.nunique() < 2:
                continue
            if (pairs.label == pairs.input).groupby(pairs.label).mean().mean() >= _AGREEMENT:
                raise InputError(
                    f"The label {name!r} has the same values as {column}, which is one of the model's inputs: it "
                    "would give the answer away. Prepare without that column, or choose other labels with --target."
                )
            if _is_recoded(pairs):
                logger.warning(
                    f"Each value of the label {name!r} goes with exactly one value of {column}. If that column is "
                    "the label in another spelling, the scores mean nothing: prepare without it."
                )


def _is_recoded(pairs: pd.DataFrame) -> bool:
    distinct = pairs.drop_duplicates()
    one_to_one = distinct.label.is_unique and distinct.input.is_unique and _VARIES not in set(distinct.input)
    return one_to_one and len(pairs) >= max(_FEWEST_FOR_RECODING, 2 * len(distinct))


def _values_per_user(behaviour: BehaviourGraph, users: np.ndarray, schema: Schema) -> Iterator[tuple[str, pd.Series]]:
    """For each input column that some user has one value of: its name, and each user's value."""
    log = behaviour.log
    sessions = behaviour.user_sessions.select(users, last=_SAMPLE_EVENTS)
    starts = log.user_events[users]
    counts = behaviour.event_counts[users]
    owners = np.repeat(np.arange(len(users)), np.minimum(counts, _SAMPLE_EVENTS))
    # Spread over each history, since neighbouring events are alike.
    steps = np.arange(len(owners)) - np.searchsorted(owners, owners)
    events = starts[owners] + steps * counts[owners] // np.minimum(counts, _SAMPLE_EVENTS)[owners]
    locations = log.session_location[sessions.sources]

    def named(table: str, column: str) -> str:
        return f"the column {schema.columns.get(table, {}).get(column, column)!r} of the {table}"

    def one_per_user(cells: pa.Array | pa.ChunkedArray, cell_owners: np.ndarray) -> pd.Series:
        pairs = pd.DataFrame({"user": cell_owners, "cell": cells.to_pandas()}).dropna().drop_duplicates()
        single = pairs.drop_duplicates("user", keep=False)
        values = pd.Series(None, range(len(users)), object)
        values[pairs.user.unique()] = _VARIES
        values[single.user] = _comparable(pa.array(single.cell)).to_numpy()
        return values

    for column in log.items.column_names:
        cells = log.items[column].take(log.event_item[events])
        yield named("events" if column == "item_id" else "items", column), one_per_user(cells, owners)
    for column in log.locations.column_names:
        cells = log.locations[column].take(locations[locations >= 0])
        table = "events" if column == "location_id" else "locations"
        yield named(table, column), one_per_user(cells, sessions.destinations[locations >= 0])
    yield named("events", "event_type"), one_per_user(pa.array(log.event_types).take(log.event_type[events]), owners)
    for name, feature in log.event_features.items():
        yield named("events", name), one_per_user(_plain(feature.take(events)), owners)
    for name, feature in log.user_features.items():
        yield named("users", name), one_per_user(_plain(feature.take(users)), np.arange(len(users)))
    if log.event_weight is not None:
        yield named("events", "weight"), one_per_user(pa.array(log.event_weight[events]), owners)


def _plain(feature: Feature) -> pa.ChunkedArray:
    return flattened(as_chunks(feature.cells()))


def _comparable(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Text in which letter case and the spelling of a number make no difference."""

    def spelling(cell: object) -> str:
        text = unicodedata.normalize("NFKC", str(cell)).strip().casefold()
        try:
            return f"{np.float32(float({'true': '1', 'false': '0'}.get(text, text))):.6g}"
        except ValueError:
            return text

    with np.errstate(over="ignore"):
        return pd.Series([None if cell is None else spelling(cell) for cell in cells.to_pylist()], dtype=object)
