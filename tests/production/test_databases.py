"""Tables that speak Arrow."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hetprof
from tests.production.servers import postgresql
from tests.samples import rich_data, rich_tables
from tests.test_docs import ROOT, blocks

FORMS = {
    "pyarrow": lambda table: table,
    "reader": lambda table: table.to_reader(100),
    "polars": pl.from_arrow,
    "duckdb": duckdb.from_arrow,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(form):
    tables = {name: FORMS[form](pa.Table.from_pandas(own, preserve_index=False)) for name, own in rich_tables().items()}
    data = hetprof.prepare(**tables, word_dimensions=4)
    assert data.fingerprint == rich_data().fingerprint
    pd.testing.assert_frame_equal(data.labels, rich_data().labels)


def test_one_stream_may_be_several_tables():
    tables = rich_tables()
    flat = pa.Table.from_pandas(tables["events"].merge(tables["users"]).merge(tables["items"]))
    stream, options = flat.to_reader(100), {"labels": "group", "attributes": "category", "word_dimensions": 4}
    data = hetprof.prepare(stream, stream, stream, **options)
    assert data.fingerprint == hetprof.prepare(flat, flat, flat, **options).fingerprint
    model = hetprof.Profiler("linear", test_size=0.2).fit(data)
    pd.testing.assert_frame_equal(model.predict(flat.to_reader(100)), model.predict(), atol=1e-5)


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(hetprof.InputError, match="Collect it first"):
        hetprof.prepare(pl.LazyFrame({"user_id": [1], "item_id": [1]}))


def test_events_come_from_postgresql_and_scores_go_back(tmp_path, monkeypatch):
    from adbc_driver_postgresql.dbapi import connect

    monkeypatch.chdir(tmp_path)
    model = hetprof.Profiler("linear", "group", test_size=0.2).fit(rich_data())
    model.save("run")
    with postgresql() as uri, connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("events", pa.Table.from_pandas(rich_tables()["events"], preserve_index=False))
        cursor.execute("ALTER TABLE events ALTER weight TYPE numeric(8, 2), ADD tags jsonb")
        monkeypatch.setenv("DATABASE_URL", uri)
        exec(blocks(ROOT / "docs" / "databases.md", "python")[0], {})
        cursor.execute("SELECT * FROM scores ORDER BY user_id")
        pd.testing.assert_frame_equal(cursor.fetch_df(), model.predict(), check_dtype=False, atol=1e-5)
