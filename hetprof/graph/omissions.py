"""Parts of a history that a user may lack altogether, such as times, and histories with those parts taken out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_behaviour
from hetprof.graph.groups import has_any
from hetprof.tables.log import Log

EVENTS = "any event"
USER_FEATURES = "user features"
TIME_OF_DAY = "time of day"


@once_per_behaviour
def omissions(behaviour: BehaviourGraph) -> dict[str, np.ndarray]:
    """For each part that the reference has: which users have none of it. A user without events lacks just those."""
    log = behaviour.log
    reference = behaviour.reference
    active = behaviour.event_counts > 0

    def has_none(known: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return active & ~has_any(known, offsets)

    lacking = {EVENTS: ~active}
    if behaviour.census.has_times:
        lacking["timestamp"] = has_none(~np.isnat(log.session_time), log.user_sessions)
    if len(reference.log.locations):
        lacking["location_id"] = has_none(log.session_location >= 0, log.user_sessions)
    for name, has_value in behaviour.features.has_event_feature.items():
        lacking[name] = active & ~has_value
    if log.user_features:
        lacking[USER_FEATURES] = ~behaviour.features.has_user_feature
    return lacking


def without(request: BehaviourGraph, parts: Iterable[str]) -> BehaviourGraph:
    """The request as it would be read from tables that lacked these parts or columns."""
    for part in parts:
        request = replace(request, log=_log_without(request.log, part, request.census.commonest_type))
    return request


def _log_without(log: Log, part: str, commonest_type: int) -> Log:
    if part == "timestamp":
        no_times = np.full_like(log.session_time, "NaT")
        return replace(log, session_time=no_times, event_seconds=np.zeros_like(log.event_seconds))
    if part == TIME_OF_DAY:
        dates = log.session_time.astype("datetime64[D]").astype(log.session_time.dtype)
        return replace(log, session_time=dates, event_seconds=np.zeros_like(log.event_seconds))
    if part == "location_id":
        return replace(log, session_location=np.full_like(log.session_location, -1))
    if part == "event_type":
        return replace(log, event_type=np.full_like(log.event_type, commonest_type))
    if part == "weight":
        return replace(log, event_weight=None)
    if part == USER_FEATURES:
        return replace(log, user_features={name: own.blanked(np.True_) for name, own in log.user_features.items()})
    if part in log.event_features:
        return replace(log, event_features=log.event_features | {part: log.event_features[part].blanked(np.True_)})
    if part == EVENTS:
        users = np.arange(len(log.user_ids))
        nothing = np.zeros(0, int)
        return log.rearranged(users, np.zeros_like(log.user_sessions), nothing, np.zeros(1, int), nothing)
    return log  # without session ids, pauses take their place
