"""Held-out scores by activity level and by a users column, and the gaps between groups."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import unknown
from hetprof.insight.gaps import clearest_gap
from hetprof.insight.runs import MIN_USERS, Fitted, class_names, evaluation_of, run_of
from hetprof.prepared import active_labels
from hetprof.run import Run
from hetprof.tables import Source, read_labels
from hetprof.tables.columns import find_column
from hetprof.tables.join import check_join
from hetprof.tables.label_values import NO_VALUE, in_one_spelling
from hetprof.training.assessment import Evaluation
from hetprof.training.bands import in_reading_order
from hetprof.training.metrics import score_table

SMALL_GROUPS = "(smaller groups)"
_MAX_GROUPS = 12
_BINS = 4
_USERS_PER_LEVEL = 30


def by_activity(model: Fitted, target: str | None = None) -> pd.DataFrame:
    """The held-out scores at each level of activity, with its share of the held-out and of the unlabelled users."""
    run = run_of(model)
    evaluation = evaluation_of(run, target)
    events = run.behaviour.event_counts[evaluation.users]
    theirs = unlabelled_activity(run, evaluation.target.name)
    # The scores say nothing of users who are lighter than anyone scored, so those have a level of their own.
    starts = [events.min(), *_borders(events, int(np.clip(len(events) // _USERS_PER_LEVEL, 1, _BINS)))]
    if (theirs < events.min()).any():
        starts.insert(0, 1)
    names = [f"{low:,}–{high - 1:,}" if high > low + 1 else f"{low:,}" for low, high in pairwise(starts)]
    names.append(f"{starts[-1]:,}+")
    table = _scores(evaluation, np.searchsorted(starts, events, side="right") - 1, names)
    unlabelled = np.bincount(np.searchsorted(starts, theirs, side="right") - 1, minlength=len(names))
    table.insert(2, "held_out_share", table.users / len(events))
    table.insert(3, "unlabelled_share", unlabelled / (len(theirs) or np.nan))
    return table.rename(columns={"group": "events"})


def unlabelled_activity(run: Run, target: str) -> np.ndarray:
    """The event counts of the users who have events, and no label for this target."""
    counts = np.delete(run.behaviour.event_counts, active_labels(run.behaviour, run.data.labels[[target]])[0])
    return counts[counts > 0]


def by_group(model: Fitted, column: str, target: str | None = None, users: Source | None = None) -> pd.DataFrame:
    """The held-out scores for each value of a label column, or of a column of the `users` table."""
    run = run_of(model)
    return Grouping(run, target, group_columns(run, [column], users)[0]).scores()


def gaps(model: Fitted, column: str, target: str | None = None, users: Source | None = None) -> pd.DataFrame:
    """For each measure, the gap between two groups that chance explains least.

    "accuracy" compares how often the label is right, "parity" how often a class is predicted, and "equal opportunity"
    how often its members are recognised. For regression they compare the mean prediction and the mean absolute error.
    `by_chance` is the gap that these two groups would need to stand out from 95% of random groupings.
    """
    run = run_of(model)
    return Grouping(run, target, group_columns(run, [column], users)[0]).gaps()


def group_columns(run: Run, names: Sequence[str], users: Source | None) -> list[pd.Series]:
    """Each named column, indexed by user number. The `users` table gives those that the run's labels lack."""
    labels = run.data.labels
    spellings = {name: find_column(list(labels.columns), [name]) for name in names}
    lacking = [name for name, spelling in spellings.items() if not spelling]
    if lacking and users is None:
        raise unknown("label column", lacking[0], labels.columns)
    columns = {name: labels[spelling] for name, spelling in spellings.items() if spelling}
    if lacking and users is not None:
        table = read_labels(users, run.schema, lacking)
        check_join("users", pa.array(table.index, pa.large_string()), run.behaviour.log.user_ids)
        columns |= {name: table[spelling] for name, spelling in zip(lacking, table.columns, strict=True)}
    numbered = (active_labels(run.behaviour, columns[name].to_frame()) for name in spellings)
    return [values.iloc[:, 0].set_axis(numbers) for numbers, values in numbered]


