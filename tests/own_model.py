"""The model in the manual, registered, so that the tests of every model run on it too."""

import re
from pathlib import Path

OWN_MODEL = "sage"
_PAGE = (Path(__file__).parents[1] / "docs" / "your-own-model.md").read_text(encoding="utf-8")
SOURCE = re.search(r"```python\n(.*?)```", _PAGE, re.DOTALL)[1]

import hetprof.graph.backend  # noqa: E402, F401  (so that DGL writes nothing to the home folder)

exec(SOURCE, {"__name__": "my_models"})
