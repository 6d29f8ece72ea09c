import shutil
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

import hetprof
from hetprof import InputError, storage
from hetprof.datasets import planted
from tests.samples import rich_tables


def in_days(events, count=3):
    """The first part, and then some later ones that cut through sessions."""
    events = events.sort_values("timestamp")
    cuts = [0, *range(len(events) - 100 * count, len(events) + 1, 100)]
    return [events[start:stop] for start, stop in pairwise(cuts)]


@pytest.mark.parametrize("sessions", ["session_id", []])
def test_appended_data_is_what_preparing_everything_gives(sessions, tmp_path):
    tables = rich_tables()
    events = tables["events"].drop(columns=sessions)
    events = events.assign(amount=events.index * 0.5, channel="channel " + events.index.astype(str).str[0])
    first, *nights = in_days(events)
    nights[1] = nights[1].assign(user_id="new" + nights[1].user_id, event_type="return", channel="phone")
    links = pd.DataFrame({"user_id": ["u0001", "u0002", "u0003"], "other_user_id": ["u0002", "friend", "u0001"]})
    users, items = tables["users"].assign(tenure=range(80)), tables["items"]
    options = {"event_features": ["amount", "channel"], "user_features": "tenure", "word_dimensions": 4}
    hetprof.prepare(first, users[:70], items[:150], tables["locations"], links[:1], **options).save(tmp_path)
    model = hetprof.Profiler("hgat", "group", epochs=1, test_size=0.2).fit(hetprof.Dataset.load(tmp_path))
    hetprof.append(tmp_path, nights[0], users=users[70:])
    hetprof.append(tmp_path, nights[2], items=items[140:], **options)
    hetprof.append(tmp_path, nights[1], links=links[1:])

    together = hetprof.prepare([first, *nights], users, items, tables["locations"], links, **options)
    appended = hetprof.Dataset.load(tmp_path)
    assert appended.fingerprint == together.fingerprint
    pd.testing.assert_frame_equal(appended.labels, together.labels)
    pd.testing.assert_frame_equal(model.predict(appended), model.predict(together), check_exact=True)
    assert not appended.is_built
    refit = [hetprof.Profiler("linear", "group", test_size=0.2).fit(own).predict() for own in (appended, together)]
    pd.testing.assert_frame_equal(*refit, check_exact=True)


@pytest.fixture
def nightly(cli):
    tables = planted(users=60)
    flat = tables["events"].merge(tables["users"][["user_id", "group"]]).merge(tables["items"])
    for number, part in enumerate(in_days(flat.rename(columns={"user_id": "customer"}))):
        part.to_csv(f"day{number}.csv", index=False)
    options = ["--map=user_id=customer", "--label=group", "--attribute=category"]
    cli("prepare", "--events=day0.csv", "--users=day0.csv", "--items=day0.csv", *options)
    return cli


def events_now():
    return hetprof.Dataset.load("hetprof-data").counts()["events"]


def test_a_file_that_is_sent_twice_counts_once(nightly):
    before = events_now()
    assert "Added 100 rows" in nightly("prepare", "--append", "--events=day1.csv").err
    shutil.copy("day1.csv", "resent.csv")
    for name in ("day1.csv", "resent.csv", "day0.csv"):
        assert "nothing new" in nightly("prepare", "--append", f"--events={name}").err
    pd.concat(map(pd.read_csv, ["day2.csv", "day1.csv"])).to_parquet("overlapping.parquet")
    nightly("prepare", "--append", "--events=overlapping.parquet")
    assert events_now() == before + 200


def test_without_times_only_a_copy_counts_once(tmp_path):
    events = planted(users=20)["events"][["user_id", "item_id"]]
    events[:100].to_csv(tmp_path / "day.csv", index=False)
    hetprof.prepare(events).save(tmp_path / "data")
    for _ in range(2):
        hetprof.append(tmp_path / "data", tmp_path / "day.csv")
    assert hetprof.Dataset.load(tmp_path / "data").counts()["events"] == len(events) + 100


def test_an_append_reads_and_writes_none_of_the_stored_rows(nightly, monkeypatch):
    stored = {path: path.stat().st_mtime_ns for path in Path("hetprof-data").glob("store-*/*")}
    opened, mapped = [], storage.folders._mapped
    monkeypatch.setattr(storage.folders, "_mapped", lambda path: opened.append(path) or mapped(path))
    nightly("prepare", "--append", "--events=day1.csv")
    assert {path.name for path in opened if path in stored} == {"state.json"}
    assert all(path.stat().st_mtime_ns == time for path, time in stored.items())


def test_a_run_scores_its_appended_data(nightly):
    nightly("fit", "--model=linear", "--test-size=0.3")
    nightly("prepare", "--append", "--events=day1.csv", "--events=day2.csv", "--events=day3.csv")
    assert "has changed since the fit" in nightly("predict").err
    nightly("predict", "--events=day*.csv", "--out=expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), pd.read_csv("expected.csv"))
    nightly("report")
    assert "has changed since the fit" in Path("hetprof-runs/001-linear/report.html").read_text("utf-8")


def test_a_later_label_replaces_an_earlier_one(nightly):
    hetprof.append("hetprof-data", users=pd.DataFrame({"customer": ["u0001", "u0002"], "Group": ["c", None]}))
    labels = hetprof.Dataset.load("hetprof-data").labels.group
    assert (labels["u0001"], labels["u0002"] in "ab", labels.count()) == ("c", True, 60)


def test_a_refused_or_interrupted_append_changes_nothing(nightly, monkeypatch):
    before, day = events_now(), pd.read_csv("day1.csv", parse_dates=["timestamp"])
    for arguments, message in [
        ({"events": day, "session_gap": "2h"}, "cannot change that"),
        ({"events": day.assign(timestamp=day.timestamp.dt.tz_localize("UTC"))}, "have no zone, and these have one"),
        ({"links": day}, "prepared without links"),
        ({"events": day.drop(columns="item_id")}, "no column 'item_id'"),
        ({}, "needs something to add"),
    ]:
        with pytest.raises(InputError, match=message):
            hetprof.append("hetprof-data", **arguments)
    assert "Prepare it first" in nightly("prepare", "--append", "--events=day1.csv", "--out=new", status=2).err
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(storage.folders, "_replace_texts", lambda *_: 1 / 0)
        hetprof.append("hetprof-data", day)
    assert events_now() == before
    hetprof.append("hetprof-data", day)
    assert events_now() == before + 100
