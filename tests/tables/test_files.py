"""Files as people save them give what the clean table gives; the rest get a message."""

import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest

from hetprof.errors import InputError
from hetprof.tables import read_labels, source_paths
from tests.tables.helpers import clean_tables, contents, frame, labels, numbering, read, rejected, request, sessions


def text(change=lambda csv: csv, name="t.csv", encoding="utf-8", **options):
    def save(table, folder):
        (folder / name).write_bytes(change(table.to_csv(index=False, **options)).encode(encoding))
        return folder / name

    return save


def method(writer, name, **options):
    def save(table, folder):
        getattr(table, writer)(folder / name, **options)
        return folder / name

    return save


def padded(table, folder):
    return text()(table.map(lambda cell: f" {cell}\u00a0", na_action="ignore"), folder)


def renamed(table, folder):
    names = {"user_id": " User ID", "item_id": "ITEM-ID", "location_id": "locationId", "title": "Title "}
    return text()(table.rename(columns=names), folder)


def several_files(table, folder):
    return [text(sep=";", decimal=",")(table[:1], folder), method("to_parquet", "b.pq")(table[1:], folder)]


def parts(table, folder):
    for row in range(len(table)):
        table[row : row + 1].to_parquet(folder / f"part-{row}.snappy.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def joined_files(table, folder):
    return text(lambda csv: csv + table[1:].to_csv(index=False))(table[:1], folder)


def later_sheet(table, folder):
    with pd.ExcelWriter(folder / "t.xlsx") as workbook:
        pd.DataFrame({"Notes": ["exported on Monday"]}).to_excel(workbook, sheet_name="About", index=False)
        table.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
    return folder / "t.xlsx"


SAVED = {
    "commas": text(),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "tabs": text(sep="\t", name="t.tsv"),
    "pipes": text(sep="|", name="t.txt"),
    "all quoted": text(quoting=1),
    "BOM": text(encoding="utf-8-sig"),
    "CRLF": text(lambda csv: csv.replace("\n", "\r\n")),
    "mixed line ends": text(lambda csv: csv.replace("\n", "\r\n", 2)),
    "blank rows": text(lambda csv: "\n" + csv.replace("\n", "\n\n  \n", 1) + "," * csv.split()[0].count(",") + "\n\n"),
    "title": text(lambda csv: "Export, by user_id; 2024\nsep=,\n\n" + csv),
    "no last line end": text(str.rstrip),
    "odd path": text(name="it's [a] $path'); DROP--.CSV"),
    "padded values": padded,
    "other column spellings": renamed,
    "pandas index": method("to_csv", "t.csv"),
    "gzip": method("to_csv", "t.csv.gz", index=False),
    "JSON Lines": method("to_json", "t.jsonl", orient="records", lines=True),
    "gzipped JSON Lines": method("to_json", "t.jsonl.gz", orient="records", lines=True),
    "JSON array": method("to_json", "t.json", orient="records", indent=2),
    "Parquet": method("to_parquet", "t.parquet"),
    "xlsx": method("to_excel", "t.xlsx", index=False),
    "xlsx with a cover sheet and margins": later_sheet,
    "several files": several_files,
    "files joined end to end": joined_files,
    "folder": parts,
    "glob": lambda table, folder: str(parts(table, folder) / "*"),
    "index as id": lambda table, folder: table.set_index(table.columns[0]),
    "categoricals": lambda table, folder: table.astype("category"),
    "objects": lambda table, folder: table.astype(object),
}


def test_the_clean_tables_have_the_right_values():
    tables = read(**clean_tables())
    log = tables.log
    assert sessions(log) == {
        "#7": [("2024-03-16T10:16:00", "p", ["9223372036854775809"])],
        "007": [("2024-03-13T10:13:00", "p", ["a"]), ("2024-03-14T10:14:00", "q", ["b"])],
        "NA": [("2024-03-15T10:15:00", "p", ["a"])],
        "friend": [],
        "nil": [("2024-03-17T10:17:00", "q", ["b"])],
    }
    assert (log.event_types, log.event_type.tolist()) == (["click", "order"], [0, 0, 1, 0, 1])
    assert log.event_weight.tolist() == [1250.25, 1.5, 2, 0, 3]
    assert log.links.tolist() == [[1, 2], [2, 3]]
    assert log.items.to_pydict() == {
        "item_id": ["9223372036854775809", "a", "b", "c"],
        "title": [None, 'Crème, "fine"; 12" | tin', "two\nlines", "绿茶"],
        "category": [None, "x|y", "0042", None],
        "price": [None, 1999.99, 2, None],
    }
    assert log.locations.to_pylist()[1] == {"location_id": "q", "city": "Lima", "latitude": -12, "longitude": -77}
    assert labels(tables.labels) == {
        "gender": {"007": "F", "NA": "M"},
        "amount": {"#7": "2.25", "007": "7", "NA": "1.5"},
    }
    arrays = ["user_sessions", "session_events", "session_time", "session_location", "event_item", "event_type"]
    assert [str(getattr(log, name).dtype) for name in [*arrays, "event_weight", "links"]] == (
        ["int64", "int64", "datetime64[s]", "int32", "int32", "int16", "float32", "int32"]
    )


@pytest.mark.parametrize("form", SAVED)
def test_every_table_reads_the_same_however_it_was_saved(form, tmp_path):
    clean, saved = read(**clean_tables()), {}
    for name, table in clean_tables().items():
        (tmp_path / name).mkdir()
        saved[name] = SAVED[form](table, tmp_path / name)
    tables = read(**saved)
    assert contents(tables) == contents(clean)
    assert tables.rejected == []
    assert labels(read_labels(saved.pop("users"), clean.schema)) == labels(clean.labels)
    assert numbering(request(clean, **saved)) == numbering(clean.log)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"\xef\xbb\xbf\r\n \r\n", "is empty"),
        ("t.jsonl", b"", "is empty"),
        ("t.csv", b"user_id,item_id\n", "no rows"),
        ("t.csv", b"user_id,item_id\nu,\n", "No row .* has its user_id and item_id"),
        ("t.csv", b"Report\nuser;item_id\nu;a\n", "no column 'user_id'.*Did you mean 'user'.*--map user_id=user"),
        ("t.csv", b"user_id,item_id,item_id\nu,a,b\n", "two columns called 'item_id'"),
        ("t.csv", "user_id,item_id\nu,a\n".encode("utf-16-le"), "not UTF-8.*--encoding"),
        ("t.csv", b'user_id,item_id\nu,a\nu,"b\nv,c\nw,d\n', "quote is not closed.*line 3"),
        ("t.csv", b'user_id,item_id\nu,"b\nc"\n', "runs over several lines"),
        ("t.csv", b"user_id,item_id,weight\nu,a,1,5\nu,b,2,5\nu,c,1\n", "Most rows have more cells"),
        ("t.csv", b"user_id,item_id\nu," + b"a" * 2_100_000, "over 2,000,000 bytes"),
        (
            "t.csv",
            b"user_id,item_id\n" + b"u,a\n" * 200 + b"u," + b"a" * 2_100_000 + b"\nu,a\n",
            "over 2,000,000 bytes",
        ),
        ("t.csv.gz", gzip.compress(b"user_id,item_id\nu,a\n")[:-6], "not a whole gzip file"),
        ("t.jsonl", b'{"user_id": "u", "item_id": "a"}\n{"user_id": "u", "it', "not JSON Lines"),
        ("t.parquet", b"PAR1", "cannot be read as a Parquet file"),
        ("t.xlsx", b"user_id,item_id\nu,a\n", "cannot be read as an xlsx workbook"),
        ("t.xls", b"", "format that is not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_that_names_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_source_must_name_something(tmp_path):
    for source, message in [
        (tmp_path / "*.csv", "no file"),
        (tmp_path, "holds no CSV"),
        ([], "No file"),
        ({}, "not dict"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(encoding, tmp_path):
    (tmp_path / "t.csv").write_text("user_id\titem_id\nZoë\t€5\n", encoding)
    assert sessions(read(tmp_path / "t.csv", encoding=encoding).log) == {"Zoë": [("NaT", None, ["€5"])]}


def test_rows_that_cannot_be_used_are_counted_by_reason(tmp_path, capsys):
    rows = ["u,a,1"] * 5 + ["u,b,", ",a,1", " ,a,1", "v,,1", "w,a,lots", "x,a", "y,a,1,more"]
    (tmp_path / "t.csv").write_text("\n".join(["user_id,item_id,weight", *rows]))
    tables = read(tmp_path / "t.csv")
    assert rejected(tables) == {
        "left out for having no user_id": 2,
        "left out for having no item_id": 1,
        "left out for a weight that is not a number": 1,
        "kept with fewer cells than the header": 1,
        "left out for having more cells than the header": 1,
    }
    assert sessions(tables.log) == {"u": [("NaT", None, list("baaaaa"))], "x": [("NaT", None, ["a"])]}
    assert tables.log.event_weight.tolist() == [1] * 7
    assert json.loads(json.dumps(tables.rejected)) == tables.rejected
    warnings = capsys.readouterr().err
    assert "user_id='w', item_id='a', weight='lots'" in warnings
    assert "line 12: 'x,a'" in warnings


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ('item_id,title\na,12" pizza\nb,9" pie\n', '12" pizza'),
        ('item_id, title\na, "salt, fine"\nb, pie\n', "salt, fine"),
        ('item_id\ttitle\na\t"Heroes" live\nb\t"Low\n', '"Heroes" live'),
    ],
)
def test_quotes_as_people_type_them(content, title, tmp_path):
    (tmp_path / "t.csv").write_text(content)
    tables = read(frame("user_id,item_id u,a"), items=tmp_path / "t.csv")
    assert tables.log.items["title"][0].as_py() == title
    assert len(tables.log.items) == 2


def test_json_keeps_long_ids_late_keys_and_lists(tmp_path):
    lines = [{"item_id": number} for number in range(30_000)] + [{"item_id": 2**70, "a/b's": ["x", "y"]}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, lines)))
    items = read(frame("user_id,item_id u,1"), items=tmp_path / "t.jsonl").log.items
    assert items.drop_null().to_pylist() == [{"item_id": str(2**70), "a/b's": "x|y"}]


