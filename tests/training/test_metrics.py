import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from hetprof.training.calibration import Rescaling
from hetprof.training.metrics import Outcome, calibration_error, score_table, verdicts
from hetprof.training.targets import Target, Targets


def outcome(probabilities):
    classes = probabilities.shape[1]
    return Outcome(Target("y", list("abcd"[:classes]), [0.0] * classes), probabilities.argmax(1), probabilities)


def noisy(truth, classes, signal, rng):
    return softmax((signal * np.eye(classes)[truth] + rng.normal(size=(len(truth), classes))).round(), axis=1)


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_equal_scikit_learns_with_ties(classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=300)
    p = noisy(truth, classes, 1, rng).round(3)
    row = score_table({"m": [outcome(p)]}, truth[:, None].astype(float)).iloc[0]
    assert row.auc == pytest.approx(np.mean([metrics.roc_auc_score(truth == c, p[:, c]) for c in range(classes)]))
    assert row.accuracy == pytest.approx(metrics.accuracy_score(truth, p.argmax(1)))
    assert row.auc_low < row.auc < row.auc_high


def test_regression_scores_are_in_the_labels_units():
    truth, predicted = np.array([10.0, 20, 30, 40]), np.array([12.0, 18, 33, 40])
    result = Outcome(Target("y", [], [0.0], 25, 10), predicted, predicted[:, None] + [-2.5, 2.5])
    row = score_table({"m": [result]}, (truth[:, None] - 25) / 10).iloc[0]
    assert (row.mae, row.r2, row.coverage) == pytest.approx((1.75, metrics.r2_score(truth, predicted), 0.75))


def test_intervals_hold_the_true_auc_about_19_times_in_20():
    rng = np.random.default_rng(0)
    everyone = rng.integers(2, size=100_000)
    true_auc, hits = metrics.roc_auc_score(everyone, noisy(everyone, 2, 1, rng)[:, 1].round(3)), 0
    for truth in rng.integers(2, size=(60, 150)):
        row = score_table({"m": [outcome(noisy(truth, 2, 1, rng).round(3))]}, truth[:, None].astype(float)).iloc[0]
        hits += row.auc_low <= true_auc <= row.auc_high
    assert 52 <= hits <= 60


def test_verdicts_say_when_a_baseline_is_not_beaten():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    results = {
        name: [outcome(noisy(truth, 2, signal, rng))] for name, signal in [("m", 1), ("linear", 2), ("majority", 0)]
    }
    (verdict,) = verdicts(score_table(results, truth[:, None].astype(float)), "m")
    assert "It beats guessing" in verdict
    assert "It does not beat the linear baseline" in verdict


def test_a_handful_of_users_earns_no_verdict():
    truth = np.array([0, 1, 0, 1, 1])
    results = {"m": [outcome(np.eye(2)[truth])], "majority": [outcome(np.full((5, 2), 0.5))]}
    assert "too few held-out users (5)" in verdicts(score_table(results, truth[:, None].astype(float)), "m")[0]


def test_rescaling_mends_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    targets = Targets([Target("y", list("abc"), np.log([1 / 3] * 3).tolist())])
    rescaling = Rescaling.fit(targets, 3 * logits[:3000], truth[:3000, None].astype(float))
    assert calibration_error(softmax(3 * logits[3000:], axis=1), truth[3000:]) > 0.15
    assert calibration_error(softmax(rescaling(3 * logits[3000:]), axis=1), truth[3000:]) < 0.03
