"""Event and user features, and time counted back from the as-of date."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from hetprof.graph.summary import summarise
from tests.samples import score

MODELS = ["auto", "hgat", "calendar", "trees", "ridge-stack", "linear"]


@cache
def tables_with(signal):
    """A log that says nothing, but for one feature."""
    tables = planted("none", users=500)
    events, users = tables["events"], tables["users"][["user_id", "group"]].copy()
    rng = np.random.default_rng(1)
    in_b = (events.user_id.map(users.set_index("user_id").group) == "b").to_numpy()
    item = events.item_id.str[1:].astype(int).to_numpy()
    if signal == "slower":  # 15% longer on any route, where routes differ a hundredfold
        events["value"] = np.exp(item % 10 / 2 + 0.15 * in_b + rng.normal(0, 0.1, len(events)))
    if signal == "taste":  # both rate as high on the whole, but not the same things
        events["value"] = np.where((item % 4 < 2) == in_b, 1, -1) + rng.normal(0, 0.5, len(events))
    if signal == "device":
        events["value"] = np.where(rng.random(len(events)) < 0.3 + 0.4 * in_b, "Phone", "desk")
    if signal == "region":
        users["value"] = np.where((users.group == "b") ^ (rng.random(len(users)) < 0.05), "north", "south")
    if signal == "lapsed":
        events = events.assign(timestamp=events.timestamp - pd.to_timedelta(70 * in_b, unit="D"))
    return {"events": events, "users": users, "items": tables["items"].drop(columns="title")}


@cache
def data_with(signal):
    option = {"region": {"user_features": "value"}, "lapsed": {}}.get(signal, {"event_features": "value"})
    return hetprof.prepare(**tables_with(signal), **option)


@cache
def fitted_on(signal, model):
    return hetprof.Profiler(model, test_size=0.3, settings={"refit": False}).fit(data_with(signal))


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize("signal", ["slower", "device", "region", "lapsed"])
def test_every_model_reads_features_and_recency(signal, model):
    assert score(fitted_on(signal, model)) > 0.88


@pytest.mark.parametrize("model", ["hgat", "trees", "ridge-stack"])
def test_signed_ratings_of_the_same_items_tell_users_apart(model):
    assert score(fitted_on("taste", model)) > 0.88


def test_a_value_is_also_relative_to_what_is_usual_for_its_item():
    data = data_with("slower")
    values, items = data.behaviour.features.event_values["value"], data.behaviour.log.event_item
    assert np.corrcoef(values.scaled, items % 10)[0, 1] > 0.99
    assert abs(pd.Series(values.relative).groupby(items % 10).median()).max() < 0.4
    edges = data.graph.edges["in_session"].data
    np.testing.assert_array_equal(edges["relative"][:, 0], values.relative)


@pytest.mark.parametrize("model", ["hgat", "calendar", "trees", "ridge-stack"])
@pytest.mark.parametrize("signal", ["slower", "device", "region"])
def test_a_stored_run_gives_one_answer_by_events_or_by_data(signal, model, tmp_path):
    fitted_on(signal, model).save(tmp_path / "run")
    profiler, tables = hetprof.load(tmp_path / "run"), tables_with(signal)
    events = tables["events"][tables["events"].user_id < "u0004"].sample(frac=1, random_state=0)
    events.to_csv(tmp_path / "events.csv", index=False)
    option = {"user_features" if signal == "region" else "event_features": "value"}
    prepared = hetprof.prepare(events, tables["users"][:4], **option)
    features = tables["users"][:4] if signal == "region" else None
    for predicted in (profiler.predict(tmp_path / "events.csv", users=features), profiler.predict(prepared)):
        pd.testing.assert_frame_equal(predicted, fitted_on(signal, model).predict()[:4], atol=1e-5)


@pytest.mark.parametrize("model", ["auto", "hgat", "trees"])
def test_a_user_with_only_features_gets_a_prediction_and_an_explanation(model, cli):
    fitted_on("region", model).save("run")
    pd.DataFrame({"user_id": ["n", "s"], "value": ["NORTH", "south"]}).to_csv("new.csv", index=False)
    cli("predict", "run", "--users", "new.csv")
    assert pd.read_csv("predictions.csv").group.tolist() == ["b", "a"]
    explained = [cli("explain", "run", "--users", "new.csv", "--user", user).out for user in "ns"]
    assert "user feature" in "".join(explained)


def test_labelled_users_with_only_features_are_learned_from():
    tables = tables_with("region")
    data = hetprof.prepare(tables["events"][:240], tables["users"], user_features="value")
    profiler = hetprof.Profiler("trees", test_size=0.3).fit(data)
    assert len(profiler.predict()) == 500 and score(profiler) > 0.88


def test_a_new_user_with_only_links_gets_a_prediction():
    tables = planted("links", users=200)
    profiler = hetprof.Profiler("hgat", "group", settings={"refit": False}, test_size=0.125).fit(
        hetprof.prepare(**tables, word_dimensions=4)
    )
    friends = tables["links"].merge(tables["users"]).groupby("group").head(6)
    predicted = profiler.predict(links=friends.assign(user_id="new-" + friends.group)[["user_id", "other_user_id"]])
    assert predicted[["user_id", "group"]].to_numpy().tolist() == [["new-a", "a"], ["new-b", "b"]]


@pytest.mark.parametrize(("signal", "message"), [("slower", "no value, and"), ("region", "no user features.*--users")])
def test_a_request_without_a_feature_that_the_model_relies_on_is_refused(signal, message):
    events = tables_with(signal)["events"][:48].drop(columns="value", errors="ignore")
    with pytest.raises(hetprof.InputError, match=message):
        fitted_on(signal, "trees").predict(events.assign(user_id="new"))


def test_an_event_feature_is_a_piece_of_evidence():
    best = pd.concat([fitted_on("slower", "trees").explain(f"u{n:04}", top=1) for n in range(6)])
    assert (best.kind + " " + best.value == "event feature value").sum() >= 4


def test_a_label_cannot_be_a_feature():
    tables = tables_with("region")
    flat = tables["events"].merge(tables["users"])
    for options in ({"user_features": "group"}, {"event_features": "group"}):
        with pytest.raises(hetprof.InputError, match="'group' is a label, so it cannot be a feature"):
            hetprof.prepare(flat, flat, labels="group", **options)
    with pytest.raises(hetprof.InputError, match="'value' is one of the model's inputs"):
        data_with("region").with_labels(tables["users"], labels="value")
    copies = {"user_features": (tables["events"], tables["users"].assign(value=tables["users"].group))}
    copies["event_features"] = (flat.assign(value=flat.group), tables["users"][["user_id", "group"]])
    for option, (events, users) in copies.items():
        with pytest.raises(hetprof.InputError, match="'group' has the same values as the column 'value'"):
            hetprof.Profiler("majority", test_size=0.125).fit(hetprof.prepare(events, users, **{option: "value"}))


def test_kinds_of_features_and_the_options_for_unused_columns():
    columns = {"rating": [1, 5], "refund": ["-1,200.50", "NULL"], "store_id": [7, 8], "zone": ["007", "010"]}
    columns |= {"took": pd.to_timedelta([90, 30], unit="s"), "since": ["1970-01-11", None], "size": [38, 40]}
    events = pd.DataFrame({"user_id": ["u", "v"], "item_id": "i", "gift note": "x"} | columns)
    data = hetprof.prepare(events, event_features=[*list(columns)[:-1], "size:category"])
    expected = {"rating": [1, 5], "refund": [-1200.5, None], "store_id": ["7", "8"], "zone": ["007", "010"]}
    expected |= {"took": [90, 30], "since": [10, None], "size": ["38", "40"]}
    assert data.event_table().select(list(columns)).to_pydict() == expected
    assert "not used: gift note (to use it: --event-feature 'gift note')" in data.schema.describe()


def test_the_summary_counts_back_from_the_as_of_date():
    days = ["2024-01-01 12:00", "2024-01-11 12:00", "2024-01-31 12:00", "2024-03-01 12:00"]
    events = pd.DataFrame({"user_id": "u", "item_id": "i", "timestamp": days, "amount": [10, -4, 30, 99]})
    data = hetprof.prepare(events, event_features="amount", as_of="2024-02-05T12:00")
    expected = {"total events": 3, "days since last": 5, "days since first": 35, "gap mean": 15, "last gap": 20}
    expected |= {"total amount": 36, "total amount in 30 days": 26, "share of negative amount": 1 / 3}
    assert summarise(data.behaviour, np.array([0])).loc[0, list(expected)].to_dict() == pytest.approx(expected)
    assert len(data.events) == 3 and "As of 2024-02-05 12:00:00." in data.summary()
    assert len(hetprof.prepare(events, as_of="2024-01-31").events) == 3


def test_a_request_counts_back_from_the_later_date_or_from_the_one_given(capsys):
    profiler, events = fitted_on("lapsed", "trees"), tables_with("lapsed")["events"]
    moved = events.assign(timestamp=events.timestamp + pd.Timedelta(weeks=52))
    assert (profiler.predict(moved).group == profiler.predict().group).mean() > 0.97
    assert f"As of {moved.timestamp.max()}." in capsys.readouterr().err
    cut = profiler.predict(events[events.timestamp < "2024-05-01"], as_of="2024-04-30").set_index("user_id")
    for request in (events, data_with("lapsed"), None):
        predicted = profiler.predict(request, as_of="2024-04-30").set_index("user_id")
        pd.testing.assert_frame_equal(predicted.loc[cut.index], cut, atol=1e-5)


def user_feature(cells, **options):
    users = pd.DataFrame({"user_id": [f"u{n}" for n in range(len(cells))], "x": cells})
    data = hetprof.prepare(users[["user_id"]].assign(item_id="i"), users, user_features="x", **options)
    return data.behaviour.log.user_features["x"].cells().to_pylist()


@pytest.mark.parametrize("refund", ["-1,250.50", "(1,250.50)", "1,250.50-", "($1,250.50)"])
def test_a_refund_is_negative_as_accounts_write_it(refund):
    assert user_feature([refund, "3.25"]) == [-1250.5, 3.25]


DATE_SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d %H:%M", "%d-%b-%Y", "%B %d, %Y"]


@pytest.mark.parametrize("spelling", DATE_SPELLINGS)
def test_a_date_is_its_day_in_any_spelling(spelling):
    dates = pd.to_datetime(["2020-01-14 09:00", "2020-03-02 23:30"])
    assert user_feature([*dates.strftime(spelling), "n/a"]) == [18_275, 18_323, None]


def test_typed_dates_are_days_and_versions_are_not():
    dates = pd.to_datetime(["2020-01-14 09:00", "2020-03-02 23:30"])
    assert user_feature(dates) == user_feature(dates.date) == user_feature(dates.tz_localize("UTC")) == [18_275, 18_323]
    assert user_feature(["4.12.13", "5.1.10"]) == ["4.12.13", "5.1.10"]


def test_ambiguous_dates_of_a_feature_need_their_order():
    with pytest.raises(hetprof.InputError, match="is the day or the month first"):
        user_feature(["01/02/2020", "03/02/2020"])
    assert user_feature(["01/02/2020", "03/02/2020"], time_format="%d/%m/%Y") == [18_293, 18_295]
