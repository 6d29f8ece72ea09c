import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from hetprof.training import metrics as scoring
from hetprof.training.assessment import Assessment, Outcome
from hetprof.training.auc import MacroAUC, scored_classes
from hetprof.training.calibration import MatrixScaling
from hetprof.training.class_scores import calibration_error, class_table
from hetprof.training.summary import format_scores
from hetprof.training.targets import Target, Targets
from hetprof.training.uncertainty import Sampling
from hetprof.training.verdicts import verdicts


def outcome(probabilities):
    classes = probabilities.shape[1]
    return Outcome(Target("y", list("abcd"[:classes]), [0.0] * classes), probabilities.argmax(1), probabilities)


def assessment(outcomes, values, groups=None, folds=None):
    users = np.arange(len(values))
    return Assessment(
        "test", users, values, users if groups is None else groups, users * 0 if folds is None else folds, outcomes
    )


def score_table(*arguments, **keywords):
    return scoring.score_table(assessment(*arguments, **keywords).evaluations())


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


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.88, 0.12], [0.55, 0.37, 0.08]])
def test_intervals_hold_and_verdicts_are_rarely_false_at_small_counts(shares):
    rng, count = np.random.default_rng(0), len(shares)
    everyone = rng.choice(count, 100_000, p=shares)
    probabilities = noisy(everyone, count, 1.5, rng).round(3)
    true_auc = np.array([metrics.roc_auc_score(everyone == c, probabilities[:, c]) for c in range(count)])
    covered, false = [], []
    for size in rng.integers(30, 120, 400):
        truth = rng.choice(count, size, p=shares)
        auc = MacroAUC(truth, scored_classes(truth), truth * 0, Sampling(np.arange(size)))
        if len(auc.classes):
            _, low, high = auc.interval(auc.estimate(noisy(truth, count, 1.5, rng).round(3)))
            covered.append(low <= true_auc[auc.classes].mean() <= high)
            false.append(auc.interval(auc.estimate(noisy(truth, count, 0, rng))).low > 0.5)
    assert np.mean(covered) >= 0.92
    assert np.mean(false) < 0.04


def test_two_users_of_a_third_class_do_not_decide_the_headline():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [60, 60, 2])
    ours, theirs = noisy(truth, 3, 1, rng), noisy(truth, 3, 1, rng)
    ours[-2:], theirs[-2:] = [0.05, 0.05, 0.9], [0.5, 0.5, 0]
    table = score_table({"m": [outcome(ours)], "linear": [outcome(theirs)]}, truth[:, None].astype(float))
    assert table.auc[0] == pytest.approx(np.mean([metrics.roc_auc_score(truth == c, ours[:, c]) for c in (0, 1)]))
    assert "1 class has too few held-out users" in verdicts(table, "m")[0]


def test_six_users_who_are_all_right_get_a_wide_interval():
    truth = np.array([0, 1] * 3)
    row = score_table({"m": [outcome(np.eye(2)[truth])]}, truth[:, None].astype(float)).iloc[0]
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(binomtest(6, 6).proportion_ci(method="wilson"))


def test_copies_of_a_user_in_one_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=100)
    probabilities = noisy(truth, 2, 1, rng)
    once = score_table({"m": [outcome(probabilities)]}, truth[:, None].astype(float)).iloc[0]
    rows = np.repeat(np.arange(100), 5)
    copied = score_table({"m": [outcome(probabilities[rows])]}, truth[rows, None].astype(float), groups=rows).iloc[0]
    ends = ["auc_low", "auc_high", "accuracy_low", "accuracy_high"]
    assert copied[ends].tolist() == pytest.approx(once[ends].tolist(), abs=0.005)


def test_folds_on_different_scales_lose_no_auc():
    truth, folds = np.tile([0, 1], 20), np.repeat([0, 1], 20)
    positive = 0.1 + 0.1 * truth + 0.5 * folds
    result = outcome(np.stack([1 - positive, positive], axis=1))
    table = score_table({"m": [result]}, truth[:, None].astype(float), folds=folds)
    assert table.auc[0] == 1
    assert "leak" in verdicts(table, "m")[0]


def test_too_much_of_one_class_shows_in_the_calibration():
    rng = np.random.default_rng(0)
    positive = rng.uniform(0.2, 0.84, 20_000)
    truth = (rng.random(len(positive)) < positive - 0.1).astype(float)
    held_out = assessment({"m": [outcome(np.stack([1 - positive, positive], axis=1))]}, truth[:, None])
    assert scoring.score_table(held_out.evaluations()).ece[0] == pytest.approx(0.1, abs=0.01)
    row = class_table(held_out.evaluations()).iloc[1]
    assert (row.predicted_share, row.true_share) == pytest.approx((0.52, 0.42), abs=0.01)


def test_small_numbers_keep_their_digits():
    truth = np.linspace(0.001, 0.002, 20)
    result = Outcome(Target("y", [], [0.0]), truth + 0.0003, truth[:, None] + [-1, 1])
    assert "0.000300" in format_scores(score_table({"m": [result]}, truth[:, None]), "test")


def test_verdicts_say_when_a_baseline_is_not_beaten():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    results = {
        name: [outcome(noisy(truth, 2, signal, rng))] for name, signal in [("m", 1), ("linear", 2), ("majority", 0)]
    }
    (verdict,) = verdicts(score_table(results, truth[:, None].astype(float)), "m")
    assert "It beats guessing" in verdict
    assert "It is clearly worse than the linear baseline" in verdict


def test_a_handful_of_users_earns_no_verdict():
    truth = np.array([0, 1, 0, 1, 1])
    results = {"m": [outcome(np.eye(2)[truth])], "majority": [outcome(np.full((5, 2), 0.5))]}
    assert "too few held-out users (5)" in verdicts(score_table(results, truth[:, None].astype(float)), "m")[0]


def test_rescaling_mends_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    targets = Targets([Target("y", list("abc"), np.log([1 / 3] * 3).tolist())])
    rescaling = MatrixScaling.fit(targets, 3 * logits[:3000], truth[:3000, None].astype(float))
    assert calibration_error(softmax(3 * logits[3000:], axis=1), truth[3000:]) > 0.15
    assert calibration_error(softmax(rescaling(3 * logits[3000:]), axis=1), truth[3000:]) < 0.03
