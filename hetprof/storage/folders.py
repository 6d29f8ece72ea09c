"""A folder holds a manifest and the store that it names.

Saving fills the other store and then replaces the manifest, which is the one step that changes what loads.
Writers take turns under a lock. Readers take none, so they can read a folder that they may not write to.
"""

import json
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from hetprof.errors import InputError
from hetprof.files import DRAFT_PREFIX, draft_of, new_file, sync_folder
from hetprof.storage.values import STRUCTURE, State, read_state, write_state

FORMAT = 2
MANIFEST = "hetprof.json"
_LOCK = ".hetprof.lock"
_STORES = ("store-a", "store-b")


def claim(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Refuse a destination where saving would cost the user something."""
    # Listed first, since another writer may add its manifest and then its store at any moment.
    has_contents = folder.is_file() or bool(_contents(folder))
    if (folder / MANIFEST).exists():
        manifest = _read_manifest(folder)
        if manifest["kind"] != kind:
            raise InputError(f"{folder} is a {manifest['kind']} folder. Choose another --out.")
        if manifest["store"] and not overwrite:
            raise InputError(f"{folder} already holds a {kind}. Choose another --out, or say --overwrite.")
    elif has_contents:
        raise InputError(f"{folder} exists and hetprof did not write it. Choose another --out.")


@contextmanager
def writing(folder: Path, kind: str, *, overwrite: bool, wait: bool = True) -> Iterator[None]:
    """Be the folder's only writer while the block runs. It may be entered again from within."""
    from filelock import FileLock, Timeout

    claim(folder, kind, overwrite=overwrite)  # before the lock, which is a file too
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / _LOCK, is_singleton=True)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"Another hetprof is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        reserve(folder, kind, overwrite=overwrite)
        yield
    finally:
        lock.release()


def reserve(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Mark the folder as ours, so that an interrupted save can be repeated."""
    claim(folder, kind, overwrite=overwrite)
    if not (folder / MANIFEST).exists():
        _replace_texts(folder, {MANIFEST: json.dumps({"format": FORMAT, "kind": kind, "store": None})})


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and _read_manifest(folder)["store"] is not None


def is_unused(folder: Path) -> bool:
    """Whether the folder was reserved, and nothing more."""
    return _contents(folder) == {MANIFEST} and not is_finished(folder)


def save(folder: Path, kind: str, state: State, *, overwrite: bool, beside: Mapping[str, str | None] = {}) -> None:
    """`beside` holds the text of files for people, which loading ignores; None removes one that would be stale."""
    with writing(folder, kind, overwrite=overwrite):
        earlier = _read_manifest(folder)
        store = folder / next(name for name in _STORES if name != earlier["store"])
        shutil.rmtree(store, ignore_errors=True)
        store.mkdir()
        try:
            write_state(state, store)
            sync_folder(store)
            sync_folder(folder)
            manifest = {
                "format": FORMAT,
                "kind": kind,
                "store": store.name,
                "generation": earlier.get("generation", 0) + 1,
                "crc32": {file.name: zlib.crc32(_mapped(file)) for file in sorted(store.iterdir())},
            }
            texts = {name: text for name, text in beside.items() if text is not None}
            _replace_texts(folder, {MANIFEST: json.dumps(manifest, indent=1)} | texts)
        except BaseException:
            if _read_manifest(folder) == earlier:
                shutil.rmtree(store, ignore_errors=True)
            raise
        for stale in beside.keys() - texts.keys():
            (folder / stale).unlink(missing_ok=True)
        # Until the folder is synced, a power cut could bring back the old manifest. If that fails, its store stays.
        with suppress(OSError):
            sync_folder(folder)
            shutil.rmtree(folder / next(name for name in _STORES if name != store.name))


def load(folder: Path, kind: str) -> State:
    """One whole version of what was saved, with its format's number under "format"."""
    while True:
        manifest = _finished_manifest(folder, kind)
        try:
            files = _checked_files(folder, manifest)
            break
        except InputError:
            if _read_manifest(folder) == manifest:  # else a writer replaced the store meanwhile
                raise
    try:
        return read_state(files) | {"format": manifest["format"]}
    except (ValueError, KeyError) as error:
        raise InputError(f"{folder} is damaged: {error}") from None


def _finished_manifest(folder: Path, kind: str) -> State:
    if not (folder / MANIFEST).exists():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}, so it is not a hetprof {kind} folder.")
    manifest = _read_manifest(folder)
    if manifest["kind"] != kind:
        raise InputError(f"{folder} is a {manifest['kind']} folder, and a {kind} folder is needed here.")
    if not manifest["store"]:
        again = "with --resume" if kind == "run" else "again"
        raise InputError(
            f"{folder} was never finished. If the command that writes it has stopped, run that command {again}."
        )
    return manifest


def _checked_files(folder: Path, manifest: State) -> dict[str, pa.Buffer]:
    """The store's files, mapped. They stay readable even if a writer then removes them."""
    checksums = manifest.get("crc32", {})
    files = {}
    for name in {STRUCTURE, *checksums}:
        try:
            files[name] = _mapped(folder / manifest["store"] / Path(name).name)
            whole = zlib.crc32(files[name]) == checksums.get(name)
        except FileNotFoundError:
            whole = False
        if not whole:
            raise InputError(f"{folder} is damaged: {name} is missing, cut short or changed. Restore it or rebuild it.")
    return files


def _mapped(path: Path) -> pa.Buffer:
    """The mapping outlives the open file, so any number of them can be held."""
    with pa.memory_map(str(path.absolute())) as file:
        return file.read_buffer()


def _contents(folder: Path) -> set[str]:
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    return {name for name in names if name != _LOCK and not name.startswith(DRAFT_PREFIX)}


def _replace_texts(folder: Path, texts: Mapping[str, str]) -> None:
    """No file is replaced until all are on the disk, and then the first goes first."""
    with ExitStack() as drafts:
        for name, text in reversed(list(texts.items())):
            with new_file(drafts.enter_context(draft_of(folder / name))) as file:
                file.write(text.encode())


def _read_manifest(folder: Path) -> State:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
        whole = newer or (manifest["kind"] and manifest["store"] in (None, *_STORES))
    except (ValueError, KeyError, TypeError):
        whole = False
    if not whole:
        raise InputError(f"{folder} is damaged: {MANIFEST} cannot be read. Restore it, or rebuild it elsewhere.")
    if newer:
        raise InputError(
            f"{folder} is in format {manifest['format']}, newer than this hetprof reads ({FORMAT}). Upgrade hetprof."
        )
    return manifest
