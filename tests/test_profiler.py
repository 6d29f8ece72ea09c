import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hetprof
from hetprof.datasets import planted
from tests.samples import fitted, planted_data, rich_data, score


def test_scikit_learn_habits():
    profiler = hetprof.Profiler("linear", targets=["group"], settings={"refit": False})
    assert clone(profiler).get_params() == profiler.get_params()
    with pytest.raises(NotFittedError, match="Call fit"):
        profiler.predict()
    assert profiler.set_params(seed=3).fit(rich_data()) is profiler
    assert profiler.run.recipe.seed == 3
    assert not hasattr(clone(profiler), "run_")


def test_objects_show_a_summary_with_text_escaped():
    tables = planted(users=40)
    data = hetprof.prepare(tables["events"], tables["users"][["user_id", "group"]].rename(columns={"group": "<b>"}))
    assert "Label &lt;b&gt;: 40 users (100%)" in data._repr_html_()
    assert "&lt;b&gt;: majority reaches" in hetprof.Profiler("majority", test_size=0.4).fit(data)._repr_html_()


def test_prediction_columns():
    predicted = hetprof.Profiler("linear", ["spend", "group"]).fit(rich_data()).predict()
    of_targets = ["spend", "spend_low", "spend_high", "group", "group_proba_a", "group_proba_b"]
    assert list(predicted) == ["user_id", *of_targets, "n_events", "learned_from"]
    assert predicted.user_id.tolist() == rich_data().user_ids.tolist()


def test_evaluate_leaves_out_users_that_the_model_learned_from():
    profiler = fitted("items", "hgat")
    pd.testing.assert_frame_equal(profiler.evaluate(planted_data("items")), profiler.metrics_, atol=1e-5)
    fresh = {
        name: table.assign(user_id="new" + table.user_id) for name, table in planted(seed=5).items() if name != "items"
    }
    table = profiler.evaluate(fresh["events"], fresh["users"])
    assert table.users.tolist() == [600] * 4
    assert table.auc[0] > 0.95


def test_without_a_test_split_validation_scores_are_shown(capsys):
    profiler = hetprof.Profiler("linear", "group", test_size=0).fit(planted_data("items"))
    assert "120 validation users" in profiler.summary()
    pd.testing.assert_frame_equal(profiler.evaluate(), profiler.metrics_)
    assert "so these are its validation scores" in capsys.readouterr().err


def test_labelled_users_without_events_are_counted_and_left_out(capsys):
    labels = pd.concat([planted()["users"], pd.DataFrame({"user_id": ["idle"], "group": ["c"]})])
    profiler = hetprof.Profiler("majority", "group").fit(planted_data("items"), labels)
    assert "1 labelled users have no events" in capsys.readouterr().err
    assert profiler.run.predictor.targets[0].classes == ["a", "b"]


def test_predict_says_what_is_unseen_and_who_is_less_active(capsys):
    profiler = fitted("items", "linear")
    events = pd.DataFrame({"user_id": "new", "item_id": ["i001", "i002", "i003", "unknown"]})
    profiler.predict(events)
    messages = capsys.readouterr().err
    assert "25.0% of events are of items that the model has never seen" in messages
    assert "median events 4 against 24" in messages
    profiler.predict()
    assert capsys.readouterr().err == ""


def test_a_label_in_a_flat_file_never_reaches_the_inputs():
    tables = planted("none", users=300)
    flat = tables["events"].merge(tables["users"]).merge(tables["items"])
    data = hetprof.prepare(flat, flat, flat, labels="group", attributes="category", word_dimensions=8)
    profiler = hetprof.Profiler("linear", test_size=0.5).fit(data)
    assert list(data.behaviour.items.fields) == ["item_id", "category", "title"]
    assert score(profiler) < 0.62
    pd.testing.assert_frame_equal(profiler.predict(flat.assign(group="a")), profiler.predict())


def test_compare_scores_every_labelled_user_once():
    narrow = hetprof.Profiler("hgat", epochs=2, settings={"width": 8})
    table = hetprof.compare(planted_data("items"), ["hgat:paper", narrow], folds=2, targets=["group"], epochs=1)
    assert table.model.tolist() == ["majority", "linear", "trees", "hgat:paper", "hgat width=8"]
    assert (table.users == 600).all() and (table.fit_seconds > 0).all()
    assert table.auc[0] == 0.5
    assert table.auc_low[1] > 0.95
    assert table.lead_over_linear[4] == pytest.approx(table.auc[4] - table.auc[1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"model": "hgatt"}, "Did you mean 'hgat'"),
        ({"model": "hgat", "settings": {"widht": 3}}, "Did you mean 'width'"),
        ({"model": "hgat", "settings": {"width": -1}}, "width cannot be -1"),
        ({"model": "hgat", "preset": "papr"}, "Did you mean 'paper'"),
        ({"settings": {"member_settings": {"hgat": {"hads": 2}}}}, "Did you mean 'heads'"),
        ({"test_size": 1.5}, "test_size cannot be 1.5"),
        ({"device": "tpu"}, "no device 'tpu'"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(hetprof.InputError, match=message):
        hetprof.Profiler(**parameters).fit(rich_data())


def test_many_users_come_in_chunks(monkeypatch):
    profiler = fitted("items", "hgat")
    whole = profiler.embed()
    monkeypatch.setattr("hetprof.fitted._USERS_PER_CHUNK", 250)
    assert [len(chunk) for chunk in profiler.predict_chunks()] == [200] * 3
    np.testing.assert_allclose(profiler.embed().iloc[:, 1:], whole.iloc[:, 1:], atol=1e-5)
