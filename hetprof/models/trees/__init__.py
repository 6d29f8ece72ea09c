"""Gradient-boosted trees on what a data scientist would compute for each user."""

from hetprof.models.trees.model import Trees

__all__ = ["Trees"]
