"""The options that say how a later file is written, where that differs from the first."""

from collections.abc import Mapping
from typing import Any

from hetprof.options import check_keys, validated
from hetprof.tables.schema import Schema

SPELLING = ("map", "labels", "missing", "keep", "ignore", "time_format", "encoding", "decimal", "as_of")
_LISTS = ("labels", "attributes", "missing", "keep", "ignore", "event_features", "user_features")


def later_schema(first: Schema, spelling: Mapping[str, Any]) -> Schema:
    """The first reading's schema, with these options in the place of its own."""
    check_keys(spelling, SPELLING, "argument named")
    given = {name: value for name, value in listed(spelling).items() if value is not None}
    if not given:
        return first.model_copy(update={"as_of": None})
    schema = validated(Schema, first.model_dump() | {"as_of": None} | given)
    schema = schema.model_copy(update={"map": first.map | schema.map, "keep": sorted({*first.keep, *schema.keep})})
    schema.check()
    return schema


def listed(options: Mapping[str, Any]) -> dict[str, Any]:
    """One name may stand for a list of one."""
    single = [key for key in _LISTS if isinstance(options.get(key), str)]
    return dict(options) | {key: [options[key]] for key in single}