class Grouping:
    """One target's held-out users in groups of five or more. Users who fit in none are left out."""

    def __init__(self, run: Run, target: str | None, column: pd.Series) -> None:
        evaluation = evaluation_of(run, target)
        values, order = _group_values(column.reindex(evaluation.users))
        sizes = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        named = set(sizes[sizes >= MIN_USERS].index[:_MAX_GROUPS])
        values = values.where(values.isin(named) | values.isna(), SMALL_GROUPS).fillna(NO_VALUE)
        self.names = [name for name in (*order, SMALL_GROUPS, NO_VALUE) if (values == name).sum() >= MIN_USERS]
        groups = pd.Index(self.names, dtype=object).get_indexer(values)
        self.groups = groups[groups >= 0]
        self.evaluation = evaluation.select(groups >= 0)
        self.classes = class_names(run, evaluation.target) if evaluation.target.classes else {}

    def scores(self) -> pd.DataFrame:
        return _scores(self.evaluation, self.groups, self.names)

    def gaps(self) -> pd.DataFrame:
        predicted = self.evaluation.outcome.predicted
        truth = self.evaluation.truth
        whole = np.zeros(len(truth), int)
        if self.classes:
            is_right = (predicted == truth)[:, None]
            measures = {
                "accuracy": (is_right, whole),
                "parity": (predicted[:, None] == np.arange(len(self.classes)), whole),
                "equal opportunity": (is_right, truth),
            }
        else:
            figures = {"mean prediction": predicted, "mean absolute error": np.abs(predicted - truth)}
            measures = {name: (values[:, None], whole) for name, values in figures.items()}
        rows = []
        for name, (values, strata) in measures.items():
            if len(self.names) > 1 and (gap := clearest_gap(values, self.groups, strata)):
                label = "" if name == "accuracy" else self.classes.get(gap.column, "")
                rows.append((name, label, gap.size, self.names[gap.highest], self.names[gap.lowest], gap.by_chance))
        return pd.DataFrame(rows, columns=["measure", "label", "gap", "highest", "lowest", "by_chance"])


def _scores(evaluation: Evaluation, groups: np.ndarray, names: list[str]) -> pd.DataFrame:
    if not names:
        return pd.DataFrame(columns=["group", "users"])
    parts = [
        replace(evaluation, outcomes={name: evaluation.outcome}).select(groups == n) for n, name in enumerate(names)
    ]
    table = score_table(part for part in parts if len(part.users)).drop(columns="target").set_index("model")
    table = table.reindex(pd.Index(names, name="group")).reset_index()
    return table.assign(users=table.users.fillna(0).astype(int))


def _group_values(values: pd.Series) -> tuple[pd.Series, list[str]]:
    """Each user's group, and the groups in reading order. Many different numbers become ranges."""
    values = values.astype(object)
    numbers = pd.to_numeric(values, errors="coerce")
    known = numbers[np.isfinite(numbers)]
    if known.nunique() <= _MAX_GROUPS or len(known) < values.count() / 2:
        values = in_one_spelling(values)
        return values, in_reading_order(list(values.dropna().unique()))
    ranges, names = in_ranges(known.to_numpy())
    words = values.drop(known.index).dropna()
    values.loc[known.index] = np.array(names, object)[ranges]
    return values, [*names, *sorted(words.unique())]


def in_ranges(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each value's range, and the ranges' names. The outer ones are open, since an extreme is one user's."""
    borders = _borders(values, _BINS) if len(values) else []
    if not borders:
        return np.zeros(len(values), int), ["any number"]
    ends = [f"{border:,.10g}" for border in borders]
    names = [f"under {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more"]
    return np.searchsorted(borders, values, side="right"), names


def _borders(values: np.ndarray, bins: int) -> list:
    """Round numbers that cut the values into ranges of about equal size, each with five values or more."""
    quantiles = np.quantile(values, np.arange(1, bins) / bins, method="higher")
    middle = np.ptp(np.quantile(values, [0.1, 0.9])) or 1
    borders: list = []
    for quantile in quantiles:
        digits = 1 - int(np.floor(np.log10(min(middle, abs(quantile) or middle))))
        border = round(quantile.item(), digits)
        inside = (values >= max(borders, default=-np.inf)) & (values < border)
        if min(inside.sum(), (values >= border).sum()) >= MIN_USERS:
            borders.append(border)
    return borders
