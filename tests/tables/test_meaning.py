"""What ids, labels and attributes mean, and how the tables join."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from hetprof.errors import InputError
from hetprof.tables import Schema, read_labels, read_users
from tests.tables.helpers import frame, labels, read, rejected, request, sessions

EVENTS = frame("user_id,item_id 1,a 2,b 3,c")
FLAT = frame("""
    Customer,Product,title,Age~Group,weight,shelf,price
    1,a,tea,young,60,drinks,1.5  1,b,jam,young,60,spreads,2  2,a,Tea~(old),old,70,drinks,1.5  3,a,tea,,80,drinks,1.5
""")
FLAT_MAP = {"user_id": "customer", "item_id": "product"}


def attribute(cells, **options):
    items = pd.DataFrame({"item_id": list("abcdefgh")[: len(cells)], "x": cells})
    return read(EVENTS[:1], items=items, **options).log.items["x"].to_pylist()


@pytest.mark.parametrize("seven", ["7", " 7 ", 7, 7.0, "7.0", np.float32(7), Decimal(7), b"7"])
def test_an_id_is_the_same_in_a_column_of_any_type(seven):
    assert read(pd.DataFrame({"user_id": [seven], "item_id": "a"})).log.user_ids.to_pylist() == ["7"]


def test_ids_are_names_in_byte_order():
    ids = ["007", "1", "1.0", "1.00", "10", "1e3", "7", "NA", "a", "nil", "é"]
    assert read(pd.DataFrame({"user_id": ids[::-1], "item_id": "a"})).log.user_ids.to_pylist() == ids
    others = [uuid.UUID(int=1), 2**70, 4710199010372.0, "x"]
    log = read(pd.DataFrame({"user_id": others, "item_id": 4710199010372.0})).log
    assert log.user_ids.to_pylist() == [str(others[0]), str(2**70), "4710199010372", "x"]
    assert log.items["item_id"].to_pylist() == ["4710199010372"]


def test_ids_that_have_lost_digits_are_not_merged_in_silence():
    with pytest.raises(InputError, match="floating-point"):
        read(pd.DataFrame({"user_id": [1234567890123456789, None], "item_id": "a"}))
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        read(frame("user_id,item_id u,4.7102E+12"))


def test_event_types_ignore_case_spaces_and_unicode_form():
    types = ["Add  to cart", " add\u00a0to CART", "café", "cafe\u0301", "ｃａｆé", None]
    log = read(pd.DataFrame({"user_id": "u", "item_id": "a", "event_type": types})).log
    assert (log.event_types, log.event_type.tolist()) == (["add to cart", "café", "event"], [0, 0, 1, 1, 1, 2])
    with pytest.raises(InputError, match="101 event types; the limit is 100"):
        read(pd.DataFrame({"user_id": "u", "item_id": "a", "event_type": range(101)}))


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr("hetprof.tables.table.MAX_ROWS", 2)
    with pytest.raises(InputError, match="3 rows; the limit is 2"):
        read(EVENTS)


def test_labels_are_trimmed_text_with_one_spelling_for_each_number():
    users = pd.DataFrame(
        {
            "User ID": [3, 1, 2],
            " Sex ": [" F", "f", "Unknown"],
            "spend": ["7,0", "1.234,50", "-1,0"],
            "zip": ["007", "7", None],
            "age": [7.0, 0.1, np.nan],
            "member": [True, False, None],
            "empty": None,
        }
    )
    table = read_labels(users, Schema(missing=["unknown", "-1"]))
    assert (table.index.name, list(table.index)) == ("user_id", ["1", "2", "3"])
    assert list(table) == ["Sex", "spend", "zip", "age", "member"]
    assert labels(table) == {
        "sex": {"1": "f", "3": "F"},
        "spend": {"1": "1234.5", "3": "7"},
        "zip": {"1": "7", "3": "007"},
        "age": {"1": "0.1", "3": "7"},
        "member": {"1": "False", "3": "True"},
    }
    assert read(EVENTS).labels.empty


def test_a_word_that_may_be_a_label_is_a_class_until_it_is_called_missing(capsys):
    assert labels(read_labels(frame("user_id,kids 1,? 2,two"), Schema())) == {"kids": {"1": "?", "2": "two"}}
    assert "--missing '?'" in capsys.readouterr().err


def test_repeated_labels_must_agree():
    assert labels(read_labels(frame("user_id,g 1,f 1,F 1,~F 1,"), Schema())) == {"g": {"1": "F"}}
    with pytest.raises(InputError, match="user '2' has two values of g: 'F' and 'M'"):
        read_labels(frame("user_id,g 1,F 2,M 2,F"), Schema())


def test_a_later_users_file_may_have_other_labels():
    users = frame("user_id,gender,name 1,F,Ann")
    schema = read(EVENTS, users, labels=["GENDER"]).schema
    assert list(read_labels(users, schema)) == ["gender"]
    assert list(read_labels(users, schema, ["Name"])) == ["name"]
    assert list(read_labels(frame("user_id,age,income 1,30,low"), schema)) == ["age", "income"]
    with pytest.raises(InputError, match=r"no column 'gendr'.*Did you mean 'gender'"):
        read_labels(users, schema, ["gendr"])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([12002.0, 7.0, None], {}, ["12002", "7", None]),
        (["12002.0", "007"], {}, ["12002", "007"]),
        ([" a | b|", ["c", "d"], "|"], {}, ["a|b", "c|d", None]),
        ([True, "TRUE", "false"], {}, ["True", "True", "False"]),
        (["1.5", "2", "n/a"], {}, [1.5, 2, None]),
        (["1,5", "1.234", "1 000,25", "−2"], {}, [1.5, 1234, 1000.25, -2]),
        (["$1,234.50", "1,000", "2e3", "３.５"], {}, [1234.5, 1000, 2000, 3.5]),
        (np.array([0.1, np.inf], np.float32), {"attributes": ["x:number"]}, [0.1, None]),
        ([1, 2], {"attributes": ["X:number"]}, [1.0, 2.0]),
        ([1.5, 2], {"attributes": ["x:category"]}, ["1.5", "2"]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2"], {"decimal": ".", "attributes": ["x:number"]}, [1234.0, 2.0]),
        (["1.234", "2"], {"decimal": ",", "attributes": ["x:number"]}, [1234.0, 2.0]),
    ],
)
def test_attributes_are_categories_or_quantities(cells, options, expected):
    assert attribute(cells, **options) == expected


@pytest.mark.parametrize("cells", [["1,234", "2"], ["1,5", "2.5"]])
def test_an_unclear_decimal_mark_is_asked_for(cells):
    with pytest.raises(InputError, match="--decimal"):
        read(EVENTS, items=pd.DataFrame({"item_id": ["a", "b"], "price": cells}), attributes=["price"])


def test_a_stray_word_among_quantities_is_counted():
    tables = read(EVENTS, items=frame("item_id,price a,1.5 b,2 c,3 d,#DIV/0!"))
    assert tables.log.items["price"].to_pylist() == [1.5, 2, 3, None]
    assert rejected(tables) == {"kept without their price, which is not a number": 1}


def test_one_flat_file_serves_as_three_tables_and_no_label_reaches_the_inputs(tmp_path):
    FLAT.to_csv(path := tmp_path / "flat.csv", index=False)
    tables = read(path, path, path, map=FLAT_MAP, labels=["age-group", "weight"], attributes=["shelf", "price"])
    assert labels(tables.labels) == {
        "age group": {"1": "young", "2": "old"},
        "weight": {"1": "60", "2": "70", "3": "80"},
    }
    items = {"item_id": ["a", "b"], "title": ["tea", "jam"], "shelf": ["drinks", "spreads"], "price": [1.5, 2]}
    assert (tables.log.items.to_pydict(), tables.log.event_weight) == (items, None)

    later = request(tables, FLAT)
    assert (later.items.to_pydict(), later.event_weight) == (items, None)
    assert request(tables, EVENTS).items.column_names == ["item_id"]
    assert list(read_labels(path, tables.schema)) == ["Age Group", "weight"]
    with pytest.raises(InputError, match="'shelf' is one of the model's inputs"):
        read_users(path, tables.schema, ["shelf"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name its labels with --label"),
        ({"labels": ["Age Group"]}, "name its attributes with --attribute"),
        ({"labels": ["Age Group"], "attributes": ["age_group:category"]}, "is a label, so it cannot be an attribute"),
        ({"labels": ["Product"], "attributes": ["shelf"]}, "item_id of the events table, so it cannot be a label"),
        ({"labels": ["Age Group"], "attributes": ["shelves"]}, "no column 'shelves'.*Did you mean 'shelf'"),
    ],
)
def test_a_flat_file_needs_its_columns_named_even_as_a_copy(options, message):
    flat = FLAT.drop(columns="title")
    with pytest.raises(InputError, match=message):
        read(flat, flat.copy(), flat.copy(), map=FLAT_MAP, **options)


def test_unnamed_columns_of_a_flat_file_and_columns_named_like_a_label_are_no_attributes():
    assert read(FLAT, items=FLAT, map=FLAT_MAP).log.items.column_names == ["item_id", "title"]
    tables = read(EVENTS, frame("user_id,age 1,old"), frame("item_id,Age,shelf a,old,top"))
    assert tables.log.items.column_names == ["item_id", "shelf"]


def test_the_order_of_attribute_columns_leaves_no_trace():
    items = frame("Shelf,item_id,brand,title top,a,own,tea")
    assert read(EVENTS, items=items).log.items.column_names == ["item_id", "title", "brand", "Shelf"]


def test_equally_common_titles_go_by_their_text():
    items = frame("item_id,title a,zed a,bee a, a, a,")
    assert read(EVENTS, items=items).log.items["title"].to_pylist() == ["bee", None, None]


def test_links_are_undirected_and_distinct():
    tables = read(EVENTS, links=frame("user_id,other_user_id 2,1 1,2 3,0 9,9 3,"))
    assert (tables.log.user_ids.to_pylist(), tables.log.links.tolist()) == (list("0123"), [[0, 1], [3, 2]])
    assert sum(rejected(tables).values()) == 2
    assert request(tables, EVENTS, links=frame("user_id,other_user_id")).links.shape == (2, 0)


@pytest.mark.parametrize(
    "table",
    [
        {"users": "user_id,g 01,F"},
        {"items": "item_id A"},
        {"locations": "location_id q"},
        {"links": "user_id,other_user_id x,y"},
    ],
)
def test_a_join_that_matches_nothing_is_refused(table):
    ((name, csv),) = table.items()
    with pytest.raises(InputError, match=rf"0 of the \d ids in the {name} table match.*--map {name}\."):
        read(EVENTS.assign(location_id="p"), **{name: frame(csv)})


def test_a_join_that_matches_little_is_a_warning(capsys):
    assert len(read(EVENTS, frame("user_id,g 1,F 02,M 03,F")).labels) == 3
    assert "Unmatched in users: '02', '03'; in events: '2', '3'" in capsys.readouterr().err


def test_columns_are_mapped_for_all_tables_or_one_and_later_files_may_use_standard_names():
    mapping = {"user_id": "who", "users.user_id": "id", "items.item_id": "id", "title": "name"}
    tables = read(frame("who,item_id,id 1,a,99"), frame("id,g 1,F"), frame("id,name a,tea"), map=mapping)
    assert (labels(tables.labels), tables.log.items.to_pylist()) == (
        {"g": {"1": "F"}},
        [{"item_id": "a", "title": "tea"}],
    )
    assert tables.schema.describe().splitlines()[:3] == [
        "events     user_id (from who), item_id; not used: id (to use it: --event-feature id)",
        "users      user_id (from id), g (label)",
        "items      item_id (from id), title (from name)",
    ]
    assert request(tables, EVENTS[:1], items=frame("item_id,title a,jam")).items["title"].to_pylist() == ["jam"]


def test_a_request_replays_the_first_reading(capsys):
    tables = read(EVENTS.assign(timestamp="2024-01-01"), items=frame("item_id,price,shelf a,1.5,top"))
    log = request(tables, frame("user_id,item_id,event_type 9,z,order"), items=frame("item_id,price,age z,2,old"))
    assert (sessions(log), log.event_types) == ({"9": [("NaT", None, ["z"])]}, ["event"])
    assert log.items.to_pylist() == [{"item_id": "z", "price": 2.0, "shelf": None}]
    warnings = capsys.readouterr().err
    assert "no column 'timestamp'" in warnings
    assert "no column 'shelf'" in warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"map": {"usr_id": "x"}}, "Did you mean 'user_id'"),
        ({"map": {"timestamp": "when"}}, "no column 'when'"),
        ({"timezone": "Mars/Olympus"}, "no time zone 'Mars/Olympus'"),
        ({"source_timezone": "localtime"}, "no time zone"),
        ({"session_gap": "30"}, "--session-gap '30' is not a duration"),
        ({"session_gap": "5ms"}, "not a duration"),
        ({"time_format": "dd/mm/yyyy"}, "strptime codes"),
        ({"encoding": "base64"}, "--encoding 'base64' is unknown"),
        ({"labels": ["age"]}, "give --users"),
        ({"locations": frame("location_id p")}, "no column 'location_id'"),
    ],
)
def test_a_bad_option_gets_a_message(arguments, message):
    with pytest.raises(InputError, match=message):
        read(EVENTS, **arguments)


def test_a_location_needs_a_real_zone_and_a_place_on_earth():
    events = EVENTS.assign(location_id="p")
    with pytest.raises(InputError, match="no time zone 'Eastern'"):
        read(events, locations=frame("location_id,timezone p,Eastern"))
    tables = read(events, locations=frame("location_id,latitude p,45 q,-95"))
    assert (tables.log.locations["latitude"].to_pylist(), sum(rejected(tables).values())) == ([45, None], 1)
