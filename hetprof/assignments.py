"""Options that are typed as KEY=VALUE."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import yaml

from hetprof.errors import InputError, see_recipe


def pairs(assignments: list[str] | None, flag: str) -> dict[str, str]:
    """Each key's value, as text. `flag` is the option that they were given to."""
    values: dict[str, str] = {}
    for assignment in assignments or []:
        key, sign, value = assignment.partition("=")
        key = key.strip()
        if not sign:
            raise InputError(f"{flag} takes KEY=VALUE, and {assignment!r} has no '='.")
        if values.setdefault(key, value) != value:
            advice = _advice_on_map(key) if flag == "--map" else ""
            raise InputError(f"{flag} gives {key} twice: {values[key]!r} and {value!r}.{advice}")
    return values


def with_assignments(settings: Mapping[str, Any], assignments: Mapping[str, str]) -> dict[str, Any]:
    """A copy of the settings with these values, read as YAML. A dotted key reaches into a setting."""
    changed = deepcopy(dict(settings))
    for key, text in assignments.items():
        *parents, last = key.split(".")
        place = changed
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise InputError(f"--set {key}: {parent} has no parts.")
        try:
            place[last] = yaml.safe_load(text)
        except yaml.YAMLError:
            place[last] = text
    return changed


def _advice_on_map(key: str) -> str:
    if key == "user_id":
        return " For one table alone, write --map users.user_id=COLUMN."
    if key.endswith("timestamp"):
        return f" {see_recipe('Date and time in two columns')}"
    return f" {see_recipe('Wide rows')}" if key.endswith("item_id") else ""
