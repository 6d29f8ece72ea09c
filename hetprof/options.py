"""Typed options, where a misspelt key or a bad value is one clear error."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from hetprof.errors import InputError, unknown

T = TypeVar("T", bound=BaseModel)


class Options(BaseModel):
    """Frozen values, of which an unknown key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def check_keys(given: Iterable[str], known: Iterable[str], kind: str) -> None:
    """Refuse a key that is not known, and name the nearest one. `kind` says what the keys are."""
    known = list(known)
    for key in given:
        if key not in known:
            raise unknown(kind, str(key), known)


def plain(value: Any) -> Any:
    """With Python's own numbers and lists in the place of NumPy's and pandas', which JSON cannot hold."""
    if isinstance(value, Mapping):
        return {key: plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(child) for child in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def validated(options: type[T], given: Mapping[str, Any]) -> T:
    """The options, or an `InputError` that names the first bad value."""
    try:
        return options(**plain(given))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{key} cannot be {problem['input']!r}: {problem['msg']}.") from None
