"""A folder holds a manifest and the store that it names.

Saving fills the other store and then replaces the manifest, which is the one step that changes what loads.
Writers take turns under a lock. Readers take none, so they can read a folder that they may not write to.
"""

import json
import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from hetprof.errors import InputError
from hetprof.files import DRAFT_PREFIX, draft_of, new_file, sync_folder
from hetprof.storage.values import State, read_state, write_state

FORMAT = 2
MANIFEST = "hetprof.json"
CHECKPOINTS = "checkpoints"
"""Their folder in a run."""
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
    """Whether something was saved there whole."""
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
                "crc32": _checksums(store),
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


def extend(folder: Path, kind: str, state: State) -> None:
    """Add a part to what was saved, without reading or writing the rest."""
    with writing(folder, kind, overwrite=True):
        manifest = _finished_manifest(folder, kind)
        additions = manifest.get("additions", [])
        part = folder / manifest["store"] / _addition_name(len(additions))
        shutil.rmtree(part, ignore_errors=True)
        part.mkdir()
        write_state(state, part)
        sync_folder(part)
        sync_folder(part.parent)
        changes = {"generation": manifest["generation"] + 1, "additions": [*additions, _checksums(part)]}
        _replace_texts(folder, {MANIFEST: json.dumps(manifest | changes, indent=1)})
        sync_folder(folder)


def load(folder: Path, kind: str, only: Collection[str] | None = None) -> State:
    """One whole version of what was saved, or `only` some of its keys.

    Its format's number is under "format", and the parts that were added since are under "additions".
    """
    while True:
        manifest = _finished_manifest(folder, kind)
        store = folder / manifest["store"]
        try:
            state = read_state(partial(_checked_file, store, manifest.get("crc32", {})), only)
            additions = [
                read_state(partial(_checked_file, store / _addition_name(number), checksums), only)
                for number, checksums in enumerate(manifest.get("additions", []))
            ]
            return state | {"format": manifest["format"], "additions": additions}
        except (ValueError, KeyError) as error:
            if _read_manifest(folder) == manifest:  # else a writer replaced the store meanwhile
                raise InputError(f"{folder} is damaged: {error}") from None


def kind_of(folder: Path) -> str:
    """One of "data", "run" and "checkpoint"."""
    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is neither prepared data nor a run: it has no {MANIFEST}.")
    return _read_manifest(folder)["kind"]


def remove_leftovers(folder: Path) -> None:
    """What interrupted saves left: drafts, a store that is not the current one, and a part that was never added."""
    manifest = _read_manifest(folder)
    leftovers = [folder / name for name in _STORES if name != manifest["store"]]
    if manifest["store"]:
        leftovers.append(folder / manifest["store"] / _addition_name(len(manifest.get("additions", []))))
    for leftover in filter(Path.exists, leftovers):
        shutil.rmtree(leftover)
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        draft.unlink()


def _addition_name(number: int) -> str:
    return f"added-{number + 1:04}"


def _checksums(store: Path) -> dict[str, int]:
    return {file.name: zlib.crc32(_mapped(file)) for file in sorted(store.iterdir())}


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


def _checked_file(store: Path, checksums: Mapping[str, int], name: str) -> pa.Buffer:
    """Mapped, so that it stays readable even if a writer then removes it."""
    with suppress(FileNotFoundError):
        content = _mapped(store / Path(name).name)
        if zlib.crc32(content) == checksums.get(name):
            return content
    raise ValueError(f"{name} is missing, cut short or changed. Restore it or rebuild it.")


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
