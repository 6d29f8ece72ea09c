"""Light users, later periods and whole segments."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import hetprof
from hetprof import InputError
from hetprof.datasets import planted
from tests.samples import planted_data, write_tables


def strangers(*arguments, **options):
    tables = planted(*arguments, seed=7, **options)
    return (tables[name].assign(user_id="new" + tables[name].user_id) for name in ("events", "users"))


@cache
def of_heavy_users(model):
    data = planted_data("items", users=400, sessions=30, strength=0.2)
    return hetprof.Profiler(model, ["group", "spend"], epochs=4, test_size=0).fit(data)


@pytest.mark.parametrize("model", ["ridge-stack", "trees", "linear", "hgat"])
def test_6_light_users_are_no_worse_off_than_with_the_class_shares(model):
    events, users = strangers(users=1500, sessions=10, strength=0.2)
    for length in (1, 3, 10, 30):
        predicted = of_heavy_users(model).predict(events.groupby("user_id").head(length))
        assert predicted.n_events.eq(length).all()
        assert log_loss(users.group, predicted.group_proba_b) < np.log(2) + 0.005
        assert users.spend.between(predicted.spend_low, predicted.spend_high).mean() > 0.85
    assert log_loss(users.group, predicted.group_proba_b) < 0.6


def test_real_light_users_keep_what_their_lightness_says():
    tables = planted("none", users=600, sessions=10)
    events, users = tables["events"], tables["users"][["user_id"]]
    is_light = np.arange(600) % 4 == 0
    users = users.assign(churn=np.random.default_rng(0).random(600) < np.where(is_light, 0.9, 0.1))
    events = events[~events.user_id.isin(users.user_id[is_light]) | (events.groupby("user_id").cumcount() < 1)]
    predicted = hetprof.Profiler("trees", test_size=0.2).fit(hetprof.prepare(events, users)).predict()
    assert predicted.query("n_events == 1 and not learned_from").filter(like="proba").iloc[:, 1].mean() > 0.75


def test_a_week_that_training_never_saw_adds_nothing():
    model = hetprof.Profiler("calendar", "group", epochs=1, test_size=0).fit(planted_data("items", users=60))
    events, _ = strangers(users=3)
    old = [events.assign(timestamp=events.timestamp - pd.Timedelta(weeks=weeks)) for weeks in (54, 60)]
    network = model.run.predictor.model.network
    for each in old:
        weeks = model.graph(each).nodes["week"].data
        assert not network._identities("week", network.identities[1], weeks).any()


def test_evaluate_never_shows_the_fits_scores_for_new_labels(cli, tmp_path):
    tables = planted(users=100, sessions=4)
    cli("prepare", *write_tables(tables, tmp_path))
    cli("fit", "--model=linear", "--target=group", "--test-size=0")
    tables["users"].assign(group=tables["users"].group.map({"a": "b", "b": "a"})).to_csv("later.csv", index=False)
    assert "--all-users" in cli("evaluate", "--users=later.csv", status=2).err
    assert "--all-users" in cli("evaluate", "--events=events.csv", "--as-of=2024-03-01", status=2).err
    shown = cli("evaluate", "--users=later.csv", "--all-users", "--out=scores.csv").out
    assert "on 100 labelled users" in shown
    assert "predicted share" in shown
    assert "clearly worse than guessing" in shown
    assert pd.read_csv("scores.csv").auc[0] < 0.1


@cache
def with_a_rare_class():
    tables = planted(users=3000, sessions=3, strength=0.3)
    users = tables["users"]
    users = users[(users.group == "a") | (users.index % 6 == 0)]
    events = tables["events"][tables["events"].user_id.isin(users.user_id)]
    return hetprof.Profiler("ridge-stack", "group", test_size=0.4).fit(hetprof.prepare(events, users))


def test_shares_hold_for_a_like_population_and_for_unlike_segments():
    events, users = strangers(users=4000, sessions=3, strength=0.3)
    like = users[(users.group == "a") | (users.index % 6 == 0)]
    row = with_a_rare_class().shares(events[events.user_id.isin(like.user_id)]).iloc[1]
    assert row.share == pytest.approx((like.group == "b").mean(), abs=0.025)
    assert row.share_low < (like.group == "b").mean() < row.share_high < row.share_low + 0.12

    users["region"] = np.where(users.index.isin(like.index[::2]), "North", "South")
    table = with_a_rare_class().shares(events, users, group_by="region")
    assert table.groupby("group").share.sum().tolist() == pytest.approx([1, 1])
    for row in table.itertuples():
        truth = (users.group[users.region == row.group] == row.label).mean()
        assert row.share_low < truth < row.share_high
        assert row.share == pytest.approx(truth, abs=0.08)


def test_shares_count_known_labels_as_they_are(cli, tmp_path):
    tables = planted(users=200, sessions=4)
    users = tables["users"]
    truth = (users.group == "b").groupby(users.tier).mean()
    users.loc[100:, "group"] = None
    cli("prepare", *write_tables(tables, tmp_path))
    cli("fit", "--model=linear", "--target=group", "--target=spend", "--test-size=0.3")
    assert "95% interval" in cli("shares", "--group-by=tier", "--out=shares.csv").out
    table = pd.read_csv("shares.csv").query("label == 'b'").set_index("group")
    assert table.index.tolist() == ["low", "middle", "high"]
    assert (table.users.sum(), table.labelled.sum()) == (200, 100)
    assert truth[table.index].between(table.share_low, table.share_high).all()
    with pytest.raises(InputError, match="predicts only numbers"):
        hetprof.Profiler("majority", "spend", test_size=0).fit(planted_data("items", users=60)).shares()


def with_features(events, users):
    rng = np.random.default_rng(len(events))
    events = events.assign(amount=rng.lognormal(size=len(events)), channel=rng.choice(["web", "app"], len(events)))
    return events, users[["user_id"]].assign(tenure=rng.random(len(users)))


@cache
def of_morning_and_evening_users():
    tables = planted("hour", users=300)
    events, users = with_features(tables["events"], tables["users"])
    users["group"] = tables["users"].group
    data = hetprof.prepare(events, users, event_features=["amount", "channel"], user_features=["tenure"])
    return hetprof.Profiler("linear", test_size=0.125).fit(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e, None),
        (lambda e: e[:24], None),
        (lambda e: e.assign(timestamp=e.timestamp + pd.Timedelta(hours=4)), "about 4 hours later"),
        (lambda e: e[e.timestamp.dt.date == e.timestamp.dt.date.mode()[0]], "cover 1 day"),
        (lambda e: e.assign(timestamp=e.timestamp + pd.Timedelta(weeks=26)), "182 days later"),
        (lambda e: e.assign(timestamp=e.timestamp - pd.Timedelta(weeks=26)), "every user looks lapsed"),
        (lambda e: e.groupby("user_id").head(3), "far less active"),
        (lambda e: e.assign(item_id=e.item_id.where(e.index % 2 == 0, "other")), "Unseen items: 5"),
        (lambda e: e.assign(amount=e.amount * 100), "the median amount per event"),
        (lambda e: e.assign(channel="web"), "the mix of values of channel"),
    ],
)
def test_predict_names_what_has_moved(change, message, capsys):
    model = of_morning_and_evening_users()
    events, users = with_features(*strangers("hour", users=400))
    capsys.readouterr()
    changed = change(events)
    model.predict(changed, users=users[users.user_id.isin(changed.user_id)])
    said = capsys.readouterr().err
    assert message in said if message else "differ" not in said
