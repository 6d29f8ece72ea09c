"""A request may lack a column of the events, unless the model's predictions rest on it."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import rel_entr, softmax

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.omissions import TIME_OF_DAY, USER_FEATURES, without
from hetprof.run import Run
from hetprof.tables.columns import STANDARD
from hetprof.training.targets import Target
from hetprof.training.uncertainty import is_clearly_positive

_FEWEST_MIDNIGHTS = 10
"""Sessions that all start at 00:00:00, before the timestamps are taken for dates."""
_STANDARD_ERRORS = 3
_SAMPLE_USERS = 500
_MOST_LOST, _NOTICEABLE = 0.1, 0.005
"""A model relies on a column if it would lose this share of its information, and this many nats per user."""

_measured: WeakKeyDictionary[Run, dict[str, str | None]] = WeakKeyDictionary()


def check_needed_columns(run: Run, request: BehaviourGraph, lacking: list[str]) -> None:
    if _has_dates_only(request) and run.reference.supports("hour"):
        lacking = [*lacking, TIME_OF_DAY]
    if request.log.user_features and not request.features.has_user_feature.any():
        lacking = [*lacking, USER_FEATURES]
    measured = _measured.setdefault(run, {})
    for column in lacking:
        if column not in measured:
            measured[column] = _target_that_needs(run, column)
        if measured[column]:
            remedy = {TIME_OF_DAY: "Give full timestamps", USER_FEATURES: "Give them with --users"}.get(
                column, "Add it"
            )
            remedy += f" (or --map {column}=YOURS)" if column in STANDARD["events"] else ""
            raise InputError(
                f"These events have no {column}, and the model relies on it for {measured[column]}. "
                f"{remedy}, or fit a model without it."
            )


def _has_dates_only(graph: BehaviourGraph) -> bool:
    times = graph.log.session_time[graph.timed_sessions.sources]
    return len(times) >= _FEWEST_MIDNIGHTS and bool((times == times.astype("datetime64[D]")).all())


def _target_that_needs(run: Run, column: str) -> str | None:
    """Measured by predicting for some held-out users, with the column and without it."""
    held_out = run.assessment
    rows = np.argsort(held_out.users)[:: len(held_out.users) // _SAMPLE_USERS + 1]
    sample = run.graph.of_users(held_out.users[rows])
    blanked = without(sample, [column])
    users = np.arange(sample.num_users)
    whole = run.predictor.scores(sample, users)
    partial = run.predictor.scores(blanked, users)
    for target, own, labelled, values in run.predictor.targets.labelled(held_out.values[rows]):
        information = _divergence(target, whole[:, own], np.array([target.prior]))
        lost = _divergence(target, whole[:, own], partial[:, own])
        # What is lost may be noise that the model has learned, so the labels must show the loss too.
        harm = target.losses(partial[labelled, own], values) - target.losses(whole[labelled, own], values)
        if lost > max(_MOST_LOST * information, _NOTICEABLE) and is_clearly_positive(harm, _STANDARD_ERRORS):
            return target.name
    return None


def _divergence(target: Target, scores: np.ndarray, others: np.ndarray) -> float:
    """Kullback-Leibler's, in nats per user."""
    if target.classes:
        return float(rel_entr(softmax(scores, axis=1), softmax(others, axis=1)).sum(1).mean())
    return float(np.square(scores - others).mean() / 2)
