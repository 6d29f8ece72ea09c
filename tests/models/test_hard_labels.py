"""The default model where labels are few, rare, lopsided or huge, and whether its uncertainty is true."""

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from hetprof.training.splits import is_test
from tests.samples import planted_data, score

WEAK = {"users": 6000, "sessions": 3, "strength": 0.4}


def test_fifty_labels():
    labels = planted("items")["users"]
    profiler = hetprof.Profiler(targets="group", test_size=0, epochs=12).fit(planted_data("items"), labels[:50])
    assert profiler.evaluate(users=labels).auc[0] > 0.9


@pytest.mark.parametrize("model", ["auto", "linear", "svm"])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_class_with_two_members(model, seed):
    labels = planted("items")["users"][:120].copy()
    labels.loc[[5, 17], "group"] = "rare"
    profiler = hetprof.Profiler(model, "group", test_size=0, epochs=3, seed=seed)
    predicted = profiler.fit(planted_data("items"), labels).predict()
    np.testing.assert_allclose(predicted.filter(like="_proba_").sum(axis=1), 1)
    assert 0 < predicted.group_proba_rare.mean() < 0.06
    assert (predicted.group == planted("items")["users"].group).mean() > 0.85


@pytest.fixture(scope="module")
def weak():
    labels = planted("items", **WEAK)["users"]
    labels["spend"] *= 1e5
    profiler = hetprof.Profiler(targets=["group", "spend"], test_size=0.4)
    return profiler.fit(planted_data("items", **WEAK), labels)


def test_probabilities_are_calibrated(weak):
    assert score(weak, "ece") < 0.03
    assert score(weak, "auc") > 0.9


def test_intervals_around_millions_cover_nine_in_ten(weak):
    assert 0.87 <= score(weak, "coverage", "spend") <= 0.93
    assert score(weak, "r2", "spend") > 0.3
    predicted = weak.predict()
    assert ((predicted.spend_low < predicted.spend) & (predicted.spend < predicted.spend_high)).all()
    assert predicted.spend.mean() == pytest.approx(12.5e6, rel=0.03)


def test_min_confidence_empties_unsure_labels_only(weak):
    plain, choosy = weak.predict(), weak.predict(min_confidence=0.8)
    unsure = plain[["group_proba_a", "group_proba_b"]].max(axis=1) < 0.8
    assert 0 < unsure.mean() < 1
    assert choosy.group.isna().equals(unsure)
    pd.testing.assert_frame_equal(choosy.drop(columns="group"), plain.drop(columns="group"))


def test_one_in_a_hundred_and_balanced_decisions():
    tables = planted("none", users=12_000, sessions=1)
    rng, events = np.random.default_rng(0), tables["events"]
    rare = rng.random(12_000) < 0.01
    marked = rng.random(12_000) < np.where(rare, 0.9, 0.03)
    events.loc[np.flatnonzero(marked) * 3, "item_id"] = "i000"
    labels = tables["users"][["user_id"]].assign(y=np.where(rare, "yes", "no"))
    data = hetprof.prepare(events[["user_id", "item_id"]], labels)
    plain, balanced = (hetprof.Profiler(epochs=3, balanced=b, test_size=0.4).fit(data) for b in (False, True))
    ours, leaning = plain.predict(), balanced.predict()
    assert score(plain, target="y") > 0.85
    assert score(plain, "ece", "y") < 0.01
    assert ours.y_proba_yes[is_test(ours.user_id, 0, 0.4)].mean() == pytest.approx(rare.mean(), rel=0.3)
    pd.testing.assert_frame_equal(ours.drop(columns="y"), leaning.drop(columns="y"))
    assert score(balanced, "macro_f1", "y") > score(plain, "macro_f1", "y") + 0.05
