"""From tables to prepared data, at once or a day at a time."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from hetprof import migration, storage
from hetprof.errors import InputError
from hetprof.files import PathLike, as_path
from hetprof.messages import logger
from hetprof.options import check_keys, validated
from hetprof.prepared import Dataset, GraphOptions, files_of
from hetprof.storage import LargeTable
from hetprof.tables import Schema, Source, read_tables
from hetprof.tables.additions import read_addition
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.spelling import SPELLING, later_schema, listed


def prepare(
    events: Source | None = None,
    users: Source | None = None,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    **options: Any,
) -> Dataset:
    """Read the tables, and number them as a graph. With no tables it uses the example.

    Parameters
    ----------
    events : DataFrame, Arrow table, path, glob, or list of them, optional
        `user_id` and `item_id`, and optionally `timestamp`, `session_id`, `location_id`, `event_type` and
        `weight`.
    users : table, optional
        `user_id`, with label and feature columns.
    items : table, optional
        `item_id`, with `title` and attribute columns.
    locations : table, optional
        `location_id`, with `country`, `region`, `city`, `latitude`, `longitude` or `timezone`.
    links : table, optional
        `user_id` and `other_user_id`.
    **options : dict
        Those of the command, with underscores: `map`, `labels`, `attributes`, `event_features`, `user_features`,
        `as_of`, `missing`, `keep`, `ignore`, `timezone`, `source_timezone`, `session_gap`, `time_format`,
        `decimal`, `encoding`, `neighbours` and `word_dimensions`.

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        If a table or an option cannot be used. The message names the cause.

    Examples
    --------
    >>> log = pd.DataFrame({"customer": [1, 1, 2], "item_id": ["tea", "jam", "tea"]})
    >>> hetprof.prepare(log, map={"user_id": "customer"}).counts()
    {'users': 2, 'events': 3, 'sessions': 2, 'items': 2}
    """
    schema, shape = _split_options(options)
    if events is None:
        if any(table is not None for table in (users, items, locations, links)):
            raise InputError("The events table is required: give --events.")
        from hetprof.datasets import example

        logger.info("No input was given, so this uses the example data: The Complete Journey (84.51°, simulated).")
        return prepare(**example(), **options)
    tables = read_tables(events, users, items, locations, links, schema)
    pa.default_memory_pool().release_unused()  # reading's buffers would add to the graph's peak
    data = Dataset(
        log=tables.log,
        options=shape,
        labels=tables.labels,
        schema=tables.schema,
        rejected=tables.rejected,
        kept_events=LargeTable(tables.events),
        sources=files_of(events, users, items, locations, links),
        receipts=tables.receipts,
    )
    data.build()
    logger.info(f"{data.schema.describe()}\n{data.summary()}")
    return data


def append(
    folder: PathLike,
    events: Source | None = None,
    users: Source | None = None,
    items: Source | None = None,
    locations: Source | None = None,
    links: Source | None = None,
    **options: Any,
) -> None:
    """Add rows to the prepared data in a folder, in a time that follows those rows alone.

    Parameters
    ----------
    folder : path
        Where `Dataset.save` wrote it.
    events, users, items, locations, links : table, optional
        As for `prepare`. They are read as the first files were.
    **options : dict
        Those of `prepare` that say how a file is written, such as `map` and `time_format`.

    Examples
    --------
    >>> data.save("growing")
    >>> hetprof.append("growing", new_events)
    >>> "newcomer" in hetprof.Dataset.load("growing").user_ids
    True
    """
    folder = as_path(folder)
    sources = {"events": events, "users": users, "items": items, "locations": locations, "links": links}
    if all(source is None for source in sources.values()):
        raise InputError("--append needs something to add: give --events.")
    if not storage.is_finished(folder):
        raise InputError(f"There is no prepared data at {folder} to append to. Prepare it first, without --append.")
    with storage.writing(folder, "data", overwrite=True):
        stored = storage.load(folder, "data", only=("schema", "options", "receipts", "erased"))
        migration.check_can_append(stored, folder)
        first = Schema(**stored["schema"])
        _check_same_options(options, first, GraphOptions(**stored["options"]))
        schema = later_schema(first, {name: value for name, value in options.items() if name in SPELLING})
        receipts = [receipt for part in (stored, *stored["additions"]) for receipt in part["receipts"]]
        addition = read_addition(sources, schema, receipts, Pseudonyms(**stored["erased"] or {}))
        if addition.events is None and all(source is None for name, source in sources.items() if name != "events"):
            logger.info(f"There is nothing new to add to {folder}.")
            return
        storage.extend(
            folder, "data", addition.state() | {"sources": files_of(*sources.values()), "as_of": schema.as_of}
        )
    labelled = (
        "" if addition.labels is None else f", and the labels of {len(addition.labels.dropna(how='all')):,} users"
    )
    logger.info(f"Added {len(addition.events or ()):,} rows of events{labelled} to {folder}.")


def _split_options(options: Mapping[str, Any]) -> tuple[Schema, GraphOptions]:
    check_keys(options, [*Schema.option_names(), *GraphOptions.model_fields], "option of prepare named")
    reading = {key: value for key, value in listed(options).items() if key not in GraphOptions.model_fields}
    shape = {key: value for key, value in options.items() if key in GraphOptions.model_fields}
    return validated(Schema, reading), validated(GraphOptions, shape)


def _check_same_options(options: Mapping[str, Any], *first: Schema | GraphOptions) -> None:
    for given, stored in zip(_split_options(options), first, strict=True):
        for name in sorted(given.model_fields_set - set(SPELLING)):
            if getattr(given, name) != getattr(stored, name):
                raise InputError(
                    f"This data was prepared with {name} {getattr(stored, name)!r}, and --append cannot change that. "
                    "Leave the option out, or prepare all the files again."
                )
