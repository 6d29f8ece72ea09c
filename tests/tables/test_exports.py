"""What shops, analytics tools and warehouses write."""

import gzip
import json
import re
import shlex
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hetprof
from hetprof import InputError
from hetprof.graph.tokens import words
from hetprof.tables import Schema, read_tables
from hetprof.training.targets import Target

EVENTS = pd.DataFrame(
    {
        "user_id": [f"u{n % 6}" for n in range(24)],
        "item_id": [f"i{n % 5}" for n in range(24)],
        "timestamp": pd.Timestamp("2024-03-13 08:05:09") + pd.to_timedelta(np.arange(24) * 7, "h"),
        "event_type": ["click", "order"] * 12,
    }
)
CLEAN = read_tables(EVENTS).log.checksum()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(events=EVENTS, users=None, items=None, **options):
    return read_tables(events, users, items, schema=Schema(**options))


def saved(text, name="table.csv", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def labels_of(values, **options):
    users = pd.DataFrame({"user_id": [f"u{n}" for n in range(len(values))], "y": values})
    return read(users=users, **options)


def attribute(name, values, ids=None):
    items = pd.DataFrame({"item_id": ids or [f"i{n}" for n in range(len(values))], name: values})
    return read(items=items).log.items[name].drop_null().to_pylist()


@pytest.mark.parametrize("marker", ["NULL", "null", "\\N", "NaN", "nan", "<NA>"])
def test_a_marker_reads_as_an_empty_cell_does(marker):
    events = EVENTS.assign(session_id=[None, "s1", None] * 8, location_id=["p", None] * 12, device=["a", None, "b"] * 8)
    events.loc[0, "user_id"] = events.loc[1, "item_id"] = events.loc[2, "event_type"] = None
    items = pd.DataFrame({"item_id": ["i0", "i1"], "title": ["tea", None], "brand": [None, "acme"]})
    marked = [saved(own.to_csv(index=False, na_rep=marker), f"{n}.csv") for n, own in enumerate((events, items))]
    expected = read(events, items=items, event_features=["device"]).log.checksum()
    assert read(marked[0], items=marked[1], event_features=["device"]).log.checksum() == expected
    assert marker in read(marked[0], keep=[marker]).log.user_ids.to_pylist()


def test_a_session_id_of_minus_one_is_none():
    assert read(EVENTS.assign(session_id=-1)).log.checksum() == CLEAN


@pytest.mark.parametrize("guest", ["0", "-1", "Anonymous"])
def test_a_guest_id_is_left_out_and_counted_unless_it_is_like_a_user(guest):
    events = pd.concat([EVENTS, EVENTS.assign(user_id=guest)])
    tables = read(events)
    assert (tables.log.checksum(), tables.rejected[0]["count"]) == (CLEAN, 24)
    (option,) = shlex.split(re.search(r"--keep\S+(?=\))", tables.rejected[0]["reason"])[0])
    assert len(read(events, keep=[option.removeprefix("--keep=")]).log.user_ids) == 7
    assert len(read(events[:30]).log.user_ids) == 7


@pytest.mark.parametrize("none", ["NULL", "\\N", "NA", "N/A", "#N/A", "Unknown", "-"])
@pytest.mark.parametrize("real", [["F", "M"], ["31", "45.5"]])
def test_a_placeholder_is_no_label_and_can_be_kept(none, real):
    tables = labels_of([*real, none, none])
    assert (tables.labels.y.dropna().tolist(), tables.rejected[0]["count"]) == (real, 2)
    assert labels_of([*real, none], keep=[none]).labels.y.tolist() == [*real, none]


def test_an_age_of_999_is_a_placeholder_but_an_amount_of_999_is_not():
    ages = list(range(18, 60))
    assert labels_of([*ages, 999, -1]).labels.y.count() == len(ages)
    assert labels_of([5, 120, 700, 999]).labels.y.count() == 4
    assert labels_of([-1, 0, 1]).labels.y.count() == 3
    users = pd.DataFrame({"user_id": ["u0", "u1", "u2", "u3"], "age": [20, 61, 35, 999]})
    users["joined"] = ["2020-01-05", "1970-01-01", "9999-12-31", "2021-02-03"]
    features = read(users=users, user_features=["age", "joined"]).log.user_features
    assert [own.is_known[:4].tolist() for own in features.values()] == [[1, 1, 1, 0], [1, 0, 0, 1]]


@pytest.mark.parametrize(
    "spellings",
    [
        ["Female", "Female.", "FEMALE"],
        ["18-24", "18–24", "18 - 24"],
        ["1", "TRUE", "1.0"],
        ["Café", "Cafe\u0301", "Café\u200b"],
    ],
)
def test_spellings_of_one_label_are_one_class(spellings):
    labels = labels_of([*spellings * 2, spellings[0], "other", "other"]).labels.y
    target = Target.infer("y", None, labels)
    assert target.classes == [spellings[0], "other"]
    assert target.encode(pd.Series(spellings)).tolist() == [0] * 3


def test_unicode_forms_of_an_id_are_one_id():
    users = ["zoë", "zoe\u0308", "\u200bzoë"] * 8
    assert read(EVENTS.assign(user_id=users)).log.user_ids.to_pylist() == ["zoë"]


@pytest.mark.parametrize("ids", [["1.23457E+15", "1.23458E+15"], ["123456789012345000000", "123456789012347000000"]])
def test_ids_that_a_spreadsheet_rounded_are_refused(ids):
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        read(EVENTS.assign(user_id=ids * 12))


def test_overlapping_files_count_once_and_repeats_within_a_file_stay():
    twice = pd.concat([EVENTS, EVENTS[10:12]]).sort_values("timestamp")
    overlapping = [saved(twice[:18].to_csv(), "a.csv"), saved(twice[8:].to_csv(), "b.csv")]
    assert read(overlapping).log.checksum() == read(twice).log.checksum()
    assert read([twice[::2], twice[1::2]]).log.checksum() == read(twice).log.checksum()


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_two_stray_quotes_swallow_nothing(delimiter):
    notes = ["x", '"Heroes', *["x"] * 18, 'Mix 12"', "x", "x", "x"]
    lines = EVENTS.to_csv(sep=delimiter, index=False).splitlines()
    text = "\n".join(line + delimiter + note for line, note in zip(lines, ["note", *notes], strict=True))
    assert read(saved(text)).log.checksum() == CLEAN


def test_backslash_escapes_and_short_rows():
    text = 'item_id,title,brand\ni0,"15\\" sleeve, grey",acme\ni1,tea\ni2\n'
    items = read(items=saved(text)).log.items.to_pylist()[:2]
    assert [list(row.values()) for row in items] == [["i0", '15" sleeve, grey', "acme"], ["i1", "tea", None]]


def test_an_item_on_several_rows_keeps_all_its_tags():
    assert attribute("tag", ["sale", "new", "sale", "eco"], ["i0", "i0", "i0", "i1"]) == ["new|sale", "eco"]


@pytest.mark.parametrize("cell", ["{a,b c}", '{a,"b c"}', '["a", "b c"]', "['a' 'b c']", ["a", None, "b c"]])
def test_a_list_in_a_cell_is_several_tags(cell):
    assert attribute("tags", [cell]) == ["a|b c"]


def test_whole_prices_are_numbers_and_codes_are_not():
    assert attribute("unit_price", [1200, 980]) == [1200.0, 980.0]
    assert sorted(attribute("size", list(range(30)))) == list(map(float, range(30)))
    assert attribute("brand", list(range(30)))[0] == attribute("shelf", [0, 1] * 15)[0] == "0"


def test_money_and_percentages_are_numbers():
    assert attribute("price", ["$70,000", "$1,200", "-$5", "$-5"]) == [70_000, 1_200, -5, -5]
    assert attribute("discount", ["18%", "7 %", "0.25"]) == [0.18, 0.07, 0.25]
    assert Target.infer("y", None, labels_of([f"{n}%" for n in range(1, 32)]).labels.y).mean == pytest.approx(0.16)
    assert Target.infer("y", None, labels_of([f"${n},000" for n in range(1, 32)]).labels.y).mean == 16_000


def test_refunds_are_events_of_their_own_type():
    data = hetprof.prepare(EVENTS.assign(weight=[2, -3, 1] * 8).drop(columns="event_type"))
    assert data.log.event_types == ["event", "event (negative)"]
    assert data.log.event_weight[data.log.event_type == 1].tolist() == [3] * 8
    request = data.reread(data.behaviour, data.schema.model_copy(update={"as_of": "2030-01-01"}))
    assert request.log.event_type.tolist() == data.log.event_type.tolist()


@pytest.mark.parametrize(
    "write",
    [
        lambda times: times.dt.strftime("[%d/%b/%Y:%H:%M:%S -0700]"),
        lambda times: times.dt.strftime("%a, %d %b %Y %H:%M:%S +0100"),
        lambda times: times.dt.strftime("%a, %d %b %Y %H:%M:%S EST"),
        lambda times: times.dt.strftime("%a %b %d %H:%M:%S +0000 %Y"),
        lambda times: times.dt.strftime("%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)"),
        lambda times: (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    ],
)
def test_times_of_servers_and_spreadsheets(write):
    assert read(saved(EVENTS.assign(timestamp=write(EVENTS.timestamp)).to_csv())).log.checksum() == CLEAN


def test_durations_and_day_numbers_keep_their_gaps():
    elapsed = EVENTS.timestamp - EVENTS.timestamp[0]
    gaps = np.diff(read().log.session_time)
    days = EVENTS.assign(timestamp=elapsed / pd.Timedelta(days=1))
    for tables in (read(EVENTS.assign(timestamp=elapsed)), read(days, time_format="days")):
        np.testing.assert_array_equal(np.diff(tables.log.session_time), gaps)
    with pytest.raises(InputError, match="--time-format days"):
        read(days)


@pytest.mark.parametrize("stand_in", ["1970-01-01 00:00:00", "1969-12-31 19:00:00", "9999-12-31 00:00:00"])
def test_a_placeholder_date_is_no_time(stand_in):
    times = EVENTS.timestamp.astype(str).mask(EVENTS.index == 0, stand_in)
    assert np.isnat(read(EVENTS.assign(timestamp=times)).log.session_time).sum() == 1


@pytest.mark.parametrize("offset", [-240, -4, -14_400, "-04:00", "-0400"])
def test_an_offset_column_gives_local_hours(offset):
    in_utc = EVENTS.assign(timestamp=EVENTS.timestamp + pd.Timedelta(hours=4), tz=offset)
    assert read(in_utc, map={"utc_offset": "tz"}).log.checksum() == CLEAN


def test_int96_times_are_instants():
    in_utc = pa.Table.from_pandas(EVENTS.assign(timestamp=EVENTS.timestamp - pd.Timedelta(hours=9)))
    pq.write_table(in_utc, "events.parquet", use_deprecated_int96_timestamps=True)
    assert read("events.parquet", timezone="Asia/Tokyo").log.checksum() == CLEAN


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_folders_as_spark_and_hive_write_them(form):
    for kind, rows in EVENTS.astype(str).groupby("event_type"):
        folder, rows = Path(f"out/event_type={kind}"), rows.drop(columns="event_type")
        written = {"csv": rows.to_csv(index=False).encode(), "parquet": rows.to_parquet()}
        content = written.get(form) or gzip.compress(rows.to_json(orient="records", lines=True).encode())
        for marker in ("_SUCCESS", ".000000_0.crc", "_committed_7", f"part-0.{form}"):
            saved("" if marker.startswith("part") else "{}", folder / marker)
        (folder / "000000_0").write_bytes(content)
    for source in ("out", "out/*/*", sorted(map(str, Path("out").glob("*/*")))):
        assert read(source).log.checksum() == CLEAN
    saved("user_id\nu0\n", "users/gender=F/part-0.csv")
    assert read(users="users").labels.gender.tolist() == ["F"]


def test_a_zip_gives_the_member_that_is_named_like_the_table():
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("export/Events.csv", EVENTS.to_csv())
        archive.writestr("export/users.csv", "user_id,gender\nu0,F\n")
        archive.writestr("__MACOSX/export/._Events.csv", "\0")
        archive.writestr("README.txt", "Thank you")
    tables = read("export.zip", "export.zip")
    assert (tables.log.checksum(), tables.labels.gender.tolist()) == (CLEAN, ["F"])
    with pytest.raises(InputError, match="cannot be read as a zip"):
        read(saved("no archive", "broken.zip"))


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("cp1252", "Crème brûlée"), ("utf-16", "绿茶"), ("cp932", "レディースのシャツ"), ("cp1251", "Зелёный чай")],
)
def test_each_file_has_its_own_encoding_which_is_named(encoding, title, capsys):
    items = saved("item_id,title\n" + "".join(f"i{n},{title}\n" for n in range(5)), "items.csv", encoding)
    users = saved("user_id,drink\n" + "".join(f"u{n},é\n" for n in range(30)), "users.csv")
    for given in (None, encoding):
        tables = read(users=users, items=items, encoding=given)
        assert (tables.log.items["title"][0].as_py(), tables.labels.drink.iloc[0]) == (title, "é")
        assert re.findall(r"(\S+) is read as", capsys.readouterr().err) == ["items.csv"]


