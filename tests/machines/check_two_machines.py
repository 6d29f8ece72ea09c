"""torchrun across two machines, which are two network namespaces with a cable between them and a folder each.

It needs Linux with user namespaces, and `unshare`, `nsenter` and `ip`. `make test-machines` runs it in a namespace of
its own, so the real network is left alone.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import hetprof
from tests.samples import planted_data, score

FIT = ["fit", "data", "--model=hgat", "--epochs=12", "--set=patience=12", "--test-size=0.2", "--device=cpu"]


@pytest.fixture(scope="module")
def machines():
    """For each, the prefix of a command that runs there."""
    holders = [subprocess.Popen(["unshare", "--net", "sleep", "3600"]) for _ in range(2)]
    for holder in holders:
        while Path(f"/proc/{holder.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
            time.sleep(0.05)
    prefixes = [["nsenter", f"--net=/proc/{holder.pid}/ns/net"] for holder in holders]
    cable = f"ip link add cable netns {holders[0].pid} type veth peer name cable netns {holders[1].pid}"
    subprocess.run(cable.split(), check=True)
    for number, prefix in enumerate(prefixes, 1):
        for command in (f"address add 10.7.0.{number}/24 dev cable", "link set cable up", "link set lo up"):
            subprocess.run([*prefix, "ip", *command.split()], check=True)
    yield prefixes
    for holder in holders:
        holder.kill()


def start(machines, folder, port, *arguments):
    """Two ranks on each machine."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
    launcher += ["--master-addr=10.7.0.1", f"--master-port={port}"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "cable"}
    return [
        subprocess.Popen(
            [*prefix, *launcher, f"--node-rank={node}", "-m", "hetprof", *arguments],
            cwd=folder / str(node),
            env=environment,
        )
        for node, prefix in enumerate(machines)
    ]


def statuses(jobs):
    try:
        return [job.wait(timeout=240) for job in jobs]
    finally:
        for job in jobs:
            job.terminate()


def test_a_fit_that_loses_a_rank_resumes_to_the_same_model(machines, tmp_path):
    for node in range(2):
        planted_data("items").save(tmp_path / str(node) / "data")
    assert statuses(start(machines, tmp_path, 29500, *FIT, "--out=unbroken")) == [0, 0]

    jobs = start(machines, tmp_path, 29501, *FIT, "--out=broken")
    while jobs[0].poll() is None and not list((tmp_path / "0" / "broken").glob("checkpoints/hgat/store-*/state.json")):
        time.sleep(0.02)
    psutil.Process(jobs[1].pid).children()[-1].kill()
    assert all(statuses(jobs))
    with pytest.raises(hetprof.InputError, match="never finished"):
        hetprof.load(tmp_path / "0" / "broken")

    assert statuses(start(machines, tmp_path, 29502, *FIT, "--out=broken", "--resume")) == [0, 0]
    unbroken, resumed = (hetprof.load(tmp_path / "0" / name) for name in ("unbroken", "broken"))
    pd.testing.assert_frame_equal(resumed.predict(), unbroken.predict(), atol=1e-4)
    assert score(resumed) > 0.9
    assert [path.name for path in (tmp_path / "1").iterdir()] == ["data"]

    # Only the first machine has the run, and the other must agree with it that nothing is left to do.
    assert statuses(start(machines, tmp_path, 29503, *FIT, "--out=broken", "--resume")) == [0, 0]
