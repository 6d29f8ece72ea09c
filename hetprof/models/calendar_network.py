"""CalendarGNN and CalendarGNN-Attn (Wang et al., KDD 2020): item -> session -> unit -> pattern -> user."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE, Units, group_into_units
from hetprof.graph.relation import Block
from hetprof.graph.sampling import Rng, sample
from hetprof.graph.time_units import get_unit
from hetprof.models.feature_embedding import FeatureEmbedding, FeatureGraph
from hetprof.models.user_encoders import EncoderSettings, ItemGraph, StrengthenedEncoder, output_layer
from hetprof.nn.gru_aggregator import GRUAggregator
from hetprof.nn.interactive_attention import InteractiveAttention
from hetprof.nn.primitives import gather
from hetprof.training.network import Network

EvenWidth = Annotated[int, Field(gt=0, multiple_of=2)]


class CalendarSettings(EncoderSettings):
    defaults: ClassVar = {"dropout": 0.3}
    presets: ClassVar = {
        "paper": {
            "published": True,
            "item_width": 128,
            "feature_width": 64,
            "location_width": 32,
            "session_width": 256,
            "pattern_width": 128,
            "max_sessions": 256,
            "max_session_events": 64,
            "title_words": 32,
            "min_users": 1,
            "dropout": 0.0,
            "learning_rate": 0.001,
            "table_learning_rate": 0.05,
            "batch_size": 64,
            "averaging": 0.0,
            "validation_size": 1 / 7,
            "refit": False,
        }
    }

    time_units: list[str] = Field(["hour", "week", "weekday"], description="also month, part_of_day, or your own")
    spatial: bool = Field(True, description="false switches the spatial pattern and all use of locations off")
    item_width: PositiveInt = Field(16, description="of an item's id")
    feature_width: EvenWidth = Field(16, description="of each item attribute, and of the title's BiLSTM")
    location_width: PositiveInt = Field(16, description="of a location's id, and of each administrative level")
    session_width: PositiveInt = Field(32, description="of sessions and units")
    pattern_width: PositiveInt = Field(32, description="of each pattern, where GRUs form them")
    max_sessions: PositiveInt = Field(48, description="per user: sampled in training, the latest at prediction")
    max_session_events: PositiveInt = Field(8, description="per session: sampled in training, the latest at prediction")
    title_words: PositiveInt = Field(8, description="words of a title that the BiLSTM reads")


@dataclass(frozen=True, eq=False)
class CalendarGraph:
    events: Block
    """(item, event type) -> session, in time order."""
    items: FeatureGraph
    event_types: np.ndarray
    units: dict[str, Units]
    session_keys: dict[str, np.ndarray]
    """Each session's key per unit. A place's key is its number in `locations`."""
    locations: FeatureGraph
    location_ids: np.ndarray
    coordinates: np.ndarray
    direct: ItemGraph | None


class CalendarNetwork(Network):
    chunk_events = 32_000

    def __init__(
        self, graph: BehaviourGraph, settings: CalendarSettings, units: list[str], outputs: int, interactive: bool
    ) -> None:
        """`units` are the time units in use, then the place if it is."""
        super().__init__()
        self.settings, self.interactive, self.spatial = settings, interactive, PLACE in units
        self.time_units = [name for name in units if name != PLACE]
        # Interactive attention needs a place, if only the unknown one.
        self.units = [*self.time_units, PLACE] if interactive and units else units
        width, published, s = settings.session_width, settings.published, settings
        self.item_embedding = FeatureEmbedding(
            graph.items,
            s.item_width,
            s.feature_width,
            s.min_users,
            0.1 if published else 0,
            s.title_words,
        )
        self.location_embedding = FeatureEmbedding(
            graph.locations, s.location_width, s.location_width, s.min_users, 1, 0
        )
        location_width = self.location_embedding.width + 2
        types = len(graph.log.event_types)
        self.type_embedding = nn.Parameter(torch.randn(types, self.item_embedding.width) / 3) if types > 1 else None
        self.to_session = GRUAggregator(self.item_embedding.width, width)
        self.to_unit = nn.ModuleList(GRUAggregator(width + location_width * (n == PLACE), width) for n in self.units)
        if interactive:
            self.to_pattern = nn.ModuleList(InteractiveAttention(width) for _ in self.time_units)
        else:
            self.to_pattern = nn.ModuleList(GRUAggregator(width, s.pattern_width) for _ in self.units)
        user_width = len(self.to_pattern) * (2 * width if interactive else s.pattern_width)
        self.direct = None
        if not published:
            self.direct = StrengthenedEncoder(graph, settings)
            self.identities = nn.ParameterList(torch.randn(get_unit(n).period, width) / 2 for n in self.time_units)
            self.place_identity = nn.Linear(location_width, width, bias=False)
        if self.direct:  # the patterns start silent, and add to a sound model
            self.head = output_layer(user_width + self.direct.width, outputs, silent=user_width)
        else:
            self.head = nn.Linear(user_width, outputs)

    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> CalendarGraph:
        sessions = sample(graph.timed_sessions, users, self.settings.max_sessions, rng, "last")
        chosen = sample(graph.session_events, sessions.sources, self.settings.max_session_events, rng, "last")
        types = len(graph.reference.log.event_types)
        pairs = graph.log.event_item[chosen.sources].astype(np.int64) * types + graph.event_types[chosen.sources]
        events = chosen.renumber(pairs, 0).to_block()
        keys = {name: graph.unit_keys(name, sessions.sources) for name in self.time_units}
        places = graph.unit_keys(PLACE, sessions.sources) if self.spatial else np.full(len(sessions.sources), -1)
        keys[PLACE], locations = pd.factorize(places)
        coordinates = np.zeros((len(locations), 2), np.float32)
        coordinates[locations >= 0] = graph.coordinates[locations[locations >= 0]]
        return CalendarGraph(
            events,
            self.item_embedding.sample(graph.items, events.source_ids // types),
            events.source_ids % types,
            {name: group_into_units(sessions, keys[name], by_first_visit=name == PLACE) for name in self.units},
            keys,
            self.location_embedding.sample(graph.locations, locations),
            locations,
            coordinates,
            self.direct.sample(graph, users, rng) if self.direct else None,
        )

    def unit_vectors(self, mini: CalendarGraph) -> dict[str, Tensor]:
        items = self.item_embedding(mini.items)
        if self.type_embedding is not None:
            items = items + gather(self.type_embedding, mini.event_types)
        sessions = self.to_session(mini.events, items)  # equation 1
        locations = torch.cat([self.location_embedding(mini.locations), items.new_tensor(mini.coordinates)], 1)
        # As published, nothing tells a GRU which hour or place it is looking at.
        identities = {}
        if self.direct:
            identities = dict(zip(self.time_units, self.identities, strict=True)) | {
                PLACE: self.place_identity(locations)
            }
        for name, table in identities.items():
            sessions = sessions + gather(table, mini.session_keys[name] % max(len(table), 1))
        vectors = {}
        for (name, units), aggregate in zip(mini.units.items(), self.to_unit, strict=True):
            inputs = (
                torch.cat([sessions, gather(locations, mini.session_keys[PLACE])], 1) if name == PLACE else sessions
            )
            vectors[name] = aggregate(units.sessions, inputs)  # equations 2 to 4, and 8
            if name in identities:
                vectors[name] = vectors[name] + gather(identities[name], units.keys % max(len(identities[name]), 1))
        return vectors

    def patterns(self, mini: CalendarGraph) -> dict[str, Tensor]:
        vectors, patterns = self.unit_vectors(mini) if self.units else {}, {}
        for name, layer in zip(self.units, self.to_pattern, strict=False):
            label, own = "spatial" if name == PLACE else get_unit(name).pattern, (mini.units[name].users, vectors[name])
            if self.interactive:  # equations 13 to 19
                patterns[f"spatial_{label}"] = layer(*own, mini.units[PLACE].users, vectors[PLACE])
            else:  # equations 5 to 7, and 9
                patterns[label] = layer(*own)
        return patterns

    def user_vectors(self, mini: CalendarGraph, patterns: dict[str, Tensor]) -> Tensor:
        """Equation 10, or 20."""
        parts = [F.dropout(pattern, self.settings.dropout, self.training) for pattern in patterns.values()]
        return torch.cat([*parts, self.direct(mini.direct)] if self.direct else parts, 1)

    def forward(self, mini_graph: CalendarGraph) -> Tensor:
        return self.head(self.user_vectors(mini_graph, self.patterns(mini_graph)))

    def embed(self, graph: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        widths: dict[str, int] = {}

        def of_chunk(chunk: np.ndarray) -> Tensor:
            patterns = self.patterns(mini := self.sample(graph, chunk, None))
            widths.update({name: pattern.shape[1] for name, pattern in patterns.items()})
            return self.user_vectors(mini, patterns)

        whole = self.in_chunks(of_chunk, graph, users)
        parts = np.split(whole, np.cumsum(list(widths.values()), dtype=int), axis=1)
        return {"user": whole} | dict(zip(widths, parts, strict=False))
