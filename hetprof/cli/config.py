"""Options from --config, --set and flags. Each of these overrides the one before."""

import tomllib
from pathlib import Path
from typing import Any

import yaml

from hetprof.errors import InputError, see_recipe
from hetprof.files import as_path

_SECTIONS = ("prepare", "fit")


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, as TOML does. YAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise ValueError(f"it gives {key} twice.")
        return super().construct_mapping(node, deep)


def read_config(path: Path | None, section: str) -> dict[str, Any]:
    """The file's keys, or where it has sections, this section's."""
    if path is None:
        return {}
    try:
        text = as_path(path).read_text(encoding="utf-8-sig")
        config = (tomllib.loads(text) if path.suffix.lower() == ".toml" else yaml.load(text, _Loader)) or {}
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read as YAML, JSON or TOML in UTF-8: {error}") from None
    if isinstance(config, dict) and config.keys() <= set(_SECTIONS):
        config = config.get(section) or {}
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold keys with values, such as 'epochs: 10'.")
    return {str(key): value for key, value in config.items()}


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}


def pairs(assignments: list[str] | None, flag: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments or []:
        key, sign, value = assignment.partition("=")
        if not sign:
            raise InputError(f"{flag} takes KEY=VALUE, and {assignment!r} has no '='.")
        if values.setdefault(key.strip(), value) != value:
            advice = (
                f" For one table alone, write {flag} users.{key.strip()}=COLUMN."
                if flag == "--map" and key.strip() == "user_id"
                else ""
            )
            if flag == "--map" and key.strip().endswith(("timestamp", "item_id")):
                advice += f" {see_recipe('Date and time in two columns' if 'time' in key else 'Wide rows')}"
            raise InputError(f"{flag} gives {key.strip()} twice: {values[key.strip()]!r} and {value!r}.{advice}")
    return values


def fit_parameters(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The arguments of `Profiler`. Any other key is a model setting, and a dotted key reaches into one."""
    from hetprof.recipe import Recipe

    options = read_config(config, "fit")
    options |= options.pop("settings", None) or {}
    for key, text in pairs(assignments, "--set").items():
        *parents, last = key.split(".")
        place = options
        for parent in parents:
            if not isinstance(place := place.setdefault(parent, {}), dict):
                raise InputError(f"--set {key}: {parent} has no parts.")
        try:
            place[last] = yaml.safe_load(text)
        except yaml.YAMLError:
            place[last] = text
    parameters = {key: options.pop(key) for key in list(options) if key in Recipe.model_fields}
    return parameters | given(settings=options or None, **flags)
