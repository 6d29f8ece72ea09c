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
        """A row for each epoch of each network."""
        return pd.DataFrame(self.run.history)

    def summary(self) -> str:
        """The held-out scores and the verdicts, as `hetprof fit` prints them.

        Returns
        -------
        str

        Examples
        --------
        >>> "AUC (95% interval)" in model.summary()
        True
        """
        return format_scores(self.run.metrics, self.run.split, self.run.recipe.model, self.run.class_metrics)

    def predict(self, data: Histories = None, *, min_confidence: float = 0.0, **inputs: Any) -> pd.DataFrame:
        """Predict every target for each user.

        Parameters
        ----------
        data : Dataset or table, optional
            Prepared data, or raw events that are each user's whole history. By default, the users of the fit.
        min_confidence : float, default 0
            A label whose probability is lower is left empty.
        **inputs : dict
            With raw events: `items`, `locations`, `links`, `users` (for their features), `map`, `time_format`,
            `encoding` and `decimal`. In any case `as_of`, after which events are left out, and from which recency
            counts back.

        Returns
        -------
        DataFrame
            `user_id`; for classes the label and each class's probability; for a number its value and the ends of its
            90% interval; then `n_events` and `learned_from`.

        Examples
        --------
        >>> model.predict(new_events)[["user_id", "n_events", "learned_from"]]
            user_id  n_events  learned_from
        0  newcomer        24         False
        """
        return pd.concat(self.predict_chunks(data, min_confidence=min_confidence, **inputs), ignore_index=True)

    def predict_chunks(
        self, data: Histories = None, *, min_confidence: float = 0.0, **inputs: Any
    ) -> Iterator[pd.DataFrame]:
        """`predict`, for up to 50,000 users at a time.

        Parameters
        ----------
        data, min_confidence, **inputs : as for `predict`

        Yields
        ------
        DataFrame

        Examples
        --------
        >>> [len(chunk) for chunk in model.predict_chunks()]
        [120]
        """
        self.run.check_has_targets()
        if not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is a probability from 0 to 1, and cannot be {min_confidence}.")
        request = self._request(data, inputs)
        predictor = self.run.predictor
        is_new = request.is_new(self.run)
        request.warn_of_differences(self.run, is_new)
        for users in _chunks(request.users):
            outcomes = predictor.predict(request.behaviour, users)
            about = {"n_events": request.behaviour.event_counts[users], "learned_from": ~is_new[users]}
            yield prediction_table(request.user_ids(users), outcomes, request.schema.label_types, min_confidence, about)

    def embed(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> pd.DataFrame:
        """A vector for each user.

        Parameters
        ----------
        data : Dataset or table, optional
            As for `predict`.
        patterns : bool, default False
            Add each calendar pattern's columns. The model must be, or blend, a calendar network.
        **inputs : dict
            As for `predict`.

        Returns
        -------
        DataFrame
            `user_id`, `embedding_0`, `embedding_1` and so on.

        Examples
        --------
        >>> list(model.embed(new_events))[:3]
        ['user_id', 'embedding_0', 'embedding_1']
        """
        return pd.concat(self.embed_chunks(data, patterns=patterns, **inputs), ignore_index=True)

    def embed_chunks(self, data: Histories = None, *, patterns: bool = False, **inputs: Any) -> Iterator[pd.DataFrame]:
        """`embed`, for up to 50,000 users at a time.

        Parameters
        ----------
        data, patterns, **inputs : as for `embed`

        Yields
        ------
        DataFrame

        Examples
        --------
        >>> [len(chunk) for chunk in model.embed_chunks()]
        [120]
        """
        request = self._request(data, inputs)
        model = self.run.predictor.model
        layout = model.embed(request.behaviour, request.users[:1])
        names = ["user", *(name for name in layout if patterns and name != "user")]
        if patterns and names == ["user"]:
            raise InputError(f"This {model.name} model has no calendar patterns. Fit calendar or calendar-attn.")
        columns = [f"{'embedding' if n == 'user' else n}_{i}" for n in names for i in range(layout[n].shape[1])]

        def side_by_side(users: np.ndarray) -> np.ndarray:
            parts = model.embed(request.behaviour, users)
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
        """Score the model and its baselines on labelled users that it did not learn from.

        Parameters
        ----------
        data : Dataset or table, optional
            As for `predict`.
        users : table, optional
            The labels. By default those of prepared `data`, or else those of the fit.
        all_users : bool, default False
            Score the users that it learned from too, for labels that change with time.
        by_class : bool, default False
            Give the table of `class_metrics_` instead.
        **inputs : dict
            As for `predict`.

        Returns
        -------
        DataFrame
            A row per target and model, with the metrics and their 95% intervals.

        Examples
        --------
        >>> scores = model.evaluate().set_index(["target", "model"])
        >>> float(scores.loc[("group", "majority"), "auc"])
        0.5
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
        """Estimate each class's share of the users.

        Parameters
        ----------
        data : Dataset or table, optional
            As for `predict`.
        users : table, optional
            With the `group_by` column, or with user features.
        group_by : str, optional
            A column of `users`, or a label column or user feature of the prepared data.
        **inputs : dict
            As for `predict`.

        Returns
        -------
        DataFrame
            A row per target, group and class, with `share` and its 95% interval.

        Examples
        --------
        >>> shares = model.shares()
        >>> round(float(shares[shares.target == "group"].share.sum()), 6)
        1.0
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
        """What moved one user's predictions, found by taking each input away and predicting again.

        Parameters
        ----------
        user : id
        data : Dataset or table, optional
            As for `predict`.
        top : int, default 10
            Inputs for each target.
        **inputs : dict
            As for `predict`.

        Returns
        -------
        DataFrame
            A row per target and input, largest `effect` first: the prediction, minus what it is without that input.

        Examples
        --------
        >>> list(model.explain("newcomer", new_events, top=3))
        ['target', 'prediction', 'probability', 'kind', 'value', 'title', 'effect', 'attention']
        """
        from hetprof.insight.explain import explain

        self.run.check_has_targets()
        return explain(self.run.predictor, self._request(data, inputs).behaviour, user, top)

    def graph(self, data: Histories = None, **inputs: Any) -> Any:
        """The users' DGL heterograph, in the run's vocabulary and with the types of `Dataset.graph`.

        For new events, their users come first, in the order of their ids. Then come the run's users that they
        receive edges from, whose `reference` is their number in the run.

        Parameters
        ----------
        data : Dataset or table, optional
            As for `predict`.
        **inputs : dict
            As for `predict`.

        Returns
        -------
        DGLGraph

        Examples
        --------
        >>> model.graph(new_events).num_nodes("session")
        8
        """
        from hetprof.graph.heterograph import to_heterograph

        return to_heterograph(self._request(data, inputs).behaviour).local_var()

    def report(self, path: PathLike, group_by: Sequence[str] = (), users: Source | None = None) -> Path:
        """Write one self-contained HTML page on the run.

        Parameters
        ----------
        path : path
            It must end in .html.
        group_by : list of str
            Label columns, or columns of `users`, to show errors and fairness gaps by.
        users : table, optional

        Returns
        -------
        Path

        Examples
        --------
        >>> model.report("report.html").name
        'report.html'
        """
        from hetprof.insight.report import write_report

        self.run.check_has_targets()
        return write_report(self.run, as_path(path), group_by, users)

    def save(self, folder: PathLike, *, overwrite: bool = False, with_data: bool | None = None) -> None:
        """Write the run to a folder, whole or not at all.

        Parameters
        ----------
        folder : path
        overwrite : bool, default False
            Replace an earlier run there.
        with_data : bool, optional
            Store the users' ids, events and labels inside it. By default it points to where its prepared data was
            saved, unless it was loaded with its data inside.

        Examples
        --------
        >>> model.save("run", overwrite=True)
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
