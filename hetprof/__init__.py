"""Infer user attributes from behaviour logs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hetprof.graphbolt import mask_graphbolt

if TYPE_CHECKING:
    from hetprof import datasets, nn, samplers
    from hetprof.comparison import compare
    from hetprof.erasure import forget
    from hetprof.errors import InputError
    from hetprof.graph.time_units import time_unit
    from hetprof.insight import plots
    from hetprof.models.own_network import register_network
    from hetprof.prepared import Dataset
    from hetprof.preparing import append, prepare
    from hetprof.profiler import Profiler, load

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "InputError",
    "Profiler",
    "append",
    "compare",
    "datasets",
    "forget",
    "load",
    "nn",
    "plots",
    "prepare",
    "register_network",
    "samplers",
    "time_unit",
]

# Imported on first use, so that `hetprof --help` and `hetprof prepare` do not wait for torch.
_HOMES = {
    "Dataset": "prepared",
    "InputError": "errors",
    "Profiler": "profiler",
    "compare": "comparison",
    "load": "profiler",
    "append": "preparing",
    "forget": "erasure",
    "prepare": "preparing",
    "register_network": "models.own_network",
    "time_unit": "graph.time_units",
}
_MODULES = {"datasets": "datasets", "nn": "nn", "samplers": "samplers", "plots": "insight.plots"}

mask_graphbolt()


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hetprof.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"hetprof.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hetprof' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
