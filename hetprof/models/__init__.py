"""HGAT, CalendarGNN, the baselines and their ensemble, in one registry."""

from hetprof.models import auto, baselines, calendar, hgat, ridge_stack  # noqa: F401  (importing registers them)
from hetprof.models.base import MODELS, HeldOut, Model, get_model, register
from hetprof.models.neural import NeuralModel

__all__ = ["MODELS", "HeldOut", "Model", "NeuralModel", "get_model", "register"]