@pytest.mark.parametrize("form", ["json", "parquet", "frame"])
def test_nested_fields_and_lists_of_items(form):
    rows = [
        {"who": {"id": "ann"}, "lines": [{"sku": "a", "price": 1.5}, {"sku": "b"}], "extra": {"x": [[1]]}},
        {"who": {"id": "bo"}, "lines": [], "extra": None},
        {"who": {"id": "bo"}, "lines": [{"sku": "c", "price": 4.0}], "extra": None},
    ]
    pq.write_table(pa.Table.from_pylist(rows), "events.parquet")
    lines = saved("\n".join(map(json.dumps, rows)), "events.jsonl")
    source = {"json": lines, "parquet": "events.parquet", "frame": pd.DataFrame(rows)}[form]
    tables = read(source, map={"user_id": "who.id", "item_id": "lines.sku"}, event_features=["lines.price"])
    assert [list(row.values()) for row in tables.events.to_pylist()] == [
        ["ann", "a", 1.5],
        ["ann", "b", None],
        ["bo", "c", 4],
    ]
    with pytest.raises(InputError, match=r"Did you mean 'who\.id'"):
        read(source, map={"user_id": "who", "item_id": "lines.sku"})


def test_columns_that_nobody_asked_for_are_never_fatal(capsys):
    items = {
        "item_id": ["i0", "i1"],
        "size": ["1,234", "2,345"],
        "details": [{"a": 1}, None],
        "photo": [b"\xff", b"\xfe"],
    }
    items["specs"] = pa.array([[("k", "v")], []], pa.map_(pa.string(), pa.string()))
    ids = [f"u{n}" for n in range(12)]
    users = pd.DataFrame({"user_id": ids * 2, "gender": ["F", "M"] * 12, "seen": range(24), "country": "NL"})
    events = pd.concat([EVENTS, EVENTS.assign(user_id=ids * 2)])
    model = hetprof.Profiler("majority", test_size=0).fit(hetprof.prepare(events, users, pa.table(items)))
    assert [target.name for target in model.run.predictor.targets] == ["gender"]
    said = capsys.readouterr().err
    assert all(
        name in said for name in ("details.a, specs", "'size' of the items", "'seen' of the users", "country is left")
    )


