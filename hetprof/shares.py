"""Each class's share of a population, and of its segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from hetprof.errors import InputError
from hetprof.request import Request
from hetprof.run import Run
from hetprof.tables.label_values import NO_VALUE, in_one_spelling
from hetprof.training.bands import in_reading_order
from hetprof.training.prevalence import Scored, ShareEstimator, members
from hetprof.training.targets import Target

MOST_SEGMENTS = 1_000
_FEWEST_FOR_HINT = 5


@dataclass(frozen=True, eq=False)
class _Population:
    """A request's users, for one target."""

    target: Target
    probabilities: np.ndarray
    labels: np.ndarray
    """Class numbers; NaN where the label is not known."""
    event_counts: np.ndarray
    is_new: np.ndarray
    """Whether the model was made without the user's labels."""


def estimate_shares(run: Run, request: Request, labels: pd.DataFrame, segments: pd.Series | None) -> pd.DataFrame:
    """A row per target, segment and class.

    `labels` and `segments` are indexed by `user_id`. A user with a label counts by that, and not by a prediction.
    """
    targets = run.predictor.targets
    if not any(target.classes for target in targets):
        raise InputError("Shares are of classes, and this run predicts only numbers. Average its predictions instead.")
    users = request.users[request.behaviour.is_described[request.users]]
    ids = request.behaviour.log.user_ids.take(users).to_pandas()
    values = targets.encode(labels.reindex(ids))
    outcomes = run.predictor.predict(request.behaviour, users)
    parts = _segments(segments, ids)
    rows: list[dict[str, object]] = []
    for number, (target, _, probabilities) in enumerate(outcomes):
        if target.classes:
            counts = request.behaviour.event_counts[users]
            population = _Population(target, probabilities, values[:, number], counts, request.is_new(run)[users])
            rows += _rows(population, run.share_estimators[target.name], parts)
    table = pd.DataFrame(rows)
    return table.drop(columns="group") if segments is None else table


def format_shares(table: pd.DataFrame) -> str:
    """The result of `estimate_shares` as text."""
    parts = []
    for target, rows in table.groupby("target", sort=False):
        shown = rows.filter(["group", "label"]).assign(
            users=rows.users.map("{:,}".format),
            labelled=rows.labelled.map("{:,}".format),
            share=rows.share.map("{:.1%}".format),
        )
        shown["95% interval"] = [f"{row.share_low:.1%} to {row.share_high:.1%}" for row in rows.itertuples()]
        parts.append(f"{target}:\n{shown.to_string(index=False)}")
    return "\n\n".join(parts)


def _segments(column: pd.Series | None, ids: pd.Series) -> dict[str, np.ndarray]:
    """The positions of each segment's users, in reading order."""
    if column is None:
        return {"": np.arange(len(ids))}
    cells = column.reindex(ids).reset_index(drop=True).astype(object)
    if cells.isna().all():
        raise InputError(f"None of these users has a value of {column.name}. Give their values with --users.")
    cells = in_one_spelling(cells)
    names = list(cells.dropna().unique())
    if len(names) > MOST_SEGMENTS:
        raise InputError(f"{column.name} has {len(names):,} values, and the limit is {MOST_SEGMENTS:,}. Band it first.")
    positions = cells.groupby(cells.fillna(NO_VALUE)).indices
    return {name: positions[name] for name in [*in_reading_order(names), NO_VALUE] if name in positions}


def _rows(
    population: _Population, estimators: list[ShareEstimator], segments: dict[str, np.ndarray]
) -> Iterator[dict[str, object]]:
    is_known = ~np.isnan(population.labels)
    tells = population.is_new & ~is_known
    classes = [Scored(own, population.event_counts) for own in population.probabilities.T]
    overall = [estimator.tilt(scored[tells]) for estimator, scored in zip(estimators, classes, strict=True)]
    for name, positions in segments.items():
        labelled = positions[is_known[positions]]
        others = positions[~is_known[positions]]
        counts = []
        for own, (estimator, scored) in enumerate(zip(estimators, classes, strict=True)):
            telling = scored[others[tells[others]]]
            if len(segments) == 1:
                tilt = overall[own]
            elif len(labelled) >= _FEWEST_FOR_HINT and len(others):
                tilt = estimator.tilt_of_segment(telling, overall[own], *_hint(population, own, labelled, others))
            else:
                tilt = estimator.tilt(telling)
            counts.append(members(scored.probabilities[others], tilt))
        # Each class was set against the rest, so the estimates need not add up.
        scale = len(others) / max(sum(count.value for count in counts), 1e-9)
        for own, (value, low, high) in enumerate(counts):
            known = np.count_nonzero(population.labels[labelled] == own)
            yield {
                "target": population.target.name,
                "group": name,
                "label": population.target.classes[own],
                "users": len(positions),
                "labelled": len(labelled),
                "share": (known + scale * value) / len(positions),
                "share_low": (known + min(low, scale * value)) / len(positions),
                "share_high": (known + max(high, scale * value)) / len(positions),
            }


def _hint(population: _Population, own: int, labelled: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """How far a segment's labels stand out beyond what its other users' probabilities show, with its variance."""
    is_known = ~np.isnan(population.labels)
    is_member = population.labels == own
    sides = np.array([is_member[labelled].sum(), (~is_member[labelled]).sum()]) + 0.5
    in_labels = np.log(sides[0] / sides[1]) - logit((is_member.sum() + 0.5) / (is_known.sum() + 1))
    probabilities = population.probabilities[:, own].clip(1e-6, 1 - 1e-6)
    in_probabilities = logit(probabilities[others].mean()) - logit(probabilities[~is_known].mean())
    # Where probabilities are near 0 and 1, it takes a larger tilt to move their mean.
    mean = probabilities[others].mean()
    give = np.mean(probabilities[others] * (1 - probabilities[others])) / (mean * (1 - mean))
    return (in_labels - in_probabilities) / give, (1 / sides).sum() / give**2
