"""A reference graph without its users, or with only as much of them as a model passes messages from."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
import pyarrow as pa

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import UNITS
from hetprof.graph.relation import Relation
from hetprof.graph.summary_ranks import summary_knots
from hetprof.tables.log import Log
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.values import TEXT


class Memory(IntEnum):
    """What a model needs of the reference users, in order to predict for others."""

    NOTHING = 0
    NEIGHBOURS = 1
    """Who is whose neighbour; and without links, each user's items, by which a new user finds neighbours."""
    HISTORIES = 2


def anonymous(behaviour: BehaviourGraph, memory: Memory) -> BehaviourGraph:
    """Users that stay keep their numbers, under salted hashes."""
    if behaviour.pseudonyms is not None:
        return behaviour
    for unit in filter(behaviour.units.varies, UNITS[:-1]):
        behaviour.units.session_counts(unit)
    behaviour.units.varies(UNITS[-1])
    log = behaviour.log
    users = np.arange(behaviour.num_users if memory else 0)
    kept = _with_histories_of(log, users, np.full(len(users), memory == Memory.HISTORIES))
    return replace(
        behaviour,
        log=replace(kept, user_ids=pa.repeat(pa.scalar("", TEXT), len(users))),
        pseudonyms=Pseudonyms.of(log.user_ids.take(users)),
        known_user_items=None,
        known_census=behaviour.census,
        known_knots=summary_knots(behaviour),
        known_neighbours=behaviour.neighbours if memory else Relation.without_edges(0),
        known_similarity=behaviour.similarity if memory and log.links is None else None,
    )


def forgetting(behaviour: BehaviourGraph, users: np.ndarray) -> BehaviourGraph:
    """An anonymous graph in which nothing is left of these users but their numbers."""
    assert behaviour.pseudonyms is not None
    stays = np.ones(behaviour.num_users, bool)
    stays[users] = False
    neighbours = behaviour.neighbours
    return replace(
        behaviour,
        log=_with_histories_of(behaviour.log, np.arange(behaviour.num_users), stays),
        pseudonyms=behaviour.pseudonyms.blanking(users),
        known_neighbours=neighbours.keep(stays[neighbours.sources] & stays[neighbours.destinations]),
        known_similarity=behaviour.known_similarity and behaviour.known_similarity.among(stays),
    )


def _with_histories_of(log: Log, users: np.ndarray, has_history: np.ndarray) -> Log:
    """These users, of whom only some keep their events and features. The links live on as neighbours."""
    sessions = Relation(log.user_sessions, log.session_location, 0).edges_of(users)
    sessions = sessions.keep(has_history[sessions.destinations])
    events = Relation(log.session_events, log.event_item, 0).edges_of(sessions.sources)
    kept = log.rearranged(users, sessions.offsets, sessions.sources, events.offsets, events.sources)
    features = {name: feature.blanked(~has_history) for name, feature in kept.user_features.items()}
    return replace(kept, user_features=features, links=None if log.links is None else log.links[:, :0])
