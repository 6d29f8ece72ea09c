"""The library leaves the process that it runs in as it was."""

import os
import subprocess
import sys

import pytest

from hetprof.threads import thread_count

_PASSIVE = {"OMP_WAIT_POLICY": "passive"}
"""Threads that spin would wait long for a core beside the other tests."""
HOST = """
import ctypes, os, random, numpy as np, torch

def forbidden(*arguments):
    raise AssertionError("The library reached for the whole process.")

def libc_without_mallopt(name, *arguments, load=ctypes.CDLL, **options):
    library = load(name, *arguments, **options)
    if name is None:
        library.mallopt = forbidden
    return library

def randomness():
    return [random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()]

ctypes.CDLL, torch.cuda.manual_seed_all = libc_without_mallopt, forbidden
before, threads = randomness(), torch.get_num_threads()
import hetprof
data = hetprof.prepare(**hetprof.datasets.planted(users=60), word_dimensions=4)
for model, settings in (("auto", {"members": "ridge-stack,trees,hgat,calendar"}), ("svm", None)):
    hetprof.Profiler(model, epochs=1, test_size=0.125, settings=settings).fit(data).predict()
assert [now == then for now, then in zip(randomness(), before)] == [True] * 3, randomness()[0] == before[0]
assert torch.get_num_threads() == threads and "DGLBACKEND" not in os.environ
"""
FORKED = """
import multiprocessing, sys, pandas as pd, hetprof

tables = hetprof.datasets.planted(users=500)
data = hetprof.prepare(**tables, word_dimensions=4)
data.save(sys.argv[1] + "/data")
hetprof.Profiler("calendar", epochs=1, test_size=0.125).fit(data).save(sys.argv[1] + "/calendar")
hetprof.Profiler("hgat", epochs=1, test_size=0.125).fit(data).save(sys.argv[1] + "/hgat")
tables["events"].to_csv(sys.argv[1] + "/events.csv", index=False)
models = [hetprof.load(f"{sys.argv[1]}/{name}", "cpu") for name in ("calendar", "hgat")]

def predict(number):
    return models[number].predict(sys.argv[1] + "/events.csv")

expected = [predict(0), predict(1)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    for theirs, ours in zip(pool.map_async(predict, [0, 1]).get(120), expected):
        pd.testing.assert_frame_equal(theirs, ours, atol=1e-5)
"""


def run(script, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "DGLBACKEND"}
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=inherited | _PASSIVE | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_fitting_and_predicting_leave_randomness_memory_and_threads_alone():
    run(HOST, OMP_NUM_THREADS="2")


def test_a_forked_worker_predicts_what_its_parent_does(tmp_path):
    run(FORKED, tmp_path, OMP_NUM_THREADS="2")


def test_dgl_imports_once_hetprof_has(tmp_path):
    run("import hetprof, dgl; assert dgl.graph(([0], [1])).num_edges() == 1", HOME=str(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CPU affinity")
@pytest.mark.parametrize(("cores", "variable", "expected"), [(3, "", 3), (3, "2", 2), (1, "8", 1), (4, "2,1", 2)])
def test_threads_follow_affinity_and_omp_num_threads(cores, variable, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert thread_count() == expected
