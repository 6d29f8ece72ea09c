"""The stages of calibration, against scikit-learn's fits of the same form."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

from hetprof.training.calibration import MatrixScaling, PiecewiseScaling
from hetprof.training.targets import Target, Targets

USERS = 20_000


def classes(count):
    return Targets([Target("label", list("abc")[:count], [np.log(1 / count)] * count)])


def drawn(logits, rng):
    return (softmax(logits, axis=1).cumsum(1) < rng.random((len(logits), 1))).sum(1).astype(float)


def test_with_many_users_matrix_scaling_is_logistic_regression_on_the_scores():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(USERS, 3))
    scores -= scores.mean(1, keepdims=True)
    labels = drawn(scores @ [[0.5, 0.2, 0], [0, 0.7, 0.1], [0, 0, 0.4]] + [0.3, 0, -0.2], rng)
    ours = softmax(MatrixScaling.fit(classes(3), scores, labels[:, None])(scores), axis=1)
    np.testing.assert_allclose(ours, LogisticRegression().fit(scores, labels).predict_proba(scores), atol=0.005)


def test_for_a_number_it_is_linear_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(USERS, 1))
    values = 0.6 * scores + 0.2 + rng.normal(size=(USERS, 1)) / 2
    ours = MatrixScaling.fit(Targets([Target("spend", [], [0.0])]), scores, values)(scores)
    np.testing.assert_allclose(ours, LinearRegression().fit(scores, values).predict(scores), atol=0.005)


def test_with_many_users_piecewise_scaling_is_logistic_regression_on_its_two_parts():
    rng = np.random.default_rng(0)
    targets = classes(2)
    evidence = 1.5 * rng.normal(size=(USERS, 1))
    parts = np.hstack([np.tanh(evidence), evidence - np.tanh(evidence)])
    labels = drawn((parts @ [0.6, 1.3])[:, None] * [-1, 1], rng)
    scores = targets.prior + evidence * [-1, 1]
    scaling = PiecewiseScaling.fit(targets, scores, labels[:, None])
    stock = LogisticRegression(fit_intercept=False).fit(2 * parts, labels)
    assert scaling.sharpnesses[:, 0] == pytest.approx(stock.coef_[0], abs=0.03)
