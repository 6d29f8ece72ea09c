"""A finished fit: the predictor, its baselines, its reference users and how it scored."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof import migration, storage
from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.habits import Habits
from hetprof.graph.names import find
from hetprof.models.predictor import Predictor
from hetprof.prepared import Dataset
from hetprof.recipe import Recipe
from hetprof.storage import State
from hetprof.training.assessment import Assessment
from hetprof.training.metrics import class_table
from hetprof.training.verdicts import verdicts


@dataclass(frozen=True, eq=False)
class Run:
    recipe: Recipe
    data: Dataset
    """With the labels that the fit was given."""
    reference: BehaviourGraph
    """What the models were fitted on: the data's graph, or with `test_from` that of its earlier events."""
    predictors: dict[str, Predictor]
    """The model first, then the baselines."""
    learned_from: np.ndarray
    """The users whose labels trained, stopped or calibrated the model."""
    assessment: Assessment
    metrics: pd.DataFrame
    class_metrics: pd.DataFrame
    history: list[State]
    notes: str
    """What the model chose for itself."""
    versions: dict[str, str]

    @property
    def predictor(self) -> Predictor:
        return self.predictors[self.recipe.model]

    @cached_property
    def graph(self) -> BehaviourGraph:
        """The data's users, as the models read them."""
        return self.data.in_terms_of(self.reference) if self.recipe.test_from else self.reference

    @property
    def split(self) -> str:
        return self.assessment.split

    @cached_property
    def habits(self) -> Habits:
        """Of the users that it learned from."""
        learned = find(self.data.behaviour.log.user_ids.take(self.learned_from), self.reference.log.user_ids)
        return Habits.of(self.reference, learned)

    @cached_property
    def label_counts(self) -> list[int]:
        """For each target, the labels that it learned from."""
        labels = self.data.labels.reindex(self.data.user_ids[self.learned_from])
        return [int(labels[target.name].count()) for target in self.predictor.targets]

    def was_fitted_on(self, labels: pd.DataFrame) -> bool:
        targets = self.predictor.targets
        ids = self.data.user_ids[self.learned_from]
        given, own = (targets.encode(table.reindex(ids)) for table in (labels, self.data.labels))
        return np.array_equal(given, own, equal_nan=True)

    def check_has_targets(self) -> None:
        if not self.predictor.targets:
            raise InputError("This run was fitted without labels, so it can only embed. Fit again with --users.")

    def verdicts(self) -> list[str]:
        return verdicts(self.metrics, self.recipe.model)

    def save(self, folder: Path, *, overwrite: bool) -> None:
        state = {
            "recipe": self.recipe.model_dump(),
            "data": (self.data if self.recipe.test_from else replace(self.data, kept_events=None)).state(),
            "predictors": {name: predictor.state() for name, predictor in self.predictors.items()},
            "learned_from": self.learned_from,
            "reference": self.reference.state() if self.recipe.test_from else None,
            "assessment": self.assessment.state(),
            "metrics": pa.Table.from_pandas(self.metrics, preserve_index=False).replace_schema_metadata(),
            "history": self.history,
            "notes": self.notes,
            "versions": self.versions,
        }
        scores: dict[str, State] = {}
        for row in self.metrics.to_dict("records"):
            figures = {key: value for key, value in row.items() if not isinstance(value, str) and pd.notna(value)}
            scores.setdefault(row["target"], {})[row["model"]] = figures
        summary: State = {
            "model": self.recipe.model,
            "split": self.split,
            "scores": scores,
            "verdicts": self.verdicts(),
        }
        summary["classes"] = json.loads(self.class_metrics.to_json(orient="records"))
        beside = {"metrics.json": json.dumps(summary | {"history": self.history}, indent=1), "report.html": None}
        storage.save(folder, "run", state, overwrite=overwrite, beside=beside)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        state = migration.current_run(storage.load(folder, "run"))
        data = Dataset.restore(state["data"])
        reference = BehaviourGraph.restore(state["reference"]) if state["reference"] else data.behaviour
        predictors = {name: Predictor.restore(saved, reference) for name, saved in state["predictors"].items()}
        assessment = Assessment.restore(state["assessment"], next(iter(predictors.values())).targets)
        return cls(
            recipe=Recipe(**state["recipe"]),
            data=data,
            reference=reference,
            predictors=predictors,
            learned_from=state["learned_from"],
            assessment=assessment,
            class_metrics=class_table(assessment.evaluations()),
            metrics=state["metrics"].to_pandas(),
            history=state["history"],
            notes=state["notes"],
            versions=state["versions"],
        )
