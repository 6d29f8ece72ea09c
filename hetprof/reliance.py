"""A request may lack a column of the events, unless the model's predictions rest on it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import rel_entr, softmax

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.omissions import TIME_OF_DAY, USER_FEATURES, without
from hetprof.models.predictor import Predictor
from hetprof.tables import Schema
from hetprof.tables.columns import STANDARD
from hetprof.training.assessment import Assessment
from hetprof.training.targets import Target
from hetprof.training.uncertainty import is_clearly_positive

_FEWEST_MIDNIGHTS = 10
"""Sessions that all start at 00:00:00, before the timestamps are taken for dates."""
_STANDARD_ERRORS = 3
_SAMPLE_USERS = 500
_SAMPLE_EVENTS = 50_000
_MOST_LOST = 0.1
_NOTICEABLE = 0.005
"""A model relies on a column if it would lose this share of its information, and this many nats per user."""
_REMEDIES = {TIME_OF_DAY: "Give full timestamps", USER_FEATURES: "Give them with --users"}


def optional_inputs(schema: Schema, reference: BehaviourGraph) -> list[str]:
    """What a request might lack. Without session ids, pauses take their place."""
    inputs = [column for column in schema.optional_columns("events") if column != "session_id"]
    inputs += schema.event_feature_kinds
    if reference.units.varies("hour"):
        inputs.append(TIME_OF_DAY)
    if schema.user_feature_kinds:
        inputs.append(USER_FEATURES)
    return inputs


def check_needed_columns(request: BehaviourGraph, lacking: list[str], needed_by: Callable[[str], str | None]) -> None:
    """`needed_by` gives the target that relies on a column, if any does."""
    if request.units.varies("hour") and _has_dates_only(request):
        lacking = [*lacking, TIME_OF_DAY]
    if request.log.user_features and not request.features.has_user_feature.any():
        lacking = [*lacking, USER_FEATURES]
    for column in lacking:
        if column != "session_id" and (target := needed_by(column)):
            remedy = _REMEDIES.get(column, "Add it")
            if column in STANDARD["events"]:
                remedy += f" (or --map {column}=YOURS)"
            raise InputError(
                f"These events have no {column}, and the model relies on it for {target}. "
                f"{remedy}, or fit a model without it."
            )


class RelianceProbe:
    """Predicts for some held-out users, with a column and without it."""

    def __init__(self, predictor: Predictor, behaviour: BehaviourGraph, held_out: Assessment) -> None:
        users = behaviour.sample_users(held_out.users, _SAMPLE_USERS, _SAMPLE_EVENTS)
        order = np.argsort(held_out.users)
        self.predictor = predictor
        self.sample = behaviour.of_users(users)
        self.values = held_out.values[order[np.searchsorted(held_out.users, users, sorter=order)]]

    def target_that_needs(self, column: str) -> str | None:
        whole = self._whole_scores
        partial = self._scores(without(self.sample, [column]))
        for target, own, labelled, values in self.predictor.targets.labelled(self.values):
            information = _divergence(target, whole[:, own], np.array([target.prior]))
            lost = _divergence(target, whole[:, own], partial[:, own])
            # What is lost may be noise that the model has learned, so the labels must show the loss too.
            harm = target.losses(partial[labelled, own], values) - target.losses(whole[labelled, own], values)
            if lost > max(_MOST_LOST * information, _NOTICEABLE) and is_clearly_positive(harm, _STANDARD_ERRORS):
                return target.name
        return None

    @cached_property
    def _whole_scores(self) -> np.ndarray:
        return self._scores(self.sample)

    def _scores(self, request: BehaviourGraph) -> np.ndarray:
        return self.predictor.scores(request, np.arange(request.num_users))


def _has_dates_only(behaviour: BehaviourGraph) -> bool:
    times = behaviour.log.session_time[behaviour.timed_sessions.sources]
    return len(times) >= _FEWEST_MIDNIGHTS and bool((times == times.astype("datetime64[D]")).all())


def _divergence(target: Target, scores: np.ndarray, others: np.ndarray) -> float:
    """Kullback-Leibler's, in nats per user."""
    if target.classes:
        return float(rel_entr(softmax(scores, axis=1), softmax(others, axis=1)).sum(1).mean())
    return float(np.square(scores - others).mean() / 2)
