"""Prints each dependency's lower bound as a pin, for `make test-floors`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    print(re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", requirement, count=1))
