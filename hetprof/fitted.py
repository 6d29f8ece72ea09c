"""What a fitted model does: predict, embed, evaluate, explain and save."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetprof.errors import InputError
from hetprof.evaluation import evaluate_run
from hetprof.files import PathLike, as_path
from hetprof.messages import logger
from hetprof.predictions import prediction_table
from hetprof.prepared import Dataset
from hetprof.request import Request
from hetprof.run import Run
from hetprof.shares import estimate_shares
from hetprof.stored_run import load_run, save_run
from hetprof.tables import Source, read_labels, read_users
from hetprof.threads import use_one_thread_if_forked
from hetprof.training import distributed
from hetprof.training.assessment import Assessment
from hetprof.training.class_scores import class_table
from hetprof.training.devices import check_device
from hetprof.training.metrics import score_table
from hetprof.training.summary import format_scores

_USERS_PER_CHUNK = 50_000

Histories = Dataset | Source | None
"""Prepared data; or raw events, which are each user's whole history; or None for the users that `fit` was given."""


class FittedModel:
    """A run, ready to answer. `Profiler` adds fitting to it, and with that scikit-learn, which is slow to import.

    Parameters
    ----------
    run : Run
    device : str
        "auto", "cpu" or "cuda".
    """

    def __init__(self, run: Run, device: str = "auto") -> None:
        self.run_ = run
        self.device = device

    @property
    def run(self) -> Run:
        return self.run_

    @property
    def metrics_(self) -> pd.DataFrame:
        """The held-out scores of the model and its baselines, a row per target and model."""
        return self.run.metrics

    @property
    def class_metrics_(self) -> pd.DataFrame:
        """The model's held-out calibration, a row per class: its predicted share beside the true one."""
        return self.run.class_metrics

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self.run.history)

    def summary(self) -> str:
        return format_scores(self.run.metrics, self.run.split, self.run.recipe.model, self.run.class_metrics)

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
        request = self._request(data, inputs)
        predictor = self.run.predictor
        is_new = request.is_new(self.run)
        request.warn_of_differences(self.run, is_new)
        for users in _chunks(request.users):
            outcomes = predictor.predict(request.graph, users)
            about = {"n_events": request.graph.event_counts[users], "learned_from": ~is_new[users]}
            yield prediction_table(request.user_ids(users), outcomes, request.schema.label_types, min_confidence, about)

    def embed(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> pd.DataFrame:
        """A row per user: `user_id`, `embedding_0`, ...; with `patterns`, each calendar pattern's columns too."""
        return pd.concat(self.embed_chunks(data, patterns=patterns, **inputs), ignore_index=True)

    def embed_chunks(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> Iterator[pd.DataFrame]:
        """`embed`, some users at a time."""
        request = self._request(data, inputs)
        model = self.run.predictor.model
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

    def evaluate(
        self,
        data: Histories = None,
        users: Source | None = None,
        *,
        all_users: bool = False,
        by_class: bool = False,
        **inputs: Any,
    ) -> pd.DataFrame:
        """Scores beside the baselines', on the labelled users that the model did not learn from.

        Labels come from `users`, else from prepared `data`, else from the fit. `all_users` scores those that it learned
        from too, which suits labels that change with time. `by_class` gives the table of `class_metrics_` instead.
        """
        evaluations = self.assess(data, users, all_users=all_users, **inputs).evaluations()
        return class_table(evaluations) if by_class else score_table(evaluations)

    def assess(
        self, data: Histories = None, users: Source | None = None, *, all_users: bool = False, **inputs: Any
    ) -> Assessment:
        """The predictions and labels that `evaluate` scores."""
        run = self.run
        run.check_has_targets()
        request = self._request(data, self._with_user_features(data, users, inputs))
        if users is not None:
            labels = read_users(users, request.schema).labels
        elif isinstance(data, Dataset) and not data.labels.columns.empty:
            labels = data.labels
        else:
            labels = run.data.labels
        return evaluate_run(run, request, labels, all_users)

    def shares(
        self, data: Histories = None, users: Source | None = None, *, group_by: str | None = None, **inputs: Any
    ) -> pd.DataFrame:
        """Each class's share of these users, with a 95% interval: a row per target, group and class.

        `group_by` names a column of `users`, or a label column or user feature of the prepared data.
        """
        run = self.run
        run.check_has_targets()
        if users is not None and not group_by and not run.schema.user_feature_kinds:
            raise InputError("shares reads a users table only for its groups. Name a column with --group-by.")
        request = self._request(data, self._with_user_features(data, users, inputs))
        request.warn_of_differences(run, request.is_new(run))
        prepared = data if isinstance(data, Dataset) else None
        if prepared and request.is_of_fit and not run.origin.given:
            run = replace(run, origin=run.origin.with_data(prepared))
        segments = None
        if group_by and users is not None:
            segments = read_labels(users, request.schema, [group_by]).iloc[:, 0]
        elif group_by:
            segments = (prepared or run.origin.labelled).user_column(group_by)
        # Labels of another time may have changed, so they count only with the very events of the fit.
        labels = run.data.labels if request.is_of_fit and run.has_labels else pd.DataFrame()
        return estimate_shares(run, request, labels, segments)

    def _with_user_features(self, data: Histories, users: Source | None, inputs: dict[str, Any]) -> dict[str, Any]:
        """Beside raw events, a table of labels or groups gives the user features too."""
        is_raw = not isinstance(data, Dataset | None)
        return inputs | {"users": users} if is_raw and self.run.schema.user_feature_kinds else inputs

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
        from hetprof.graph.heterograph import to_heterograph

        return to_heterograph(self._request(data, inputs).graph).local_var()

    def report(self, path: PathLike, group_by: Sequence[str] = (), users: Source | None = None) -> Path:
        """Write the self-contained HTML report. `group_by` names label columns, or columns of `users`."""
        from hetprof.insight.report import write_report

        self.run.check_has_targets()
        return write_report(self.run, as_path(path), group_by, users)

    def save(self, folder: PathLike, *, overwrite: bool = False, with_data: bool | None = None) -> None:
        """The run points to where its prepared data was saved, unless `with_data` stores that inside it.

        By default, only a run that was loaded with its data inside is saved so again.
        """
        if distributed.rank() == 0:
            with_data = self.run.origin.is_inside if with_data is None else with_data
            save_run(self.run, as_path(folder), overwrite=overwrite, with_data=with_data)
            if not (with_data or self.run.origin.folder or self.run.origin.folders):
                logger.info("The run holds no users. For it to find those of its fit, save their prepared data first.")

    def _request(self, data: Histories, inputs: dict[str, Any]) -> Request:
        use_one_thread_if_forked()
        check_device(self.device)
        self.run.predictor.model.use_device(self.device)
        return Request.of(self.run, data, inputs)


def open_run(folder: PathLike, data: Dataset | PathLike | None = None, users: Source | None = None) -> Run:
    """`data` and `users` give the run's prepared data and labels, if they have moved."""
    use_one_thread_if_forked()
    run = load_run(as_path(folder))
    origin = run.origin
    if data is not None:
        origin = origin.with_data(data if isinstance(data, Dataset) else Dataset.load(data))
    if data is not None or users is not None:
        run = replace(run, origin=replace(origin, users=users))
    return run


def _chunks(users: np.ndarray) -> list[np.ndarray]:
    return np.array_split(users, len(users) // _USERS_PER_CHUNK + 1)
