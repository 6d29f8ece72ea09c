"""Log loss on held-out users who are cut to their first few events, less that of the class shares.

    python -m benchmarks.light_users FOLDER... [--model auto] [--folds 5]

Under 0 is better than the shares. Folders, models and folds are as in `benchmarks.accuracy`. "real" is over the whole
histories of the users who have up to 10 events.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import hetprof
from benchmarks.accuracy import prepare_folder
from benchmarks.measuring import markdown
from hetprof.comparison import profiler_named
from hetprof.messages import quiet
from hetprof.prepared import active_labels

LENGTHS = (1, 2, 3, 5, 10, 20, 30, 100)
_LIGHT = 10


def excess_losses(
    model: hetprof.Profiler, data: hetprof.Dataset, users: np.ndarray, labels: pd.DataFrame
) -> pd.DataFrame:
    """A row for each user, target and length."""
    graph = data.behaviour
    predictor = model.run.predictor
    counts = graph.event_counts[users]
    values = predictor.targets.encode(labels)
    cases = {str(length): np.minimum(counts, length) for length in LENGTHS} | {"whole": counts, "real": counts}
    parts = []
    for case, lengths in cases.items():
        scores = predictor.scores(graph.of_spans(users, np.zeros_like(counts), lengths), np.arange(len(users)))
        for target, columns, rows, known in predictor.targets.labelled(values):
            excess = target.losses(scores[rows, columns], known) - target.losses(
                np.tile(target.prior, (len(rows), 1)), known
            )
            excess = excess[counts[rows] <= _LIGHT] if case == "real" else excess
            parts.append(pd.DataFrame({"target": target.name, "events": case, "excess": excess}))
    return pd.concat(parts)


def score_data(data: hetprof.Dataset, spec: str, folds: int) -> pd.DataFrame:
    users, labels = active_labels(data.behaviour, data.labels)
    active = data.behaviour.event_counts[users] > 0
    users = users[active]
    labels = labels[active]
    parts = []
    for train, test in list(KFold(5, shuffle=True, random_state=0).split(labels))[:folds]:
        model = profiler_named(spec, test_size=0).fit(data, labels.iloc[train])
        parts.append(excess_losses(model, data, users[test], labels.iloc[test]))
    return pd.concat(parts).pivot_table("excess", "target", "events", sort=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    options = parser.parse_args()
    with quiet():
        tables = {path.name: score_data(prepare_folder(path), options.model, options.folds) for path in options.folders}
    print(markdown(pd.concat(tables, names=["data"]).map("{:+.3f}".format, na_action="ignore").reset_index()))


if __name__ == "__main__":
    main()
