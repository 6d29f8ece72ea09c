"""HGAT, CalendarGNN, the baselines and their ensemble, in one registry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hetprof.models.base import HeldOut, Model
from hetprof.models.registry import MODELS, get_model, register

if TYPE_CHECKING:
    from hetprof.models.neural import NeuralModel

__all__ = ["MODELS", "HeldOut", "Model", "NeuralModel", "get_model", "register"]


def __getattr__(name: str) -> Any:
    """`NeuralModel` brings torch with it, so it is imported on first use."""
    if name == "NeuralModel":
        return import_module("hetprof.models.neural").NeuralModel
    raise AttributeError(f"module 'hetprof.models' has no attribute {name!r}")
