"""What each `min_confidence` would keep of the held-out users, and how often those labels are right."""

import pandas as pd

from hetprof.errors import InputError
from hetprof.insight.runs import MIN_USERS, Fitted, evaluation_of, run_of

_THRESHOLDS = (0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_COLUMNS = ["min_confidence", "users", "covered", "accuracy", "accuracy_low", "accuracy_high"]


def by_confidence(model: Fitted, target: str | None = None) -> pd.DataFrame:
    """A row for each threshold that keeps fewer users than the one before, and at least five."""
    evaluation = evaluation_of(run_of(model), target)
    if not evaluation.target.classes:
        raise InputError(f"{evaluation.target.name} is a number, and only classes have a confidence.")
    rows = []
    for threshold in _THRESHOLDS:
        kept = evaluation.select(evaluation.outcome.confidence >= threshold)
        if len(kept.users) >= MIN_USERS:
            accuracy = kept.sampling.of_share(kept.outcome.predicted == kept.truth)
            rows.append((threshold, len(kept.users), len(kept.users) / len(evaluation.users), *accuracy))
    return pd.DataFrame(rows, columns=_COLUMNS).drop_duplicates("users", ignore_index=True)
