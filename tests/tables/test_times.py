import datetime

import pandas as pd
import pytest

from hetprof.errors import InputError
from tests.tables.helpers import frame, read, rejected, request, sessions


def events(times):
    """One user for each time."""
    return pd.DataFrame({"user_id": range(len(times)), "item_id": "a", "timestamp": times})


def local(times, **options):
    return read(events(times), **options).log.session_time.astype(str).tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-11-14 22:13:20",
        "2023-11-14T22:13:20.123456789",
        "2023-11-14 22:13:20,5",
        "2023-11-14T22:13:20Z",
        "2023-11-14T22:13:20.25+05:30",
        "2023-11-14 22:13:20 -0800",
        "2023-11-14 22:13:20+01",
        "2023-11-14 22:13:20 UTC",
        " 2023/11/14 22:13:20 ",
        "2023年11月14日 22:13:20",
        "11/14/2023 10:13:20 PM",
        "11/14/2023, 10:13:20\u202fpm",
        "11/14/23 22:13:20",
        "14/11/2023 22:13:20",
        "14-11-2023 22:13:20",
        "14.11.2023 22:13:20",
        "14-NOV-2023 22:13:20",
        "November 14, 2023 10:13:20 PM",
        "20231114221320",
        "1700000000",
        "1700000000.5",
        "1700000000000",
        1700000000,
        1700000000000.0,
        1700000000000000,
        1700000000000000000,
        pd.Timestamp("2023-11-14 22:13:20"),
        pd.Timestamp("2023-11-14 22:13:20", tz="Asia/Tokyo"),
    ],
)
def test_a_time_keeps_the_clock_that_it_was_written_in(spelling):
    assert local([spelling, None]) == ["2023-11-14T22:13:20", "NaT"]


@pytest.mark.parametrize("date", ["2024-02-01", "01.02.2024", "1 Feb 24", 20240201, datetime.date(2024, 2, 1)])
def test_a_date_alone_is_its_midnight(date):
    assert local([date]) == ["2024-02-01T00:00:00"]


def test_noon_and_midnight_on_a_twelve_hour_clock():
    times = local(["1/13/2024 12:05 AM", "1/13/2024 12:05 PM", "1/13/2024"])
    assert times == ["2024-01-13T00:05:00", "2024-01-13T12:05:00", "2024-01-13T00:00:00"]


def test_one_date_settles_the_order_for_its_column_other_files_and_later_requests():
    assert local(["11/1/2000", "11/13/2000"])[0] == "2000-11-01T00:00:00"
    assert local(["11/1/2000", "13/11/2000"])[0] == "2000-01-11T00:00:00"
    tables = read([events(["11/1/2000"]), events(["11/13/2000"])])
    assert str(tables.log.session_time[0]) == "2000-11-01T00:00:00"
    for later in ["2/3/2001", "02-03-01", "2001-02-03", "3.2.2001", 981158400]:
        assert str(request(tables, events([later])).session_time[0]) == "2001-02-03T00:00:00"
    assert str(request(tables, events(["13/2/2001"])).session_time[0]) == "2001-02-13T00:00:00"


def test_an_ambiguous_file_needs_a_time_format():
    with pytest.raises(InputError, match=r"'11/1/2000' is ambiguous.*--time-format '%d/%m/%Y' or --time-format '%m/%d"):
        local(["1/1/2000", "11/1/2000"])
    with pytest.raises(InputError, match="ambiguous"):
        request(read(events(["2000-11-01"]), time_format="%Y-%m-%d"), events(["01/02/03"]))
    assert local(["11/1/2000"], time_format="%d/%m/%Y") == ["2000-01-11T00:00:00"]
    assert local(["11/1/2000 9:30"], time_format="%m/%d/%Y") == ["2000-11-01T09:30:00"]


def test_a_time_format_covers_other_spellings_and_does_not_bind_later_files():
    apache = {"time_format": "%d/%b/%Y:%H:%M:%S %z"}
    assert local(["10/Oct/2000:13:55:36 -0700"], **apache) == ["2000-10-10T13:55:36"]
    assert local(["10/Oct/2000:13:55:36 -0700"], timezone="UTC", **apache) == ["2000-10-10T20:55:36"]
    assert local(["2000-01-01T00:00Z"], time_format="%Y-%m-%dT%H:%MZ", timezone="Asia/Tokyo") == ["2000-01-01T09:00:00"]
    assert local([60], time_format="unix") == local(["60000"], time_format="unix-ms") == ["1970-01-01T00:01:00"]
    tables = read(events(["11/1/2000"]), time_format="%d/%m/%Y")
    assert str(request(tables, events(["2001-02-03"])).session_time[0]) == "2001-02-03T00:00:00"


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["13/1/2000", "1/13/2000"], {}, "No one date format fits"),
        (["2000-01-13", "1/13/2000"], {}, "No one date format fits"),
        (["1/13/2000"], {"time_format": "%d/%m/%Y"}, "cannot be read.*1/13/2000.*--time-format"),
        ([450.5, 451.5], {}, "cannot be read.*--time-format"),
        (["10:30", "Monday"], {}, "cannot be read.*--time-format"),
        (["2024-01-01 10:00:00 CST"], {}, "cannot be read.*--time-format"),
        (["2024-01-01"], {"time_format": "%Y %Q"}, "not a strptime format"),
        (["2024-01-01 10:00Z", "2024-01-01 10:00"], {}, "others have none.*--source-timezone"),
    ],
)
def test_times_that_fit_no_one_format_are_refused(times, options, message):
    with pytest.raises(InputError, match=message):
        local(times, **options)


