"""The process's DuckDB database: in memory, with no files of its own and no network."""

import os
from functools import cache

import duckdb
import pyarrow as pa

from hetprof.threads import thread_count


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """A forked process gets its own, since the threads of its parent's are gone."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**offline, "temp_directory": "", "threads": thread_count()})


def connect() -> duckdb.DuckDBPyConnection:
    """A connection with its own temporary tables. It is cheap, and safe beside those of other threads."""
    connection = _database(os.getpid()).cursor()
    connection.execute("SET enable_progress_bar = false")
    return connection


def fetch(connection: duckdb.DuckDBPyConnection, query: str, **parameters: object) -> pa.Table:
    return connection.sql(query, params=parameters).to_arrow_table()
