"""The process's DuckDB database: in memory, with no network, and spilling to a private temporary folder."""

import atexit
import os
import shutil
import tempfile
from functools import cache

import duckdb
import pyarrow as pa

from hetprof.scratch import collected_table
from hetprof.threads import thread_count

_MEMORY_PER_THREAD = 250
_LEAST_MEMORY = 2_000
"""In megabytes. Past its limit, a join or a sort goes on from the disk."""


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """A forked process gets its own, since the threads of its parent's are gone."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": thread_count(),
        "memory_limit": f"{max(_LEAST_MEMORY, _MEMORY_PER_THREAD * thread_count())}MB",
        "temp_directory": _spill_folder(process),
    }
    return duckdb.connect(config=config)


def _spill_folder(process: int) -> str:
    folder = tempfile.mkdtemp(prefix="hetprof-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def connect() -> duckdb.DuckDBPyConnection:
    """A connection with its own temporary tables. It is cheap, and safe beside those of other threads."""
    connection = _database(os.getpid()).cursor()
    connection.execute("SET enable_progress_bar = false; SET streaming_buffer_size = '128MB'")
    return connection


def fetch(connection: duckdb.DuckDBPyConnection, query: str, **parameters: object) -> pa.Table:
    """The rows of a query with named parameters."""
    return rows_of(connection.sql(query, params=parameters))


def rows_of(result: duckdb.DuckDBPyRelation) -> pa.Table:
    """Streamed, so that they need not fit in memory."""
    batches = pa.RecordBatchReader.from_stream(result)
    try:
        return collected_table(batches, batches.schema)
    except OSError as error:
        if error.errno:  # the disk's own
            raise
        # Arrow's stream passes on only the text of DuckDB's errors.
        raise (MemoryError if "Out of Memory" in str(error) else duckdb.InvalidInputException)(str(error)) from None
