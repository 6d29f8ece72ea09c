import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from tests.samples import fitted, planted_data, rich_data, score


def patterns_of(profiler):
    return {column.rsplit("_", 1)[0] for column in profiler.embed(patterns=True).columns[1:]} - {"embedding"}


def quick(model, data, **settings):
    return hetprof.Profiler(model, "group", epochs=1, settings={"refit": False} | settings, test_size=0.125).fit(data)


def test_patterns_come_apart():
    profiler = quick("calendar", rich_data())
    assert patterns_of(profiler) == {"hourly", "weekly", "weekday", "spatial"}
    vectors = profiler.embed(patterns=True)
    np.testing.assert_array_equal(vectors.filter(like="hourly_"), vectors.filter(like="embedding_").iloc[:, :32])
    assert patterns_of(quick("calendar-attn", rich_data())) == {"spatial_hourly", "spatial_weekly", "spatial_weekday"}


def test_units_are_a_setting_and_a_new_one_is_one_function():
    @hetprof.time_unit(period=2)
    def weekend(times):
        return times.day_of_week >= 5

    profiler = quick("calendar", rich_data(), time_units="month,part_of_day,weekend", spatial=False)
    assert patterns_of(profiler) == {"monthly", "part_of_day", "weekend"}
    with pytest.raises(hetprof.InputError, match=r"time unit 'hours'\. Did you mean 'hour'"):
        quick("calendar", rich_data(), time_units=["hours"])


def test_a_pattern_that_is_switched_off_is_not_seen():
    settings = {"time_units": ["week", "weekday"], "refit": False}
    profiler = hetprof.Profiler("calendar", "group", epochs=5, test_size=0.5, settings=settings)
    assert score(profiler.fit(planted_data("hour"))) < 0.62


@pytest.mark.parametrize(
    ("model", "expected"),
    [("calendar", {"weekly", "weekday"}), ("calendar-attn", {"spatial_weekly", "spatial_weekday"})],
)
def test_a_log_of_dates_without_locations(model, expected, capsys):
    tables = planted("items", users=60)
    events = tables["events"].drop(columns="location_id").assign(timestamp=lambda e: e.timestamp.dt.floor("D"))
    assert patterns_of(quick(model, hetprof.prepare(events, tables["users"]))) == expected
    assert "do not vary in this log: hour, place." in capsys.readouterr().err


def test_timestamps_are_needed_to_fit_and_to_predict():
    tables = planted("items", users=60)
    events = tables["events"].drop(columns="timestamp")
    with pytest.raises(hetprof.InputError, match="needs timestamps"):
        quick("calendar", hetprof.prepare(events, tables["users"]))
    with pytest.raises(hetprof.InputError, match="needs timestamps"):
        fitted("hour", "calendar").predict(events)


def test_a_very_long_history_is_sampled_in_training_and_cut_to_the_latest_at_prediction():
    count = 100_000
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(count), unit="min")
    events = pd.DataFrame(
        {"user_id": "u", "item_id": "i001", "timestamp": times, "session_id": np.arange(count) // 100}
    )
    profiler = fitted("hour", "calendar")
    network, graph = profiler.run.predictor.model.network, hetprof.prepare(events).behaviour
    request, settings = profiler.run.behaviour.adapt(graph.log), network.settings
    latest, sampled = (network.sample(request, np.array([0]), rng).calendar for rng in (None, np.random.default_rng(0)))
    for blocks in (latest, sampled):
        assert blocks[-3].num_edges() == settings.max_sessions * settings.max_session_events
    starts = [sorted(blocks[-3].dstnodes["session"].data["time"].tolist()) for blocks in (latest, sampled)]
    assert pd.to_datetime(starts[0], unit="s").tolist() == times[::100][-settings.max_sessions :].tolist()
    assert starts[1][0] < starts[0][0]


@pytest.mark.parametrize("model", ["calendar", "trees", "auto"])
def test_a_user_without_times_among_others_gets_no_evidence_from_them(model):
    events = planted("hour")["events"]
    untimed = events.user_id >= "u0300"
    predicted = fitted("hour", model).predict(events.assign(timestamp=events.timestamp.mask(untimed)))
    assert predicted.group_proba_a[300:].mean() == pytest.approx(0.5, abs=0.1)
    assert (predicted.group[:300] == planted("hour")["users"].group[:300]).mean() > 0.95
