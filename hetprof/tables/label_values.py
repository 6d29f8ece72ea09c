"""Which spellings are one label, and which are none."""

import re
import unicodedata

import numpy as np
import pandas as pd

from hetprof.tables.values import NULL_MARKERS

NO_VALUE = "(no value)"
"""The name of the group of users whose cell is empty."""
_BOOLEANS = {"true": "1", "false": "0"}
_SENTINELS = [sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1)]
_MANY_NUMBERS = 20


def label_key(label: str) -> str:
    """The same for F and f, Female and Female., 18–24 and 18 - 24, or TRUE and 1."""
    key = unicodedata.normalize("NFKC", label).casefold()
    key = "".join(letter for letter in key if unicodedata.category(letter) != "Cf")
    key = re.sub(r"\s*[-\u2010-\u2015\u2212]\s*", "-", " ".join(key.split())).replace("’", "'")
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", key).rstrip(". ") or key
    return _BOOLEANS.get(key, key)


_NO_LABEL = [*NULL_MARKERS, "NA", "N/A", "unknown", "-", "1970-01-01", "9999-12-31"]
_SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]
NO_LABEL = {label_key(marker) for marker in [*_NO_LABEL, *_SPREADSHEET_ERRORS]}


def placeholder_numbers(distinct: np.ndarray) -> list[float]:
    """Those such as 999 that lie further from the rest than the rest spread; and -1 below many positive ones."""
    distinct = distinct[~np.isnan(distinct)]
    is_sentinel = np.isin(distinct, _SENTINELS)
    rest = distinct[~is_sentinel]
    if len(rest) < 2:
        return []
    beyond = np.maximum(distinct - rest.max(), rest.min() - distinct)
    found = distinct[is_sentinel & (beyond > 2 * np.ptp(rest))].tolist()
    if len(rest) > _MANY_NUMBERS and rest[rest <= 0].tolist() == [-1] and np.sort(rest)[1] > 2:
        found.append(-1.0)
    return found


def in_one_spelling(cells: pd.Series) -> pd.Series:
    """Each cell as the first one with its `label_key` is spelt."""
    cells = cells.astype(object)
    return cells.groupby(cells.map(label_key, na_action="ignore")).transform("first").astype(object)
