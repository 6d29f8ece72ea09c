"""The one error that means "the input is at fault", and help in wording it."""

import errno
import tempfile
from collections.abc import Iterable
from difflib import get_close_matches

_NO_MEMORY = ("out of memory", "allocate memory", "bad_alloc", "can't start new thread", "failed to map segment")


class InputError(ValueError):
    """A mistake in the user's files or options. The command line prints it and exits with status 2.

    Examples
    --------
    >>> try:
    ...     hetprof.prepare(pd.DataFrame({"user_id": [1]}))
    ... except hetprof.InputError as error:
    ...     print(str(error).split(".")[0])
    There is no column 'item_id' in the events DataFrame
    """


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    choices = list(choices)
    # Swapped letters are the commonest slip, so a name with the same letters comes first.
    nearest = sorted(get_close_matches(name, choices), key=lambda near: sorted(near) != sorted(name))
    hint = "".join(f" Did you mean {near!r}?" for near in nearest[:1])
    return InputError(f"There is no {kind} {name!r}.{hint} The choices are: {', '.join(choices) or 'none'}.")


def see_recipe(name: str) -> str:
    """A sentence that points to this heading of the recipes."""
    return f"A table may be a .sql file with one DuckDB query: see “{name}” in the manual's docs/recipes.md."


def lack_of_room(error: BaseException) -> str | None:
    """The message for an error that means too little memory or disk, in whichever library; else None."""
    text = str(error).lower()
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "no space left" in text:
        return (
            "There is no room left on the disk. hetprof needs some where it writes, and for a large log in the "
            f"temporary folder, {tempfile.tempdir or 'which TMPDIR names'}. Free some, or set TMPDIR to a larger disk."
        )
    if isinstance(error, MemoryError) or any(sign in text for sign in _NO_MEMORY):
        remedy = "Use --device cpu" if "cuda" in text else "Free some, or see the manual's docs/scaling.md"
        return f"There is not enough memory. {remedy}. Earlier data and runs are as they were."
    return None
