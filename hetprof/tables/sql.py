"""The process's DuckDB database: in memory, with no files of its own and no network."""

from functools import cache

import duckdb
import pyarrow as pa


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )


def connect() -> duckdb.DuckDBPyConnection:
    """A connection with its own temporary tables. It is cheap, and safe beside those of other threads."""
    connection = _database().cursor()
    connection.execute("SET enable_progress_bar = false")
    return connection


def fetch(connection: duckdb.DuckDBPyConnection, query: str, **parameters: object) -> pa.Table:
    return connection.sql(query, params=parameters).to_arrow_table()
