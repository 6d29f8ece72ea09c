import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hetprof.errors import InputError
from hetprof.tables import Schema, check_output_path, read_labels, write_table

IDS = ["=1+1", "@sum", "+cmd", "-x", "'=1", "'-5", "'quoted", "-5", "007", 'a,"b"\tc', "é"]
TABLE = pd.DataFrame({"user_id": IDS, "=class": pd.Categorical(["-a"] * len(IDS)), "p": np.float32(-0.25)})
NAMES = ["t.csv", "t.tsv", "t.csv.gz", "t.jsonl", "t.parquet", "T.XLSX"]


@pytest.mark.parametrize("name", NAMES)
def test_chunks_are_read_back_as_one_table_with_the_same_ids(name, tmp_path):
    write_table([TABLE[:3], TABLE[3:3], TABLE[3:]], tmp_path / "new" / name)
    table = read_labels(tmp_path / "new" / name, Schema())
    assert table.to_dict("index") == {user: {"=class": "-a", "p": "-0.25"} for user in IDS}


def test_no_cell_is_a_formula_and_ordinary_ids_are_unchanged(tmp_path):
    write_table([TABLE], tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8").splitlines()))
    assert rows[:2] == [["user_id", "'=class", "p"], ["'=1+1", "-a", "-0.25"]]
    assert [row[0] for row in rows[2:]] == ["'@sum", "'+cmd", "-x", "''=1", "''-5", *IDS[6:]]
    write_table([TABLE], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_leaves_the_previous_file_and_nothing_else(name, tmp_path):
    def failing():
        yield TABLE
        raise OSError("No space left on device")

    (tmp_path / name).write_text("previous")
    with pytest.raises(OSError, match="No space"):
        write_table(failing(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_a_table_that_a_sheet_cannot_hold_is_refused(tmp_path):
    for table in (pd.DataFrame({"n": range(2**20)}), pd.DataFrame({"text": ["\x01"]})):
        with pytest.raises(InputError, match=r"Write \.csv or \.parquet"):
            write_table([table], tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "is a folder"), ("t.txt", "must end in"), ("t.parquet.gz", "must end in"), ("file/t.csv", "not a folder")],
)
def test_an_unusable_output_path_is_refused(name, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_output_path(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cell"),
    [("-Kx3a", "-Kx3a"), ("-a_b-9", "-a_b-9"), ("-2+3", "'-2+3"), ("-SUM(A1)", "'-SUM(A1)"), ("-a\n", '"\'-a\n"')],
)
def test_one_word_is_written_as_it_is_and_whatever_could_compute_is_escaped(text, cell, tmp_path):
    write_table([pd.DataFrame({"user_id": [text]})], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == f"user_id\n{cell}\n"


def test_a_sheet_keeps_booleans_and_every_digit_of_a_long_id(tmp_path):
    write_table([pd.DataFrame({"user_id": [2**60 + 1], "member": pd.array([True])})], tmp_path / "t.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1] == (str(2**60 + 1), True)
