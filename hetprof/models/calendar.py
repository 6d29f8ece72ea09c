"""The models `calendar` and `calendar-attn`."""

import numpy as np
import torch

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.messages import logger
from hetprof.models.base import Attention, HeldOut, register
from hetprof.models.calendar_network import CalendarNetwork, CalendarSettings
from hetprof.models.neural import NeuralModel
from hetprof.nn.interactive_attention import InteractiveAttention
from hetprof.training.loop import Job
from hetprof.training.network import Network
from hetprof.training.targets import Labels


@register("calendar")
class Calendar(NeuralModel):
    settings_type = CalendarSettings
    interactive = False
    network: CalendarNetwork

    def check(self, graph: BehaviourGraph) -> None:
        if len(graph.log.event_item) and not len(graph.timed_sessions.sources):
            raise InputError(
                f"The model {self.name} needs timestamps, and these events have none. "
                "Add a timestamp column (or --map timestamp=YOURS), or use the model hgat."
            )
        if not graph.adapted_to and self.settings.published and not self._units(graph):
            raise InputError(
                f"No time unit or place tells these sessions apart, so {self.name} has no pattern to learn."
            )

    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        used = self._units(graph)
        if constant := [name for name in self._wanted_units() if name not in used]:
            logger.info(f"{self.name} leaves out the units that do not vary in this log: {', '.join(constant)}.")
        return super().fit(graph, labels, job)

    def build(self, graph: BehaviourGraph) -> Network:
        return CalendarNetwork(graph, self.settings, self._units(graph), len(self.targets.prior), self.interactive)

    def _wanted_units(self) -> list[str]:
        return list(dict.fromkeys([*self.settings.time_units, *[PLACE] * self.settings.spatial]))

    def _units(self, graph: BehaviourGraph) -> list[str]:
        units = list(filter(graph.supports, self._wanted_units()))
        return [] if self.interactive and units == [PLACE] else units

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        timed = graph.timed_sessions.degrees[users] > 0
        return timed if self.settings.published else timed | super().informed(graph, users)

    @torch.no_grad()
    def attention(self, graph: BehaviourGraph, user: int) -> Attention:
        network = self.network
        shares = network.direct.attention(graph, user) if network.direct else {}
        mini = network.sample(graph, np.array([user]), None)
        vectors = network.unit_vectors(mini)
        for name, layer in zip(network.time_units, network.to_pattern, strict=False):
            if isinstance(layer, InteractiveAttention):
                times, places = mini.units[name], mini.units[PLACE]
                on_times, on_places = layer.attention(times.users, vectors[name], places.users, vectors[PLACE])
                shares |= {
                    (name, key): a for key, a in zip(times.keys[times.users.sources], on_times.tolist(), strict=True)
                }
                for key, a in zip(
                    mini.location_ids[places.keys[places.users.sources]], on_places.tolist(), strict=True
                ):
                    shares[PLACE, key] = shares.get((PLACE, key), 0) + a / len(network.time_units)
        return shares


@register("calendar-attn")
class CalendarAttention(Calendar):
    interactive = True
