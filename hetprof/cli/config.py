"""Options from --config, --set and flags. Each of these overrides the one before."""

import tomllib
from pathlib import Path
from typing import Any

import yaml

from hetprof.assignments import pairs, with_assignments
from hetprof.errors import InputError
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
    """The flags that the user gave."""
    return {name: value for name, value in flags.items() if value is not None and value != []}


def fit_parameters(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The arguments of `Profiler`. Any other key is a model setting, and a dotted key reaches into one."""
    from hetprof.recipe import Recipe

    options = read_config(config, "fit")
    options |= options.pop("settings", None) or {}
    options = with_assignments(options, pairs(assignments, "--set"))
    parameters = {key: options.pop(key) for key in list(options) if key in Recipe.model_fields}
    return parameters | given(settings=options or None, **flags)
