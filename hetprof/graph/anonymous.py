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


def anonymous(graph: BehaviourGraph, memory: Memory) -> BehaviourGraph:
    """Users that stay keep their numbers, under salted hashes."""
    if graph.pseudonyms is not None:
        return graph
    for unit in filter(graph.supports, UNITS[:-1]):
        graph.unit_sessions(unit)
    graph.supports(UNITS[-1])
    log = graph.log
    users = np.arange(graph.num_users if memory else 0)
    kept = _with_histories_of(log, users, np.full(len(users), memory == Memory.HISTORIES))
    return replace(
        graph,
        log=replace(kept, user_ids=pa.repeat(pa.scalar("", TEXT), len(users))),
        pseudonyms=Pseudonyms.of(log.user_ids.take(users)),
        known_user_items=None,
        known_census=graph.census,
        known_knots=summary_knots(graph),
        known_neighbours=graph.neighbours if memory else Relation.without_edges(0),
        known_similarity=graph.similarity if memory and log.links is None else None,
    )


def forgetting(graph: BehaviourGraph, users: np.ndarray) -> BehaviourGraph:
    """An anonymous graph in which nothing is left of these users but their numbers."""
    assert graph.pseudonyms is not None
    stays = np.ones(graph.num_users, bool)
    stays[users] = False
    neighbours = graph.neighbours
    return replace(
        graph,
        log=_with_histories_of(graph.log, np.arange(graph.num_users), stays),
        pseudonyms=graph.pseudonyms.blanking(users),
        known_neighbours=neighbours.keep(stays[neighbours.sources] & stays[neighbours.targets]),
        known_similarity=graph.known_similarity and graph.known_similarity.among(stays),
    )


def _with_histories_of(log: Log, users: np.ndarray, has_history: np.ndarray) -> Log:
    """These users, of whom only some keep their events and features. The links live on as neighbours."""
    sessions = Relation(log.user_sessions, log.session_location, 0).edges_of(users)
    sessions = sessions.keep(has_history[sessions.targets])
    events = Relation(log.session_events, log.event_item, 0).edges_of(sessions.sources)
    kept = log.rearranged(users, sessions.offsets, sessions.sources, events.offsets, events.sources)
    features = {name: feature.blanked(~has_history) for name, feature in kept.user_features.items()}
    return replace(kept, user_features=features, links=None if log.links is None else log.links[:, :0])
