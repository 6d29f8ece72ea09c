"""The report's opening: how good each target's predictions are, and what they are fit for, in plain words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetprof.insight.groups import unlabelled_activity
from hetprof.insight.runs import MIN_USERS, evaluation_of
from hetprof.insight.thresholds import by_confidence
from hetprof.run import Run
from hetprof.training.assessment import CROSS_VALIDATED, VALIDATION
from hetprof.training.metrics import headline
from hetprof.training.targets import Target
from hetprof.training.verdicts import RIVALS, Standing, best_rival, can_judge, is_near_perfect, standing, verdicts

_FEW_USERS = 200
_ACTIVITY_RATIO = 1.5
_STRONG = {"auc": 0.85, "r2": 0.6}
_USEFUL = {"auc": 0.7, "r2": 0.25}
_RANKS = {"auc": 0.6, "r2": 0.05}
"""What the low end of the headline's interval must reach."""
_RELIABLE_LABELS = 0.8
"""Likewise for the accuracy of labels that stand for single users."""
_FEWEST_COVERED = 0.1


@dataclass(frozen=True)
class Finding:
    """What the report says first about one target."""

    grade: str
    """One of strong, good, unsure and poor."""
    title: str
    meaning: str = ""
    use: str = ""
    detail: str = ""


def finding(run: Run, target: Target) -> Finding:
    """Grade the model for this target, by its held-out scores."""
    rows = run.metrics[run.metrics.target == target.name]
    if rows.empty:
        return Finding("unsure", "Not scored", "No held-out user has this label.")
    scores = rows.set_index("model")
    model = run.recipe.model
    own = scores.loc[model]
    detail = verdicts(rows, model)[0].removeprefix(f"{target.name}: ")
    if not can_judge(own):
        return Finding("unsure", "Too few held-out users to tell", detail=detail)
    if model == "majority":
        return Finding("poor", "This model only guesses", "It gives every user the same answer.", detail=detail)

    truth = evaluation_of(run, target.name).truth
    # The commonest class among these very users, which need not be the commonest in training.
    commonest = np.bincount(truth).max() / len(truth) if target.classes else np.nan
    meaning = _meaning(target, own, scores.loc["majority"], commonest)
    match standing(scores, model, "majority"):
        case Standing.WORSE:
            return Finding("poor", "Clearly worse than guessing", meaning, "Do not use it.", detail)
        case Standing.BEHIND:
            return Finding("poor", "No better than guessing", meaning, "Do not use it.", detail)
        case Standing.AHEAD:
            use = "It is not shown to be fit for anything. More labelled users would tell."
            return Finding("unsure", "Not clearly better than guessing", meaning, use, detail)
    grade, title = _grade(target, own, commonest)
    if (rival := best_rival(own)) and standing(scores, model, rival) is Standing.WORSE:
        grade = "unsure"
        title = f"Beats guessing, but clearly worse than {RIVALS[rival]}"
    if is_near_perfect(own):
        title = "Near perfect: rule out a leak"
    return Finding(grade, title, meaning, _use(run, target, own, commonest), detail)


def cautions(run: Run) -> list[str]:
    """What a reader of the scores should know about this run in particular."""
    recipe = run.recipe
    notes = []
    if run.split == VALIDATION:
        notes.append("No test users were kept. These users also steered training, so the scores are a bit flattering.")
    if run.split == CROSS_VALIDATED:
        notes.append(
            "A test split would have been too small to tell, so each user was scored by a fit that left them out. "
            "The model itself learned from all of them."
        )
    elif (users := len(run.assessment.users)) < _FEW_USERS:
        notes.append(
            f"Only {users:,} users were held out, so the intervals are wide. "
            "“hetprof compare” cross-validates on every labelled user."
        )
    if run.data.fingerprint != run.origin.fingerprint or not run.was_fitted_on(run.data.labels):
        notes.append(
            "The data has changed since the fit. The verdicts and the tables of models and classes are the fit's. "
            "The rest sets its predictions against the users and labels as they are now."
        )
    if recipe.group:
        notes.append(f"Users with the same {recipe.group} were kept on one side of every split, and count as one draw.")
    if recipe.split:
        notes.append(f"The splits are as the column {recipe.split} gave them.")
    if recipe.test_from:
        notes.append(f"The test users were first seen from {recipe.test_from} on, and training saw no event that late.")
    return notes + _activity_caution(run)


