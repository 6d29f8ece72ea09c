"""The choice of a device, with a clock and GPUs that are made up."""

from types import SimpleNamespace

import pytest

import hetprof
from hetprof.training import devices


@pytest.fixture
def choose(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(devices, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def run(name, cpu, gpu, steps=1_000, gpus=1):
        def step_on(device):
            tried.append(device)
            return lambda: now.__setitem__(0, now[0] + (cpu if device == "cpu" else gpu))

        tried = []
        monkeypatch.setattr(devices, "_gpu_count", lambda: gpus)
        return devices.choose_device(name, step_on, steps), tried

    return run


@pytest.mark.parametrize(("gpu", "expected"), [(0.07, "cpu"), (0.019, "cpu"), (0.005, "cuda:0")])
def test_auto_takes_the_gpu_only_where_it_proves_quicker(choose, gpu, expected):
    assert choose("auto", 0.02, gpu) == (expected, ["cpu", "cuda:0"])


def test_short_work_does_not_start_the_gpu(choose):
    assert choose("auto", 0.02, 0.001, steps=50) == ("cpu", ["cpu"])
    assert choose("auto", 10, 0.001, steps=1) == ("cpu", [])


def test_nothing_is_timed_where_there_is_no_choice(choose):
    assert choose("auto", 1, 0, gpus=0) == choose("cpu", 1, 0) == ("cpu", [])
    assert choose("cuda:1", 0, 1, gpus=2) == ("cuda:1", [])
    with pytest.raises(hetprof.InputError, match="torch sees 1 GPUs"):
        choose("cuda:1", 0, 1)


def test_the_trial_changes_no_result(monkeypatch):
    def predictions():
        return hetprof.Profiler("hgat", epochs=5, test_size=0.2, settings={"batch_size": 8}).fit(data).predict()

    data = hetprof.prepare(**hetprof.datasets.planted(users=60), word_dimensions=4)
    expected = predictions()
    trials = []
    monkeypatch.setattr(devices, "allowed_gpu", lambda name: "cuda:0")
    monkeypatch.setattr(devices, "_seconds_per_step", lambda step: trials.append(step()) or 0)
    assert predictions().equals(expected)
    assert trials
