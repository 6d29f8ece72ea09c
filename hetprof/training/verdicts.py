"""What a table of scores says of a model, in plain words."""

from enum import Enum

import pandas as pd

from hetprof.training.auc import FEWEST_IN_CLASS

RIVALS = {"linear": "the linear baseline", "trees": "the trees baseline"}
"""A verdict is against the better of these."""
FEWEST_TO_JUDGE = 10
NEAR_PERFECT = {"auc": 0.98, "r2": 0.95}
LEAK_HINT = (
    "A score this near to perfect often means a leak. Look for an input that was recorded after the label or "
    "because of it, and for people with several accounts (see --group)."
)
_WORSE_REACH = 1.4
"""To be called worse, a lead must stay under 0 at this multiple of its interval: there are three rivals to lose to."""


class Standing(Enum):
    """A model against a baseline, in the words of a verdict."""

    BETTER = "beats"
    AHEAD = "is ahead of, but does not clearly beat,"
    BEHIND = "does not beat"
    WORSE = "is clearly worse than"


def verdicts(table: pd.DataFrame, model: str | None) -> list[str]:
    """One for each target that `score_table` has the model's scores on."""
    return [_verdict(rows, model) for _, rows in table.groupby("target", sort=False) if model in set(rows.model)]


def standing(scores: pd.DataFrame, model: str | None, baseline: str) -> Standing:
    """`scores` are one target's, indexed by model."""
    row = scores.loc[model]
    lead, low, high = (row[f"lead_over_{baseline}{end}"] for end in ("", "_low", "_high"))
    is_better = low > 0
    is_worse = lead + _WORSE_REACH * (high - lead) < 0
    # Between two models that may both be guessing, a difference is luck.
    if baseline != "majority":
        is_better = is_better and _beats_guessing(row)
        is_worse = is_worse and _beats_guessing(scores.loc[baseline])
    if lead > 0:
        return Standing.BETTER if is_better else Standing.AHEAD
    return Standing.WORSE if is_worse else Standing.BEHIND


def best_rival(row: pd.Series) -> str:
    """The baseline that this row's model leads by least; empty if there is none."""
    leads = {name: row.get(f"lead_over_{name}") for name in RIVALS}
    return min((name for name in leads if pd.notna(leads[name])), key=lambda name: leads[name], default="")


def can_judge(row: pd.Series) -> bool:
    """Whether the row's users are enough for a verdict."""
    return row.users >= FEWEST_TO_JUDGE and pd.notna(row[_metric(row)])


def is_near_perfect(row: pd.Series) -> bool:
    """Whether the score is so high as to suggest a leak."""
    return row[_metric(row)] >= NEAR_PERFECT[_metric(row)]


def _metric(row: pd.Series) -> str:
    return "auc" if pd.notna(row.get("accuracy")) else "r2"


def _beats_guessing(row: pd.Series) -> bool:
    return row.get("lead_over_majority_low", 1) > 0


def _verdict(rows: pd.DataFrame, model: str | None) -> str:
    scores = rows.set_index("model")
    row = scores.loc[model]
    metric = _metric(row)
    if not can_judge(row):
        in_class = f": a class needs {FEWEST_IN_CLASS}, and as many outside it" if metric == "auc" else ""
        return f"{row.target}: too few held-out users ({row.users}) to tell how good {model} is{in_class}."
    label = "AUC" if metric == "auc" else "R²"
    sentences = [f"{row.target}: {model} reaches {label} {interval(row, metric)} on {row.users:,} held-out users."]
    rival = best_rival(row)
    for baseline, name in (("majority", "guessing"), (rival, RIVALS.get(rival))):
        if pd.notna(row.get(f"lead_over_{baseline}")):
            lead = interval(row, f"lead_over_{baseline}", "+.3f")
            sentences.append(f"It {standing(scores, model, baseline).value} {name}: {lead}.")
    if (left_out := row.get("classes_left_out", 0)) > 0:
        classes = "1 class has" if left_out == 1 else f"{left_out:.0f} classes have"
        sentences.append(f"{classes} too few held-out users to score, and the AUC leaves such classes out.")
    if is_near_perfect(row):
        sentences.append(LEAK_HINT)
    return " ".join(sentences)


def interval(row: pd.Series, metric: str, style: str = ".3f") -> str:
    """The metric as text, with its interval if it has one."""
    if pd.isna(row[f"{metric}_low"]):
        return f"{row[metric]:{style}}"
    return f"{row[metric]:{style}} ({row[f'{metric}_low']:{style}} to {row[f'{metric}_high']:{style}})"
