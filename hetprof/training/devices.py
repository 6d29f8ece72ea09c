"""Which device a network computes on. torch is imported only once a GPU is in question."""

import os
import time
from collections.abc import Callable
from functools import cache

from hetprof.errors import InputError

CPU = "cpu"
_GPU_START_SECONDS = 3.0
"""About what CUDA takes to start and to load its kernels. Shorter work is not worth a trial."""
_CLEAR_GAIN = 0.8
_WARM_UPS = 2
_TRIALS = 3


def check_device(name: str) -> None:
    """Refuse anything but `auto`, `cpu`, and a `cuda` or `cuda:N` that is there."""
    kind, _, number = name.partition(":")
    if kind not in ("auto", CPU, "cuda") or (number and not (kind == "cuda" and number.isdigit())):
        raise InputError(f"There is no device {name!r}. The choices are: auto, cpu, cuda.")
    if kind == "cuda" and _gpu_number(name) >= _gpu_count():
        raise InputError(
            f"Device cuda:{_gpu_number(name)} was asked for, and torch sees {_gpu_count()} GPUs. Use --device cpu."
        )


def allowed_gpu(name: str) -> str | None:
    """The GPU that this process may use. Under torchrun, each process on a machine has its own."""
    check_device(name)
    if name == CPU or (name == "auto" and _gpu_count() < int(os.environ.get("LOCAL_WORLD_SIZE", 1))):
        return None
    return f"cuda:{_gpu_number(name)}"


def choose_device(name: str, step_on: Callable[[str], Callable[[], object]], steps: float) -> str:
    """The named device; for `auto`, the one that proves quicker.

    Parameters
    ----------
    name : str
    step_on : callable
        From a device to a function that does one step of the work there, and waits for its result.
    steps : float
        About how many such steps there will be.
    """
    gpu = allowed_gpu(name)
    if gpu is None or name != "auto":
        return gpu or CPU
    if steps < _WARM_UPS + _TRIALS:
        return CPU
    on_cpu = steps * _seconds_per_step(step_on(CPU))
    if on_cpu < _GPU_START_SECONDS:
        return CPU
    on_gpu = steps * _seconds_per_step(step_on(gpu))
    return gpu if on_gpu < _CLEAR_GAIN * on_cpu else CPU


def _seconds_per_step(step: Callable[[], object]) -> float:
    for _ in range(_WARM_UPS):
        step()
    start = time.perf_counter()
    for _ in range(_TRIALS):
        step()
    return (time.perf_counter() - start) / _TRIALS


def _gpu_number(name: str) -> int:
    return int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))


@cache
def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count()
