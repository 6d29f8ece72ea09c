"""Which columns are inputs and which are labels, from the headers alone. No column is both."""

from hetprof.errors import InputError, see_recipe, unknown
from hetprof.messages import logger
from hetprof.tables.columns import REQUIRED, STANDARD, find_column, name_key
from hetprof.tables.schema import Kind, Schema, with_kinds
from hetprof.tables.table import Table

Described = dict[str, dict[str, Kind | None]]
"""For events, users and items: the features or attributes, each with its kind if the user gave it."""


def assign_roles(tables: dict[str, Table], schema: Schema) -> tuple[Schema, Described]:
    """The schema with its columns filled in, and the columns whose kinds their cells must settle."""
    _check_options(tables, schema)
    shared = {
        name
        for name, table in tables.items()
        if table.holds_events() or any(_same_rows(table, other) for other in tables.values() if other is not table)
    }
    users = tables.get("users")
    items = tables.get("items")
    user_features = {} if users is None else _feature_columns(users, schema.user_features, "--user-feature")
    labels = [] if users is None else label_columns(users, schema.labels, "users" in shared, list(user_features))
    event_features = _feature_columns(tables["events"], schema.event_features, "--event-feature")
    for name in [*user_features, *(event_features if "users" in shared else [])]:
        if find_column(labels, [name]):
            raise InputError(f"{name!r} is a label, so it cannot be a feature: it would give the answer away.")
    attributes = {} if items is None else _attribute_columns(items, labels, "items" in shared)
    columns = {}
    for name, table in tables.items():
        beside_labels = users is not None and table is not users and _same_rows(table, users)
        columns[name] = _input_columns(table, labels if beside_labels else [])
    used = {name: list(found.values()) for name, found in columns.items()}
    used.get("users", []).extend([*labels, *user_features])
    used["events"].extend(event_features)
    used.get("items", []).extend(attributes)
    flat = [name for name, table in tables.items() if name != "events" and table.holds_events()]
    used["events"] += [column for name in flat for column in used[name]]
    unused = {
        name: [column for column in table.other_columns() if not find_column(used[name], [column])]
        for name, table in tables.items()
        if name not in flat
    }
    roles = {"columns": columns, "label_columns": labels, "unused_columns": unused, "flat_tables": flat}
    return schema.model_copy(update=roles), {"events": event_features, "users": user_features, "items": attributes}


def label_columns(users: Table, named: list[str] | None, shared: bool, features: list[str]) -> list[str]:
    """The labels as the header spells them. `shared` says that the file is another table too."""
    others = users.other_columns()
    if named is None and features and shared:  # the table was given for its features
        return []
    if named is None and shared:
        raise InputError(
            f"The users table, {users.parts[0].name}, holds another table too, so name its labels with --label. "
            f"Its other columns are: {', '.join(others) or 'none'}."
        )
    labels = []
    if named is None:
        named = [other for other in users.default_columns("labels", "--label") if not find_column(features, [other])]
    for name in named:
        if column := find_column(others, [name]):
            labels.append(column)
        elif users.spelling(name):
            raise InputError(f"{name!r} is the user id, so it cannot be a label.")
        else:
            raise users.no_column(name)
    return list(dict.fromkeys(labels))


def _same_rows(one: Table, other: Table) -> bool:
    same_part = {part.identity for part in one.parts} & {part.identity for part in other.parts}
    return bool(same_part) or (one.holds_events() and other.holds_events())


def _check_options(tables: dict[str, Table], schema: Schema) -> None:
    """An option that names a column of no table would otherwise do nothing, in silence."""
    for option, named, table in (
        ("--label", schema.labels, "users"),
        ("--user-feature", schema.user_features, "users"),
        ("--attribute", schema.attributes, "items"),
    ):
        if named and table not in tables:
            raise InputError(f"{option} names a column of the {table} table: give --{table}, perhaps the events file.")
    ignored = [column for table in tables.values() for part in table.parts for column in part.ignored]
    for name in schema.ignore:
        if not any(f"{name_key(column)}.".startswith(f"{name_key(name)}.") for column in ignored):
            columns = [column for table in tables.values() for part in table.parts for column in part.header if column]
            raise unknown("column to --ignore called", name, dict.fromkeys(columns))
    if schema.as_of and not tables["events"].spelling("timestamp"):
        raise InputError(f"--as-of needs timestamps. {tables['events'].no_column('timestamp')}")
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
        raise InputError(f"Locations join to events by location_id. {tables['events'].no_column('location_id')}")


def _input_columns(table: Table, labels: list[str]) -> dict[str, str]:
    """Standard name -> column, without these labels."""
    columns = {}
    for name, column in table.standard_columns().items():
        if not find_column(labels, [column]):
            columns[name] = column
        elif name in REQUIRED[table.name]:
            raise InputError(f"{column!r} is the {name} of the {table.name} table, so it cannot be a label.")
        else:
            logger.warning(f"{column!r} is a label, so it is not read as the {name} of the {table.name}.")
    return columns


def _attribute_columns(items: Table, labels: list[str], shared: bool) -> dict[str, Kind | None]:
    others = items.other_columns()
    attributes: dict[str, Kind | None] = {}
    if items.schema.attributes is not None:
        for name, kind in items.schema.named_attributes().items():
            if find_column(labels, [name]):
                raise InputError(f"{name!r} is a label, so it cannot be an attribute: it would give the answer away.")
            if column := find_column(others, [name]):
                attributes[column] = kind
            elif not items.spelling(name):
                raise items.no_column(name)
    elif shared:
        advice = (
            f"The items table, {items.parts[0].name}, holds another table too: name its attributes with --attribute."
        )
        if not items.spelling("title"):
            raise InputError(advice)
        logger.info(f"{advice} Only the titles are read.")
    else:
        for name in items.default_columns("attributes", "--attribute"):
            if find_column(labels, [name]):
                logger.warning(f"{name!r} is a label, so it is no attribute. If it describes the items, rename it.")
            else:
                attributes[name] = None
    pair = [find_column(list(attributes), names) for names in (["property", "key", "attribute", "name"], ["value"])]
    if all(pair):
        logger.warning(
            f"The items' columns {pair[0]!r} and {pair[1]!r} look like one property on each row, and would be read "
            f"as two unrelated attributes. {see_recipe('Properties in rows')}"
        )
    return {name: attributes[name] for name in sorted(attributes, key=name_key)}  # the order of columns leaves no trace


def _feature_columns(table: Table, named: list[str], option: str) -> dict[str, Kind | None]:
    """As the header spells them. The weight is read as a number in any case."""
    standard = table.standard_columns()
    features = {}
    for name, kind in with_kinds(named, option).items():
        roles = [role for role, column in standard.items() if find_column([column], [name])]
        if column := find_column(table.other_columns(), [name]):
            features[column] = kind
        elif not roles:
            raise table.no_column(name)
        elif roles != ["weight"]:
            raise InputError(f"{name!r} is read as the {roles[0]} of the {table.name}, so it cannot be a feature too.")
    return {name: features[name] for name in sorted(features, key=name_key)}
