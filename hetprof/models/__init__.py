"""HGAT, CalendarGNN, the baselines and their ensemble, in one registry."""

from hetprof.models import auto, baselines, calendar, comparators, hgat, ridge_stack, trees  # noqa: F401  (to register them)
from hetprof.models.base import MODELS, HeldOut, Model, get_model, register
from hetprof.models.neural import NeuralModel

__all__ = ["MODELS", "HeldOut", "Model", "NeuralModel", "get_model", "register"]