def figure(value: float, sign: str = "") -> str:
    """A number in a target's own units, which may be of any size."""
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"


def _activity_caution(run: Run) -> list[str]:
    """One note serves for all targets, whose unlabelled users are mostly the same."""
    for name in run.metrics.target.unique():
        theirs = unlabelled_activity(run, name)
        ours = max(np.median(run.behaviour.event_counts[evaluation_of(run, name).users]), 1)
        if len(theirs) >= MIN_USERS and abs(np.log(np.median(theirs) / ours)) > np.log(_ACTIVITY_RATIO):
            way, effect = ("less", "worse") if np.median(theirs) < ours else ("more", "otherwise")
            return [
                f"The {len(theirs):,} users with no {name} label are {way} active than the held-out ones (a median of "
                f"{np.median(theirs):,.0f} events against {ours:,.0f}), so the model may do {effect} on "
                "them. See each target's score by activity."
            ]
    return []


def _grade(target: Target, own: pd.Series, commonest: float) -> tuple[str, str]:
    """Of a model that beats guessing."""
    metric = headline(target)
    if own[f"{metric}_low"] < _USEFUL[metric]:
        is_weak = own[metric] < _USEFUL[metric]
        return "unsure", "Weak: beats guessing by a little" if is_weak else "Beats guessing, by an uncertain margin"
    if target.classes and own.accuracy_low <= commonest:
        return "unsure", "Beats guessing at ranking, not at labelling"
    if own[f"{metric}_low"] >= _STRONG[metric] and (not target.classes or own.accuracy_low >= _RELIABLE_LABELS):
        return "strong", "Strong: beats guessing by far"
    return "good", "Useful: clearly beats guessing"


def _use(run: Run, target: Target, own: pd.Series, commonest: float) -> str:
    metric = headline(target)
    low = own[f"{metric}_low"]
    in_bulk = "ranking users and comparing segments" if low >= _RANKS[metric] else "comparing large segments only"
    if not target.classes:
        if low >= _STRONG[metric]:
            return f"Fit for estimates of single users, with their intervals, and for {in_bulk}."
        return f"Fit for {in_bulk}. Not fit for estimates of single users."
    table = by_confidence(run, target.name)
    reliable = table[(table.accuracy_low >= max(_RELIABLE_LABELS, commonest)) & (table.covered >= _FEWEST_COVERED)]
    if reliable.empty:
        return f"Fit for {in_bulk}. Not shown to be fit for labelling single users."
    best = reliable.iloc[0]
    if not best.min_confidence:
        return f"Fit for labelling single users, and for {in_bulk}."
    return (
        f"Fit for {in_bulk}. Of single users, label only the surest: --min-confidence {best.min_confidence:g} "
        f"keeps {best.covered:.0%} of them, and is right for {best.accuracy:.0%} of those."
    )


def _meaning(target: Target, own: pd.Series, guess: pd.Series, commonest: float) -> str:
    if target.classes:
        return (
            f"It ranks a member of a class above a non-member {own.auc * 100:.0f} times in 100. Its label is right for "
            f"{own.accuracy:.0%} of users ({own.accuracy_low:.0%} to {own.accuracy_high:.0%}); "
            f"always naming the commonest class gets {commonest:.0%}."
        )
    return (
        f"It is off by {figure(own.mae)} on average; always naming the mean is off by {figure(guess.mae)}. "
        f"Its 90% intervals held the true value for {own.coverage:.0%} of users."
    )
