"""Results that are computed once for a `BehaviourGraph`, and live as long as it does."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class HasDerived(Protocol):
    """Anything with a place for results."""

    @property
    def derived(self) -> dict[Hashable, Any]: ...


G = TypeVar("G", bound=HasDerived)


def once_per_behaviour(function: Callable[Concatenate[G, P], R]) -> Callable[Concatenate[G, P], R]:
    """As `functools.cache`, but the first argument keeps the results, so they do not keep it alive."""
    name = function.__qualname__  # by name, since a fitted model can be pickled

    @wraps(function)
    def cached(behaviour: G, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        key = (name, *arguments, *keywords.items())
        if key not in behaviour.derived:
            behaviour.derived[key] = function(behaviour, *arguments, **keywords)
        return behaviour.derived[key]

    return cached
