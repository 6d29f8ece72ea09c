"""No choice depends on how ids are spelt."""

import numpy as np
import pandas as pd
import pyarrow as pa

import hetprof
from hetprof.models import views
from hetprof.tables.ties import id_hashes


def assert_fair(numbers, count):
    assert 0.35 < np.mean(numbers) / count < 0.65


def test_a_hash_is_the_same_in_every_release():
    assert id_hashes(pa.array(["", "u1", "é"])).tolist() == [0, 2445674134, 1949955550]


def test_the_last_of_many_events_at_one_time_are_a_fair_sample():
    events = pd.DataFrame({"user_id": "u", "item_id": [f"i{n:04}" for n in range(1000)], "timestamp": "2024-01-01"})
    assert_fair(hetprof.prepare(events).behaviour.log.event_item[-100:], 1000)


def test_so_are_the_last_of_many_sessions_at_one_time():
    ids = [f"{n:04}" for n in range(1000)]
    events = pd.DataFrame({"user_id": "u", "item_id": ids, "session_id": ids, "timestamp": "2024-01-01"})
    assert_fair(hetprof.prepare(events).behaviour.log.event_item[-100:], 1000)


def test_the_cut_to_the_strongest_items_is_a_fair_sample(monkeypatch):
    monkeypatch.setattr("hetprof.models.bags.MAX_ITEMS", 100)
    events = pd.DataFrame({"user_id": ["u", "v"] * 1000, "item_id": [f"i{n // 2:04}" for n in range(2000)]})
    view, _ = views.View("tokens", "item_id").fit(hetprof.prepare(events).behaviour, np.arange(2), 2)
    assert len(view.keys) == 100
    assert_fair(view.keys, 1000)


def test_equally_similar_users_and_the_first_links_are_a_fair_sample():
    events = pd.DataFrame({"user_id": [f"u{n:04}" for n in range(1000)], "item_id": "common"})
    links = pd.DataFrame({"user_id": "u0000", "other_user_id": events.user_id[1:]})
    for data in (hetprof.prepare(events, neighbours=100), hetprof.prepare(events, links=links)):
        assert_fair(data.behaviour.neighbours.sources[:100], 1000)
