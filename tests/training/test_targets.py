import numpy as np
import pandas as pd
import pytest

from hetprof import InputError
from hetprof.training.splits import is_test, is_validation
from hetprof.training.targets import Targets


def infer(values, chosen=None):
    return Targets.infer(chosen, pd.DataFrame({"y": pd.Series(values, dtype="string")}))[0]


def test_a_class_is_named_by_its_commonest_spelling():
    target = infer(["f", "F", "F", "m", "m", "M", None, "F", "m"])
    assert target.classes == ["F", "m"]
    np.testing.assert_array_equal(target.encode(pd.Series(["f", "M", "x", None])), [0, 1, np.nan, np.nan])


def test_over_twenty_numbers_are_a_regression_target_unless_overridden():
    twenty, more = [str(n) for n in range(20)], [str(n) for n in range(21)]
    assert infer(twenty).classes == twenty
    assert (infer(more).classes, infer(more).mean) == ([], 10)
    assert infer(more, ["y:classes"]).classes == more
    assert infer(twenty, ["Y:regression"]).classes == []


@pytest.mark.parametrize(
    ("values", "chosen", "message"),
    [
        (["a", "A"] * 5, None, "one class"),
        (["3"] * 9, ["y:regression"], "for every user"),
        (["a", "b"], None, "2 labelled users"),
        ([*map(str, range(30)), "refused"], None, "has 'refused'.*--missing"),
        ([f"name {n}" for n in range(300)], None, "300 classes"),
        (["a", "b"] * 5, ["yy"], "no label column 'yy'. Did you mean 'y'"),
    ],
)
def test_targets_that_cannot_be_learned(values, chosen, message):
    with pytest.raises(InputError, match=message):
        infer(values, chosen)


def test_more_than_five_label_columns_need_a_choice():
    with pytest.raises(InputError, match=r"6 label columns.*--target"):
        Targets.infer(None, pd.DataFrame(columns=list("abcdef")))


def test_splits_follow_id_and_seed_alone():
    ids = [f"u{n}" for n in range(4000)]
    test = is_test(ids, 0, 0.125)
    assert test.mean() == pytest.approx(0.125, abs=0.02)
    assert is_test(ids[::-7], 0, 0.125).tolist() == test[::-7].tolist()
    assert (test != is_test(ids, 1, 0.125)).any()
    rare = np.arange(4000) < 10
    assert is_validation(ids, rare[:, None], 0, 0.2)[rare].sum() == 2
