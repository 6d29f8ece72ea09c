"""The prepared data and labels that a run was fitted on, and where to find them again."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hetprof import storage
from hetprof.errors import InputError
from hetprof.prepared import Dataset
from hetprof.storage import State
from hetprof.tables import Source


@dataclass(frozen=True, eq=False)
class Origin:
    """The link from a run to its data."""

    fingerprint: str | None
    """Of the fit's log. None once the run no longer matches any."""
    sources: list[str]
    """The files that were read, which no output may replace."""
    label_source: State | None
    """Where the labels were not the data's own: `files` and the `options` that read them."""
    given: Dataset | None = None
    """The data itself, where it is at hand."""
    is_inside: bool = False
    """Whether that is stored in the run."""
    folders: list[Path] = field(default_factory=list)
    """Else, where to look for it."""
    users: Source | None = None
    """Labels in the place of those of the fit."""

    @classmethod
    def of(cls, data: Dataset, is_inside: bool = False) -> "Origin":
        return cls(data.fingerprint, data.sources, data.label_source, data, is_inside)

    @property
    def folder(self) -> Path | None:
        """Where the prepared data lies now, if that is known."""
        if self.given and self.given.folder:
            return self.given.folder
        return next((own for own in self.folders if storage.is_finished(own) and storage.kind_of(own) == "data"), None)

    @cached_property
    def prepared(self) -> Dataset:
        """As it is now, which may be after appends and erasures."""
        if self.given:
            return self.given
        if self.folder:
            return Dataset.load(self.folder)
        where = f"is no longer at {self.folders[-1]}" if self.folders else "was not saved before it"
        raise InputError(
            f"A run holds no users, and its prepared data {where}. Give prepared data with --data, or the users' "
            "histories with --events. In Python, give them to the method, or use hetprof.load(run, data=...)."
        )

    @cached_property
    def labelled(self) -> Dataset:
        """With the labels that the fit was given, as far as they can be found."""
        prepared = self.prepared
        source = self.label_source
        options = source["options"] if source else {}
        if self.users is not None:
            return prepared.with_labels(self.users)
        if source and source["files"] and not prepared.label_source and all(map(os.path.exists, source["files"])):
            return prepared.with_labels(source["files"], **options)
        return prepared

    def with_data(self, data: Dataset) -> "Origin":
        return replace(self, given=data, is_inside=False)

    def state(self, run_folder: Path, with_data: bool) -> State:
        # A run and its data are often moved together, so the path between them comes first.
        known = self.folder or next(reversed(self.folders), None)
        paths = [os.path.relpath(known.resolve(), run_folder.resolve()), str(known.resolve())] if known else []
        return {
            "fingerprint": self.fingerprint,
            "sources": self.sources,
            "label_source": self.label_source,
            "paths": paths,
            "data": self.labelled.state() if with_data else None,
        }

    @classmethod
    def restore(cls, state: State, run_folder: Path) -> "Origin":
        data = state["data"] and Dataset.restore(state["data"])
        folders = [(run_folder.resolve() / path).resolve() for path in state["paths"]]
        label_source = None if data else state["label_source"]
        return cls(state["fingerprint"], state["sources"], label_source, data, bool(data), folders)
