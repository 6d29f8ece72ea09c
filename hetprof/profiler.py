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

    It keeps these of scikit-learn's habits: parameters are stored as given and checked by `fit`; `get_params`,
    `set_params` and `clone` work; `fit` returns the estimator; fitted attributes end in an underscore; and using it
    unfitted raises `NotFittedError`. Its data is a graph, and not rows that can be split, so it does not go in
    `GridSearchCV`, `cross_val_score` or a `Pipeline`. `compare` does their job.

    Parameters
    ----------
    model : str, default "auto"
        Such as "hgat", "calendar", "trees", or the name of a model of your own.
    targets : list of str, optional
        Label columns, each perhaps followed by ":classes", ":ordered" or ":regression". By default, all.
    preset : str, optional
        "paper" is the model as published.
    epochs : int, optional
        The most epochs of a network.
    test_size : float, optional
        The share of labelled users to test on. By default an eighth, or cross-validation if that is too few.
    group : str, optional
        A users column whose members stay on one side of every split.
    split : str, optional
        A users column that says train, validation or test.
    test_from : str or date, optional
        Test on the users first seen from then on, and hide later events from training.
    seed : int, default 0
        Picks the splits and all randomness.
    device : str, default "auto"
        "cpu", "cuda", or "auto" for the one that proves quicker.
    balanced : bool, default False
        Choose labels for macro-F1. The probabilities stay true.
    settings : dict, optional
        The model's own, as `--set` takes them.

    Examples
    --------
    >>> model = hetprof.Profiler("hgat", ["group"], epochs=5, test_size=0.25).fit(data)
    >>> list(model.predict(new_events))
    ['user_id', 'group', 'group_proba_a', 'group_proba_b', 'n_events', 'learned_from']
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
        """Train the model and its baselines, and score them on held-out users.

        Parameters
        ----------
        data : Dataset
            Without labels, a network learns embeddings alone.
        users : table, optional
            Labels in the place of the data's.
        checkpoints : path, optional
            A folder with which the same call continues a broken fit.

        Returns
        -------
        Profiler
            Itself.

        Examples
        --------
        >>> fitted = hetprof.Profiler("linear", "spend", test_size=0.25).fit(data)
        >>> list(fitted.metrics_.model)
        ['linear', 'majority', 'trees']
        """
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
    """Open a saved run of any format. It runs no code from the folder.

    Parameters
    ----------
    folder : path
    device : str, default "auto"
        Where networks predict.
    data : Dataset or path, optional
        The fit's prepared data, if it has moved.
    users : table, optional
        The fit's labels, if they have moved.

    Returns
    -------
    Profiler
        A fitted one.

    Examples
    --------
    >>> model.save("saved")
    >>> hetprof.load("saved").predict(new_events).user_id.tolist()
    ['newcomer']
    """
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
