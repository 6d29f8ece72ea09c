"""Ordered bands, skewed amounts, many classes, and no labels at all."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

import hetprof
from hetprof.datasets import planted
from hetprof.training.bands import are_ranges, natural_order
from tests.samples import planted_data, score


@pytest.mark.parametrize(
    "names",
    [
        ["Less than $25,000", "$25,000 - $49,999", "$100,000 - $149,999", "$150,000 or more"],
        ["<25", "25-29", "60-64", ">65"],
        ["Under 15K", "15-24K", "100-124K", "250K+"],
        ["under 400", "400 to 1000", "over 1000"],
        ["9–17", "18 - 24 years", "65 and older"],
        ["(-5, 0]", "(0, 10]", "(10, 100]"],
        ["0", "1", "2", "3+"],
    ],
)
def test_plain_ranges_are_ordered_by_default(names):
    assert are_ranges(sorted(names))
    assert natural_order(sorted(names)) == names


@pytest.mark.parametrize(
    "names", [["1", "2", "3"], ["18-24", "25-34", "unknown"], ["1-5", "3-8", "9-12"], ["A1", "B2", "C3"]]
)
def test_codes_and_mixed_names_are_not(names):
    assert not are_ranges(names)


def test_ordered_bands_have_their_order_and_an_error_in_bands():
    profiler = hetprof.Profiler("trees", "tier:ordered", test_size=0.3).fit(planted_data("items"))
    predicted = profiler.predict().set_index("user_id")
    assert list(predicted)[:4] == ["tier", "tier_proba_low", "tier_proba_middle", "tier_proba_high"]
    tested = planted_data("items").user_ids[profiler.run.assessment.users]
    rank = {"low": 0, "middle": 1, "high": 2}
    errors = predicted.tier[tested].map(rank) - planted_data("items").labels.tier[tested].map(rank)
    assert score(profiler, "band_mae", "tier") == pytest.approx(errors.abs().mean())
    assert "bands off" in profiler.summary()


def test_an_order_that_the_names_do_not_show_must_be_listed():
    with pytest.raises(hetprof.InputError, match="--target group:ordered=a,b"):
        hetprof.Profiler("majority", "group:ordered").fit(planted_data("items"))
    predicted = hetprof.Profiler("majority", "group:ordered=b,a", test_size=0).fit(planted_data("items")).predict()
    assert list(predicted)[2:4] == ["group_proba_b", "group_proba_a"]


def test_neighbouring_bands_share_evidence():
    users = planted("items")["users"]
    labels = users[["user_id"]].assign(band=pd.qcut(users.spend, 10, labels=False))
    fits = [hetprof.Profiler("trees", f"band:{kind}", test_size=0.6) for kind in ("ordered", "classes")]
    ordered, plain = (score(fit.fit(planted_data("items"), labels), "log_loss", "band") for fit in fits)
    assert ordered < plain - 0.02


def test_trees_learn_many_classes():
    tables = planted("none", users=900, sessions=3)
    kind = np.arange(900) % 30
    tables["events"].loc[::3, "item_id"] = [f"k{n}" for n in np.repeat(kind, 3)]
    data = hetprof.prepare(tables["events"], tables["users"][["user_id"]].assign(group=[f"c{n}" for n in kind]))
    assert score(hetprof.Profiler("trees", test_size=0.3).fit(data)) > 0.9


def test_a_skewed_amount_stays_in_range_with_intervals_that_widen():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 1.2, 5000)
    events = planted("none", users=5000, sessions=2)["events"]
    events["amount"] = np.repeat(size, 6) * rng.gamma(8, 1 / 8, len(events))
    past = events.groupby("user_id").amount.sum()
    future = (past * rng.gamma(5, 1 / 5, 5000) * (rng.random(5000) < 0.9)).rename("spend")
    data = hetprof.prepare(events, future.reset_index(), event_features="amount")
    profiler = hetprof.Profiler(test_size=0.5, epochs=2).fit(data)
    tested = (
        profiler.predict().assign(truth=future.to_numpy(), past=past.to_numpy()).iloc[profiler.run.assessment.users]
    )
    assert tested.spend_low.min() >= 0 and tested.spend_high.max() <= future.max()
    assert r2_score(tested.truth, tested.spend) > r2_score(tested.truth, 0.9 * tested.past) - 0.05
    top = tested.nlargest(250, "spend")
    assert 0.83 < top.truth.between(top.spend_low, top.spend_high).mean() < 0.97
    assert (top.spend_high - top.spend_low).median() > 4 * (tested.spend_high - tested.spend_low).median()


@pytest.mark.parametrize(("model", "signal"), [("auto", "items"), ("calendar", "hour"), ("rgcn", "items")])
def test_without_labels_a_graph_model_learns_embeddings(model, signal, cli):
    tables = planted(signal, users=300)
    hetprof.prepare(tables["events"]).save("hetprof-data")
    assert "learns embeddings from behaviour alone" in cli("fit", "--model", model, "--epochs", 8).err
    cli("embed")
    vectors = pd.read_parquet("embeddings.parquet").drop(columns="user_id")
    assert cross_val_score(LogisticRegression(), vectors, tables["users"].group, scoring="roc_auc").mean() > 0.95
    for command in ("predict", "evaluate", "report", "explain --user u0001"):
        assert "can only embed" in cli(*command.split(), status=2).err
    assert "There are no labels" in cli("fit", "--model", "trees", status=2).err


def test_the_verdict_is_against_the_better_baseline():
    tables = planted("none", users=600)
    first, last = (tables["events"].groupby("user_id").timestamp.agg(end).rank() > 300 for end in ("min", "max"))
    labels = (first ^ last).rename("odd").reset_index()  # no sum of the two tells it
    profiler = hetprof.Profiler("linear", test_size=0.4).fit(hetprof.prepare(tables["events"], labels))
    assert score(profiler, target="odd", model="trees") > score(profiler, target="odd") + 0.1
    assert "It is clearly worse than the trees baseline" in profiler.summary()
