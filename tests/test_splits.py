"""Groups, given splits, later users, and cross-validation where users are few."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof import InputError
from hetprof.datasets import planted
from hetprof.training.splits import inner_folds
from tests.samples import planted_data, score, write_tables


@cache
def households():
    """Two accounts share each household's own items, and its label is noise."""
    rng = np.random.default_rng(0)
    home = np.arange(400) // 2
    users = pd.DataFrame({"user_id": [f"u{n}" for n in range(400)], "home": [f"h{n}" for n in home]})
    users["kind"] = rng.choice(["a", "b"], 200)[home]
    events = pd.concat([users[["user_id"]].assign(item_id=users.home + own) for own in "xyz"])
    return hetprof.prepare(events, users)


def test_a_group_stays_on_one_side_of_every_split():
    leaky = hetprof.Profiler("ridge-stack", "kind", test_size=0.25).fit(households())
    assert score(leaky, target="kind") > 0.85
    grouped = hetprof.Profiler("ridge-stack", group="HOME", test_size=0.25).fit(households())
    assert grouped.metrics_.target.unique().tolist() == ["kind"]
    assert score(grouped, "auc_low", "kind") <= 0.5
    predicted = grouped.predict().set_index("user_id")
    assert (predicted.learned_from.groupby(households().labels.home).nunique() == 1).all()
    # Its own folds must be grouped too, or it would be sure of itself.
    assert (predicted.kind_proba_a - 0.5).abs().mean() < 0.1

    users = households().to_graph(group="home").nodes["user"].data
    sides = pd.Series(users["val_mask"].numpy() + 2 * users["test_mask"].numpy(), households().user_ids)
    assert (sides.groupby(households().labels.home).nunique() == 1).all()


def test_compare_and_cross_validation_keep_groups_together():
    assert hetprof.compare(households(), ["linear"], targets="kind", folds=3).auc[1] > 0.8
    assert hetprof.compare(households(), ["linear"], group="home", folds=3).auc_low.max() <= 0.5
    assert score(hetprof.Profiler("linear", group="home").fit(households()), "auc_low", "kind") <= 0.5


def test_inner_folds_keep_groups_together_and_share_out_the_classes():
    groups, labels = np.arange(100) // 2, np.arange(100) < 20
    folds = inner_folds(groups, 5, 0, along=labels)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[labels]).tolist() == [4] * 5


def test_a_given_split_is_followed(cli, tmp_path):
    tables = planted(users=100, sessions=3)
    tables["users"]["part"] = np.repeat(["Train", "valid", "test", None], [50, 20, 25, 5])
    cli("prepare", *write_tables(tables, tmp_path))
    fitted = cli("fit", "--model=hgat", "--epochs=1", "--split=part", "--out=run")
    assert "5 labelled users have no part" in fitted.err
    model = hetprof.load("run")
    assert model.metrics_.target.unique().tolist() == ["group", "tier", "spend"]
    assert model.history_.train_users.tolist() == [50]
    assert model.run.assessment.users.tolist() == list(range(70, 95))
    assert model.predict().learned_from.tolist() == [True] * 70 + [False] * 30
    assert "on 25 test users" in cli("compare", "--model=svm", "--split=part", "--target=group").out


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"group": "hmoe"}, "Did you mean 'home'"),
        ({"group": "home", "targets": "home"}, "cannot be a target too"),
        ({"split": "home"}, "must hold train, validation or test"),
        ({"split": "part", "group": "home"}, "puts the group 'h0' in both"),
        ({"split": "part", "test_size": 0.2}, "both choose the test users"),
        ({"group": "part", "targets": "kind", "test_size": 0}, "in 2 groups"),
        ({"test_from": "2024-03-01", "targets": "kind"}, "needs timestamps"),
        ({"test_from": "March"}, "--test-from 'March' is not a date"),
    ],
)
def test_mistakes_in_splits_are_named(parameters, message):
    labels = households().labels.reset_index()
    labels["part"] = np.where(labels.user_id == "u0", "test", "train")
    with pytest.raises(InputError, match=message):
        hetprof.Profiler("majority", **parameters).fit(households(), labels)


def test_few_labelled_users_are_cross_validated_as_compare_does():
    data = planted_data("items", users=120, strength=0.3)
    model = hetprof.Profiler("linear", "group").fit(data)
    assert "120 cross-validated users" in model.summary()
    assert model.predict().learned_from.all()
    compared = hetprof.compare(data, ["linear"], targets="group").set_index("model")
    assert score(model) == pytest.approx(compared.auc["linear"])
    assert hetprof.Profiler("majority", "group").fit(planted_data("items", users=900, sessions=1)).run.split == "test"


def test_a_rare_class_among_many_users_is_cross_validated():
    data = planted_data("items", users=900, sessions=1)
    labels = pd.DataFrame({"user_id": data.user_ids, "fraud": np.arange(900) < 25})
    assert hetprof.Profiler("majority").fit(data, labels).run.split == "cross-validated"


def test_later_users_are_tested_and_later_events_are_hidden(tmp_path):
    tables = planted(users=200, sessions=4)
    events = tables["events"]
    is_late = events.user_id >= "u0150"
    events.loc[is_late, "timestamp"] += pd.Timedelta(weeks=26)
    returning = events[:300].assign(timestamp=pd.Timestamp("2024-08-01"), item_id="novel", session_id=-5)
    tables["events"] = pd.concat([events, returning])
    model = hetprof.Profiler("hgat", "group", epochs=4, test_from="2024-07-01")
    model.fit(hetprof.prepare(**tables, word_dimensions=8))
    assert model.run.assessment.users.tolist() == list(range(150, 200))
    assert score(model) > 0.9

    earlier = hetprof.prepare(**tables | {"events": events[~is_late]}, word_dimensions=8, as_of="2024-06-30")
    blind = hetprof.Profiler("hgat", "group", epochs=4, test_size=0).fit(earlier)
    pd.testing.assert_frame_equal(model.predict(), blind.predict(tables["events"]), atol=1e-5)
    model.save(tmp_path / "run")
    pd.testing.assert_frame_equal(hetprof.load(tmp_path / "run").evaluate(model.run.data), model.metrics_, atol=1e-5)
    assert "first seen from 2024-07-01" in model.report(tmp_path / "report.html").read_text("utf-8")
    for date, message in [("2030-01-01", "must lie within the log"), ("2024-12-25", "No labelled user is first seen")]:
        with pytest.raises(InputError, match=message):
            hetprof.Profiler("majority", test_from=date).fit(model.run.data)
