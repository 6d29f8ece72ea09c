"""The example, and a generator of logs with planted signal."""

from hetprof.datasets.example import example
from hetprof.datasets.planted import planted

__all__ = ["example", "planted"]
