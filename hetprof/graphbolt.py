"""What DGL needs before it can be imported on Python 3.12, by hetprof or by its user."""

import sys
from types import ModuleType


def mask_graphbolt() -> None:
    """The only DGL wheel for Python 3.12 loads GraphBolt, which was built for torch 2.2 and fails with a later one."""
    if sys.version_info < (3, 12) or "dgl" in sys.modules:
        return
    from importlib.metadata import version

    if version("dgl").startswith("2.1."):
        sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
