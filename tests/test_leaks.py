"""A label cannot be an input, whichever way it arrives and whatever it is called."""

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted

TABLES = planted("none", users=60)
STORES = pd.DataFrame({"user_id": TABLES["users"].user_id, "store": ["North", "South", "East"] * 20})
FLAT = TABLES["events"].drop(columns="location_id").merge(STORES)


def test_a_column_of_the_events_file_cannot_come_back_as_a_label(cli):
    FLAT.to_csv("f.csv", index=False)
    cli("prepare", "--events", "f.csv", "--map", "location_id=store")
    for command in ("fit", "compare"):
        assert "'store' is one of the model's inputs" in cli(command, "--users=f.csv", "--label=store", status=2).err


def _as_item_column(name):
    items = FLAT.assign(item_id=FLAT.item_id + FLAT.store)
    return {"events": items.drop(columns="store"), "items": items[["item_id", "store"]].rename(columns={"store": name})}


@pytest.mark.parametrize(
    ("tables", "column"),
    [
        ({"events": FLAT.rename(columns={"store": "location_id"})}, "location_id"),
        ({"events": FLAT.rename(columns={"store": "event_type"})}, "event_type"),
        ({"events": FLAT.assign(item_id=FLAT.store.str.upper())}, "item_id"),
        (_as_item_column("shelf"), "shelf"),
        (_as_item_column("title"), "title"),
        (
            {
                "events": FLAT.assign(location_id=FLAT.user_id),
                "locations": STORES.set_axis(["location_id", "region"], axis=1),
            },
            "region",
        ),
    ],
)
def test_a_copy_under_another_name_is_refused_however_the_labels_arrive(tables, column):
    labels = STORES.rename(columns={"store": "home"})
    labels.loc[0, "home"] = "South"  # an imperfect copy is a copy too
    without, together = (hetprof.prepare(**tables, users=users, word_dimensions=4) for users in (None, labels))
    honest = hetprof.Profiler("majority", test_size=0.125).fit(
        without, labels.assign(home=labels.home.sort_values().to_numpy())
    )
    for learn in (
        lambda: hetprof.Profiler("majority", test_size=0.125).fit(together),
        lambda: hetprof.Profiler("majority", test_size=0.125).fit(without, labels),
        lambda: hetprof.compare(without, ["svm"], users=labels),
        lambda: honest.evaluate(users=labels),
    ):
        with pytest.raises(hetprof.InputError, match=f"'home' has the same values as the column '{column}'"):
            learn()


def test_a_number_that_is_the_events_weight_is_refused():
    spend = TABLES["users"][["user_id", "spend"]]
    data = hetprof.prepare(TABLES["events"].merge(spend).rename(columns={"spend": "weight"}), spend)
    with pytest.raises(hetprof.InputError, match="same values as the column 'weight'"):
        hetprof.Profiler("majority", test_size=0.125).fit(data)


def test_a_recoded_input_is_named(capsys):
    data = hetprof.prepare(
        FLAT, STORES.assign(store=STORES.store.str[0]).rename(columns={"store": "code"}), map={"location_id": "store"}
    )
    hetprof.Profiler("majority", test_size=0.125).fit(data)
    assert "Each value of the label 'code' goes with exactly one value of the column 'store'" in capsys.readouterr().err


def test_a_lopsided_label_is_no_copy_of_a_constant_input():
    labels = STORES.assign(store=np.where(np.arange(60) < 3, 0, 1))
    data = hetprof.prepare(TABLES["events"].assign(weight=1), labels)
    assert hetprof.Profiler("majority", test_size=0).fit(data).predict().store.unique().tolist() == [1]


def test_an_input_may_still_be_a_group_in_the_report(tmp_path):
    data = hetprof.prepare(FLAT, TABLES["users"][["user_id", "group"]], map={"location_id": "store"})
    profiler = hetprof.Profiler("majority", test_size=0.5).fit(data)
    assert "North" in profiler.report(tmp_path / "r.html", ["store"], FLAT).read_text()
