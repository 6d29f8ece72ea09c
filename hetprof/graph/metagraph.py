"""The node types and relations of a heterograph, and the vocabulary of each node type."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from torch import nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_behaviour
from hetprof.graph.calendar import PLACE, UNITS
from hetprof.graph.catalog import TITLE, Catalog
from hetprof.graph.summary import summary_columns

EdgeType = tuple[str, str, str]

NEIGHBOUR_OF: EdgeType = ("user", "neighbour_of", "user")
IN_SESSION: EdgeType = ("item", "in_session", "session")
SESSION_FEATURES = 4
"""The width of the sessions' `feat`."""
_EVERYONE = 2**30
_OWN_TYPES = ("user", "item", "word", "session", "location", *UNITS)


def part_of(part: str, whole: str) -> EdgeType:
    """Such as word -word_of-> item, or hour -hour_of-> user."""
    return part, f"{part}_of", whole


def in_unit(unit: str) -> EdgeType:
    """Such as session -in_hour-> hour."""
    return "session", f"in_{unit}", unit


class Metagraph:
    """The types that the graph of prepared data has, and so has the graph of any request to a run on it.

    A network is built from this, and then reads blocks of any of those graphs.

    Attributes
    ----------
    ntypes, canonical_etypes
        As in DGL.
    event_relations
        item -> user, one for each event type.
    item_types, location_types
        For the title, each attribute and each administrative level, the type of its nodes.
    units
        The time units, and then the place, that sessions are grouped by.
    """

    def __init__(self, reference: BehaviourGraph, units: Sequence[str], located: bool) -> None:
        """Without `located`, all of a user's sessions are at one place, the unknown one."""
        self.reference = reference
        self.units = list(units)
        self.located = located
        self.timed = reference.census.has_times

        taken = {*_OWN_TYPES, *units}
        self.item_types = {name: "word" if name == TITLE else "" for name in _described(reference.items)}
        levels = _described(reference.locations) if located else []
        self.location_types = {name: _free_name(f"location_{name}", "", taken) for name in levels}
        for name in self.item_types:
            self.item_types[name] = self.item_types[name] or _free_name(name, "item_", taken)
        relations: set[str] = set()
        self.event_relations = [
            ("item", _free_name(name, "event_", relations), "user") for name in reference.log.event_types
        ]

    @classmethod
    def of(cls, behaviour: BehaviourGraph, units: Sequence[str] = (), located: bool | None = None) -> "Metagraph":
        """That of `Dataset.graph`, which has the usual units that vary in the log, and then any others in `units`."""
        reference = behaviour.reference
        wanted = {*filter(reference.units.varies, UNITS), *units}
        ordered = sorted(wanted, key=lambda unit: (unit == PLACE, unit))
        located = reference.units.varies(PLACE) if located is None else located
        return _metagraph(reference, tuple(ordered), located)

    @cached_property
    def canonical_etypes(self) -> list[EdgeType]:
        relations = [NEIGHBOUR_OF, *self.event_relations]
        relations += [part_of(node_type, "item") for node_type in self.item_types.values()]
        if self.timed:
            relations += [IN_SESSION, part_of("session", "user")]
        for unit in self.units:
            relations += [in_unit(unit), part_of(unit, "user")]
        if self.located:
            relations.append(part_of("location", PLACE))
            relations += [part_of(node_type, "location") for node_type in self.location_types.values()]
        return sorted(relations)

    @property
    def ntypes(self) -> list[str]:
        return sorted(
            {node_type for source, _, destination in self.canonical_etypes for node_type in (source, destination)}
        )

    @cached_property
    def token_users(self) -> dict[str, np.ndarray]:
        """For each node type that has a `token`: how many of the run's users have each token.

        An unseen item, word, place or week has the token one past these. A time unit's tokens count as common.
        """
        items = self.reference.items
        locations = self.reference.locations
        users = {"item": items.id.users}
        users |= {node_type: items.fields[name].users for name, node_type in self.item_types.items()}
        if self.located:
            users["location"] = locations.id.users
            users |= {node_type: locations.fields[name].users for name, node_type in self.location_types.items()}
        for unit in self.units:
            if unit != PLACE:
                users[unit] = (self.reference.units.session_counts(unit) > 0) * _EVERYONE
        return users

    @property
    def user_feature_names(self) -> list[str]:
        """The columns of the users' `feat`."""
        return summary_columns(self.reference)

    @property
    def event_numbers(self) -> list[str]:
        """The columns of the edges' `scaled` and `relative`."""
        return list(self.reference.usual)

    @property
    def event_categories(self) -> dict[str, np.ndarray]:
        """For each column of the events' `categories`: how often each token occurs."""
        return self.reference.census.event_categories

    @property
    def user_categories(self) -> dict[str, np.ndarray]:
        """Likewise for the users'."""
        return self.reference.census.user_categories

    @property
    def word_dimensions(self) -> int:
        """Of the words' `vector`; 0 where there are no titles."""
        vectors = self.reference.items.vectors
        return vectors.dimensions if vectors else 0


@once_per_behaviour
def _metagraph(reference: BehaviourGraph, units: tuple[str, ...], located: bool) -> Metagraph:
    return Metagraph(reference, units, located)


def _described(catalog: Catalog) -> list[str]:
    return list(catalog.fields)[1:]


def _free_name(name: str, prefix: str, taken: set[str]) -> str:
    """Stock layers keep their parts in a ModuleDict by type, which takes no dot and no name of its own methods."""
    name = name.replace(".", "_")
    while name in taken or hasattr(nn.ModuleDict, name) or name == "training":
        name = prefix + name
    taken.add(name)
    return name