def test_labels_and_ids_of_rarer_types():
    bands = pd.cut([30, 50, np.nan], [0, 40, 99])
    pd.DataFrame({"user_id": ["u0", "u1", "u2"], "y": bands}).astype({"y": "interval"}).to_parquet("users.parquet")
    assert labels_of(bands).labels.y.dropna().tolist() == ["(0, 40]", "(40, 99]"]
    assert read(users="users.parquet").labels.y.nunique() == 2
    assert labels_of(pd.PeriodIndex(["2024-01", "2024-02"], freq="M")).labels.y.tolist() == ["2024-01", "2024-02"]
    name = uuid.UUID(int=2**127 + 255)
    for ids, expected in [
        (pa.array([Decimal("101.00")]), "101"),
        (pa.array([name.bytes]), str(name)),
        (pa.array([name.bytes], pa.binary(16)), str(name)),
    ]:
        assert read(pa.table({"user_id": ids, "item_id": ["a"]})).log.user_ids.to_pylist() == [expected]


def test_a_mapped_or_ignored_column_does_not_take_its_default_role():
    assert read(EVENTS.drop(columns="item_id"), map={"item_id": "event_type"}).log.event_types == ["event"]
    assert read(EVENTS.assign(weight="2 kg"), ignore=["Weight"]).log.checksum() == CLEAN
    with pytest.raises(InputError, match="Did you mean 'timestamp'"):
        read(ignore=["timestmp"])


