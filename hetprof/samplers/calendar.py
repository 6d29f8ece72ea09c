"""CalendarGNN's hierarchy."""

from collections.abc import Sequence
from typing import Any

from hetprof.graph.calendar import PLACE, UNITS, group_into_units
from hetprof.graph.metagraph import IN_SESSION, in_unit, part_of
from hetprof.graph.relation import Relation
from hetprof.samplers.base import Chosen, Nodes, TypedSampler, in_edges, sources_of, to_block, token_relations

_SESSION_OF = part_of("session", "user")
_LOCATION_OF = part_of("location", PLACE)


class CalendarSampler(TypedSampler):
    """From some users: their sessions, the units that those fall in, and the sessions' items.

    The blocks are word and attribute -> item and level -> location, if the graph has any; item -> session;
    session -> unit and location -> place; and unit -> user. With no units, session -> user replaces the last two.
    Sessions are chosen first, so every kind of unit holds the same ones.

    Parameters
    ----------
    units : list of str, optional
        Node types such as "hour" and "place". By default, the usual ones that the graph has.
    max_sessions, max_session_events : int
        Sessions per user, and events per session. Without `random`, the latest.
    title_words : int
        The first so many words of each title.
    random, **options
        See `TypedSampler`.

    Examples
    --------
    >>> sampler = hetprof.samplers.CalendarSampler(["hour", "place"])
    >>> _, _, blocks = sampler.sample(data.graph, {"user": torch.arange(8)})
    >>> len(blocks), blocks[-1].num_dst_nodes("user")
    (4, 8)
    """

    def __init__(
        self,
        units: Sequence[str] | None = None,
        max_sessions: int = 256,
        max_session_events: int = 64,
        title_words: int = 32,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.units = units
        self.max_sessions = max_sessions
        self.max_session_events = max_session_events
        self.title_words = title_words

    def cut(self, g: Any, seeds: Nodes) -> list[Any]:
        if "session" not in g.ntypes:
            raise ValueError("This graph has no sessions, since its events have no timestamps.")
        users = {"user": seeds["user"]}
        units = [unit for unit in UNITS if unit in g.ntypes] if self.units is None else self.units
        sessions = self.choose(g, _SESSION_OF, users["user"], self.max_sessions, "last")
        blocks = _unit_blocks(g, users, sessions, units) if units else [to_block(g, users, {_SESSION_OF: sessions})]

        nodes = sources_of(blocks[-1])
        events = self.choose(g, IN_SESSION, nodes["session"], self.max_session_events, "last")
        blocks.append(to_block(g, nodes, {IN_SESSION: events}))

        nodes = sources_of(blocks[-1])
        tokens = {}
        for whole in ("item", "location") if PLACE in units else ("item",):
            for edge_type in token_relations(g, whole):
                limit = self.title_words if edge_type[0] == "word" else None
                tokens[edge_type] = in_edges(g, edge_type).relation.edges_of(nodes[whole], first=limit)
        return [*blocks, to_block(g, nodes, tokens)] if tokens else blocks


def _unit_blocks(g: Any, users: Nodes, session_edges: Relation, units: Sequence[str]) -> list[Any]:
    """unit -> user, and session -> unit."""
    sessions = in_edges(g, _SESSION_OF).relation.sources[session_edges.sources]
    to_users: Chosen = {}
    to_units: Chosen = {}
    for unit in units:
        members = in_edges(g, in_unit(unit))
        grouped = group_into_units(session_edges, members.destination_of_source[sessions], by_first_visit=unit == PLACE)
        # The block numbers the units in the order in which they reach their users.
        in_order = grouped.users.sources
        unit_edges = in_edges(g, part_of(unit, "user")).position_of_source[grouped.keys[in_order]]
        to_users[part_of(unit, "user")] = Relation(grouped.users.offsets, unit_edges, 0)
        of_units = grouped.sessions.select(in_order)
        to_units[in_unit(unit)] = Relation(of_units.offsets, members.position_of_source[sessions[of_units.sources]], 0)
    top = to_block(g, users, to_users)
    nodes = sources_of(top)
    if PLACE in units and _LOCATION_OF in g.canonical_etypes:
        to_units[_LOCATION_OF] = in_edges(g, _LOCATION_OF).relation.edges_of(nodes[PLACE])
    return [top, to_block(g, nodes, to_units)]