def test_a_few_bad_or_empty_times_are_counted_and_their_events_kept():
    tables = read(events(["2024-01-01", "2024-02-30", "soon", "", "NULL"]))
    assert tables.log.session_time.astype(str).tolist() == ["2024-01-01T00:00:00"] + ["NaT"] * 4
    assert rejected(tables) == {
        "kept without a time, since the timestamp cannot be read": 2,
        "kept without a time, since the timestamp is empty": 2,
    }


def test_dates_at_the_ends_of_the_calendar_are_no_times():
    times = ["0001-01-01", "9999-12-31", "2024-01-01", "2024-01-01"]
    assert local(times, source_timezone="America/Lima", timezone="Asia/Tokyo")[:3] == [
        "NaT",
        "NaT",
        "2024-01-01T14:00:00",
    ]


def test_an_instant_goes_to_its_location_then_the_default_zone_then_its_own_clock():
    log = frame("user_id,item_id,location_id a,i,tokyo b,i,elsewhere c,i,").assign(timestamp="2023-12-31T20:00+01:00")
    locations = frame("location_id,timezone tokyo,asia/tokyo elsewhere,")
    tables = read(log, locations=locations, timezone="America/Los_Angeles")
    expected = ["2024-01-01T04:00:00", "2023-12-31T11:00:00", "2023-12-31T11:00:00"]
    assert tables.log.session_time.astype(str).tolist() == expected
    assert request(tables, log).session_time.astype(str).tolist() == expected
    moved = request(tables, log, locations=frame("location_id,timezone elsewhere,UTC"))
    assert moved.session_time.astype(str).tolist() == [expected[0], "2023-12-31T19:00:00", expected[2]]
    assert str(read(log, locations=locations).log.session_time[1]) == "2023-12-31T20:00:00"


def test_a_time_without_a_zone_is_local_unless_its_zone_is_named():
    assert local(["2024-01-01 02:00"], timezone="America/New_York") == ["2024-01-01T02:00:00"]
    assert local(["2024-01-01 02:00"], source_timezone="Asia/Tokyo") == ["2024-01-01T02:00:00"]
    assert local(["2024-01-01 02:00", "2024-07-01 02:00Z"], source_timezone="UTC", timezone="America/New_York") == [
        "2023-12-31T21:00:00",
        "2024-06-30T22:00:00",
    ]


def test_times_that_a_clock_change_skips_or_repeats():
    times = local(["2024-03-10 02:30", "2024-11-03 01:30"], source_timezone="America/New_York", timezone="UTC")
    assert times == ["2024-03-10T07:30:00", "2024-11-03T05:30:00"]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("2024-03-10 01:50", "2024-03-10 03:05", 1),  # 15 minutes, as the clocks go forward
        ("2024-11-03 01:10-04:00", "2024-11-03 01:15-05:00", 2),  # 65 minutes, as they go back
        ("2024-11-03 01:50-04:00", "2024-11-03 01:05-05:00", 1),
        ("2023-12-31 23:50", "2024-01-01 00:10", 1),
    ],
)
def test_pauses_are_measured_between_true_instants(first, second, count):
    log = events([second, first]).assign(user_id="u")
    own = sessions(read(log, source_timezone="America/New_York", timezone="America/New_York").log)["u"]
    assert (len(own), own[0][0]) == (count, first[:16].replace(" ", "T") + ":00")


@pytest.mark.parametrize(
    ("text", "time_format", "utc"),
    [
        ("13-03-2024 10:15:00Z", "%d-%m-%Y %H:%M:%SZ", "10:15"),
        ("13-03-2024 10:15:00 UTC", "%d-%m-%Y %H:%M:%S UTC", "10:15"),
        ("13-03-2024 10:15:00+05", "%d-%m-%Y %H:%M:%S%z", "05:15"),
        ("13-03-2024 10:15:00-03:30", "%d-%m-%Y %H:%M:%S%z", "13:45"),
        ("13-03-2024 10:15:00+01:00", "%d-%m-%Y %H:%M:%S+01:00", "09:15"),
        ("13-03-2024 10:15:00 EST", "%d-%m-%Y %H:%M:%S %Z", "15:15"),
        ("13-03-2024 10:15:00 PDT", "%d-%m-%Y %H:%M:%S %Z", "17:15"),
        ("13-03-2024 10:15:00 Asia/Tokyo", "%d-%m-%Y %H:%M:%S %Z", "01:15"),
        ("10:15:00 +0200 13-03-2024", "%H:%M:%S %z %d-%m-%Y", "08:15"),
        ("Wed Mar 13 10:15:00 CET 2024", "%a %b %d %H:%M:%S %Z %Y", "09:15"),
        ("Wed Mar 13 2024 10:15:00 GMT-0600 (CST)", "%a %b %d %Y %H:%M:%S GMT%z (%Z)", "16:15"),
    ],
)
def test_a_zone_in_a_given_format_keeps_the_clock_and_fixes_the_instant(text, time_format, utc):
    assert local([text], time_format=time_format) == ["2024-03-13T10:15:00"]
    assert local([text], time_format=time_format, timezone="UTC") == [f"2024-03-13T{utc}:00"]


def test_a_zone_name_that_fits_several_places_needs_the_source_zone():
    options = {"time_format": "%Y-%m-%d %H:%M %Z", "timezone": "UTC"}
    with pytest.raises(InputError, match=r"'IST'.*--source-timezone"):
        local(["2024-03-13 10:15 IST"], **options)
    assert local(["2024-03-13 10:15 IST"], source_timezone="Asia/Kolkata", **options) == ["2024-03-13T04:45:00"]
