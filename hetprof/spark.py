"""Scoring a Spark DataFrame of events on the executors. It needs the extra `spark`."""

import io
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.files import PathLike
from hetprof.messages import collected
from hetprof.profiler import Profiler, load
from hetprof.request import Request
from hetprof.tables.columns import find_column, spellings
from hetprof.tables.spelling import later_schema

_SAMPLE_EVENTS = 1_000
_LOADED: dict[int, Profiler] = {}
"""On an executor, the run of the latest broadcast."""


def predict(
    events: Any, run: Profiler | PathLike, *, min_confidence: float = 0.0, partitions: int | None = None, **inputs: Any
) -> Any:
    """A Spark DataFrame with the rows and columns of `Profiler.predict`.

    Parameters
    ----------
    events : pyspark.sql.DataFrame
        Each user's whole history. User features are read from its columns, if the run was prepared from a flat table.
    run : Profiler or path
        It is sent to the executors, which need hetprof installed.
    min_confidence : float
    partitions : int, optional
        Into how many the users are grouped. The events of one must fit in an executor's memory.
    **inputs
        As for `predict`. `items`, `locations` and `users` are pandas DataFrames, which go to every executor.
        Without `as_of`, a first pass over the events finds their last time.

    Returns
    -------
    pyspark.sql.DataFrame

    Examples
    --------
    >>> import hetprof.spark
    >>> hetprof.spark.predict(spark.read.parquet("events"), "run").write.parquet("scores")  # doctest: +SKIP
    """
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import from_arrow_schema

    profiler = run if isinstance(run, Profiler) else load(run, "cpu")
    for name in ("items", "locations", "users"):
        if not isinstance(inputs.get(name), pd.DataFrame | None):
            raise InputError(f"{name} goes to every executor, so it must be a pandas DataFrame.")
    if inputs.get("links") is not None:
        raise InputError("Links would have to be read whole on every executor. Known users keep their stored ones.")
    mapping = later_schema(profiler.run.schema, {"map": inputs.get("map")}).map
    user_column = find_column(events.columns, spellings("events", "user_id", mapping))
    sample = events.limit(_SAMPLE_EVENTS).toArrow()
    with collected():  # a mistake shows here, as one clear error
        layout = _to_arrow(profiler.predict(sample, min_confidence=1.0, **inputs | {"as_of": None})).schema

    user = functions.trim(events[f"`{user_column}`"].cast("string"))
    grouped = events.repartition(partitions, user) if partitions else events.repartition(user)
    job = _Job(events.sparkSession.sparkContext.broadcast((_packed(profiler), inputs)), layout, min_confidence)
    if inputs.get("as_of") is None and profiler.run.reference.census.has_times:
        # Recency must count back from one date in every partition.
        job.as_of = max(row.as_of for row in events.mapInArrow(job.last_times, "as_of string").collect())
    return grouped.mapInArrow(job.predictions, from_arrow_schema(layout))


class _Job:
    def __init__(self, broadcast: Any, layout: pa.Schema, min_confidence: float) -> None:
        self.broadcast = broadcast
        self.layout = layout
        self.min_confidence = min_confidence
        self.as_of: str | None = None

    def last_times(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if events := list(batches):
            profiler, inputs = self._unpacked()
            with collected():
                request = Request.of(profiler.run, pa.Table.from_batches(events), inputs)
            yield pa.record_batch({"as_of": [str(request.behaviour.log.as_of)]})

    def predictions(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if events := list(batches):
            profiler, inputs = self._unpacked()
            inputs = inputs | {"as_of": self.as_of or inputs.get("as_of")}
            with collected():
                table = profiler.predict(pa.Table.from_batches(events), min_confidence=self.min_confidence, **inputs)
            # A user who has only features would otherwise come from every partition.
            yield from _to_arrow(table[table.iloc[:, -2] > 0]).cast(self.layout).to_batches()

    def _unpacked(self) -> tuple[Profiler, dict[str, Any]]:
        packed, inputs = self.broadcast.value
        if hash(packed) not in _LOADED:
            _LOADED.clear()
            with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(folder, filter="data")
                _LOADED[hash(packed)] = load(folder, "cpu")
        return _LOADED[hash(packed)], inputs


def _packed(profiler: Profiler) -> bytes:
    """Its folder, without its users."""
    with tempfile.TemporaryDirectory() as folder, collected():
        profiler.save(Path(folder) / "run", with_data=False)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(Path(folder) / "run", ".")
    return packed.getvalue()


def _to_arrow(predictions: pd.DataFrame) -> pa.Table:
    table = pa.Table.from_pandas(predictions, preserve_index=False).replace_schema_metadata()
    plain = [(own.name, pa.string() if pa.types.is_large_string(own.type) else own.type) for own in table.schema]
    return table.cast(pa.schema(plain))
