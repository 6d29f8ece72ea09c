"""What earlier formats stored, brought to the current one. Nothing else in the package knows of those formats."""

import unicodedata

import pyarrow as pa

from hetprof.storage import State


def current_data(state: State) -> State:
    return _data_from_format_1(state) if state["format"] == 1 else state


def current_run(state: State) -> State:
    if state["format"] == 1:
        state["data"] = _data_from_format_1(state["data"])
    return state


def _data_from_format_1(data: State) -> State:
    graph = data["graph"]
    if title := graph["items"]["fields"].get("title"):
        # With an older pyarrow, words were stored with their accents and Hangul letters apart.
        words = [unicodedata.normalize("NFKC", word) for word in title["names"].to_pylist()]
        title["names"] = pa.array(words, pa.large_string())
    if graph["log"]["links"] is not None:  # they were in the order of their ids
        graph["neighbours"] = None
    return data | {"events": None, "sources": []}
