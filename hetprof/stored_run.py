"""A run in its folder."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof import migration, storage
from hetprof.graph.anonymous import anonymous
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.habits import Habits
from hetprof.models.predictor import Predictor
from hetprof.origin import Origin
from hetprof.recipe import Recipe
from hetprof.reliance import optional_inputs
from hetprof.run import Measurements, Run
from hetprof.storage import State
from hetprof.tables import Schema
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.training.assessment import Assessment
from hetprof.training.class_scores import class_table
from hetprof.training.prevalence import ShareEstimator


def save_run(run: Run, folder: Path, *, overwrite: bool, with_data: bool) -> None:
    """With metrics.json beside it, and without an earlier run's report."""
    beside = {"metrics.json": json.dumps(_for_people(run), indent=1), "report.html": None}
    storage.save(folder, "run", run_state(run, folder, with_data), overwrite=overwrite, beside=beside)


def load_run(folder: Path) -> Run:
    """Of any format."""
    return restore_run(migration.current_run(storage.load(folder, "run")), folder)


def run_state(run: Run, folder: Path, with_data: bool) -> State:
    """What is stored of the run, in this folder."""
    # These come first, since they are measured on the users that the stored reference lacks.
    measurements = {
        "habits": run.habits.state(),
        "share_estimators": {name: [each.state() for each in own] for name, own in run.share_estimators.items()},
        "labels_digest": run.labels_digest,
        "needed_by": {column: run.needed_by(column) for column in optional_inputs(run.schema, run.reference)},
    }
    predictors = {name: predictor.state(run.reference) for name, predictor in run.predictors.items()}
    return {
        "recipe": run.recipe.model_dump(),
        "schema": run.schema.model_dump(mode="json"),
        "origin": run.origin.state(folder, with_data),
        "reference": anonymous(run.reference, run.memory()).state(),
        "predictors": predictors,
        "learned": run.learned.state(),
        "scored": run.scored.state(),
        "predictions": run.predictions.state(),
        "metrics": _to_table(run.metrics),
        "class_metrics": _to_table(run.class_metrics),
        "history": run.history,
        "notes": run.notes,
        "versions": run.versions,
        "measurements": measurements,
        "forgotten": run.forgotten,
    }


def restore_run(state: State, folder: Path) -> Run:
    """A run that holds its data may lack whatever can be had from that."""
    origin = Origin.restore(state["origin"], folder)
    if state["reference"]:
        reference = BehaviourGraph.restore(state["reference"])
    else:
        reference = origin.prepared.behaviour
        origin = replace(origin, fingerprint=origin.prepared.fingerprint)
    predictors = {name: Predictor.restore(saved, reference) for name, saved in state["predictors"].items()}
    run = Run(
        recipe=Recipe(**state["recipe"]),
        schema=Schema(**state["schema"]),
        origin=origin,
        reference=reference,
        predictors=predictors,
        learned=Pseudonyms(**state["learned"]),
        scored=Pseudonyms(**state["scored"]),
        predictions=Assessment.restore(state["predictions"], next(iter(predictors.values())).targets),
        metrics=state["metrics"].to_pandas(),
        class_metrics=pd.DataFrame() if state["class_metrics"] is None else state["class_metrics"].to_pandas(),
        history=state["history"],
        notes=state["notes"],
        versions=state["versions"],
        measurements=_restore_measurements(state["measurements"]) if state["measurements"] else Measurements(),
        forgotten=state["forgotten"],
    )
    if state["class_metrics"] is None:
        return replace(run, class_metrics=class_table(run.assessment.evaluations()))
    return run


def _restore_measurements(state: State) -> Measurements:
    estimators = {name: list(map(ShareEstimator.restore, own)) for name, own in state["share_estimators"].items()}
    return Measurements(Habits(**state["habits"]), estimators, state["labels_digest"], state["needed_by"])


def _to_table(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def _for_people(run: Run) -> State:
    scores: dict[str, State] = {}
    for row in run.metrics.to_dict("records"):
        figures = {key: value for key, value in row.items() if not isinstance(value, str) and np.isfinite(value)}
        scores.setdefault(row["target"], {})[row["model"]] = figures
    return {
        "model": run.recipe.model,
        "split": run.split,
        "scores": scores,
        "classes": json.loads(run.class_metrics.to_json(orient="records")),
        "verdicts": run.verdicts(),
        "history": run.history,
    }
