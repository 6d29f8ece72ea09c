"""Next quarter's spend as a number, beside a regression on past spend.

    python -m benchmarks.amounts FOLDER

The folder is as `data_prep/online_retail.py` writes it. A row is one shuffling of the users into five folds.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import hetprof
from benchmarks.accuracy import prepare_folder
from benchmarks.measuring import markdown
from hetprof.messages import quiet


def score_shuffle(data: hetprof.Dataset, past: pd.Series, spend: pd.Series, seed: int) -> dict[str, float]:
    folds = []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(spend):
        model = hetprof.Profiler(test_size=0).fit(data, spend.iloc[train].reset_index())
        line = np.polyfit(past.iloc[train], spend.iloc[train], 1)
        folds.append(model.predict().iloc[test].assign(regression=np.polyval(line, past.iloc[test])))
    predicted = pd.concat(folds).sort_index().set_axis(spend.index)
    covered = spend.between(predicted.spend_low, predicted.spend_high)
    return {
        "R², auto": r2_score(spend, predicted.spend),
        "R², past spend": r2_score(spend, predicted.regression),
        "coverage": covered.mean(),
        "coverage of the top tenth": covered[predicted.spend > predicted.spend.quantile(0.9)].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shuffles", type=int, default=5)
    options = parser.parse_args()
    with quiet():
        data = prepare_folder(options.folder, labels=False)
        past, spend = (
            pd.read_parquet(options.folder / name).groupby("user_id").amount.sum().reindex(data.user_ids, fill_value=0)
            for name in ("events.parquet", "later-events.parquet")
        )
        table = pd.DataFrame(
            [score_shuffle(data, past, spend.rename("spend"), seed) for seed in range(options.shuffles)]
        )
    table.loc["mean"] = table.mean()
    print(markdown(table.round(3).rename_axis("shuffle").reset_index()))


if __name__ == "__main__":
    main()
