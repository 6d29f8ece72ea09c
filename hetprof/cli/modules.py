"""--module: the user's own code, which is run only when they name it. Loading a run never imports anything."""

import sys
from importlib import import_module
from pathlib import Path

from hetprof.errors import InputError
from hetprof.files import as_path


def import_modules(names: list[str] | None) -> list[str] | None:
    """Each is a .py file, or a module that Python finds, in the current folder too."""
    for given in names or []:
        folder, name = (as_path(given).parent, Path(given).stem) if given.endswith(".py") else (Path(), given)
        sys.path.insert(0, str(folder.absolute()))
        try:
            import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):  # the module is there, and one of its imports is not
                raise
            raise InputError(f"--module {given}: there is no such module or file.") from None
    return names
