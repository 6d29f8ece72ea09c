"""What goes with each class, and the scores and gaps of groups."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import hetprof
from hetprof.datasets import planted
from hetprof.insight import groups, runs
from hetprof.insight.drivers import SHRINKAGE, driver_sample, drivers, rhythm


@cache
def fitted(signal, test_size=0.125):
    tables = planted(signal, users=300)
    data = hetprof.prepare(**tables, word_dimensions=8)
    return hetprof.Profiler("linear", ["group", "spend"], test_size=test_size).fit(data), tables


@pytest.mark.parametrize(
    ("signal", "kind", "of_a", "of_b"),
    [
        ("words", "word", {"velvet"}, {"granite"}),
        ("items", "item", {f"i00{n}" for n in range(5)}, {f"i00{n}" for n in range(5, 10)}),
        ("place", "place", {"p0"}, {"p1"}),
        ("hour", "hour", {"09:00"}, {"21:00"}),
        ("weekday", "weekday", {"Tuesday"}, {"Saturday"}),
    ],
)
def test_planted_things_come_out_on_top(signal, kind, of_a, of_b):
    model, _ = fitted(signal)
    table = pd.concat([drivers(model, "group"), drivers(model, "spend")])
    for label, expected in {"a": of_a, "b": of_b, "lower": of_a, "higher": of_b}.items():
        best = table[table.label == label].sort_values("shift", key=abs, ascending=False).head(len(expected))
        assert set(best.value) == expected
        assert set(best.kind) == {kind}
        assert ((best["shift"] < 0) == (label == "lower")).all()


def test_the_shift_is_the_shrunk_difference_in_mean_probability():
    model, tables = fitted("items")
    row = drivers(model, "group").query("label == 'b' and kind == 'item'").iloc[0]
    probability = model.predict().set_index("user_id").group_proba_b
    owners = tables["events"].query("item_id == @row.value").user_id.unique()
    assert row.users == len(owners)
    difference = probability[owners].mean() - probability.mean()
    assert row["shift"] == pytest.approx(difference * len(owners) / (len(owners) + SHRINKAGE), abs=1e-5)


def test_things_that_few_users_have_are_left_out():
    table = drivers(fitted("words")[0], "group", top=10_000)
    assert table.users.min() >= 5
    assert (table.kind == "item").any()
    assert not table.title.str.contains("velvet|granite").any()  # each of those items has one user


def test_the_heat_map_peaks_at_the_planted_hour_and_weekday():
    by_hour, by_day = rhythm(fitted("hour")[0], "group"), rhythm(fitted("weekday")[0], "group")
    assert [by_hour.loc[label].mean().idxmax() for label in "ab"] == [9, 21]
    assert [by_day.loc[label].mean(axis=1).idxmax() for label in "ab"] == ["Tuesday", "Saturday"]
    events = fitted("hour")[1]["events"]
    users = events.groupby([events.timestamp.dt.day_name(), events.timestamp.dt.hour]).user_id.nunique()
    assert set(by_hour.loc["a"].stack().dropna().index) == set(users[users >= 5].index)


def test_the_sample_is_bounded_and_prefers_users_whose_labels_were_not_learned(monkeypatch):
    monkeypatch.setattr(runs, "_SAMPLE_EVENTS", 1_000)
    monkeypatch.setattr(runs, "_SMALLEST_SAMPLE", 10)
    run = replace(fitted("items", 0.5)[0].run)
    users = driver_sample(run).users
    assert 900 < run.behaviour.event_counts[users].sum() <= 1_000
    assert not np.isin(users, run.learned_from).any()


@pytest.fixture(scope="module")
def held_out():
    """A model, and its held-out users' labels and predictions."""
    model, tables = fitted("items", 0.5)
    both = model.predict().merge(tables["users"], on="user_id", suffixes=("_predicted", ""))
    return model, both.iloc[model.run.assessment.users]


def test_group_scores_and_gaps_match_a_direct_count(held_out):
    model, users = held_out
    table = groups.by_group(model, "tier", "group").set_index("group")
    right = (users.group == users.group_predicted).groupby(users.tier)
    assert table.users.to_dict() == right.size().to_dict()
    assert table.accuracy.to_dict() == pytest.approx(right.mean().to_dict())
    middle = users[users.tier == "middle"]
    assert table.auc["middle"] == pytest.approx(roc_auc_score(middle.group, middle.group_proba_b))

    parity = groups.gaps(model, "tier", "group").set_index("measure").loc["parity"]
    rates = (users.group_predicted == parity.label).groupby(users.tier).mean()
    assert (parity.highest, parity.lowest) == (rates.idxmax(), rates.idxmin())
    assert parity.gap == pytest.approx(rates.max() - rates.min())
    assert parity.gap > parity.by_chance


def test_a_group_whose_members_are_missed_shows_in_the_equal_opportunity_gap():
    tables = planted("items", users=400)
    users = tables["users"].assign(region=np.where(np.arange(400) % 4, "north", "south"))
    # In the south, class b behaves like class a.
    disguised = tables["events"].user_id.isin(users.query("region == 'south' and group == 'b'").user_id)
    swap = {f"i00{n + 5}": f"i00{n}" for n in range(5)}
    events = tables["events"].assign(item_id=lambda e: e.item_id.mask(disguised, e.item_id.replace(swap)))
    model = hetprof.Profiler("linear", ["group"], test_size=0.4).fit(hetprof.prepare(events, users))
    gap = groups.gaps(model, "region").set_index("measure").loc["equal opportunity"]
    assert (gap.label, gap.highest, gap.lowest) == ("b", "north", "south")
    assert gap.gap > 0.7 > gap.by_chance


def test_many_numbers_become_ranges(held_out):
    model, users = held_out
    table = groups.by_group(model, "spend", "group")
    assert len(table) == 4
    assert table.users.sum() == len(users)
    assert table.users.iloc[0] == (users.spend < float(table.group.iloc[0].removeprefix("under "))).sum()


def test_small_groups_are_pooled_and_empty_cells_are_a_group(held_out):
    model, users = held_out
    towns = ["Big", "BIG"] * 10 + ["Four"] * 4 + ["Three"] * 3
    table = groups.by_group(model, "town", users=pd.DataFrame({"user_id": users.user_id[:27], "town": towns}))
    assert dict(zip(table.group, table.users, strict=True)) == {
        "Big": 20,
        groups.SMALL_GROUPS: 7,
        groups.NO_VALUE: len(users) - 27,
    }


def test_activity_levels_show_where_the_unlabelled_users_are():
    tables = planted("items", users=600)
    events, labelled = tables["events"], tables["users"][:400]
    number = events.user_id.str[1:].astype(int)
    events = events[events.groupby("user_id").cumcount() < np.where(number < 400, 3 + number % 22, 2)]
    model = hetprof.Profiler("linear", ["group"], test_size=0.4).fit(hetprof.prepare(events, labelled))
    table = groups.by_activity(model)
    assert table.unlabelled_share.tolist() == [1, 0, 0, 0, 0]
    assert table.held_out_share.sum() == pytest.approx(1)
    assert table.auc.iloc[1] < table.auc.iloc[-1]
