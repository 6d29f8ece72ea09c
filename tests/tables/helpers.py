"""Small tables, and a Log as plain values that a test can spell out."""

import io
from dataclasses import fields

import numpy as np
import pandas as pd

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.tables import Schema, read_request, read_tables


def frame(csv):
    """A DataFrame of text from CSV in which any white space ends a row, and "~" stands for a space."""
    text = "\n".join(csv.split()).replace("~", " ")
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def read(events, users=None, items=None, locations=None, links=None, **options):
    return read_tables(events, users, items, locations, links, Schema(**options))


def request(tables, events, **others):
    """Through the schema as a run stores it."""
    schema = Schema.model_validate(tables.schema.model_dump(mode="json"))
    return read_request(events, **others, schema=schema, first=BehaviourGraph.build(tables.log, 1, 2).as_first_log).log


def sessions(log):
    """User -> a (time, location, items) for each session."""
    items, locations = log.items["item_id"].to_pylist(), [*log.locations["location_id"].to_pylist(), None]
    events = np.split(log.event_item, log.session_events[1:-1])
    rows = [
        (str(time), locations[location], [items[item] for item in own])
        for time, location, own in zip(log.session_time, log.session_location, events, strict=True)
    ]
    bounds = log.user_sessions
    return {user: rows[bounds[at] : bounds[at + 1]] for at, user in enumerate(log.user_ids.to_pylist())}


def numbering(log):
    """All of a Log but its ids."""
    values = {field.name: getattr(log, field.name) for field in fields(log)}
    arrays = {name: value.tolist() for name, value in values.items() if isinstance(value, np.ndarray)}
    return arrays | {
        "event_types": log.event_types,
        "items": list(log.items.drop_columns("item_id").to_pydict().items()),
        "locations": log.locations.drop_columns("location_id").to_pydict(),
    }


def contents(tables):
    log = tables.log
    ids = [ids.to_pylist() for ids in (log.user_ids, log.items["item_id"], log.locations["location_id"])]
    return numbering(log), ids, list(labels(tables.labels).items())


def labels(table):
    return {name.lower(): column.dropna().to_dict() for name, column in table.items()}


def rejected(tables):
    return {entry["reason"]: entry["count"] for entry in tables.rejected}


def clean_tables():
    return {
        "events": pd.DataFrame(
            {
                "user_id": ["007", "007", "NA", "#7", "nil"],
                "item_id": ["a", "b", "a", "9223372036854775809", "b"],
                "timestamp": [f"2024-03-{day} 10:{day}:00" for day in (13, 14, 15, 16, 17)],
                "location_id": ["p", "q", "p", "p", "q"],
                "event_type": ["click", "order", "click", "click", "order"],
                "weight": [1.5, 2.0, 0.0, 1250.25, 3.0],
            }
        ),
        "users": pd.DataFrame({"user_id": ["007", "NA", "#7"], "gender": ["F", "M", None], "amount": [7.0, 1.5, 2.25]}),
        "items": pd.DataFrame(
            {
                "item_id": ["a", "b", "c"],
                "title": ['Crème, "fine"; 12" | tin', "two\nlines", "绿茶"],
                "category": ["x|y", "0042", None],
                "price": [1999.99, 2.0, None],
            }
        ),
        "locations": pd.DataFrame(
            {
                "location_id": ["p", "q"],
                "city": ["Paris", "Lima"],
                "latitude": [48.85, -12.0],
                "longitude": [2.35, -77.0],
            }
        ),
        "links": pd.DataFrame({"user_id": ["007", "NA"], "other_user_id": ["NA", "friend"]}),
    }
