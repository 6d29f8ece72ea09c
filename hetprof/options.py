"""Typed options, where a misspelt key or a bad value is one clear error."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from hetprof.errors import InputError, unknown

T = TypeVar("T", bound=BaseModel)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def check_keys(given: Iterable[str], known: Iterable[str], kind: str) -> None:
    known = list(known)
    for key in given:
        if key not in known:
            raise unknown(kind, str(key), known)


def validated(options: type[T], given: Mapping[str, Any]) -> T:
    try:
        return options(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{key} cannot be {problem['input']!r}: {problem['msg']}.") from None
