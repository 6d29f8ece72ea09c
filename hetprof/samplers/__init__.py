"""DGL block samplers for the heterograph. They work in `dgl.dataloading.DataLoader`, with users as seeds."""

from hetprof.samplers.base import TypedSampler
from hetprof.samplers.calendar import CalendarSampler
from hetprof.samplers.mini_graph import MiniGraphSampler
from hetprof.samplers.neighbourhood import NeighbourhoodSampler

__all__ = ["CalendarSampler", "MiniGraphSampler", "NeighbourhoodSampler", "TypedSampler"]
