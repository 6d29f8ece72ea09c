"""A file's bytes as text."""

import gzip
import math
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from hetprof.errors import InputError

USUAL_ENCODINGS = ["utf_16", "cp1252", "gb18030", "cp932", "cp1251"]
_SAMPLE_BYTES = 1 << 26


@dataclass(frozen=True)
class TextFile:
    """A file and its encoding. It may be gzipped."""

    path: Path
    encoding: str

    @classmethod
    def of(cls, path: Path, given: str | None) -> "TextFile":
        """A file that is valid UTF-8 is read as that. For any other, `given` overrides the guess."""
        with _opened(path, "rb") as file:
            sample = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
        candidates = ["utf_8", *([given] if given else USUAL_ENCODINGS)]
        matches = from_bytes(sample, threshold=math.inf, cp_isolation=candidates)  # a table need not read like prose
        fitting = [name for match in matches for name in match.could_be_from_charset]
        return cls(path, "utf_8" if "utf_8" in fitting else given or next(iter(fitting), "utf_8"))

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        try:
            with _opened(self.path, "rt", encoding="utf_8_sig" if self.encoding == "utf_8" else self.encoding) as text:
                yield text
        except UnicodeError:
            raise self.not_text() from None

    @contextmanager
    def plain_copy(self, skip: int = 0) -> Iterator[str]:
        """The file from line `skip` on as DuckDB needs it: UTF-8, with one kind of line end, under a plain name."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="hetprof-") as copy:
            with self.opened() as text:
                for _ in range(skip):
                    text.readline()
                shutil.copyfileobj(text, copy, 1 << 20)
            copy.flush()
            yield copy.name

    def not_text(self) -> InputError:
        return InputError(
            f"{self.path} is not {self.encoding.upper().replace('_', '-')} text. Save it as UTF-8, or name its "
            "encoding with --encoding, such as cp1250 or utf-16-le."
        )


def first_bytes(path: Path) -> bytes:
    """Looking past gzip."""
    with _opened(path, "rb") as file:
        return file.read(4)


@contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[Any]:
    with path.open("rb") as file:
        is_zipped = path.suffix.lower() == ".gz" or file.read(2) == b"\x1f\x8b"
    try:
        with gzip.open(path, mode, **options) if is_zipped else path.open(mode, **options) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None
