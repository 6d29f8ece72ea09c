"""The one error that means "the input is at fault", and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the user's files or options. The command line prints it and exits with status 2."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    choices = list(choices)
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, choices, 1))
    return InputError(f"There is no {kind} {name!r}.{hint} The choices are: {', '.join(choices) or 'none'}.")
