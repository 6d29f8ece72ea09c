"""Each query of the manual, on a file like the export that it is for."""

import json
import re
from pathlib import Path

import pytest

from hetprof import InputError
from hetprof.tables import Schema, read_tables

MANUAL = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n.*?```sql\n(.*?)```", MANUAL, re.MULTILINE | re.DOTALL))
WHEN = "2024-05-06 07:08:09"


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


def ga4(user, *items):
    pairs = [{"key": "page", "value": {"string_value": "/"}}, {"key": "ga_session_id", "value": {"int_value": "9"}}]
    row = {"user_pseudo_id": user, "event_name": "purchase", "event_timestamp": "1714979289000000"}
    return row | {"event_params": pairs, "items": [{"item_id": own, "item_name": "tea"} for own in items]}


def track(item, **ids):
    return ids | {"event": "Viewed", "timestamp": "2024-05-06T07:08:09.000Z", "properties": {"product_id": item}}


EXPORTS = {
    "Orders and their lines": {
        "orders.csv": "order_id,user_id\n1,007\n2,ann\n",
        "order_products.csv": "order_id,product_id\n1,a\n1,b\n2,a\n",
    },
    "Wide rows": {
        "orders.csv": "order_id,order_date,customer_id,line_item_1,line_item_2\n"
        f"1,{WHEN},007,name:x|product_id:a|quantity:1,product_id:b\n2,{WHEN},ann,product_id:a,\n"
    },
    "Continuation rows": {"events.csv": "user_id,item_id,session_id\n007,a,1\n,b,1\nann,a,\n,z,\n"},
    "Date and time in two columns": {
        "events.csv": "Date,Time,Customer ID,Item\n"
        + "".join(f"2024-05-06,07:08:09,{row}\n" for row in ("007,a", "007,b", "ann,a"))
    },
    "No header": {"plays.tsv": f"007\t{WHEN}\ta\tx\n007\t{WHEN}\tb\ty\nann\t{WHEN}\ta\tz\n"},
    "Shopify": {
        "orders.csv": "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Vendor\n"
        f"#1,007,{WHEN} -0400,2,Tea,3.50,a,Acme\n#1,,,1,b,2.00,,Acme\n#2,ann,{WHEN} -0400,1,Tea,3.50,a,Acme\n"
    },
    "GA4": {"events.json": lines(ga4("007", "a", "b"), ga4("ann", "a"), ga4("ann"))},
    "Segment": {
        "tracks.jsonl": lines(
            track("a", anonymousId="x"), track("b", anonymousId="x", userId="007"), track("a", userId="ann"), track("z")
        )
    },
}


def write(folder, name, files):
    for file, text in (files | {"table.sql": RECIPES[name]}).items():
        (folder / file).write_text(text)
    return folder / "table.sql"


@pytest.mark.parametrize("name", EXPORTS)
def test_a_recipe_gives_the_events(name, tmp_path):
    events = read_tables(write(tmp_path, name, EXPORTS[name])).events.to_pandas()
    assert sorted(events.user_id.astype(str) + " " + events.item_id.astype(str)) == ["007 a", "007 b", "ann a"]
    assert "timestamp" not in events or events.timestamp.dt.second.eq(9).all()
    assert name != "GA4" or events.session_id.eq("9").all()


def test_the_recipes_for_items(tmp_path):
    (tmp_path / "events.csv").write_text("user_id,item_id\nann,a\n")
    rows = "timestamp,itemid,property,value\n1,a,price,2.5\n2,a,price,3.5\n1,a,categoryid,7\n1,a,available,1\n"
    items = read_tables(
        tmp_path / "events.csv", items=write(tmp_path, "Properties in rows", {"item_properties.csv": rows})
    )
    assert items.log.items.to_pylist() == [{"item_id": "a", "categoryid": "7", "price": 3.5}]
    query = write(tmp_path, "Lists in cells", {"items.csv": "item_id,tags\na,new sale\n"})
    assert read_tables(tmp_path / "events.csv", items=query).log.items["tags"].to_pylist() == ["new|sale"]
    assert RECIPES.keys() == {*EXPORTS, "Properties in rows", "Lists in cells"}


def test_every_recipe_that_a_message_names_exists():
    source = "".join(path.read_text("utf-8") for path in (Path(__file__).parents[2] / "hetprof").rglob("*.py"))
    named = {
        name for call in re.findall(r"{see_recipe\((.*?)\)}", source) for name in re.findall(r"'([A-Z].*?)'", call)
    }
    assert len(named) > 5 and named <= RECIPES.keys()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT 1 AS user_id, 2 AS item_id; SELECT 3", "one SELECT"),
        ("COPY (SELECT 1) TO 'written.csv'", "one SELECT"),
        ("", "one SELECT"),
        ("FROM 'absent.csv'", "absent.csv"),
        ("SELEC 1", "syntax error"),
        ("SELECT 'x'::INT AS user_id, 2 AS item_id", "failed"),
    ],
)
def test_a_bad_query_is_one_message(query, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("events.sql").write_text(query)
    with pytest.raises(InputError, match=message):
        read_tables("events.sql", schema=Schema())
    assert not Path("written.csv").exists()
