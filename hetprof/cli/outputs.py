"""What a command may write over: its own earlier output, and nothing of the user's."""

from collections.abc import Iterable
from pathlib import Path

from hetprof import storage
from hetprof.errors import InputError
from hetprof.files import as_path
from hetprof.predictions import is_output_column
from hetprof.prepared import Dataset
from hetprof.tables import Schema, check_output_path, source_paths
from hetprof.tables.columns import REQUIRED, find_column, spellings
from hetprof.tables.part import Reading
from hetprof.tables.rejections import Rejections
from hetprof.tables.sources import open_parts


def check_table_output(
    out: Path, schema: Schema, read_earlier: Iterable[list[str]], read_now: Iterable[list[str] | None] = ()
) -> None:
    """`read_earlier` are lists of files, which may be gone by now; `read_now` are this command's tables."""
    out = as_path(out)
    check_output_path(out)
    check_outside_stores(out)
    if not out.exists():
        return
    inputs = [Path(name) for names in read_earlier for name in names]
    inputs += [path for source in read_now if source for path in source_paths(source)]
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is one of the inputs. Choose another --out.")
    if _is_input_table(out, schema):
        raise InputError(f"{out} holds a table that hetprof did not write. Choose another --out, or remove it first.")


def check_outside_stores(out: Path) -> None:
    """Refuse a file inside the stored part of a run or of prepared data."""
    for folder in as_path(out).resolve().parents:
        if folder.name.startswith("store-") and (folder.parent / storage.MANIFEST).exists():
            raise InputError(f"{out} is inside a run or prepared data. Choose another --out.")


def check_holds_no_other_data(folder: Path, example: Dataset) -> None:
    """A forgotten --events must not replace the user's prepared data with the example."""
    if not storage.is_finished(folder):
        return
    earlier = Dataset.load(folder)
    if not (earlier.user_ids.equals(example.user_ids) and earlier.labels.equals(example.labels)):
        raise InputError(
            f"{folder} holds your own prepared data, and with no --events it would be replaced by the example. "
            "Give --events, or choose another --out for the example."
        )


def _is_input_table(path: Path, schema: Schema) -> bool:
    """By its header, since an input may have been moved, or have come to hetprof as a DataFrame."""
    any_text = schema.model_copy(update={"encoding": "latin_1"})
    for each_schema in (schema, any_text):
        try:
            (part,) = open_parts(path, Reading("users", each_schema, Rejections()))
        except InputError:
            continue
        ids = [name for table, required in REQUIRED.items() for name in spellings(table, required[0], schema.map)]
        return bool(find_column(part.header, ids)) and not any(map(is_output_column, part.header))
    return False
