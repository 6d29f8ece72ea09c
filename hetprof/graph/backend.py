"""DGL, imported so that it prints nothing, writes nothing and works with a current torch."""

import os
import sys
import warnings
from importlib.metadata import version
from types import ModuleType

# Without this, DGL's first import prints a notice and writes to the home folder.
os.environ.setdefault("DGLBACKEND", "pytorch")
if version("dgl").startswith("2.1.") and "dgl" not in sys.modules:
    # The only wheel for Python 3.12 loads GraphBolt, which was built for torch 2.2 and which hetprof never uses.
    sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")

with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # its docstrings, where not yet compiled
    import dgl

__all__ = ["dgl"]
