"""Folders that appear whole or not at all, and that load without running code."""

from hetprof.storage.folders import FORMAT, MANIFEST, claim, is_finished, is_unused, load, reserve, save, writing
from hetprof.storage.values import LargeTable, State, Weights

__all__ = [
    "FORMAT",
    "MANIFEST",
    "LargeTable",
    "State",
    "Weights",
    "claim",
    "is_finished",
    "is_unused",
    "load",
    "reserve",
    "save",
    "writing",
]
