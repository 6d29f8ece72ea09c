"""How often verdicts are false, and how often intervals hold, in small simulated fits.

    python -m benchmarks.verdicts [--cases 400] [--model ridge-stack]

Each case labels 40 to 400 users of a generated log, with a label of one of several shapes, and is fitted twice. With
shuffled labels, a verdict is false if it says that the model beats or is clearly worse than anything. With the true
labels, the headline's interval must hold the model's score on all the other users.
"""

import argparse
import logging

import numpy as np
import pandas as pd

import hetprof
from benchmarks.measuring import markdown
from hetprof.datasets import planted
from hetprof.messages import logger
from hetprof.training.metrics import headline
from hetprof.training.verdicts import Standing

_POPULATION = 3_000


def shapes_of(spend: pd.Series) -> pd.DataFrame:
    ranks = spend.rank(pct=True)
    return pd.DataFrame(
        {
            "even": np.where(ranks > 0.5, "yes", "no"),
            "rare": np.where(ranks > 0.88, "yes", "no"),
            "three": pd.cut(ranks, [0, 0.55, 0.93, 1], labels=list("abc")).astype(str),
            "number": spend,
            "skewed": np.exp(spend / 45),
        },
        spend.index,
    )


def run_case(data: hetprof.Dataset, labels: pd.DataFrame, model: str, case: int) -> dict[str, object]:
    rng = np.random.default_rng(case)
    shape = labels.columns[case % labels.shape[1]]
    test_size = [None, 0.25][case % 2]
    known = labels[shape].sample(round(40 * 10 ** rng.random()), random_state=case)
    row: dict[str, object] = {"label": shape, "split": "test" if test_size else "default"}
    try:
        shuffled = known.set_axis(rng.permutation(known.index)).rename_axis("user_id").reset_index()
        (verdict,) = hetprof.Profiler(model, test_size=test_size, seed=case).fit(data, shuffled).run.verdicts()
        fitted = hetprof.Profiler(model, test_size=test_size, seed=case).fit(data, known.reset_index())
    except hetprof.InputError:  # only one class was drawn
        return row
    row["false verdicts"] = any(f"It {claim.value} " in verdict for claim in (Standing.BETTER, Standing.WORSE))
    stated = fitted.metrics_.iloc[0]
    true = fitted.evaluate(data, labels[shape].drop(known.index).reset_index()).iloc[0]
    target = fitted.run.predictor.targets[0]
    for name, metric in (("headline", headline(target)), ("accuracy or MAE", "accuracy" if target.classes else "mae")):
        if pd.notna(stated[metric]):
            row[f"coverage, {name}"] = stated[f"{metric}_low"] <= true[metric] <= stated[f"{metric}_high"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--model", default="ridge-stack")
    options = parser.parse_args()
    logger.setLevel(logging.ERROR)
    tables = planted("items", users=_POPULATION, sessions=3, strength=0.35)
    data = hetprof.prepare(tables["events"][["user_id", "item_id"]])
    labels = shapes_of(tables["users"].set_index("user_id").spend)
    results = pd.DataFrame([run_case(data, labels, options.model, case) for case in range(options.cases)])
    figures = results.drop(columns=["label", "split"]).astype(float)
    parts = [figures.groupby(results[column]).mean() for column in ("label", "split")]
    table = pd.concat([*parts, figures.mean().to_frame("all").T])
    print(markdown(table.map("{:.1%}".format).rename_axis("cases").reset_index()))


if __name__ == "__main__":
    main()
