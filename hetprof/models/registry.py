"""The models by name. One is imported when it is first asked for, so that a run without a network needs no torch."""

from collections.abc import Callable, Iterator, MutableMapping
from importlib import import_module
from typing import TypeVar

from hetprof.errors import InputError, unknown
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import Model
from hetprof.storage import State
from hetprof.training.targets import Targets

M = TypeVar("M", bound=type[Model])

_BUILT_IN = {
    "auto": ["auto"],
    "baselines": ["majority", "linear", "svm"],
    "calendar": ["calendar", "calendar-attn"],
    "comparators": ["hgt", "rgcn", "sr-gnn"],
    "hgat": ["hgat", "hgcn", "gat", "gcn"],
    "ridge_stack": ["ridge-stack"],
    "trees": ["trees"],
}
"""Each module, and the names that it registers."""


class _Registry(MutableMapping[str, type[Model]]):
    def __init__(self) -> None:
        self._modules = {name: module for module, names in _BUILT_IN.items() for name in names}
        self._loaded: dict[str, type[Model]] = {}

    def __getitem__(self, name: str) -> type[Model]:
        if name not in self._loaded:
            earlier = dict(self._loaded)  # a user's model may have taken a built-in one's name
            import_module(f"hetprof.models.{self._modules[name]}")
            self._loaded |= earlier
        return self._loaded[name]

    def __setitem__(self, name: str, model: type[Model]) -> None:
        self._loaded[name] = model

    def __delitem__(self, name: str) -> None:
        del self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._modules or name in self._loaded

    def __iter__(self) -> Iterator[str]:
        return iter({**self._modules, **self._loaded})

    def __len__(self) -> int:
        return len(self._modules.keys() | self._loaded.keys())


MODELS = _Registry()


def register(name: str) -> Callable[[M], M]:
    """Make a subclass of `Model` available by name to `Profiler`, `compare` and the command line.

    Parameters
    ----------
    name : str

    Returns
    -------
    decorator

    Examples
    --------
    >>> from hetprof.models import get_model, register
    >>> @register("my-linear")
    ... class MyLinear(get_model("linear")):
    ...     strengths = (1.0,)
    >>> hetprof.Profiler("my-linear", "group", test_size=0.25).fit(data).metrics_.model[0]
    'my-linear'
    """

    def add(model: M) -> M:
        model.name = name
        MODELS[name] = model
        return model

    return add


def check_model_name(name: str) -> None:
    """Refuse a name that nothing has registered."""
    if name not in MODELS:
        advice = "For a model of your own, import the module that registers it, or name that with --module."
        raise InputError(f"{unknown('model', name, sorted(MODELS))} {advice}")


def get_model(name: str) -> type[Model]:
    """The class that is registered under this name."""
    check_model_name(name)
    return MODELS[name]


def store_model(model: Model) -> State:
    """With every setting, so that a later change of defaults cannot alter a stored model."""
    return {"name": model.name, "settings": model.settings.model_dump(), "state": model.state()}


def restore_model(saved: State, targets: Targets, behaviour: BehaviourGraph) -> Model:
    """The reverse of `store_model`."""
    kind = get_model(saved["name"])
    model = kind(kind.settings_type(**saved["settings"]), targets)
    model.restore(saved["state"], behaviour)
    return model
