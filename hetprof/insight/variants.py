"""One user's history, copied with one input taken away from each copy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetprof.batching import offsets_of
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.catalog import Catalog
from hetprof.graph.relation import Relation
from hetprof.tables import Log
from hetprof.tables.features import Feature

ITEM = "item_id"
UNIT = "\0unit:"
EVENT_FEATURE = "\0event:"
USER_FEATURE = "\0user:"
"""In front of a unit's or a feature's name, so that it cannot pass for an attribute."""
CLOCKS = {"hour": np.timedelta64(1, "h"), "weekday": np.timedelta64(1, "D")}

Removal = tuple[str, np.ndarray]
"""A kind of input (an item field or a unit) and its numbers or keys."""


def is_clock(kind: str) -> bool:
    """Whether this kind of input is an hour or a weekday."""
    return kind in (UNIT + unit for unit in CLOCKS)


class History:
    """One user's sessions, events and distinct items."""

    def __init__(self, behaviour: BehaviourGraph, user: int) -> None:
        self.behaviour = behaviour
        self.user = user
        log = behaviour.log
        self.sessions = np.arange(*log.user_sessions[user : user + 2])
        self.events = np.arange(*log.user_events[user : user + 2])
        self.items, self.event_items = np.unique(log.event_item[self.events], return_inverse=True)

    def inputs(self) -> list[Removal]:
        """All that this user has of each kind."""
        described = list(self.behaviour.items.fields.items())[1:]
        tokens = [(name, np.unique(field.of(self.items).sources)) for name, field in described]
        keys = [(unit, np.unique(self.behaviour.units.keys(unit, self.sessions))) for unit in (*CLOCKS, PLACE)]
        units = [(UNIT + unit, own[own >= 0]) for unit, own in keys]
        features = [EVENT_FEATURE + name for name in self.behaviour.log.event_features]
        features += [USER_FEATURE + name for name in self.behaviour.features.of_users]
        return [(ITEM, self.items), *tokens, *units, *((kind, np.array([self.user])) for kind in features)]

    def without(self, removals: Sequence[Removal], draw: int = 0) -> BehaviourGraph:
        """A request with a copy of the user for each removal.

        An item's events go. A word or attribute goes from the items that have it, and a place becomes unknown.
        An hour or weekday cannot go, so its sessions move to ones drawn from all users' sessions.
        """
        behaviour = self.behaviour
        copies = len(removals)
        is_kept = np.array([self._kept_events(*removal) for removal in removals]).reshape(copies, -1)
        copy_of_event, events = np.nonzero(is_kept)
        sizes = self._session_sizes(is_kept)
        has_events = sizes > 0
        places = np.array([self._places(*removal) for removal in removals])
        shifts = np.array([self._shifts(*removal, draw) for removal in removals])
        catalog, original_items, item_numbers = self._catalog(removals)

        copied = behaviour.log.rearranged(
            users=np.full(copies, self.user),
            user_sessions=offsets_of(has_events.sum(1)),
            sessions=np.tile(self.sessions, (copies, 1))[has_events],
            session_events=offsets_of(sizes[has_events]),
            events=self.events[events],
            items=behaviour.log.items.select([ITEM]).take(original_items),
            session_location=places[has_events],
            event_item=item_numbers[copy_of_event, self.event_items[events]],
        )
        copied = replace(copied, session_time=copied.session_time + shifts[has_events])
        copied = self._without_features(copied, removals, copy_of_event)
        linked = (
            None if behaviour.reference.log.links is None else behaviour.neighbours.select(np.full(copies, self.user))
        )
        return replace(behaviour, log=copied, items=catalog, adapted_to=behaviour.reference, known_neighbours=linked)

    def _kept_events(self, kind: str, numbers: np.ndarray) -> np.ndarray:
        if kind != ITEM:
            return np.ones(len(self.events), bool)
        return ~np.isin(self.items, numbers)[self.event_items]

    def _session_sizes(self, is_kept: np.ndarray) -> np.ndarray:
        """(copies, sessions): the events that are left."""
        log = self.behaviour.log
        starts = log.session_events[self.sessions] - log.user_events[self.user]
        kept_before = np.pad(is_kept.cumsum(1), ((0, 0), (1, 0)))
        return np.diff(kept_before[:, np.append(starts, len(self.events))], axis=1)

    def _places(self, kind: str, numbers: np.ndarray) -> np.ndarray:
        places = self.behaviour.log.session_location[self.sessions]
        return np.where(np.isin(places, numbers), -1, places) if kind == UNIT + PLACE else places

    def _without_features(self, copied: Log, removals: Sequence[Removal], copy_of_event: np.ndarray) -> Log:
        """An event feature is left empty. A user feature takes the commonest category, or the median."""
        reference = self.behaviour.reference.log
        kinds = np.array([kind for kind, _ in removals], object)
        event_features = {}
        for name, feature in copied.event_features.items():
            event_features[name] = feature.blanked((kinds == EVENT_FEATURE + name)[copy_of_event])
        user_features = {}
        for name, values in self.behaviour.features.of_users.items():
            known = reference.user_features[name]
            own = np.where(kinds == USER_FEATURE + name, self.behaviour.census.typical_users[name], values[self.user])
            user_features[name] = Feature(own.astype(values.dtype), known.names)
        return replace(copied, event_features=event_features, user_features=user_features)

    def _shifts(self, kind: str, keys: np.ndarray, draw: int) -> np.ndarray:
        """How far each session moves in time."""
        unit = kind.removeprefix(UNIT)
        if not (is_clock(kind) and self.behaviour.units.varies(unit)):
            return np.zeros(len(self.sessions), "timedelta64[s]")
        own = self.behaviour.units.keys(unit, self.sessions)
        sessions = self.behaviour.units.session_counts(unit)
        typical = np.random.default_rng(draw).choice(len(sessions), len(own), p=sessions / sessions.sum())
        return np.isin(own, keys) * (typical - own) * CLOCKS[unit].astype("timedelta64[s]")

    def _catalog(self, removals: Sequence[Removal]) -> tuple[Catalog, np.ndarray, np.ndarray]:
        """The copies share the user's items, but one that loses a token is a new item in that copy.

        Returns their catalogue, the original of each, and (copies, the user's items) numbers in it.
        """
        fields = self.behaviour.items.fields
        own = {name: field.of(self.items) for name, field in fields.items()}
        tokens = {name: [Relation.without_edges(1), relation] for name, relation in own.items()}  # cell 0 is empty
        originals = [self.items]
        numbers = np.tile(np.arange(len(self.items), dtype=np.int32), (len(removals), 1))
        count = len(self.items)
        for copy, (kind, removed) in enumerate(removals):
            if kind == ITEM or kind not in fields:
                continue
            lost = np.isin(own[kind].sources, removed)
            changed = np.unique(own[kind].destinations[lost])
            for name, relation in own.items():
                tokens[name].append((relation.keep(~lost) if name == kind else relation).select(changed))
            originals.append(self.items[changed])
            numbers[copy, changed] = count + np.arange(len(changed))
            count += len(changed)
        cells = np.arange(1, count + 1)
        copied = {
            name: replace(field, cells=cells, tokens=Relation.stack(tokens[name])) for name, field in fields.items()
        }
        return replace(self.behaviour.items, fields=copied), np.concatenate(originals), numbers
