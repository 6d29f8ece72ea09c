"""The members' weights for a skewed amount."""

import numpy as np

from hetprof.models.blending import member_weights
from hetprof.training.targets import Target

SKEWED = Target("spend", [], [0.0], bounds=[-1.0, 40.0])


def weights_of(values, *members):
    evidence = np.stack(members)[:, :, None]
    return member_weights(SKEWED, evidence, values, np.ones(len(values), bool), np.ones(len(members), bool))


def test_one_large_user_neither_scales_the_best_member_nor_brings_in_a_worse_one():
    values = np.append(np.random.default_rng(0).normal(0, 0.3, 999), [40, 30])
    good, poor = values.copy(), np.zeros(len(values))
    good[-2:], poor[-1] = [42, 20], 31
    assert weights_of(values, good, poor).tolist() == [1, 0]


def test_members_that_each_help_many_users_are_blended():
    values, *noises = np.random.default_rng(0).normal(size=(3, 1000))
    weights = weights_of(values, *(values + noise / 2 for noise in noises))
    np.testing.assert_allclose(weights, [0.5, 0.5], atol=0.05)
