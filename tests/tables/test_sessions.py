import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hetprof.tables.ties import id_hashes
from tests.tables.helpers import contents, frame, read, request, sessions


def at_minutes(csv):
    events = frame(csv)
    minutes = pd.to_timedelta(pd.to_numeric(events.pop("minute")), "m")
    return events.assign(timestamp=pd.Timestamp("2024-01-01") + minutes)


def test_only_a_pause_longer_than_the_gap_starts_a_session():
    events = at_minutes("user_id,item_id,minute,location_id u,d,61,p u,c,30,p u,b,0,p u,a,0,q v,a,62,")
    assert sessions(read(events).log) == {
        "u": [("2024-01-01T00:00:00", "p", ["b", "a", "c"]), ("2024-01-01T01:01:00", "p", ["d"])],
        "v": [("2024-01-01T01:02:00", None, ["a"])],
    }
    assert [len(read(events, session_gap=gap).log.session_time) for gap in ("90s", "31 min", "0.5h")] == [4, 2, 3]


def test_session_ids_hold_within_a_user_and_events_without_one_go_by_pauses():
    events = at_minutes("user_id,item_id,minute,session_id u,a,5,s1 u,b,600,s1 u,c,1,s2 v,d,5,s1 u,e,2, u,f,3, u,g,50,")
    items = {user: [own for *_, own in rows] for user, rows in sessions(read(events).log).items()}
    assert items == {"u": [["c"], ["e", "f"], ["a", "b"], ["g"]], "v": [["d"]]}


def test_events_without_a_time_come_first_in_a_session_for_each_location():
    events = at_minutes("user_id,item_id,minute,location_id u,a,0,p u,b,,q u,c,,p u,d,,q")
    assert sessions(read(events).log)["u"] == [
        ("NaT", "q", ["b", "d"]),
        ("NaT", "p", ["c"]),
        ("2024-01-01T00:00:00", "p", ["a"]),
    ]
    without_times = events.drop(columns="timestamp")
    assert sessions(read(without_times).log)["u"] == [("NaT", "q", ["b", "d"]), ("NaT", "p", ["c", "a"])]
    by_hash = [str(item) for item in np.array(list("abcd"))[np.argsort(id_hashes(pa.array(list("abcd"))))]]
    assert sessions(read(events[["user_id", "item_id"]]).log)["u"] == [("NaT", None, by_hash)]


def random_tables(seed):
    """Few distinct values, so that there are ties of every kind, and some empty cells."""
    rng = np.random.default_rng(seed)

    def draw(size, **choices):
        return pd.DataFrame({name: rng.choice(np.array(values, object), size) for name, values in choices.items()})

    users, items, places = ([str(number) for number in range(count)] for count in (12, 15, 4))
    times = [f"2024-01-01T0{hour}:{minute}0+0{zone}:00" for hour in range(3) for minute in (0, 2) for zone in (0, 1)]
    events = draw(
        300,
        user_id=users,
        item_id=items,
        timestamp=[*times, None],
        session_id=["1", "2", "10", None],
        location_id=[*places, None],
        event_type=["click", "Click ", "order", None],
        weight=[0.5, 2.0, None],
    )
    return {
        "events": events.drop(
            columns=[name for name in events.columns[2:] if name != "location_id" and rng.random() < 0.3]
        ),
        "users": pd.DataFrame({"user_id": users * 2, "gender": ["F"] * 12 + ["f"] * 12}),
        "items": draw(40, item_id=items, title=["red", "blue", None], price=[1.5, 2.0, None]),
        "locations": draw(5, location_id=places, timezone=["Asia/Tokyo", "America/Lima", None]),
        "links": draw(20, user_id=users, other_user_id=[*users, "99"]),
    }


@pytest.mark.parametrize("seed", range(8))
def test_row_order_and_file_format_change_nothing(seed, tmp_path):
    tables = random_tables(seed)
    expected = read(**tables)
    shuffled = {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}
    assert contents(read(**shuffled)) == contents(expected)

    for name, table in shuffled.items():
        numeric = table.assign(**{column: pd.to_numeric(table[column]) for column in table.filter(regex="_id$")})
        numeric.to_csv(tmp_path / f"{name}.csv", index=False)
        numeric.to_parquet(tmp_path / f"{name}.parquet")
        numeric.to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    for extension in ("csv", "parquet", "jsonl"):
        assert contents(read(**{name: tmp_path / f"{name}.{extension}" for name in tables})) == contents(expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_user_alone_has_the_same_sessions_as_among_others(seed):
    tables = random_tables(seed)
    everyone = read(**tables)
    for user, events in list(tables["events"].groupby("user_id"))[:3]:
        assert sessions(request(everyone, events)) == {user: sessions(everyone.log)[user]}
