"""The table of predictions: its columns' names and types."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.tables.given_types import in_type
from hetprof.training.metrics import Outcome
from hetprof.training.targets import Target


def prediction_table(
    user_ids: pd.Series, outcomes: Sequence[Outcome], label_types: Mapping[str, str], min_confidence: float
) -> pd.DataFrame:
    """Classes have the type that their labels were given in."""
    columns = {"user_id": user_ids}
    spread_names = spread_columns([outcome.target for outcome in outcomes])
    for (target, predicted, spread), names in zip(outcomes, spread_names, strict=True):
        if target.classes:
            classes = _typed_classes(target, label_types.get(target.name), may_be_empty=min_confidence > 0)
            sure = spread[np.arange(len(spread)), predicted] >= min_confidence
            columns[target.name] = classes.take(np.where(sure, predicted, -1), allow_fill=True)
        else:
            columns[target.name] = predicted
        columns.update(zip(names, spread.T, strict=True))
    return pd.DataFrame(columns)


def spread_columns(targets: Sequence[Target]) -> list[list[str]]:
    """For each target, the names of its probabilities or of its interval's ends. A name that is taken gains a _."""
    taken = {target.name.casefold() for target in targets}
    names: list[list[str]] = []
    for target in targets:
        endings = [f"proba_{name}" for name in target.classes] or ["low", "high"]
        names.append([])
        for ending in endings:
            name = f"{target.name}_{ending}"
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            names[-1].append(name)
    return names


def is_output_column(name: str) -> bool:
    """Whether only a table of predictions or embeddings would have this column."""
    return bool(re.search(r"_proba_|_low_*$|^embedding_0$", name))


def _typed_classes(target: Target, type_name: str | None, may_be_empty: bool) -> pd.api.extensions.ExtensionArray:
    classes = in_type(pa.array(target.classes), type_name)
    if pa.types.is_string(classes.type):
        return pd.array(target.classes, "string")
    values = classes.to_numpy(zero_copy_only=False)
    return pd.array(values) if may_be_empty else pd.array(values, values.dtype)
