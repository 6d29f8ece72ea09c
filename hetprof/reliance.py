"""A request may lack a column of the events, unless the model's predictions rest on it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import rel_entr, softmax

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.run import Run
from hetprof.tables import Log
from hetprof.tables.columns import STANDARD
from hetprof.training.targets import Target

_TIME_OF_DAY = "time of day"
_FEWEST_MIDNIGHTS = 10
"""Sessions that all start at 00:00:00, before the timestamps are taken for dates."""
_SAMPLE_USERS = 500
_MOST_LOST, _NOTICEABLE = 0.1, 0.005
"""A model relies on a column if it would lose this share of its information, and this many nats per user."""

_measured: WeakKeyDictionary[Run, dict[str, str | None]] = WeakKeyDictionary()


def check_needed_columns(run: Run, request: BehaviourGraph, lacking: list[str]) -> None:
    if _has_dates_only(request) and run.graph.supports("hour"):
        lacking = [*lacking, _TIME_OF_DAY]
    measured = _measured.setdefault(run, {})
    for column in lacking:
        if column not in measured:
            measured[column] = _target_that_needs(run, column)
        if measured[column]:
            remedy = "Give full timestamps" if column == _TIME_OF_DAY else "Add it"
            remedy += f" (or --map {column}=YOURS)" if column in STANDARD["events"] else ""
            raise InputError(
                f"These events have no {column}, and the model relies on it for {measured[column]}. "
                f"{remedy}, or fit a model on events without it."
            )


def _has_dates_only(graph: BehaviourGraph) -> bool:
    times = graph.log.session_time[graph.timed_sessions.sources]
    return len(times) >= _FEWEST_MIDNIGHTS and bool((times == times.astype("datetime64[D]")).all())


def _target_that_needs(run: Run, column: str) -> str | None:
    """Measured by predicting for some held-out users, with the column and without it."""
    rows = np.argsort(run.held_out.users)[:: len(run.held_out.users) // _SAMPLE_USERS + 1]
    held_out = run.held_out[rows]
    sample = run.graph.of_users(held_out.users)
    blanked = replace(sample, log=_without(sample.log, column, run.graph.log.commonest_type))
    users = np.arange(sample.num_users)
    whole = run.predictor.scores(sample, users)
    partial = run.predictor.scores(blanked, users)
    for target, own, labelled, values in run.predictor.targets.labelled(held_out.values):
        information = _divergence(target, whole[:, own], np.array([target.prior]))
        lost = _divergence(target, whole[:, own], partial[:, own])
        # What is lost may be noise that the model has learned, so the labels must show the loss too.
        harm = target.losses(partial[labelled, own], values) - target.losses(whole[labelled, own], values)
        is_harmed = len(harm) > 0 and harm.mean() > harm.std() / np.sqrt(len(harm))
        if lost > max(_MOST_LOST * information, _NOTICEABLE) and is_harmed:
            return target.name
    return None


def _without(log: Log, column: str, commonest_type: int) -> Log:
    """The log as a request without that column is read."""
    match column:
        case "timestamp":
            return replace(log, session_time=np.full_like(log.session_time, "NaT"))
        case "location_id":
            return replace(log, session_location=np.full_like(log.session_location, -1))
        case "event_type":
            return replace(log, event_type=np.full_like(log.event_type, commonest_type))
        case "weight":
            return replace(log, event_weight=None)
        case "session_id":  # pauses take its place
            return log
        case _ if column in log.event_features:
            blank = log.event_features[column].blanked(np.ones(len(log.event_item), bool))
            return replace(log, event_features=log.event_features | {column: blank})
    return replace(log, session_time=log.session_time.astype("datetime64[D]").astype(log.session_time.dtype))


def _divergence(target: Target, scores: np.ndarray, others: np.ndarray) -> float:
    """Kullback-Leibler's, in nats per user."""
    if target.classes:
        return float(rel_entr(softmax(scores, axis=1), softmax(others, axis=1)).sum(1).mean())
    return float(np.square(scores - others).mean() / 2)
