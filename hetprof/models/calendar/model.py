"""The models `calendar` and `calendar-attn`."""

import numpy as np

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.metagraph import Metagraph
from hetprof.messages import logger
from hetprof.models.base import Attention, HeldOut
from hetprof.models.calendar.default import DefaultCalendar
from hetprof.models.calendar.published import PublishedCalendar
from hetprof.models.calendar.settings import CalendarSettings
from hetprof.models.neural import NeuralModel, check_has_times
from hetprof.models.registry import register
from hetprof.training.job import Job
from hetprof.training.targets import Labels


@register("calendar")
class Calendar(NeuralModel):
    """CalendarGNN."""

    settings_type = CalendarSettings
    has_patterns = True
    interactive = False
    network: PublishedCalendar

    def check(self, behaviour: BehaviourGraph) -> None:
        check_has_times(self.name, behaviour)
        if not behaviour.adapted_to and self.settings.published and not self._units(behaviour):
            raise InputError(
                f"No time unit or place tells these sessions apart, so {self.name} has no pattern to learn."
            )

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        used = self._units(behaviour)
        if constant := [name for name in self._wanted_units() if name not in used]:
            logger.info(f"{self.name} leaves out the units that do not vary in this log: {', '.join(constant)}.")
        return super().fit(behaviour, labels, job)

    def build(self, behaviour: BehaviourGraph) -> PublishedCalendar:
        units = self._units(behaviour)
        located = None
        if self.interactive and units and PLACE not in units:  # its attention needs a place, if only the unknown one
            units.append(PLACE)
            located = False
        network = PublishedCalendar if self.settings.published else DefaultCalendar
        metagraph = Metagraph.of(behaviour, units, located)
        return network(metagraph, self.settings, units, self.outputs, self.interactive)

    def _wanted_units(self) -> list[str]:
        places = [PLACE] if self.settings.spatial else []
        return list(dict.fromkeys([*self.settings.time_units, *places]))

    def _units(self, behaviour: BehaviourGraph) -> list[str]:
        units = list(filter(behaviour.units.varies, self._wanted_units()))
        return [] if self.interactive and units == [PLACE] else units

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        timed = behaviour.timed_sessions.degrees[users] > 0
        if self.settings.published:
            return timed
        return (
            self.informed_by_summary(behaviour, users)
            if self.settings.features
            else timed | super().informed(behaviour, users)
        )

    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        return self.network.attention(behaviour, user)


@register("calendar-attn")
class CalendarAttention(Calendar):
    """CalendarGNN-Attn."""

    interactive = True
