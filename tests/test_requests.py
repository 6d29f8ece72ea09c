"""What a model cannot read in a request is no evidence, or is refused."""

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from tests.samples import fitted, rich_data, rich_tables


@pytest.mark.parametrize("model", ["hgat", "calendar", "linear"])
def test_events_of_an_unseen_type_change_nothing(model, capsys):
    profiler, events = fitted("event_type", model), planted("event_type")["events"][:96]
    refunds = events.assign(event_type="refund", item_id="i000", timestamp=events.timestamp - pd.Timedelta(hours=3))
    both = pd.concat([events, refunds, refunds[:3].assign(user_id="z")])
    for request in (both, hetprof.prepare(both)):
        predicted = profiler.predict(request)
        pd.testing.assert_frame_equal(predicted[:-1], profiler.predict(events), atol=1e-5)
        assert predicted.group_proba_a.iloc[-1] == pytest.approx(np.exp(profiler.run.predictor.targets.prior[0]))
    assert "99 events are left out, since the model has never seen their type: 'refund'" in capsys.readouterr().err
    assert profiler.predict(refunds[:3]).group_proba_a[0] == predicted.group_proba_a.iloc[-1]


@pytest.mark.parametrize(
    ("signal", "model", "column"),
    [
        ("hour", "auto", "timestamp"),
        ("hour", "linear", "timestamp"),
        ("place", "calendar", "location_id"),
        ("event_type", "hgat", "event_type"),
    ],
)
def test_a_request_without_a_column_that_the_model_relies_on_is_refused(signal, model, column):
    events = planted(signal)["events"][:240].drop(columns=column)
    for request in (events, hetprof.prepare(events)):
        with pytest.raises(hetprof.InputError, match=f"no {column}, and the model relies on it for group"):
            fitted(signal, model).predict(request)


def test_dates_are_refused_where_the_model_relies_on_the_hour():
    events = planted("hour")["events"][:240]
    with pytest.raises(hetprof.InputError, match="no time of day"):
        fitted("hour", "linear").predict(events.assign(timestamp=events.timestamp.dt.date))


def test_a_column_that_the_model_hardly_uses_may_be_missing():
    tables = planted("items")
    predicted = fitted("items", "auto").predict(tables["events"][["user_id", "item_id"]])
    assert (predicted.group == tables["users"].group).mean() > 0.95


def test_prepared_data_is_read_as_the_runs_own_was():
    events = rich_tables()["events"]
    plain = events.drop(columns=["event_type", "weight", "session_id"])
    profiler = hetprof.Profiler("calendar", "group", epochs=2, test_size=0.125).fit(
        hetprof.prepare(plain, rich_data().labels)
    )
    richer = hetprof.prepare(events.assign(session_id=events.user_id), session_gap="3d")
    pd.testing.assert_frame_equal(profiler.predict(richer), profiler.predict(), atol=1e-5)
