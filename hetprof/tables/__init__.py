"""Files and DataFrames -> the schema and checked, numbered tables."""

from hetprof.tables.labels import read_labels, read_users
from hetprof.tables.later import LaterLog, read_request, reread
from hetprof.tables.log import DEFAULT_EVENT_TYPE, Log
from hetprof.tables.read import Tables, read_tables
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source, source_paths
from hetprof.tables.write import check_output_path, write_table

__all__ = [
    "DEFAULT_EVENT_TYPE",
    "LaterLog",
    "Log",
    "Schema",
    "Source",
    "Tables",
    "check_output_path",
    "read_labels",
    "read_request",
    "read_tables",
    "read_users",
    "reread",
    "source_paths",
    "write_table",
]
