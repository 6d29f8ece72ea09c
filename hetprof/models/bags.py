"""Each user's history as a bag of features of one kind, with their counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_behaviour
from hetprof.graph.calendar import PLACE, WEEK
from hetprof.graph.names import take_or
from hetprof.graph.relation import Relation
from hetprof.pairs import pair_keys

MAX_ITEMS = 2_000
"""A user's strongest items that count."""
HOUR_OF_WEEK = "hour_of_week"
WEEKS_AGO = "weeks_ago"
_END_OF_TITLE = 2**31 - 1


class Bag(NamedTuple):
    """Some users' features of one kind."""

    counts: Relation
    """feature -> user, weighted by how often the user has it."""
    keys: np.ndarray
    """What each feature is, by a number that is the same in any request."""


def tokens(behaviour: BehaviourGraph, users: np.ndarray, field: str) -> Bag:
    """Item ids, title words or the values of an attribute."""
    return _tokens_of(behaviour, behaviour.user_items.select(users), field)


def tokens_by_event_type(behaviour: BehaviourGraph, users: np.ndarray, field: str) -> Bag:
    """As `tokens`, with a feature for each token and type."""
    parts = []
    for event_type, items in enumerate(behaviour.typed_user_items):
        counts, keys = _tokens_of(behaviour, items.select(users), field)
        parts.append(counts.renumber(keys[counts.sources] * len(behaviour.typed_user_items) + event_type, 0))
    return _counted(Relation.merge(parts))


def phrases(behaviour: BehaviourGraph, users: np.ndarray, field: str) -> Bag:
    """Each word of a title with the one that follows it."""
    titles, words = _cells_of(behaviour, behaviour.user_items.select(users), field)
    following = np.roll(words.sources, -1).astype(np.int64)
    following[words.offsets[1:][words.degrees > 0] - 1] = _END_OF_TITLE
    # Most pairs are distinct. Sorting them is quicker than hashing, and they are then looked up in order.
    keys, pairs = np.unique(pair_keys(following, words.sources), return_inverse=True)
    return _counted_by_cell(titles, Relation(words.offsets, pairs, len(keys)), keys)


def tokens_by_clock_hour(behaviour: BehaviourGraph, users: np.ndarray, field: str) -> Bag:
    """Each token with the very hour that it came in, such as 9 o'clock on one day."""
    sessions = behaviour.timed_sessions.select(users, last=MAX_ITEMS)
    events = behaviour.events_of(sessions.sources, last=MAX_ITEMS)
    of_events = behaviour.items.fields[field].of(behaviour.log.event_item[events.sources])
    hours = behaviour.log.session_time[sessions.sources].astype("datetime64[h]").astype(np.int64)
    keys = pair_keys(hours[events.destinations][of_events.destinations], of_events.sources)
    return _counted(Relation(of_events.offsets[events.offsets[sessions.offsets]], keys, 0))


def relative_values(behaviour: BehaviourGraph, users: np.ndarray, field: str, number: str) -> Bag:
    """In the place of a count, the mean relative `number` for each token, drawn towards 0 where its items are few."""
    items = _valued_items(behaviour, number).select(users)
    of_items = behaviour.items.fields[field].of(items.sources)
    of_users, keys = Relation(of_items.offsets[items.offsets], of_items.sources, 0).compacted()
    sums = replace(of_users, weights=items.edge_weights[of_items.destinations]).summed()
    counts = of_users.summed().edge_weights
    return Bag(replace(sums, weights=sums.edge_weights / (counts + 1)), keys.astype(np.int64))


def units(behaviour: BehaviourGraph, users: np.ndarray, unit: str) -> Bag:
    """The hours, weekdays, weeks or places of the sessions."""
    sessions = behaviour.user_sessions.select(users)
    return _counted(sessions.renumber(_unit_keys(behaviour, unit, sessions.sources), 0))


def event_categories(behaviour: BehaviourGraph, users: np.ndarray, feature: str) -> Bag:
    """The values that one feature has on the user's events."""
    events = Relation(behaviour.log.user_events, behaviour.features.event_categories[feature], 0).select(users)
    return _counted(events.renumber(events.sources, 0))


def user_category(behaviour: BehaviourGraph, users: np.ndarray, feature: str) -> Bag:
    """The user's one value of a feature."""
    return _counted(Relation.of_choices(behaviour.features.of_users[feature][users], 0))


def _tokens_of(behaviour: BehaviourGraph, items: Relation, field: str) -> Bag:
    """An id counts by its events, and a word or an attribute by its items."""
    if behaviour.items.fields[field] is not behaviour.items.id:
        cells, own_tokens = _cells_of(behaviour, items, field)
        return _counted_by_cell(cells, *own_tokens.compacted())
    items = items.strongest(MAX_ITEMS, behaviour.item_hashes)
    counts, numbers = replace(items, weights=np.exp2(items.edge_weights) - 1).compacted()
    known = behaviour.items.reference_numbers[numbers]
    unseen = len(behaviour.items.id.names) + numbers
    return Bag(counts, np.where(known < 0, unseen, known))


def _cells_of(behaviour: BehaviourGraph, items: Relation, field: str) -> tuple[Relation, Relation]:
    """cell -> user and token -> cell, over the distinct cells that these users' items have."""
    described = behaviour.items.fields[field]
    items = items.strongest(MAX_ITEMS, behaviour.item_hashes)
    cells, distinct = Relation(items.offsets, described.cells[items.sources], 0).compacted()
    return cells, described.tokens.select(distinct)


def _counted_by_cell(cells: Relation, features: Relation, keys: np.ndarray) -> Bag:
    """A feature counts once in each cell that has it."""
    present = replace(features.summed(), weights=None)
    return Bag(Relation.of_matrix(cells.matrix() @ present.matrix()), keys.astype(np.int64))


def _counted(keyed: Relation) -> Bag:
    """From a relation whose sources are keys."""
    numbers, keys = pd.factorize(keyed.sources)
    return Bag(keyed.renumber(numbers, len(keys)).summed(), keys.astype(np.int64))


@once_per_behaviour
def _valued_items(behaviour: BehaviourGraph, number: str) -> Relation:
    """item -> user, weighted by the mean of its events' relative values."""
    return replace(behaviour.user_items, weights=behaviour.pair_means(behaviour.features.event_values[number].relative))


def _unit_keys(behaviour: BehaviourGraph, unit: str, sessions: np.ndarray) -> np.ndarray:
    if unit == HOUR_OF_WEEK:
        return behaviour.units.keys("weekday", sessions) * 8 + behaviour.units.keys("hour", sessions) // 3
    if unit == WEEKS_AGO:  # a week that the reference never had must not even dilute the others
        weeks = behaviour.units.weeks_ago(behaviour.log.session_time[sessions])
        return np.where(weeks < len(behaviour.units.session_counts(WEEK)), weeks, -1)
    keys = behaviour.units.keys(unit, sessions)
    return take_or(behaviour.locations.reference_numbers, keys, -1) if unit == PLACE else keys
