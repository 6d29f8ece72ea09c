"""The files that a path names: itself, those in a folder or archive, or those that match a glob."""

import atexit
import glob
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from hetprof.errors import InputError
from hetprof.tables.columns import name_key

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Found(NamedTuple):
    """One file of a table."""

    path: Path
    root: Path
    """The folder that the user named."""

    def partitions(self, only_within_root: bool = False) -> dict[str, str | None]:
        """Spark and pandas keep a partition's column in its folder's name, and not in the file."""
        folders = self.path.parent.parts[len(self.root.parts) if only_within_root else 0 :]
        pairs = [folder.split("=", 1) for folder in folders if "=" in folder]
        return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def extension(path: Path) -> str:
    """In lower case, looking past ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_marker(path: Path) -> bool:
    """Such as _SUCCESS, a checksum or Excel's lock file, which lie beside the data."""
    return path.name.startswith((".", "_", "~$")) or path.name.endswith("_$folder$") or path.name == "manifest"


def find_files(path: Path, extensions: Collection[str]) -> list[Found]:
    """In a folder, only those with these `extensions`, and parts that have none."""
    if path.is_file():
        return [Found(path, path.parent)]
    if path.is_dir():
        if not (files := _in_folder(path, extensions)):
            raise InputError(f"The folder {path} holds no CSV, TSV, Parquet, JSON Lines or xlsx file.")
        return [Found(file, path) for file in files]
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
    root = next(parent for parent in path.parents if not re.search(r"[*?\[]", str(parent)))
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    files = []
    for match in matches:
        if match.is_dir() and not is_marker(match):
            files += _in_folder(match, extensions)
        elif match.is_file() and (not is_marker(match) or extension(match) in extensions):
            files.append(match)
    if not files:
        raise InputError(f"There is no file {path}.")
    return [Found(file, root) for file in files]


def unpacked(archive: Path, table: str, extensions: Collection[str]) -> list[Found]:
    """The members that are named like the table, or else all that hold data. They last as long as the process."""
    folder = Path(tempfile.mkdtemp(prefix="hetprof-")) / archive.name
    atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as members:
            members.extractall(folder)
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} cannot be read as a zip archive: {error}") from None
    files = _in_folder(folder, {*extensions, ".txt"} - {".zip"}) if folder.exists() else []
    files = [file for file in files if extension(file) != ".txt"] or files
    if not files:
        raise InputError(f"{archive} holds no CSV, TSV, Parquet, JSON Lines or xlsx file.")
    named = [
        file for file in files if table in (name_key(part.partition(".")[0]) for part in file.relative_to(folder).parts)
    ]
    return [Found(file, folder) for file in named or files]


def _in_folder(folder: Path, extensions: Collection[str]) -> list[Path]:
    files = []
    for entry in sorted(folder.iterdir()):
        # Hive, Athena and Redshift number their parts, and give them no extension.
        is_part = entry.name.startswith("part-") or (not extension(entry) and re.search(r"\d", entry.name))
        if entry.is_dir() and (not is_marker(entry) or "=" in entry.name):
            files += _in_folder(entry, extensions)
        elif entry.is_file() and not is_marker(entry) and (extension(entry) in extensions or is_part):
            files.append(entry)
    return files
