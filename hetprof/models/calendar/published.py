"""CalendarGNN and CalendarGNN-Attn as published."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.edges import InEdges
from hetprof.graph.metagraph import IN_SESSION, Metagraph, in_unit, part_of
from hetprof.graph.time_units import get_unit
from hetprof.models.base import Attention
from hetprof.models.calendar.feature_embedding import FeatureEmbedding
from hetprof.models.calendar.settings import CalendarSettings
from hetprof.nn import AttentionPool, GRUAggregator, InteractiveAttention
from hetprof.nn.primitives import as_values, gather
from hetprof.samplers import CalendarSampler
from hetprof.training.network import BlockNetwork

_COORDINATES = 2


class PublishedCalendar(BlockNetwork):
    """It reads the blocks of a `CalendarSampler`. The numbers in comments are the paper's equations.

    Parameters
    ----------
    units : list of str
        The time units in use, and then the place if it is.
    interactive : bool
        CalendarGNN-Attn: attention between each time unit and the places replaces the pattern GRUs.
    """

    chunk_events = 32_000
    item_scale = 0.1
    """The standard deviation that the items' tables start with."""

    def __init__(
        self, metagraph: Metagraph, settings: CalendarSettings, units: list[str], outputs: int, interactive: bool
    ) -> None:
        super().__init__(metagraph)
        self.settings = settings
        self.units = units
        self.time_units = [unit for unit in units if unit != PLACE]
        self.interactive = interactive
        self._build_embeddings()
        self._build_aggregators()
        self.head = self.build_head(outputs)

    def _build_embeddings(self) -> None:
        settings = self.settings
        reference = self.metagraph.reference
        item_types = ["item", *self.metagraph.item_types.values()]
        location_types = ["location", *(f"location_{level}" for level in list(reference.locations.fields)[1:])]
        shared: dict[str, Any] = {"min_users": settings.min_users, "mlps": settings.input_mlps}
        self.item_embedding = FeatureEmbedding(
            reference.items, item_types, settings.item_width, settings.feature_width, scale=self.item_scale, **shared
        )
        self.location_embedding = FeatureEmbedding(
            reference.locations, location_types, settings.location_width, settings.location_width, scale=1, **shared
        )
        self.location_width = self.location_embedding.width + _COORDINATES
        self.type_embedding = None
        if (types := len(self.metagraph.event_relations)) > 1:
            self.type_embedding = nn.Parameter(torch.randn(types, self.item_embedding.width) / 3)

    def _build_aggregators(self) -> None:
        width = self.settings.session_width
        self.to_session = GRUAggregator(self.item_embedding.width, width)
        self.to_place = AttentionPool(self.location_width, hidden=0)
        self.to_unit = nn.ModuleList()
        for unit in self.units:
            self.to_unit.append(GRUAggregator(width + self.location_width if unit == PLACE else width, width))
        if self.interactive:
            self.to_pattern = nn.ModuleList(InteractiveAttention(width) for _ in self.time_units)
            self.patterns_width = len(self.time_units) * 2 * width
        else:
            pattern_width = self.settings.pattern_width
            state = width if self.settings.wide_pattern_grus else pattern_width
            self.to_pattern = nn.ModuleList(GRUAggregator(width, pattern_width, state) for _ in self.units)
            self.patterns_width = len(self.units) * pattern_width

    def build_head(self, outputs: int) -> nn.Linear:
        return nn.Linear(self.patterns_width, outputs)

    def sampler(self, random: bool) -> CalendarSampler:
        settings = self.settings
        limits = (settings.max_sessions, settings.max_session_events, settings.title_words)
        return CalendarSampler(self.units, *limits, random=random)

    def session_vectors(self, blocks: Sequence[Any]) -> Tensor:
        """(1)"""
        events = blocks[-3][IN_SESSION]
        return self.to_session(events, self.item_embedding(blocks[0]), self.event_vectors(events))

    def event_vectors(self, events: Any) -> Tensor | None:
        """What an event adds to its item."""
        return None if self.type_embedding is None else gather(self.type_embedding, events.edata["type"].numpy())

    def place_locations(self, blocks: Sequence[Any]) -> Tensor:
        """The vector of each place's location. The unknown place has zeros."""
        like = self.head.weight
        if not self.metagraph.located:
            return like.new_zeros(blocks[-2].num_dst_nodes(PLACE), self.location_width)
        coordinates = as_values(blocks[0].srcnodes["location"].data["coordinates"], like)
        locations = torch.cat([self.location_embedding(blocks[0]), coordinates], 1)
        return self.to_place(blocks[-2][part_of("location", PLACE)], locations)

    def unit_vectors(self, blocks: Sequence[Any]) -> dict[str, Tensor]:
        locations = self.place_locations(blocks) if PLACE in self.units else None
        return self.aggregate_sessions(blocks[-2], self.session_vectors(blocks), locations)

    def aggregate_sessions(self, block: Any, sessions: Tensor, locations: Tensor | None) -> dict[str, Tensor]:
        """(2) to (4), and (8), in which each session is joined by its location."""
        vectors = {}
        for unit, aggregate in zip(self.units, self.to_unit, strict=True):
            members = block[in_unit(unit)]
            inputs = sessions
            if unit == PLACE and locations is not None:
                inputs = torch.cat([sessions, of_each_session(members, locations)], 1)
            vectors[unit] = aggregate(members, inputs)
        return vectors

    def patterns(self, blocks: Sequence[Any]) -> dict[str, Tensor]:
        units = self.unit_vectors(blocks)
        patterns = {}
        for unit, layer in zip(self.units, self.to_pattern, strict=False):
            name = "spatial" if unit == PLACE else get_unit(unit).pattern
            if self.interactive:  # (13) to (19)
                patterns[f"spatial_{name}"] = layer(blocks[-1], {unit: units[unit], PLACE: units[PLACE]})
            else:  # (5) to (7), and (9)
                patterns[name] = layer(blocks[-1][part_of(unit, "user")], units[unit])
        return {name: F.dropout(pattern, self.settings.dropout, self.training) for name, pattern in patterns.items()}

    def user_parts(self, mini_graph: Any) -> dict[str, Tensor]:
        """What is concatenated in (10), or in (20). Only patterns have names."""
        return self.patterns(mini_graph)

    def forward(self, mini_graph: Any) -> Tensor:
        return self.head(torch.cat(list(self.user_parts(mini_graph).values()), 1))

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        widths: dict[str, int] = {}

        def of_chunk(chunk: np.ndarray) -> Tensor:
            parts = self.user_parts(self.sample(behaviour, chunk, None))
            widths.update({name: part.shape[1] for name, part in parts.items()})
            return torch.cat(list(parts.values()), 1)

        whole = self.in_chunks(of_chunk, behaviour, users)
        parts = np.split(whole, np.cumsum(list(widths.values())), axis=1)
        return {"user": whole} | {name: part for name, part in zip(widths, parts, strict=False) if name}

    @torch.no_grad()
    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        """Of CalendarGNN-Attn, on each time unit, and on each place as the mean over the kinds of unit."""
        shares: Attention = {}
        if not (self.interactive and self.units):
            return shares
        blocks = self.blocks(self.sampler(random=False), behaviour, np.array([user]), None)
        units = self.unit_vectors(blocks)
        for unit, layer in zip(self.time_units, self.to_pattern, strict=True):
            assert isinstance(layer, InteractiveAttention)
            on_times, on_places = layer.attention(blocks[-1], {unit: units[unit], PLACE: units[PLACE]})
            shares |= _by_key(blocks[-1], unit, on_times)
            for key, share in _by_key(blocks[-1], PLACE, on_places).items():
                shares[key] = shares.get(key, 0) + share / len(self.time_units)
        return shares


def of_each_session(members: Any, unit_vectors: Tensor) -> Tensor:
    """For a session -> unit relation, the row of each session's unit."""
    return gather(unit_vectors, InEdges(members).destination_of_source)


def _by_key(block: Any, unit: str, edge_values: Tensor) -> Mapping[tuple[str, int], float]:
    units, _ = block.edges(etype=part_of(unit, "user"))
    keys = block.srcnodes[unit].data["key"][units].tolist()
    return {(unit, key): value for key, value in zip(keys, edge_values.tolist(), strict=True)}
