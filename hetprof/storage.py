"""Folders that appear whole or not at all, and that load without running code.

A folder holds a manifest and the store that it names. Saving fills a new store and then replaces the manifest,
which is the one step that changes what loads.
"""

import json
import os
import re
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from hetprof.errors import InputError

FORMAT = 1
MANIFEST = "hetprof.json"

State = dict[str, Any]
"""Nested dicts and lists of JSON values, numpy arrays, Arrow tables and arrays, and `Weights`."""


class Weights(dict[str, np.ndarray]):
    """Named arrays that are stored together, as one safetensors file."""


def claim(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Refuse a destination where saving would cost the user something."""
    if (folder / MANIFEST).exists():
        manifest = _read_manifest(folder)
        if manifest["kind"] != kind:
            raise InputError(f"{folder} is a {manifest['kind']} folder. Choose another --out.")
        if manifest["store"] and not overwrite:
            raise InputError(f"{folder} already holds a {kind}. Choose another --out, or say --overwrite.")
    elif folder.is_file() or (folder.exists() and set(folder.iterdir()) - {_draft_of(folder / MANIFEST)}):
        raise InputError(f"{folder} exists and hetprof did not write it. Choose another --out.")


def reserve(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Claim the folder and mark it as ours, so that an interrupted save can be repeated."""
    claim(folder, kind, overwrite=overwrite)
    if not (folder / MANIFEST).exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / MANIFEST, json.dumps({"format": FORMAT, "kind": kind, "store": None}))


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and _read_manifest(folder)["store"] is not None


def save(folder: Path, kind: str, state: State, *, overwrite: bool, beside: Mapping[str, str | None] = {}) -> None:
    """`beside` holds the text of files for people, which loading ignores; None removes one that would be stale."""
    reserve(folder, kind, overwrite=overwrite)
    store = folder / ("store-b" if _read_manifest(folder)["store"] == "store-a" else "store-a")
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    try:
        (store / "state.json").write_text(json.dumps(_write(state, store, ""), indent=1), encoding="utf-8")
        for file in store.iterdir():
            _flush(file)
        checksums = {file.name: _checksum(file) for file in sorted(store.iterdir())}
        manifest = {"format": FORMAT, "kind": kind, "store": store.name, "crc32": checksums}
        _write_texts(
            {folder / MANIFEST: json.dumps(manifest, indent=1)} | {folder / n: t for n, t in beside.items() if t}
        )
        for stale in (name for name, text in beside.items() if text is None):
            (folder / stale).unlink(missing_ok=True)
    finally:
        for unused in {"store-a", "store-b"} - {_read_manifest(folder)["store"]}:
            shutil.rmtree(folder / unused, ignore_errors=True)


def load(folder: Path, kind: str) -> State:
    if not (folder / MANIFEST).exists():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}, so it is not a hetprof {kind} folder.")
    manifest = _read_manifest(folder)
    if manifest["kind"] != kind:
        raise InputError(f"{folder} is a {manifest['kind']} folder, and a {kind} folder is needed here.")
    if not manifest["store"]:
        again = "with --resume" if kind == "run" else "again"
        raise InputError(f"{folder} was never finished. Run the command that wrote it {again}.")
    store, checksums = folder / manifest["store"], manifest.get("crc32", {})
    for name in {"state.json", *checksums}:
        if not (store / name).is_file() or _checksum(store / name) != checksums.get(name):
            raise InputError(f"{folder} is damaged: {name} is missing, cut short or changed. Restore it or rebuild it.")
    try:
        return _read(json.loads((store / "state.json").read_text(encoding="utf-8")), store)
    except ValueError as error:
        raise InputError(f"{folder} is damaged: {error}") from None


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step."""
    _write_texts({path: text})


def _write_texts(texts: Mapping[Path, str]) -> None:
    """No file is replaced until all are on the disk."""
    try:
        for path, text in texts.items():
            _draft_of(path).write_text(text, encoding="utf-8")
            _flush(_draft_of(path))
        for path in texts:
            _draft_of(path).replace(path)
    finally:
        for path in texts:
            _draft_of(path).unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _read_manifest(folder: Path) -> State:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
        whole = newer or (manifest["kind"] and manifest["store"] in (None, "store-a", "store-b"))
    except (ValueError, KeyError, TypeError):
        whole = False
    if not whole:
        raise InputError(f"{folder} is damaged: {MANIFEST} cannot be read. Restore it, or rebuild it elsewhere.")
    if newer:
        raise InputError(
            f"{folder} is in format {manifest['format']}, newer than this hetprof reads ({FORMAT}). Upgrade hetprof."
        )
    return manifest


def _write(value: Any, store: Path, name: str) -> Any:
    """Write the arrays under `value` to files, and return it with a reference in the place of each."""

    def new_file(suffix: str) -> Path:
        # Keys may be the user's column names, so they are only a hint in the file's name.
        return store / f"{len(list(store.iterdir())):03}{re.sub(r'[^a-z0-9_.]', '_', name.lower())[:80]}{suffix}"

    if isinstance(value, Weights):
        safetensors.numpy.save_file(value, file := new_file(".safetensors"))
    elif isinstance(value, np.ndarray):
        np.save(file := new_file(".npy"), value, allow_pickle=False)
    elif isinstance(value, pa.Table):
        pq.write_table(value, file := new_file(".parquet"))
    elif isinstance(value, pa.Array):
        pq.write_table(pa.table({"value": value}), file := new_file(".parquet"), use_dictionary=False)
        return {"$column": file.name}
    elif isinstance(value, Mapping):
        return {"$map": {key: _write(child, store, f"{name}.{key}") for key, child in value.items()}}
    elif isinstance(value, list | tuple):
        return [_write(child, store, name) for child in value]
    else:
        return value
    return {"$file": file.name}


def _read(value: Any, store: Path) -> Any:
    if isinstance(value, list):
        return [_read(child, store) for child in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "$map":
        return {key: _read(child, store) for key, child in content.items()}
    file = store / Path(content).name
    if file.suffix == ".safetensors":
        return Weights(safetensors.numpy.load_file(file))
    if file.suffix == ".npy":
        return np.asarray(np.load(file, mmap_mode="c", allow_pickle=False))
    table = pq.ParquetFile(file).read().combine_chunks()
    return table["value"].combine_chunks() if tag == "$column" else table
