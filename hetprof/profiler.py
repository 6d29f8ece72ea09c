"""The estimator, and saving and loading it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hetprof.errors import InputError
from hetprof.files import PathLike, as_path
from hetprof.fitting import encode_labels, fit_run
from hetprof.graph.heterograph import to_heterograph
from hetprof.graph.leaks import check_for_leaks
from hetprof.messages import logger
from hetprof.options import validated
from hetprof.predictions import prediction_table
from hetprof.prepared import Dataset, active_labels, as_dataset
from hetprof.request import Request
from hetprof.run import Recipe, Run
from hetprof.tables import Source, read_users
from hetprof.threads import use_one_thread_if_forked
from hetprof.training import distributed
from hetprof.training.metrics import score_table
from hetprof.training.summary import format_scores

_USERS_PER_CHUNK = 50_000

Histories = Dataset | Source | None
"""Prepared data; or raw events, which are each user's whole history; or None for the users that `fit` was given."""


class Profiler(BaseEstimator):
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
        test_size: float = 0.125,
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
        self.seed = seed
        self.device = device
        self.balanced = balanced
        self.settings = settings

    def recipe(self) -> Recipe:
        """The parameters, checked without any data."""
        targets = [self.targets] if isinstance(self.targets, str) else self.targets
        recipe = validated(Recipe, self.get_params(deep=False) | {"targets": targets})
        recipe.model_settings()
        distributed.pick_device(recipe.device)
        return recipe

    def fit(self, data: Dataset, users: Source | None = None, *, checkpoints: PathLike | None = None) -> Self:
        """`users` replaces the data's labels. With a `checkpoints` folder, the same call continues a broken fit."""
        use_one_thread_if_forked()
        recipe, data = self.recipe(), as_dataset(data).with_labels(users)
        self.run_ = fit_run(recipe, data, None if checkpoints is None else as_path(checkpoints))
        logger.info("\n".join(filter(None, [self.run_.notes, *self.run_.verdicts()])))
        return self

    @property
    def run(self) -> Run:
        if not hasattr(self, "run_"):
            raise NotFittedError("This Profiler is not fitted yet. Call fit(data), or use hetprof.load(folder).")
        return self.run_

    @property
    def metrics_(self) -> pd.DataFrame:
        """The held-out scores of the model and its baselines, a row per target and model."""
        return self.run.metrics

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self.run.history)

    def summary(self) -> str:
        return format_scores(self.run.metrics, self.run.split, self.run.recipe.model)

    def predict(self, data: Histories = None, *, min_confidence: float = 0.0, **inputs: Any) -> pd.DataFrame:
        """A row per user. A label whose probability is under `min_confidence` is left empty."""
        return pd.concat(self.predict_chunks(data, min_confidence=min_confidence, **inputs), ignore_index=True)

    def predict_chunks(
        self, data: Histories = None, *, min_confidence: float = 0.0, **inputs: Any
    ) -> Iterator[pd.DataFrame]:
        """`predict`, some users at a time."""
        self.run.check_has_targets()
        if not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is a probability from 0 to 1, and cannot be {min_confidence}.")
        request, predictor = self._request(data, inputs), self.run.predictor
        request.warn_of_differences(self.run)
        for users in _chunks(request.users):
            scores = distributed.sharded(partial(predictor.scores, request.graph), users)
            outcomes = predictor.outcomes(scores)
            yield prediction_table(request.user_ids(users), outcomes, request.schema.label_types, min_confidence)

    def embed(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> pd.DataFrame:
        """A row per user: `user_id`, `embedding_0`, ...; with `patterns`, each calendar pattern's columns too."""
        return pd.concat(self.embed_chunks(data, patterns=patterns, **inputs), ignore_index=True)

    def embed_chunks(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> Iterator[pd.DataFrame]:
        """`embed`, some users at a time."""
        request, model = self._request(data, inputs), self.run.predictor.model
        layout = model.embed(request.graph, request.users[:1])
        names = ["user", *(name for name in layout if patterns and name != "user")]
        if patterns and names == ["user"]:
            raise InputError(f"This {model.name} model has no calendar patterns. Fit calendar or calendar-attn.")
        columns = [f"{'embedding' if n == 'user' else n}_{i}" for n in names for i in range(layout[n].shape[1])]

        def side_by_side(users: np.ndarray) -> np.ndarray:
            parts = model.embed(request.graph, users)
            return np.hstack([parts[name] for name in names], dtype=np.float32)

        for users in _chunks(request.users):
            frame = pd.DataFrame(distributed.sharded(side_by_side, users), columns=columns)
            frame.insert(0, "user_id", request.user_ids(users))
            yield frame

    def evaluate(self, data: Histories = None, users: Source | None = None, **inputs: Any) -> pd.DataFrame:
        """Scores beside the baselines', on the labelled users that the model did not learn from.

        Labels come from `users`, else from prepared `data`, else from the fit.
        """
        run = self.run
        run.check_has_targets()
        if run.data.schema.user_feature_kinds and users is not None and not isinstance(data, Dataset | None):
            inputs["users"] = users
        request = self._request(data, inputs)
        labels = (data if isinstance(data, Dataset) else run.data).labels
        if users is not None:
            labels = read_users(users, request.schema).labels
        elif labels.columns.empty:
            labels = run.data.labels
        numbers, labels = active_labels(request.graph, labels)
        if not len(numbers):
            raise InputError("None of these users has a label. Give their labels with --users.")
        new = request.is_new(run)[numbers]
        if not new.any():
            logger.warning(f"The model learned from all these users, so these are the {run.split} scores of its fit.")
            return run.metrics
        if not new.all():
            logger.info(f"{(~new).sum():,} users whose labels the model learned from are left out.")
        check_for_leaks(request.graph, numbers, labels.filter([t.name for t in run.predictor.targets]), request.schema)
        values = encode_labels(run.predictor.targets, labels[new])
        if np.isnan(values).all():
            raise InputError("None of these users has a label that the model knows.")
        outcomes = {name: p.outcomes(p.scores(request.graph, numbers[new])) for name, p in run.predictors.items()}
        return score_table(outcomes, values)

    def explain(self, user: object, data: Histories = None, *, top: int = 10, **inputs: Any) -> pd.DataFrame:
        """The `top` items, words, attributes, hours, weekdays and places that moved each of the user's predictions."""
        from hetprof.insight.explain import explain

        self.run.check_has_targets()
        return explain(self.run.predictor, self._request(data, inputs).graph, user, top)

    def graph(self, data: Histories = None, **inputs: Any) -> Any:
        """The users' DGL heterograph, in the run's vocabulary and with the types of `Dataset.graph`.

        For new events, their users come first, in the order of their ids. Then come the run's users that they
        receive edges from, whose `reference` is their number in the run.
        """
        return to_heterograph(self._request(data, inputs).graph).local_var()

    def report(self, path: PathLike, group_by: Sequence[str] = (), users: Source | None = None) -> Path:
        """Write the self-contained HTML report. `group_by` names label columns, or columns of `users`."""
        from hetprof.insight.report import write_report

        self.run.check_has_targets()
        return write_report(self.run, as_path(path), group_by, users)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        if distributed.rank() == 0:
            self.run.save(as_path(folder), overwrite=overwrite)

    def _request(self, data: Histories, inputs: dict[str, Any]) -> Request:
        use_one_thread_if_forked()
        self.run.predictor.model.to(distributed.pick_device(self.device))
        return Request.of(self.run, data, inputs)

    def _repr_html_(self) -> str:
        state = f"{self.run.notes}\n{self.summary()}" if hasattr(self, "run_") else "Not fitted."
        return f"<b>{escape(repr(self))}</b><pre>{escape(state)}</pre>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def load(folder: PathLike, device: str = "auto") -> Profiler:
    """A fitted `Profiler` from a run folder."""
    use_one_thread_if_forked()
    run = Run.load(as_path(folder))
    profiler = Profiler(**run.recipe.model_dump()).set_params(device=device)
    profiler.run_ = run
    return profiler


def _chunks(users: np.ndarray) -> list[np.ndarray]:
    return np.array_split(users, len(users) // _USERS_PER_CHUNK + 1)
