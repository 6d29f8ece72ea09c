"""CalendarGNN and CalendarGNN-Attn with the additions that make them accurate on few labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.metagraph import SESSION_FEATURES, Metagraph, in_unit
from hetprof.graph.summary import HOUR_COLUMNS, PLACE_COLUMNS, WEEKDAY_COLUMNS
from hetprof.graph.time_units import get_unit
from hetprof.models.base import Attention
from hetprof.models.calendar.published import PublishedCalendar, of_each_session
from hetprof.models.calendar.settings import CalendarSettings
from hetprof.models.hgat.default import DefaultEncoder
from hetprof.models.neural import output_layer
from hetprof.nn.category_embedding import CategoryEmbedding
from hetprof.nn.primitives import as_values, gather
from hetprof.training.network import Rng


class MiniGraphs(NamedTuple):
    """The blocks of both paths to the output."""

    calendar: list[Any]
    """The blocks of a `CalendarSampler`; none where no unit is in use."""
    direct: list[Any]
    """Those of a `MiniGraphSampler`."""


class DefaultCalendar(PublishedCalendar):
    """Sessions and units know which hour or place they are, and HGAT's user vector is a direct path to the output."""

    item_scale = 0.0

    def __init__(
        self, metagraph: Metagraph, settings: CalendarSettings, units: list[str], outputs: int, interactive: bool
    ) -> None:
        super().__init__(metagraph, settings, units, outputs, interactive)
        width = settings.session_width
        self.direct = DefaultEncoder(metagraph, settings, unread=_switched_off(settings))
        self.identities = nn.ParameterList(torch.randn(self._tokens_of(unit), width) / 2 for unit in self.time_units)
        self.place_identity = nn.Linear(self.location_width, width, bias=False)
        self.from_numbers = self.from_categories = self.from_session = None
        if settings.features:
            self.from_session = nn.Linear(SESSION_FEATURES, width, bias=False)
            if metagraph.event_numbers:
                self.from_numbers = nn.Linear(2 * len(metagraph.event_numbers), self.item_embedding.width, bias=False)
            if metagraph.event_categories:
                self.from_categories = CategoryEmbedding(
                    [*metagraph.event_categories.values()], self.item_embedding.width
                )

    def build_head(self, outputs: int) -> nn.Linear:
        """The patterns start silent, and so add to a sound model."""
        return output_layer(self.patterns_width + self.settings.width, outputs, silent=self.patterns_width)

    def sample(self, behaviour: BehaviourGraph, users: np.ndarray, rng: Rng) -> MiniGraphs:
        calendar = super().sample(behaviour, users, rng) if self.units else []
        return MiniGraphs(calendar, self.blocks(self.direct.sampler(random=rng is not None), behaviour, users, rng))

    def event_vectors(self, events: Any) -> Tensor | None:
        parts = [super().event_vectors(events)]
        if self.from_numbers:
            numbers = torch.cat([events.edata["scaled"], events.edata["relative"]], 1)
            parts.append(self.from_numbers(as_values(numbers, self.head.weight)))
        if self.from_categories:
            parts.append(self.from_categories(events.edata["categories"]))
        present = [part for part in parts if part is not None]
        return sum(present[1:], present[0]) if present else None

    def unit_vectors(self, blocks: Sequence[Any]) -> dict[str, Tensor]:
        block = blocks[-2]
        identities = {}
        for unit, table in zip(self.time_units, self.identities, strict=True):
            identities[unit] = self._identities(unit, table, block.dstnodes[unit].data)
        locations = None
        if PLACE in self.units:
            locations = self.place_locations(blocks)
            identities[PLACE] = self.place_identity(locations)
        sessions = self.session_vectors(blocks)
        if self.from_session:
            sessions = sessions + self.from_session(as_values(block.srcnodes["session"].data["feat"], sessions))
        for unit, identity in identities.items():
            sessions = sessions + of_each_session(block[in_unit(unit)], identity)
        vectors = self.aggregate_sessions(block, sessions, locations)
        return {unit: vectors[unit] + identities[unit] for unit in self.units}

    def _tokens_of(self, unit: str) -> int:
        return get_unit(unit).period if self.settings.by_calendar else len(self.metagraph.token_users[unit])

    def _identities(self, unit: str, table: Tensor, features: Any) -> Tensor:
        """An hour or week that training never saw adds nothing."""
        if self.settings.by_calendar:
            return gather(table, features["key"].numpy() % len(table))
        return gather(F.pad(table, (0, 0, 0, 1)), features["token"].numpy())

    def user_parts(self, mini_graph: MiniGraphs) -> dict[str, Tensor]:
        direct = self.direct(mini_graph.direct)
        patterns = self.patterns(mini_graph.calendar) if self.units else {}
        return patterns | {"": direct}

    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        blocks = self.blocks(self.direct.sampler(random=False), behaviour, np.array([user]), None)
        return self.direct.attention(blocks) | super().attention(behaviour, user)


def _switched_off(settings: CalendarSettings) -> list[str]:
    """The columns of the users' summary that would tell of a unit that the settings leave out."""
    unread: list[str] = []
    if not {"hour", "part_of_day"} & set(settings.time_units):
        unread += HOUR_COLUMNS
    if "weekday" not in settings.time_units:
        unread += WEEKDAY_COLUMNS
    return unread if settings.spatial else [*unread, *PLACE_COLUMNS]
