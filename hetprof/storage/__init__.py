"""Folders that appear whole or not at all, and that load without running code."""

from hetprof.storage.folders import (
    CHECKPOINTS,
    FORMAT,
    MANIFEST,
    claim,
    extend,
    is_finished,
    is_unused,
    kind_of,
    load,
    remove_leftovers,
    reserve,
    save,
    writing,
)
from hetprof.storage.values import LargeTable, State, Weights

__all__ = [
    "CHECKPOINTS",
    "FORMAT",
    "MANIFEST",
    "LargeTable",
    "State",
    "Weights",
    "claim",
    "extend",
    "is_finished",
    "is_unused",
    "kind_of",
    "load",
    "remove_leftovers",
    "reserve",
    "save",
    "writing",
]