@pytest.mark.parametrize("mapping", [{}, {"user_id": "u0", "item_id": "i0"}])
def test_a_row_of_data_is_never_taken_for_names(mapping):
    with pytest.raises(InputError, match="has no header line") as refusal:
        read(saved(EVENTS.to_csv(index=False, header=False)), map=mapping)
    assert "u0" not in str(refusal.value)


def test_advice_works_when_it_is_pasted(cli):
    saved(EVENTS.rename(columns={"user_id": "the user's id"}).to_csv(index=False))
    advice = re.search(r"Name it with (.*?)\. The columns", cli("prepare", "--events=table.csv", status=2).err)[1]
    assert "6 users" in cli("prepare", "--events=table.csv", *shlex.split(advice)).err


def test_kana_titles_share_their_words():
    relation, _ = words(
        pa.array(["スリムレディースシャツ", "デニムレディースニット", "メンズコート"], pa.large_string())
    )
    shared = (relation.matrix() @ relation.matrix().T).toarray()
    assert shared[0, 1] > 0 == shared[0, 2]


def test_a_total_row_and_a_full_stop_after_a_type_change_nothing():
    events = EVENTS.assign(event_type=["click.", "order", "click", "Order."] * 6)
    tables = read(events, saved("user_id,spend\nu0,3\nu1,#DIV/0!\nTotal,3\n"))
    assert (tables.log.checksum(), tables.labels.spend.dropna().to_dict()) == (CLEAN, {"u0": "3"})
