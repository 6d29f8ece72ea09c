"""The report's opening: how good each target's predictions are, in plain words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetprof.insight.groups import unlabelled_activity
from hetprof.insight.runs import MIN_USERS, Evaluation
from hetprof.run import Run
from hetprof.training.metrics import FEWEST_TO_JUDGE, RIVALS, best_rival, headline, verdicts
from hetprof.training.targets import Target

_FEW_USERS = 200
_ACTIVITY_RATIO = 1.5


@dataclass(frozen=True)
class Finding:
    grade: str
    """One of good, unsure and poor."""
    title: str
    meaning: str = ""
    detail: str = ""


def finding(run: Run, target: Target) -> Finding:
    rows = run.metrics[run.metrics.target == target.name]
    if rows.empty:
        return Finding("unsure", "Not scored", "No held-out user has this label.")
    scores, model = rows.set_index("model"), run.recipe.model
    own, detail = scores.loc[model], verdicts(rows, model)[0].removeprefix(f"{target.name}: ")
    if pd.isna(own[headline(target)]) or own.users < FEWEST_TO_JUDGE:
        return Finding("unsure", "Too few held-out users to tell", detail=detail)
    if model == "majority":
        return Finding("poor", "This model only guesses", "It gives every user the same answer.", detail)
    guess = scores.loc["majority"]
    return Finding(*_grade(own, guess), _meaning(target, own, guess), detail)


def cautions(run: Run) -> list[str]:
    """What a reader of the scores should know about this run in particular."""
    notes = []
    if run.split == "validation":
        notes.append("No test users were kept. These users also steered training, so the scores are a bit flattering.")
    if (users := len(run.held_out.users)) < _FEW_USERS:
        notes.append(
            f"Only {users:,} users were held out, so the intervals are wide. "
            "“hetprof compare” cross-validates on every labelled user."
        )
    # One note serves for all targets, whose unlabelled users are mostly the same.
    for name in run.metrics.target.unique():
        theirs, ours = unlabelled_activity(run, name), run.graph.event_counts[Evaluation.of(run, name).users]
        if len(theirs) >= MIN_USERS and abs(np.log(np.median(theirs) / np.median(ours))) > np.log(_ACTIVITY_RATIO):
            way, effect = ("less", "worse") if np.median(theirs) < np.median(ours) else ("more", "otherwise")
            notes.append(
                f"The {len(theirs):,} users with no {name} label are {way} active than the held-out ones (a median of "
                f"{np.median(theirs):,.0f} events against {np.median(ours):,.0f}), so the model may do {effect} on "
                "them. See each target's score by activity."
            )
            break
    return notes


def _grade(own: pd.Series, guess: pd.Series) -> tuple[str, str]:
    if own.lead_over_majority_low > 0:
        if own.get("accuracy", np.nan) <= guess.get("accuracy", np.nan):
            return "unsure", "Beats guessing at ranking, not at labelling"
        rival = best_rival(own)
        if own.get(f"lead_over_{rival}_low", np.nan) > 0:
            return "good", f"Beats guessing and {RIVALS[rival]}"
        if own.get(f"lead_over_{rival}_high", np.nan) < 0:
            return "unsure", f"Beats guessing, but trails {RIVALS[rival]}"
        return "good", "Beats guessing"
    if own.lead_over_majority > 0:
        return "unsure", "Not clearly better than guessing"
    return "poor", "No better than guessing"


def _meaning(target: Target, own: pd.Series, guess: pd.Series) -> str:
    if target.classes:
        return (
            f"It ranks a member of a class above a non-member {own.auc * 100:.0f} times in 100. Its label is right for "
            f"{own.accuracy:.0%} of users; always naming the commonest class gets {guess.accuracy:.0%}."
        )
    return (
        f"It is off by {figure(own.mae)} on average; always naming the mean is off by {figure(guess.mae)}. "
        f"Its 90% intervals held the true value for {own.coverage:.0%} of users."
    )


def figure(value: float, sign: str = "") -> str:
    """A number in a target's own units, which may be of any size."""
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"
