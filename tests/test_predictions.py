"""The names and types of what `predict` returns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import hetprof
from hetprof.datasets import planted
from hetprof.models import view_matrices
from tests.samples import planted_data, rich_data

TABLES = planted(users=80)
EVENTS = TABLES["events"].assign(user_id=lambda events: events.user_id.str[1:].astype(int))
IN_GROUP = (TABLES["users"].group == "a").to_numpy()
USERS = pd.DataFrame({"user_id": range(80), "member": IN_GROUP, "band": np.where(IN_GROUP, 10, 9)})


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    EVENTS.to_csv(folder / "events.csv", index=False)
    data = hetprof.prepare(folder / "events.csv", USERS)
    hetprof.Profiler("linear", test_size=0.125).fit(data).save(folder / "run", with_data=True)
    return hetprof.load(folder / "run")


def test_ids_and_classes_come_back_in_the_types_that_they_were_given_in(typed):
    predicted = USERS[["user_id"]].merge(typed.predict())
    pd.testing.assert_frame_equal(predicted[list(USERS)], USERS)
    assert typed.embed().user_id.dtype == np.int64


def test_unsure_classes_are_missing_values_of_that_type(typed):
    predicted = typed.predict(min_confidence=1)
    assert predicted[["member", "band"]].dtypes.tolist() == ["boolean", "Int64"]
    assert predicted.member.isna().all()


def test_a_request_gets_its_own_kind_of_ids_and_never_another_id(typed, tmp_path):
    assert typed.predict(EVENTS[:3].astype({"user_id": str})).user_id.tolist() == ["0"]
    for given, returned in [("7", 7), ("007", "007"), ("guest", "guest")]:
        EVENTS[:3].assign(user_id=given).to_csv(tmp_path / "new.csv", index=False)
        assert typed.predict(tmp_path / "new.csv").user_id.tolist() == [returned]


def test_later_labels_bring_their_own_types():
    labels = USERS.assign(member=USERS.member.astype(object).where(USERS.user_id > 3))
    predicted = (
        hetprof.Profiler("linear", "member", test_size=0.125).fit(hetprof.prepare(EVENTS.astype(str)), labels).predict()
    )
    assert predicted[["user_id", "member"]].dtypes.tolist() == [np.int64, bool]


def test_no_column_takes_the_place_of_another():
    labels = rich_data().labels.rename(columns={"group": "spend_high"})
    predicted = hetprof.Profiler("linear", ["spend", "spend_high"], test_size=0.125).fit(rich_data(), labels).predict()
    assert list(predicted)[1:5] == ["spend", "spend_low", "spend_high_", "spend_high"]
    assert (predicted.spend < predicted.spend_high_).all()
    assert set(predicted.spend_high) == {"a", "b"}


def test_numpy_values_in_settings_can_be_saved(tmp_path):
    settings = {"width": np.int64(8), "user_fanouts": np.array([2]), "dropout": np.float32(0.5), "refit": np.False_}
    profiler = hetprof.Profiler(
        "hgat", np.array(["group"]), epochs=np.int32(1), seed=np.uint8(3), settings=settings, test_size=0.125
    )
    profiler.fit(rich_data()).save(tmp_path)
    assert hetprof.load(tmp_path).settings == {"width": 8, "user_fanouts": [2], "dropout": 0.5, "refit": False}


def test_without_refit_ridge_stack_does_not_learn_from_the_validation_users():
    def log_loss_on_them(refit):
        profiler = hetprof.Profiler("ridge-stack", "group", test_size=0, settings={"refit": refit})
        run = profiler.fit(planted_data("items", strength=0.2)).run
        held_out = run.assessment.of_target(0)
        outcomes = (run.predictor.predict(run.behaviour, held_out.users)[0], held_out.outcome)
        return [log_loss(held_out.truth, outcome.spread) for outcome in outcomes]

    now, reported = log_loss_on_them(refit=False)
    assert now == pytest.approx(reported)
    assert log_loss_on_them(refit=True)[0] < now


def test_ridge_stack_says_when_it_learns_from_a_sample(monkeypatch):
    monkeypatch.setattr(view_matrices, "MAX_ENTRIES", 20_000)
    notes = hetprof.Profiler("ridge-stack", "group", test_size=0.125).fit(planted_data("items")).run.notes
    assert "ridge-stack learned from a sample of" in notes


@pytest.mark.parametrize("model", ["ridge-stack", "trees"])
def test_chunks_that_are_scored_side_by_side_give_the_same_predictions(model, monkeypatch):
    data = planted_data("items")
    profiler = hetprof.Profiler(model, "group", test_size=0.125).fit(data)
    whole = profiler.predict()
    monkeypatch.setattr(view_matrices, "MAX_ENTRIES", 80_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert len(view_matrices.chunks(data.behaviour, np.arange(len(whole)))) > 2
    pd.testing.assert_frame_equal(profiler.predict(), whole, atol=1e-6)
