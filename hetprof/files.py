"""Paths as users type them, and files that appear whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike[str]
DRAFT_PREFIX = ".hetprof-draft-"


def as_path(path: PathLike) -> Path:
    """With a leading ~ read as the home folder, which only a shell would otherwise do."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises on a name such as ~notes.csv)


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that is on the disk when the block ends.

    Libraries are given this, and never the path: some take "run-10:30" for a URI, or choose their own permissions.
    """
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A free name beside `path`. What is written there replaces `path` if the block ends well, and goes if not."""
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` in one step, once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(path) as draft, new_file(draft) as file:
        yield file


def sync_folder(folder: Path) -> None:
    """Put the folder's list of names on the disk. Syncing a file does not do that."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot
            raise
    finally:
        os.close(descriptor)
