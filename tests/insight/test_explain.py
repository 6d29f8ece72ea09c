import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from hetprof.insight import explain
from tests.samples import fitted

USERS = [f"u{n:04}" for n in range(6)]
PLANTED_ITEMS = {f"i{n:03}" for n in range(10)}


@pytest.mark.parametrize(
    ("signal", "model", "values"),
    [
        ("items", "hgat", PLANTED_ITEMS),
        ("items", "linear", PLANTED_ITEMS),
        ("items", "auto", PLANTED_ITEMS),
        ("words", "hgat", {"velvet", "granite"}),
        ("hour", "calendar", {"09:00", "21:00"}),
        ("weekday", "calendar-attn", {"Tuesday", "Saturday"}),
        ("place", "calendar", {"p0", "p1"}),
    ],
)
def test_the_planted_signal_comes_out_on_top(signal, model, values):
    best = pd.concat([fitted(signal, model).explain(user, top=1) for user in USERS])
    assert (best.value.isin(values) & (best.effect > 0)).sum() >= len(USERS) - 1


@pytest.mark.parametrize("model", ["hgat", "calendar", "auto"])
def test_removing_top_evidence_moves_the_prediction_more_than_random_evidence(model):
    profiler, events, rng = fitted("items", model), planted("items")["events"], np.random.default_rng(0)
    moves = []
    for user in USERS:
        history, ranked = events[events.user_id == user], profiler.explain(user, top=100).query("kind == 'item'")

        def probability(removed, history=history, ranked=ranked):
            return profiler.predict(history[~history.item_id.isin(removed)])[
                f"group_proba_{ranked.prediction.iloc[0]}"
            ][0]

        whole = probability([])
        assert whole - probability(ranked.value[:1]) == pytest.approx(ranked.effect.iloc[0], abs=1e-5)
        moves.append([abs(whole - probability(r)) for r in (ranked.value[:3], rng.choice(history.item_id.unique(), 3))])
    top, random = np.mean(moves, axis=0)
    assert top > 3 * random


def test_effects_are_exact_for_a_new_user_with_unseen_items():
    profiler, events = (
        fitted("items", "hgat"),
        pd.DataFrame({"user_id": "new", "item_id": ["a", "i001", "i050", "i120"]}),
    )
    row = profiler.explain("new", events, top=100).query("value == 'i050'").iloc[0]
    without = profiler.predict(events[events.item_id != "i050"])[f"group_proba_{row.prediction}"][0]
    assert row.effect == pytest.approx(row.probability - without, rel=0.01)


def test_a_long_history_is_searched_by_groups(monkeypatch):
    monkeypatch.setattr(explain, "_EVENTS_PER_KIND", 1)
    events = pd.DataFrame({"user_id": "new", "item_id": [f"i{n:03}" for n in [2, 2, 2, *range(10, 200)]]})
    assert fitted("items", "linear").explain("new", events).query("kind == 'item'").value.iloc[0] == "i002"


def test_attention_is_shown_where_the_model_has_it():
    hgat = fitted("items", "hgat").explain("u0001", top=1000).dropna(subset="attention").groupby("kind").attention.sum()
    assert hgat[["item", "word"]].tolist() == pytest.approx([1, 1], abs=0.1)
    assert "hour" not in hgat
    assert fitted("weekday", "calendar-attn").explain("u0001", top=1).attention.between(0.05, 1).all()
    assert fitted("items", "linear").explain("u0001").attention.isna().all()


def test_a_user_without_events_is_an_error():
    with pytest.raises(hetprof.InputError, match="no events of user 'nobody'"):
        fitted("items", "hgat").explain("nobody")
