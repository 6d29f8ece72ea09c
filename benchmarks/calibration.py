"""Held-out log loss after each stage of calibration, beside scikit-learn's logistic regression on the same scores.

    python -m benchmarks.calibration FOLDER... [--model auto]

A planted log comes last, in which some users give their label away and the others tell nothing.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy import prepare_folder
from benchmarks.measuring import markdown
from hetprof import Dataset, prepare
from hetprof.comparison import profiler_named
from hetprof.datasets import planted
from hetprof.experiment import Experiment
from hetprof.messages import quiet
from hetprof.models import get_model
from hetprof.threads import one_thread_for_blas
from hetprof.training.calibration import MatrixScaling, PiecewiseScaling
from hetprof.training.job import Job


def losses(name: str, data: Dataset, description: str) -> Iterator[dict[str, object]]:
    """A row for each target. Two fifths of the labelled users test."""
    recipe = profiler_named(description, test_size=0.4).recipe()
    experiment = Experiment.of(recipe, data)
    targets = experiment.targets
    model = get_model(recipe.model)(recipe.model_settings(), targets)
    labels = experiment.learners.learning(targets, recipe.seed, model.settings.validation_size)
    held_out = model.fit(experiment.reference, labels, Job())
    model.finish(experiment.reference, labels, Job())

    raw = model.scores(experiment.behaviour, experiment.testers.users)
    matrix = MatrixScaling.fit(targets, held_out.scores, held_out.labels.values)
    piecewise = PiecewiseScaling.fit(targets, matrix(held_out.scores), held_out.labels.values)
    stages = {"none": raw, "matrix": matrix(raw), "matrix and piecewise": piecewise(targets, matrix(raw))}
    tests = targets.labelled(targets.encode(experiment.testers.labels))
    for (target, columns, rows, values), known in zip(tests, targets.labelled(held_out.labels.values), strict=True):
        stock = LogisticRegression(max_iter=1_000).fit(held_out.scores[known.rows, columns], known.values)
        by_stock = np.full((len(rows), len(target.classes)), -20.0)
        by_stock[:, stock.classes_.astype(int)] = stock.predict_log_proba(raw[rows, columns])
        scores = {stage: own[rows, columns] for stage, own in stages.items()} | {"scikit-learn": by_stock}
        figures = {stage: target.losses(own, values).mean() for stage, own in scores.items()}
        yield {"model": description, "task": f"{name} {target.name}", **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", action="append", help="repeatable; by default auto and hgat")
    options = parser.parse_args()
    with quiet(), one_thread_for_blas():
        models = options.model or ["auto", "hgat"]
        logs = {folder.name: prepare_folder(folder) for folder in options.folders}
        table = pd.DataFrame(row for model in models for name in logs for row in losses(name, logs[name], model))
        mixed = prepare(**planted(users=6_000, sessions=3, strength=0.4), labels="group")
        last = pd.DataFrame(row for model in models for row in losses("planted", mixed, model))
    means = table.groupby("model", sort=False).mean(numeric_only=True).reset_index().assign(task="mean")
    print(markdown(pd.concat([table, means, last]).round(4)))


if __name__ == "__main__":
    main()
