"""The table of predictions: its columns' names and types."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.tables.given_types import in_type
from hetprof.training.assessment import Outcome
from hetprof.training.targets import Target


def prediction_table(
    user_ids: pd.Series,
    outcomes: Sequence[Outcome],
    label_types: Mapping[str, str],
    min_confidence: float,
    about_users: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    """Classes have the type that their labels were given in. The columns `about_users` come last."""
    columns = {"user_id": user_ids}
    spread_names = spread_columns([outcome.target for outcome in outcomes])
    for outcome, names in zip(outcomes, spread_names, strict=True):
        target, predicted, spread = outcome
        if target.classes:
            classes = _typed_classes(target, label_types.get(target.name), may_be_empty=min_confidence > 0)
            sure = outcome.confidence >= min_confidence
            columns[target.name] = classes.take(np.where(sure, predicted, -1), allow_fill=True)
        else:
            columns[target.name] = predicted
        columns.update(zip(names, spread.T, strict=True))
    taken = {name.casefold() for name in columns}
    return pd.DataFrame(columns | {_free_name(name, taken): values for name, values in about_users.items()})


def spread_columns(targets: Sequence[Target]) -> list[list[str]]:
    """For each target, the names of its probabilities or of its interval's ends. A name that is taken gains a _."""
    taken = {target.name.casefold() for target in targets}
    names: list[list[str]] = []
    for target in targets:
        endings = [f"proba_{name}" for name in target.classes] or ["low", "high"]
        names.append([_free_name(f"{target.name}_{ending}", taken) for ending in endings])
    return names


def _free_name(name: str, taken: set[str]) -> str:
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name


def is_output_column(name: str) -> bool:
    """Whether only a table of predictions or embeddings would have this column."""
    return bool(re.search(r"_proba_|_low_*$|^embedding_0$", name))


def _typed_classes(target: Target, type_name: str | None, may_be_empty: bool) -> pd.api.extensions.ExtensionArray:
    classes = in_type(pa.array(target.classes), type_name)
    if pa.types.is_string(classes.type):
        return pd.array(target.classes, "string")
    values = classes.to_numpy(zero_copy_only=False)
    return pd.array(values) if may_be_empty else pd.array(values, values.dtype)
