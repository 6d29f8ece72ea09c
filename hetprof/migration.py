"""What earlier formats stored, brought to the current one. Nothing else in the package knows of those formats."""

import unicodedata

import numpy as np
import pyarrow as pa

from hetprof.storage import State
from hetprof.tables.log import last_event


def current_data(state: State) -> State:
    return _data_from_format_1(state) if state["format"] == 1 else state


def current_run(state: State) -> State:
    if state["format"] == 1:
        state["data"] = _data_from_format_1(state["data"])
        for predictor in state["predictors"].values():
            _model_from_format_1(predictor["model"])
            predictor["gaps"] = {"parts": [], "probe": np.zeros(0, int)}
            predictor["intervals"] = {
                name: [{"margin": margin} for margin in margins] for name, margins in predictor["margins"].items()
            }
    return state


def _model_from_format_1(model: State) -> None:
    if "item_dropout" in model["settings"]:  # HGAT and CalendarGNN
        model["settings"]["features"] = False
    for member in model["state"].get("members", []):
        _model_from_format_1(member)


def _data_from_format_1(data: State) -> State:
    graph = data["graph"]
    if title := graph["items"]["fields"].get("title"):
        # With an older pyarrow, words were stored with their accents and Hangul letters apart.
        words = [unicodedata.normalize("NFKC", word) for word in title["names"].to_pylist()]
        title["names"] = pa.array(words, pa.large_string())
    if graph["log"]["links"] is not None:  # they were in the order of their ids
        graph["neighbours"] = None
    log = graph["log"]
    seconds = np.zeros(len(log["event_item"]), np.float32)
    as_of = str(last_event(log["session_time"], log["session_events"], seconds))
    log |= {"event_seconds": seconds, "as_of": as_of, "event_features": {}, "user_features": {}}
    graph["usual"] = {}
    return data | {"events": None, "summary_knots": None, "sources": []}
