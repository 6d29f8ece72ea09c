"""The one error that means "the input is at fault", and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the user's files or options. The command line prints it and exits with status 2."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    choices = list(choices)
    # Swapped letters are the commonest slip, so a name with the same letters comes first.
    nearest = sorted(get_close_matches(name, choices), key=lambda near: sorted(near) != sorted(name))
    hint = "".join(f" Did you mean {near!r}?" for near in nearest[:1])
    return InputError(f"There is no {kind} {name!r}.{hint} The choices are: {', '.join(choices) or 'none'}.")


def see_recipe(name: str) -> str:
    return f"A table may be a .sql file with one DuckDB query: see “{name}” in the manual's docs/recipes.md."
