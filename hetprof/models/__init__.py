"""HGAT, CalendarGNN, the baselines and their ensemble, in one registry."""

from hetprof.models.base import HeldOut, Model
from hetprof.models.registry import MODELS, get_model, register

__all__ = ["MODELS", "HeldOut", "Model", "get_model", "register"]
