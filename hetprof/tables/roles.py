"""Which columns are inputs and which are labels, from the headers alone. No column is both."""

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables.columns import OPTIONAL, REQUIRED, STANDARD, find_column
from hetprof.tables.schema import Kind, Schema
from hetprof.tables.table import Table


def is_shared(table: Table, tables: dict[str, Table]) -> bool:
    """Whether its file holds another table too, so that its other columns may be anything."""
    return table.holds_events() or any(table.shares_a_part(other) for other in tables.values() if other is not table)


def check_options(tables: dict[str, Table], schema: Schema) -> None:
    """An option that names a column of no table would otherwise do nothing, in silence."""
    for option, named, table in (("--label", schema.labels, "users"), ("--attribute", schema.attributes, "items")):
        if named and table not in tables:
            raise InputError(
                f"{option} names a column of the {table} table, so give --{table}. It may be the events file."
            )
    for key, column in schema.map.items():
        scope, _, standard = key.rpartition(".")
        homes = [table for name, table in tables.items() if standard in STANDARD[name] and scope in ("", name)]
        if not homes:
            logger.warning(f"--map {key}={column} is for a table that was not given.")
        elif not any(find_column(part.header, [column]) for table in homes for part in table.parts):
            if not all(table.spelling(standard) for table in homes):
                raise homes[0].no_column(standard)
            logger.warning(f"There is no column {column!r} for --map {key}, so the column {standard} is read.")
    if "locations" in tables and not tables["events"].spelling("location_id"):
        raise InputError(
            f"The locations table joins to the events by location_id. {tables['events'].no_column('location_id')}"
        )


def input_columns(table: Table, labels: list[str], users: Table | None) -> dict[str, str]:
    """Standard name -> column, without any that is a label in the same rows."""
    columns = table.standard_columns()
    if (
        users is None
        or table is users
        or not (table.shares_a_part(users) or (users.holds_events() and table.holds_events()))
    ):
        return columns
    for name, column in list(columns.items()):
        if find_column(labels, [column]):
            if name in REQUIRED[table.name]:
                raise InputError(f"{column!r} is the {name} of the {table.name} table, so it cannot be a label.")
            logger.warning(f"{column!r} is a label, so it is not read as the {name} of the {table.name}.")
            del columns[name]
    return columns


def optional(table: str, columns: dict[str, str]) -> list[str]:
    return [name for name in OPTIONAL[table] if name in columns]


def attribute_columns(items: Table, labels: list[str], shared: bool) -> dict[str, Kind | None]:
    """The attributes as the header spells them, each with its kind if the user gave it."""
    others = items.other_columns()
    if items.schema.attributes is not None:
        attributes = {}
        for name, kind in items.schema.named_attributes().items():
            if find_column(labels, [name]):
                raise InputError(
                    f"{name!r} is a label, so it cannot be an attribute too: it would give the answer away."
                )
            if column := find_column(others, [name]):
                attributes[column] = kind
            elif not items.spelling(name):
                raise items.no_column(name)
        return attributes
    if shared:
        problem = (
            f"The items table, {items.parts[0].name}, holds another table too, so name its attributes with --attribute."
        )
        if not items.spelling("title"):
            raise InputError(problem)
        logger.info(f"{problem} Only the titles are read.")
        return {}
    for name in others:
        if find_column(labels, [name]):
            logger.warning(
                f"{name!r} is a label, so it is not read as an attribute. If it describes the item, rename it."
            )
    return {name: None for name in others if not find_column(labels, [name])}
