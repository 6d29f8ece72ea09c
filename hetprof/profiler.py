"""The estimator, and saving and loading it."""

from collections.abc import Mapping, Sequence
from datetime import date
from html import escape
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hetprof.files import PathLike, as_path
from hetprof.fitted import FittedModel, open_run
from hetprof.fitting import fit_run
from hetprof.graph.anonymous import Memory
from hetprof.messages import logger
from hetprof.options import validated
from hetprof.prepared import Dataset, as_dataset
from hetprof.recipe import Recipe
from hetprof.run import Run
from hetprof.tables import Source
from hetprof.threads import use_one_thread_if_forked


class Profiler(FittedModel, BaseEstimator):
    """Learns user attributes from prepared data, and predicts them for known and new users.

    Wherever raw events are given, `items`, `locations`, `links` and `users` (for user features) may be given by keyword
    too, and so may `map`, `time_format`, `encoding` and `decimal` for files that are written otherwise than the first.
    `as_of` leaves later events out, and is the date that recency counts back from.
    """

    def __init__(
        self,
        model: str = "auto",
        targets: Sequence[str] | None = None,
        *,
        preset: str | None = None,
        epochs: int | None = None,
        test_size: float | None = None,
        group: str | None = None,
        split: str | None = None,
        test_from: str | date | None = None,
        seed: int = 0,
        device: str = "auto",
        balanced: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.targets = targets
        self.preset = preset
        self.epochs = epochs
        self.test_size = test_size
        self.group = group
        self.split = split
        self.test_from = test_from
        self.seed = seed
        self.device = device
        self.balanced = balanced
        self.settings = settings

    def recipe(self) -> Recipe:
        """The parameters, checked without any data."""
        targets = [self.targets] if isinstance(self.targets, str) else self.targets
        recipe = validated(Recipe, self.get_params(deep=False) | {"targets": targets})
        recipe.check()
        return recipe

    def fit(self, data: Dataset, users: Source | None = None, *, checkpoints: PathLike | None = None) -> Self:
        """`users` replaces the data's labels. With a `checkpoints` folder, the same call continues a broken fit."""
        use_one_thread_if_forked()
        recipe = self.recipe()
        data = as_dataset(data).with_labels(users)
        self.run_ = fit_run(recipe, data, None if checkpoints is None else as_path(checkpoints))
        logger.info("\n".join(filter(None, [self.run_.notes, *self.run_.verdicts(), _what_it_keeps(self.run_)])))
        return self

    @property
    def run(self) -> Run:
        if not hasattr(self, "run_"):
            raise NotFittedError("This Profiler is not fitted yet. Call fit(data), or use hetprof.load(folder).")
        return self.run_

    def _repr_html_(self) -> str:
        state = f"{self.run.notes}\n{self.summary()}" if hasattr(self, "run_") else "Not fitted."
        return f"<b>{escape(repr(self))}</b><pre>{escape(state)}</pre>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def load(
    folder: PathLike, device: str = "auto", *, data: Dataset | PathLike | None = None, users: Source | None = None
) -> Profiler:
    """A fitted `Profiler` from a run folder. `data` and `users` give its prepared data and labels, if those moved."""
    run = open_run(folder, data, users)
    profiler = Profiler(**run.recipe.model_dump()).set_params(device=device)
    profiler.run_ = run
    return profiler


def _what_it_keeps(run: Run) -> str:
    memory = run.memory()
    if not memory:
        return ""
    kept = "links" if run.reference.log.links is not None else "set of items and nearest neighbours"
    if memory == Memory.HISTORIES:
        kept += ", and whole history and features,"
    elif run.predictor.model.memory():
        kept += ", and vector,"
    return (
        f"This model reads a user's neighbours, so its run keeps each user's {kept} under a salted hash of the id. "
        "Guard it as you would the log."
    )
