import errno
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import zlib

import numpy as np
import psutil
import pyarrow as pa
import pytest

from hetprof import InputError, storage


def state(number):
    names = pa.array(["a", "é"], pa.large_string())
    return {
        "n": number,
        "../x": [np.arange(3), {"$file": names}],
        "w": storage.Weights(a=np.ones(2)),
        "t": pa.table({"c": names}),
    }


def test_round_trip(tmp_path):
    storage.save(tmp_path, "run", state(1), overwrite=False)
    loaded = storage.load(tmp_path, "run")
    assert (loaded["n"], loaded["../x"][0].tolist(), loaded["w"]["a"].tolist()) == (1, [0, 1, 2], [1, 1])
    assert (loaded["../x"][1], loaded["t"]) == (state(1)["../x"][1], state(1)["t"])


def test_a_full_disk_at_any_write_leaves_the_previous_output(tmp_path, monkeypatch):
    storage.save(tmp_path, "run", state(1), overwrite=False, beside={"metrics.json": "1"})
    before = sorted(tmp_path.rglob("*"))
    for writes in range(100):
        allowed = iter(range(writes))

        def fsync(_, allowed=allowed):
            if next(allowed, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            storage.save(tmp_path, "run", state(2), overwrite=True, beside={"metrics.json": "2"})
            break
        except OSError:
            assert (storage.load(tmp_path, "run")["n"], (tmp_path / "metrics.json").read_text()) == (1, "1")
            assert sorted(tmp_path.rglob("*")) == before
    assert writes > 5
    assert (storage.load(tmp_path, "run")["n"], (tmp_path / "metrics.json").read_text()) == (2, "2")


KILLED_AT_EVERY_STEP = """
import os, sys, numpy as np
from pathlib import Path
from hetprof import InputError, storage

def outcome(folder):
    try:
        return storage.load(folder, "run")["n"]
    except InputError:
        return None

for earlier in (None, 1):
    for step in range(1000):
        folder = Path(sys.argv[1], f"{earlier}-{step}")
        if earlier:
            storage.save(folder, "run", {"n": earlier, "a": np.ones(3)}, overwrite=False)
        if (child := os.fork()) == 0:
            steps = iter(range(step))
            watched = ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir")
            sys.addaudithook(lambda event, _: event in watched and next(steps, None) is None and os._exit(9))
            storage.save(folder, "run", {"n": 2, "a": np.ones(3)}, overwrite=True)
            os._exit(0)
        killed = os.waitpid(child, 0)[1]
        assert outcome(folder) in (earlier, 2), (earlier, step)
        storage.save(folder, "run", {"n": 3}, overwrite=True)
        assert outcome(folder) == 3
        if not killed:
            break
    assert step > 10
"""


def test_a_kill_at_any_step_leaves_the_old_or_the_new_and_can_be_repeated(tmp_path):
    done = subprocess.run([sys.executable, "-c", KILLED_AT_EVERY_STEP, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("harm", ["delete", "cut", "flip"])
def test_damage_to_any_file_is_named(harm, tmp_path):
    storage.save(tmp_path, "run", state(1), overwrite=False)
    for file in (tmp_path / "store-a").iterdir():
        whole = file.read_bytes()
        if harm == "delete":
            file.unlink()
        else:
            file.write_bytes(whole[:-1] + (bytes([whole[-1] ^ 1]) if harm == "flip" else b""))
        with pytest.raises(InputError, match=f"damaged: {file.name}"):
            storage.load(tmp_path, "run")
        file.write_bytes(whole)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"format": 99}', "format 99, newer"), ('{"format": 1, "ki', "damaged"), ("[]", "damaged"), ("", "damaged")],
)
def test_bad_manifests(manifest, message, tmp_path):
    (tmp_path / storage.MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match=message):
        storage.load(tmp_path, "run")


def test_a_pickled_array_is_never_unpickled(tmp_path):
    storage.save(tmp_path, "run", {"a": np.ones(1)}, overwrite=False)
    (file,) = tmp_path.rglob("*.npy")
    np.save(file, np.array([{"an": "object"}]), allow_pickle=True)
    manifest = json.loads((tmp_path / storage.MANIFEST).read_text())
    manifest["crc32"][file.name] = zlib.crc32(file.read_bytes())
    (tmp_path / storage.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        storage.load(tmp_path, "run")


def test_saving_never_costs_the_user_a_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for place in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="did not write it"):
            storage.save(place, "run", state(1), overwrite=True)
    run = tmp_path / "run"
    storage.save(run, "run", state(1), overwrite=False)
    (run / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        storage.save(run, "run", state(2), overwrite=False)
    with pytest.raises(InputError, match="is a run folder"):
        storage.save(run, "data", state(2), overwrite=True)
    storage.save(run, "run", state(2), overwrite=True)
    assert (run / "notes.txt").read_text() == (tmp_path / "notes.txt").read_text() == "mine"


def test_the_folder_is_synced_before_the_old_store_goes(tmp_path, monkeypatch):
    storage.save(tmp_path, "run", state(1), overwrite=False)
    seen = []

    def fsync(descriptor):
        if os.path.samestat(os.fstat(descriptor), tmp_path.stat()):
            seen.append((storage.load(tmp_path, "run")["n"], (tmp_path / "store-a").exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    storage.save(tmp_path, "run", state(2), overwrite=True)
    assert seen[-1] == (2, True)
    assert not (tmp_path / "store-a").exists()


def test_every_file_has_the_permissions_that_the_umask_gives(tmp_path):
    earlier = os.umask(0o022)
    try:
        storage.save(tmp_path, "run", state(1), overwrite=False)
    finally:
        os.umask(earlier)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_file()} == {0o644}


def test_weights_that_cannot_be_written_are_an_os_error(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            storage.save(tmp_path, "run", {"w": storage.Weights(a=np.ones(2_000_000))}, overwrite=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_loaded_arrays_hold_no_file_open(tmp_path):
    storage.save(tmp_path, "run", {"arrays": [np.full(1000, n) for n in range(300)]}, overwrite=False)
    open_files = psutil.Process().num_fds()
    loaded = storage.load(tmp_path, "run")
    assert psutil.Process().num_fds() == open_files
    storage.save(tmp_path, "run", {}, overwrite=True)
    assert [array[-1] for array in loaded["arrays"]] == list(range(300))


def _write(folder, number, overwrite, start):
    start.wait()
    try:
        storage.save(folder, "run", {"parts": [np.full(5_000, number)] * 6}, overwrite=overwrite)
    except InputError as error:
        sys.exit(2 if "already holds" in str(error) else 1)


def _read_until(folder, stop):
    while not stop.is_set():
        assert len(np.unique(storage.load(folder, "run")["parts"])) == 1


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
@pytest.mark.slow
def test_fifty_rounds_of_writers_and_readers_lose_nothing(tmp_path):
    processes = multiprocessing.get_context("forkserver")  # forking this large process is slow
    processes.set_forkserver_preload([__name__])

    def race(folder, numbers, overwrite):
        start = processes.Barrier(len(numbers))
        writers = [processes.Process(target=_write, args=(folder, n, overwrite, start)) for n in numbers]
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()
        return [writer.exitcode for writer in writers]

    for round_number in range(50):
        folder = tmp_path / str(round_number)
        statuses = race(folder, [0, 1], overwrite=False)
        assert sorted(statuses) == [0, 2]
        assert storage.load(folder, "run")["parts"][0][0] == statuses.index(0)
        stop = processes.Event()
        reader = processes.Process(target=_read_until, args=(folder, stop))
        reader.start()
        statuses = race(folder, [2, 3, 4], overwrite=True)
        stop.set()
        reader.join()
        assert (statuses, reader.exitcode) == ([0, 0, 0], 0)
        assert storage.load(folder, "run")["parts"][0][0] in (2, 3, 4)
