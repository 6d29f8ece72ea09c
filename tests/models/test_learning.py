import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from tests.own_model import OWN_MODEL
from tests.samples import BUILT_IN, fitted, planted_data, score


@pytest.mark.parametrize("model", [*sorted(BUILT_IN.keys() - {"majority"}), OWN_MODEL])
def test_learns_a_planted_signal(model):
    assert score(fitted("items", model)) > 0.9


@pytest.mark.parametrize("model", ["hgat", "calendar", "ridge-stack", "linear"])
def test_stays_at_chance_on_shuffled_labels(model):
    labels = planted("items")["users"]
    labels["group"] = np.random.default_rng(0).permutation(labels.group)
    profiler = hetprof.Profiler(model, "group", test_size=0.5, epochs=8).fit(planted_data("items"), labels)
    assert 0.4 < score(profiler) < 0.6
    assert profiler.predict().group_proba_a.std() < 0.15
    assert "It beats" not in profiler.summary()


@pytest.mark.parametrize("model", ["hgat", "hgcn", "rgcn", "hgt"])
def test_learns_what_only_links_show(model):
    profiler = fitted("links", model)
    assert score(profiler) > 0.9
    assert score(profiler, model="linear") < 0.65


def test_links_of_a_request_reach_reference_users():
    tables, profiler = planted("links"), fitted("links", "hgat")
    friends = tables["links"].merge(tables["users"]).groupby("group").other_user_id.apply(lambda ids: list(ids[:4]))
    links = pd.DataFrame({"user_id": ["new-a", "new-b"], "other_user_id": friends.to_numpy()}).explode("other_user_id")
    events = pd.DataFrame({"user_id": ["new-a", "new-b"], "item_id": "i100"})
    assert profiler.predict(events, links=links).group.tolist() == ["a", "b"]
    known = tables["events"][tables["events"].user_id == "u0001"]
    assert profiler.predict(known).group_proba_a[0] == pytest.approx(profiler.predict().group_proba_a[1], abs=1e-5)


@pytest.mark.parametrize("model", ["hgat", "calendar", "linear"])
def test_learns_what_only_the_event_type_shows(model):
    assert score(fitted("event_type", model)) > 0.9


def test_without_its_event_types_that_log_says_nothing():
    tables = planted("event_type")
    data = hetprof.prepare(tables["events"].drop(columns="event_type"), tables["users"])
    assert score(hetprof.Profiler("hgat", "group", test_size=0.5, epochs=4).fit(data)) < 0.62


def test_a_faint_signal_is_learned_from_few_short_histories():
    assert score(fitted("words", "hgat", epochs=25, strength=0.25)) > 0.95


def test_unseen_items_are_read_by_their_words():
    events = pd.DataFrame({"user_id": ["x", "x", "y", "y"], "item_id": ["n1", "n2", "n3", "n4"]})
    items = pd.DataFrame(
        {"item_id": events.item_id, "title": ["Velvet lamp", "velvet, soft", "GRANITE lamp", "granite"]}
    )
    assert fitted("words", "hgat").predict(events, items=items).group.tolist() == ["a", "b"]


@pytest.mark.parametrize("model", ["calendar", "calendar-attn"])
@pytest.mark.parametrize("signal", ["hour", "weekday", "place", "order", "place_hour"])
def test_calendar_models_learn_from_time_place_and_order(signal, model):
    assert score(fitted(signal, model)) > 0.9


def test_auto_keeps_the_member_that_sees_the_signal():
    profiler = fitted("order", "auto")
    weights = profiler.run.predictor.model.weights
    assert score(profiler) > 0.9
    assert list(weights) == ["calendar"]
    assert "auto blends calendar 100%." in profiler.run.notes and "It dropped ridge-stack" in profiler.run.notes


@pytest.mark.parametrize(
    ("signal", "trained"),
    [("none", []), ("items", []), ("hour", []), ("place_hour", ["calendar"]), ("links", ["hgat"])],
)
def test_auto_trains_a_network_only_for_what_the_other_members_cannot_see(signal, trained):
    profiler = fitted(signal, "auto")
    assert list(dict.fromkeys(epoch["member"] for epoch in profiler.run.history)) == trained
    assert profiler.run.notes.count("It did not train") == 2 - len(trained)
    assert signal == "none" or score(profiler) > 0.9


@pytest.mark.parametrize("settings", [{"members": "trees,hgat"}, {"member_settings": {"hgat": {"width": 8}}}])
def test_auto_trains_a_network_that_is_named(settings):
    profiler = hetprof.Profiler("auto", "group", epochs=1, test_size=0.2, settings=settings)
    assert list(profiler.fit(planted_data("items", users=120)).history_.member) == ["hgat"]


@pytest.mark.parametrize("model", ["auto", "hgat", "hgcn", "gat", "linear", "svm"])
def test_a_log_of_two_columns_with_lonely_users(model):
    tables = planted("items", users=200)
    loners = pd.DataFrame({"user_id": ["lone1", "lone2"], "item_id": ["only1", "only2"]})
    data = hetprof.prepare(pd.concat([tables["events"][["user_id", "item_id"]], loners]), tables["users"])
    profiler = hetprof.Profiler(model, "group", epochs=10, test_size=0.3).fit(data)
    assert profiler.predict().notna().all(axis=None)
    assert score(profiler) > 0.8


def test_a_user_with_friends_and_no_items_is_predicted_from_the_friends():
    tables = planted("links")
    events = tables["events"][tables["events"].user_id > "u0009"]
    data = hetprof.prepare(**tables | {"events": events}, word_dimensions=8)
    predicted = (
        hetprof.Profiler("hgat", "group", epochs=8, settings={"refit": False}, test_size=0.125).fit(data).predict()
    )
    assert (predicted.group[:10] == tables["users"].group[:10]).mean() >= 0.9


@pytest.mark.parametrize("model", ["hgat", "calendar", "linear", "ridge-stack"])
def test_an_unseen_item_counts_as_one_that_nobody_else_had(model):
    tables = planted("words", users=100)
    tables["events"].loc[1::3, "item_id"] = np.where(np.repeat(tables["users"].group, 8) == "a", "i000", "i001")
    profiler = hetprof.Profiler(model, "spend", epochs=3, test_size=0.125).fit(
        hetprof.prepare(tables["events"], tables["users"])
    )
    user = profiler.run.data.user_ids[profiler.run.assessment.users[0]]
    own = tables["events"][tables["events"].user_id == user]
    renamed = own.assign(item_id=own.item_id.where(own.item_id < "i200", "new" + own.item_id))
    assert (renamed.item_id != own.item_id).any()
    pd.testing.assert_frame_equal(profiler.predict(renamed), profiler.predict(own), rtol=1e-5)
