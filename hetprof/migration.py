"""What earlier formats stored, brought to the current one. Nothing else in the package knows of those formats."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.storage import State
from hetprof.tables.log import last_event
from hetprof.tables.pseudonyms import Pseudonyms


def current_data(state: State) -> State:
    """Stored prepared data of any format, in the current one."""
    return _data_from_format_1(state) if state["format"] == 1 else state


def current_run(state: State) -> State:
    """A stored run of any format, in the current one."""
    if state["format"] == 1:
        state["data"] = _data_from_format_1(state["data"])
        for predictor in state["predictors"].values():
            _model_from_format_1(predictor["model"])
            predictor["matrix_scaling"] = predictor["rescaling"]
            predictor["piecewise_scaling"] = predictor["bend"]
            predictor["activity"] = []
            predictor["gaps"] = {"parts": [], "lines": []}
            predictor["intervals"] = {
                name: [{"margin": margin} for margin in margins] for name, margins in predictor["margins"].items()
            }
        data = state["data"]
        ids = data["graph"]["log"]["user_ids"]
        state |= {
            "schema": data["schema"],
            "origin": {"fingerprint": None, "sources": [], "label_source": None, "paths": [], "data": data},
            "learned": Pseudonyms.of(ids.take(state["learned_from"])).state(),
            "scored": Pseudonyms.of(ids.take(state["held_out"]["users"])).state(),
            "predictions": _assessment_from_format_1(state),
            "reference": None,
            "class_metrics": None,
            "measurements": None,
            "forgotten": 0,
        }
    return state


def check_can_append(data: State, folder: Path) -> None:
    """Refuse data that lacks its events' own times."""
    if data["format"] == 1 or data["receipts"] is None:
        raise InputError(
            f"{folder} was prepared by hetprof 0.1.0, which kept no event's own time. Prepare it again from its files; "
            "then you can append."
        )


def _assessment_from_format_1(run: State) -> State:
    users = run["held_out"]["users"]
    return {
        "split": run["split"],
        "groups": users,
        "folds": np.zeros(len(users), int),
        "outcomes": {
            name: list(_outcomes_of_format_1(run["predictors"][name], scores))
            for name, scores in run["held_out_scores"].items()
        },
    }


def _outcomes_of_format_1(predictor: State, scores: np.ndarray) -> Iterator[State]:
    for target in predictor["targets"]:
        own, scores = np.split(scores, [len(target["prior"])], axis=1)
        if target["classes"]:
            leaning = predictor["powers"][target["name"]] * np.array(target["prior"])
            odds = np.exp(own - own.max(1, keepdims=True))
            yield {"predicted": (own - leaning).argmax(1), "spread": odds / odds.sum(1, keepdims=True)}
        else:
            ends = own + predictor["margins"][target["name"]]
            scale = target["scale"]
            mean = target["mean"]
            yield {"predicted": own[:, 0] * scale + mean, "spread": ends * scale + mean}


def _model_from_format_1(model: State) -> None:
    if "item_dropout" in model["settings"]:  # HGAT and CalendarGNN
        model["settings"]["features"] = False
    if "time_units" in model["settings"]:
        model["settings"]["by_calendar"] = True
    for member in model["state"].get("members", []):
        _model_from_format_1(member)


def _schema_from_format_1(schema: State) -> State:
    """A column could have two roles, one of them by default, and ids were compared as they were spelt."""
    mapping = dict(schema["map"])
    for table, columns in schema["columns"].items():
        for standard, column in columns.items():
            if list(columns.values()).count(column) > 1 and standard not in mapping:
                mapping.setdefault(f"{table}.{standard}", column)
    encoding = None if schema["encoding"] == "utf-8" else schema["encoding"]
    return schema | {"map": mapping, "encoding": encoding, "composes_ids": False}


def _data_from_format_1(data: State) -> State:
    behaviour = data["graph"]
    if title := behaviour["items"]["fields"].get("title"):
        # With an older pyarrow, words were stored with their accents and Hangul letters apart.
        words = [unicodedata.normalize("NFKC", word) for word in title["names"].to_pylist()]
        title["names"] = pa.array(words, pa.large_string())
    if behaviour["log"]["links"] is not None:  # they were in the order of their ids
        behaviour["neighbours"] = None
    behaviour["items"]["splits_kana"] = behaviour["locations"]["splits_kana"] = False
    data["schema"] = _schema_from_format_1(data["schema"])
    log = behaviour["log"]
    seconds = np.zeros(len(log["event_item"]), np.float32)
    as_of = str(last_event(log["session_time"], log["session_events"], seconds))
    log |= {"event_seconds": seconds, "as_of": as_of, "event_features": {}, "user_features": {}}
    behaviour |= {"usual": {}, "summary_knots": None, "similarity": None, "census": None, "pseudonyms": None}
    vectors = behaviour["items"]["vectors"]
    options = {"neighbours": behaviour["neighbour_count"]}
    if vectors:
        options["word_dimensions"] = vectors["known"].shape[1]
        behaviour["items"]["vectors"] = {"dimensions": options["word_dimensions"], "trained": vectors}
    added: State = {
        "events": None,
        "options": options,
        "sources": [],
        "receipts": None,
        "erased": None,
        "fingerprint": None,
    }
    return data | added
