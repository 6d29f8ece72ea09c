"""Two real processes on the loopback interface."""

import json
import os
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import hetprof
from tests.samples import planted_data, score

TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
EACH_RANK = """
import sys, hetprof, hetprof.models, safetensors.torch
from hetprof.training import distributed

def counted(model):
    fit = model.fit
    model.fit = lambda *arguments: print("fitted", model.name, "on rank", distributed.rank()) or fit(*arguments)

for name in ("linear", "trees", "ridge-stack"):
    counted(hetprof.models.get_model(name))

def file_of(tensor):
    for line in open("/proc/self/maps"):
        start, stop = (int(end, 16) for end in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < stop:
            return line.split()[5:6]

with distributed.process_group("cpu"):
    data = hetprof.Dataset.load("data")
    for model, preset in [("hgat", None), ("hgat", "paper"), ("calendar-attn", None)]:
        # Batches of one or two users leave the second rank's share empty in some steps.
        settings = {"batch_size": 2, "refit": False}
        profiler = hetprof.Profiler(model, preset=preset, epochs=1, test_size=0, device="cpu", settings=settings)
        network = profiler.fit(data, data.labels[:29]).run.predictor.model.network
        assert profiler.history_.train_users[0] % 2
        safetensors.torch.save_file(network.state_dict(), f"{model}-{preset}.{distributed.rank()}")
    settings = {"members": "ridge-stack,trees,hgat"}
    hetprof.Profiler(targets="group", epochs=1, test_size=0.2, settings=settings).fit(data, data.labels[:60])
    if sys.platform == "linux":
        sources = data.graph["in_session"].adj_tensors("csc")[1]
        first, second = distributed.from_every_rank(file_of(sources))
        assert first == second and "hetprof-" in first[0], (first, second)
"""


@pytest.fixture
def folder(tmp_path):
    planted_data("items").save(tmp_path / "data")
    return tmp_path


def torchrun(folder, *arguments):
    done = subprocess.run(
        [*TORCHRUN, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done


def test_ranks_share_the_graph_and_the_baselines_and_end_with_the_same_weights(folder):
    (folder / "train.py").write_text(EACH_RANK)
    printed = torchrun(folder, "train.py").stdout
    assert "on rank 1" not in printed
    assert [printed.count(f"fitted {name} on") for name in ("linear", "trees", "ridge-stack")] == [4, 4, 1]
    firsts = list(folder.glob("*.0"))
    assert len(firsts) == 3
    assert all(first.read_bytes() == first.with_suffix(".1").read_bytes() for first in firsts)


@pytest.mark.slow
def test_fit_and_predict_match_one_process_and_one_rank_writes(folder):
    done = torchrun(
        folder, "-m", "hetprof", "fit", "data", "--model=hgat", "--epochs=3", "--device=cpu", "--test-size=0.125"
    )
    (run,) = (folder / "hetprof-runs").iterdir()
    assert done.stderr.count("Wrote") == done.stdout.count("group, on") == 1
    alone = hetprof.Profiler("hgat", epochs=3, device="cpu", test_size=0.125).fit(planted_data("items"))
    scores = json.loads((run / "metrics.json").read_text())["scores"]
    assert scores["group"]["hgat"]["auc"] == pytest.approx(score(alone), abs=0.02)
    assert scores["spend"]["hgat"]["r2"] == pytest.approx(score(alone, "r2", "spend"), abs=0.05)
    torchrun(folder, "-m", "hetprof", "predict", "--out=shared.parquet", "--device=cpu")
    pd.testing.assert_frame_equal(
        pd.read_parquet(folder / "shared.parquet"), hetprof.load(run, "cpu").predict(), atol=1e-5
    )


@pytest.mark.slow
def test_a_killed_rank_fails_the_job(folder):
    fit = ["-m", "hetprof", "fit", "data", "--model=hgat", "--epochs=100000", "--set=patience=100000", "--device=cpu"]
    job = subprocess.Popen([*TORCHRUN, *fit, "--out=run"], cwd=folder, env=ENVIRONMENT, stderr=subprocess.DEVNULL)
    try:
        while job.poll() is None and not (folder / "run" / "checkpoints").exists():
            time.sleep(0.1)
        psutil.Process(job.pid).children()[-1].kill()
        assert job.wait(timeout=60) != 0
    finally:
        job.terminate()
    with pytest.raises(hetprof.InputError, match="never finished"):
        hetprof.load(folder / "run")