def test_a_partitioned_folder_keeps_the_column_in_its_folder_names(tmp_path):
    folder = tmp_path / "run=3"
    frame("user_id,item_id,event_type u,a,click u,b,order").to_parquet(folder, partition_cols=["event_type"])
    tables = read(folder)
    assert tables.log.event_types == ["click", "order"]
    assert tables.schema.unused_columns == {"events": []}


def test_one_workbook_may_hold_a_sheet_for_each_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "all.xlsx") as workbook:
        for name, table in clean_tables().items():
            table.to_excel(workbook, sheet_name=name.title(), index=False)
    assert contents(read(*[tmp_path / "all.xlsx"] * 5)) == contents(read(**clean_tables()))


def test_a_file_that_is_named_twice_is_read_once(tmp_path):
    path = text()(frame("user_id,item_id u,a"), tmp_path)
    assert source_paths([path, tmp_path, str(tmp_path / "*.csv"), pd.DataFrame()]) == [path]
    assert len(read([path, tmp_path]).log.event_item) == 1


def test_sql_in_names_and_values_stays_text(tmp_path):
    sql = "x\"'); DROP TABLE t; --$path"
    path = text()(pd.DataFrame({sql: [sql], "item_id": ["a"]}), tmp_path)
    assert read(path, map={"user_id": sql}).log.user_ids.to_pylist() == [sql]


def test_reading_needs_no_model_library_and_no_zone_or_folder_of_the_machine(tmp_path):
    path = text()(frame("user_id,item_id,timestamp u,a,1700000000"), tmp_path)
    script = (
        "import sys; from hetprof.tables import read_tables; print(read_tables('t.csv').log.session_time[0],"
        "{'torch', 'dgl', 'gensim', 'sklearn'} & set(sys.modules))"
    )
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "TZ": "Asia/Tokyo"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "2023-11-14T22:13:20 set()\n"
    assert list(tmp_path.iterdir()) == [path]
