"""With tiny limits, a small log takes the paths of one that is larger than memory, and must give the same results."""

import errno
import mmap
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof import batching, scratch
from hetprof.graph import item_edges, summary, summary_ranks
from hetprof.tables import events as event_tables
from hetprof.tables import sessions, sql
from tests.samples import rich_tables


def shrink_limits(monkeypatch):
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1_500)
    monkeypatch.setattr(batching, "ROWS_AT_ONCE", 170)
    monkeypatch.setattr(event_tables, "_EVENTS_AT_ONCE", 200)
    monkeypatch.setattr(sessions, "_ROWS_FOR_DUCKDB", 1)
    monkeypatch.setattr(item_edges, "_EVENTS_AT_ONCE", 150)
    monkeypatch.setattr(summary, "_REMEMBERED_USERS", 10)
    monkeypatch.setattr(summary_ranks, "_USERS_AT_ONCE", 40)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def write_overlapping_parts(folder, form):
    tables = rich_tables()
    events = tables.pop("events").sort_values("timestamp")
    events["amount"] = np.arange(len(events)) % 7 * 1.5
    events["channel"] = pd.Categorical(np.array(["web", "shop", "'=1+1"])[np.arange(len(events)) % 3])
    events["timestamp"] = events.timestamp.dt.tz_localize("UTC").mask(events.index % 50 == 0)
    for number, part in enumerate((events[:700], events[500:])):
        getattr(part, f"to_{form}")(folder / f"events-{number}.{form}", index=False)
    options = {"event_features": ["amount", "channel"], "timezone": "Europe/Paris", "word_dimensions": 8}
    return tables | {"events": str(folder / "events-*")} | options


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_log_and_its_graph_are_the_same(form, tmp_path, monkeypatch):
    inputs = write_overlapping_parts(tmp_path, form)
    whole = hetprof.prepare(**inputs)
    expected = whole.graph
    shrink_limits(monkeypatch)
    spilled = hetprof.prepare(**inputs)
    assert is_mapped(spilled.log.event_item) and not is_mapped(whole.log.event_item)
    assert spilled.fingerprint == whole.fingerprint
    assert spilled.rejected == whole.rejected
    pd.testing.assert_frame_equal(spilled.events, whole.events)
    for relation in expected.canonical_etypes:
        np.testing.assert_array_equal(spilled.graph.edges(etype=relation), expected.edges(etype=relation))
        np.testing.assert_equal(arrays(spilled.graph.edges[relation]), arrays(expected.edges[relation]))
    for node_type in expected.ntypes:
        np.testing.assert_equal(arrays(spilled.graph.nodes[node_type]), arrays(expected.nodes[node_type]))


def arrays(space):
    return {name: tensor.numpy() for name, tensor in space.data.items()}


def test_predictions_are_the_same(tmp_path, monkeypatch):
    def predictions():
        data = hetprof.prepare(**write_overlapping_parts(tmp_path, "parquet"))
        return hetprof.Profiler(targets=["group"], test_size=0.2).fit(data).predict()

    expected = predictions()
    shrink_limits(monkeypatch)
    pd.testing.assert_frame_equal(predictions(), expected, atol=1e-5)


def test_duckdb_sorts_more_than_it_may_hold():
    with sql.connect() as connection:
        (limit,) = connection.execute("SELECT current_setting('memory_limit')").fetchone()
        connection.execute("SET memory_limit = '40MB'")
        try:
            rows = sql.fetch(connection, "SELECT hash(n) AS key FROM range(6_000_000) t(n) ORDER BY key")
        finally:
            connection.execute("SET memory_limit = ?", [limit])
    keys = rows["key"].to_numpy()
    assert len(keys) == 6_000_000 and (keys[1:] >= keys[:-1]).all()


def test_a_full_temporary_folder_is_one_message(cli, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    rich_tables()["events"].to_parquet("events.parquet")
    shrink_limits(monkeypatch)
    monkeypatch.setattr(scratch, "_mapped", full)
    said = cli("prepare", "--events", "events.parquet", status=2).err
    assert said.count("\n") == 1 and "no room left on the disk" in said and "TMPDIR" in said
    assert not (tmp_path / "hetprof-data").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_running_out_of_memory_is_one_message(tmp_path):
    (tmp_path / "events.sql").write_text("SELECT n AS user_id, md5(n::TEXT) AS item_id FROM range(8_000_000) t(n)")
    script = """
import re, resource, hetprof, hetprof.cli
hetprof.prepare(**hetprof.datasets.planted())
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 100_000_000,) * 2)
hetprof.cli.main()"""
    command = [sys.executable, "-c", script, "prepare", "--events", "events.sql"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Error: There is not enough memory.")
