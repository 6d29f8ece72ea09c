"""ROC AUC of a logistic probe on embeddings that were learned without labels, beside one on TF-IDF with SVD.

    python -m benchmarks.embeddings FOLDER...

The folders are as for `benchmarks.accuracy`. Both kinds of vector have 64 columns, and the probe is cross-validated.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import hetprof
from benchmarks.accuracy import prepare_folder
from benchmarks.measuring import markdown
from hetprof.messages import quiet
from hetprof.models.view_matrices import basic_views, fit_views, side_by_side
from hetprof.prepared import active_labels
from hetprof.training.job import Job


def probe(vectors: np.ndarray, labels: pd.Series) -> float:
    """At its best penalty."""
    scaled = (vectors - vectors.mean(0)) / vectors.std(0).mean()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.003, 0.03, 0.3]}, scoring="roc_auc_ovr", cv=folds)
    return 100 * search.fit(scaled, labels.to_numpy(str)).best_score_


def score_folder(folder: Path) -> list[dict[str, str]]:
    data = prepare_folder(folder, labels=False)
    graph = data.behaviour
    learned = hetprof.Profiler().fit(data).embed().drop(columns="user_id").to_numpy()
    bags = [view for view in basic_views(graph) if view.kind != "summary"]
    views, matrices = fit_views(bags, graph, np.arange(graph.num_users), Job())
    reduced = TruncatedSVD(learned.shape[1], random_state=0).fit_transform(side_by_side(views, matrices, len(learned)))
    rows = []
    for name, column in data.with_labels(next(folder.glob("users.*"))).labels.items():
        users, labels = active_labels(graph, column.to_frame())
        scores = {"hgat": probe(learned[users], labels[name]), "TF-IDF and SVD": probe(reduced[users], labels[name])}
        rows.append({"task": f"{folder.name} {name}"} | {kind: f"{score:.1f}" for kind, score in scores.items()})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    with quiet():
        rows = [row for folder in parser.parse_args().folders for row in score_folder(folder)]
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
