import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge

from hetprof.models import ridge
from hetprof.models.ridge import Design, ridge_path

PENALTIES = [16, 1, 0.25]


def problem(users, features):
    """Common and rare features, and outputs that are known for different users."""
    rng = np.random.default_rng(0)
    rows = rng.random((users, features)) * (rng.random((users, features)) < np.geomspace(0.005, 0.5, features))
    labels = rows @ rng.normal(size=(features, 3)) + rng.normal(size=(users, 3))
    known = rng.random(labels.shape) < [1, 0.8, 0.5]
    return rows.astype(np.float32), (labels * known).astype(np.float32), known, np.arange(users) % 4


@pytest.mark.parametrize(("users", "features", "by_kernel"), [(60, 300, True), (600, 40, False)])
@pytest.mark.parametrize(("tolerance", "error"), [(1e-10, 0.002), (ridge._TOLERANCE, 0.15)])
def test_every_fold_output_and_penalty_is_scikit_learns(users, features, by_kernel, tolerance, error, monkeypatch):
    monkeypatch.setattr(ridge, "_TOLERANCE", tolerance)
    monkeypatch.setattr(ridge, "_MOST_ITERATIONS", 200)
    monkeypatch.setattr(ridge, "_COLUMNS_AT_ONCE", 4)
    rows, labels, known, folds = problem(users, features)
    design = Design(sp.csr_array(rows))
    assert design.has_small_kernel == by_kernel
    centred = rows - rows.mean(0)

    def expected_weights(penalty, output, learns):
        values = labels[learns, output]
        return Ridge(penalty, fit_intercept=False).fit(centred[learns], values - values.mean()).coef_

    for penalty, solution in zip(PENALTIES, ridge_path(design, labels, known, folds, PENALTIES), strict=True):
        for output in range(3):
            expected = np.empty(users)
            for fold in range(4):
                weights = expected_weights(penalty, output, known[:, output] & (folds != fold))
                expected[folds == fold] = centred[folds == fold] @ weights
            assert np.linalg.norm(solution.out_of_fold[:, output] - expected) < error * np.linalg.norm(expected)
            fitted = centred @ design.weights_of(solution.dual)[:, output]
            expected = centred @ expected_weights(penalty, output, known[:, output])
            assert np.linalg.norm(fitted - expected) < error * np.linalg.norm(expected)


def test_a_folds_labels_do_not_reach_its_own_predictions():
    rows, labels, known, folds = problem(200, 50)
    changed = np.where(folds[:, None] == 0, -labels, labels)
    first, second = (next(ridge_path(Design(sp.csr_array(rows)), own, known, folds, [1])) for own in (labels, changed))
    scale = np.abs(first.out_of_fold).mean()
    assert np.abs(first.out_of_fold - second.out_of_fold)[folds == 0].mean() < 0.05 * scale
    assert np.abs(first.out_of_fold - second.out_of_fold)[folds != 0].mean() > 0.3 * scale
