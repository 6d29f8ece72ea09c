"""Removing people from prepared data and from runs."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hetprof import storage
from hetprof.errors import InputError
from hetprof.files import PathLike, as_path
from hetprof.graph.anonymous import anonymous, forgetting
from hetprof.messages import logger
from hetprof.prepared import Dataset
from hetprof.run import Run
from hetprof.storage import CHECKPOINTS
from hetprof.stored_run import load_run, restore_run, run_state, save_run
from hetprof.tables import Schema
from hetprof.tables.ids import NO_ID, as_ids

_OWN_FILES = ("hetprof.json", "metrics.json", "report.html", "store-a", "store-b", CHECKPOINTS)


def forget(users: object, *folders: PathLike) -> None:
    """Remove users from prepared data and from runs, and keep later appends from bringing them back.

    What is left of them in each run's weights is said in a message.

    Parameters
    ----------
    users : id, or list of ids
    *folders : path
        Prepared data and runs. Where only runs are named, their prepared data is cleaned too.

    Examples
    --------
    >>> data.save("shrinking")
    >>> hetprof.forget("u0001", "shrinking")
    >>> "u0001" in hetprof.Dataset.load("shrinking").user_ids
    False
    """
    listed = list(users) if isinstance(users, Iterable) and not isinstance(users, str) else [users]
    # Older data has its ids as they were spelt, so both forms go.
    forms = [
        as_ids(pa.array([own]), "the users to forget", NO_ID, compose)
        for own in [*listed, None]
        for compose in (True, False)
    ]
    ids = pa.concat_arrays(forms)
    forget_ids(ids.drop_null().unique(), [as_path(folder) for folder in folders])


def forget_ids(ids: pa.Array, folders: Sequence[Path]) -> None:
    """`forget`, for ids that are text already."""
    if not len(ids):
        raise InputError("Name the users to forget, with --user or with a file of ids in --users.")
    if not folders:
        raise InputError("Name the prepared data and the runs to remove these users from.")
    kinds = {folder.resolve(): storage.kind_of(folder) for folder in folders}
    runs = [folder for folder, kind in kinds.items() if kind == "run"]
    datas = [folder for folder, kind in kinds.items() if kind == "data"]
    # Runs go first, while their data can still tell whom they knew.
    pointed_to = [_forget_in_run(ids, folder) for folder in runs]
    for folder in datas or dict.fromkeys(filter(None, pointed_to)):
        _forget_in_data(ids, folder)
    for folder in kinds:
        others = sorted(own.name for own in folder.iterdir() if own.name not in _OWN_FILES and own.name[0] != ".")
        if others:
            logger.warning(f"These files in {folder} are yours, and were left as they are: {', '.join(others)}.")


def _forget_in_data(ids: pa.Array, folder: Path) -> None:
    with storage.writing(folder, "data", overwrite=True):
        data = Dataset.load(folder)
        numbers = data.user_numbers(ids)
        events = np.diff(data.log.user_events)[numbers[numbers >= 0]].sum()
        found = np.count_nonzero((numbers >= 0) | ids.to_pandas().isin(data.labels.index))
        data.without_users(ids).save(folder)
        storage.remove_leftovers(folder)
    logger.info(
        f"{folder}: removed {found:,} of the {len(ids):,} users, with {events:,} events, and their labels, features "
        "and links. Later appends leave all these ids out."
    )


def _forget_in_run(ids: pa.Array, folder: Path) -> Path | None:
    """Returns where its prepared data lies."""
    with storage.writing(folder, "run", overwrite=True, wait=False):
        if (folder / CHECKPOINTS).exists():
            shutil.rmtree(folder / CHECKPOINTS)
            logger.info(f"{folder}: removed the checkpoints, so its unfinished fit must start again.")
        storage.remove_leftovers(folder)
        if not storage.is_finished(folder):
            return None
        run = load_run(folder)
        if run.reference.pseudonyms is None:  # of format 1
            run = restore_run(run_state(run, folder, with_data=True), folder)
        message = _what_is_left(run, ids)
        save_run(_without_users(run, ids), folder, overwrite=True, with_data=run.origin.is_inside)
        storage.remove_leftovers(folder)
    logger.info(f"{folder}: {message}")
    return run.origin.folder


def _without_users(run: Run, ids: pa.Array) -> Run:
    learned, scored, remembered = (
        found[found >= 0] for found in (run.learned.find(ids), run.scored.find(ids), run.reference.user_numbers(ids))
    )
    reference = anonymous(run.reference, run.memory())
    origin = run.origin
    if len(remembered):
        run.predictor.model.forget(remembered)
        reference = forgetting(reference, remembered)
        origin = replace(origin, fingerprint=None)
    if origin.is_inside:
        origin = replace(origin, given=origin.prepared.without_users(ids))
    still_scored = np.delete(np.arange(len(run.scored)), scored)
    return replace(
        run,
        origin=origin,
        reference=reference,
        learned=replace(run.learned, hashes=np.delete(run.learned.hashes, learned)),
        scored=replace(run.scored, hashes=run.scored.hashes[still_scored]),
        predictions=run.predictions.select(still_scored),
        forgotten=run.forgotten + len(learned),
    )


def _what_is_left(run: Run, ids: pa.Array) -> str:
    learned = np.count_nonzero(run.learned.find(ids) >= 0)
    models = ", ".join(run.predictors)
    sentences = ["it no longer holds a hash, prediction, vector or history of these users."]
    if learned:
        sentences.append(
            f"The weights and calibration of {models} were shaped by the labels and behaviour of {learned:,} of "
            "them, and still are."
        )
    else:
        sentences.append("It learned from none of their labels, unless they were forgotten before.")
    if run.memory() or not run.predictor.targets:
        sentences.append(f"The weights of {run.recipe.model} may have been trained on their histories without labels.")
    sentences.append(
        "Those who were in the fit's log also count in its vocabulary, word vectors, usual values and view weights. "
        "To be rid of all that, fit again."
    )
    return " ".join(sentences)


def schemas_of(folders: Sequence[Path]) -> list[Schema]:
    """How each folder's tables were read, where it says so apart from its users."""
    finished = [folder for folder in folders if storage.kind_of(folder) and storage.is_finished(folder)]
    states = [storage.load(folder, storage.kind_of(folder), only=["schema"]) for folder in finished]
    return [Schema(**state["schema"]) for state in states if "schema" in state]
