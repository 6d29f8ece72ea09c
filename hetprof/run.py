"""A finished fit: the predictor, its baselines, its reference users and how it scored."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, NonNegativeInt, PositiveInt

from hetprof import migration, storage
from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models import get_model
from hetprof.models.predictor import Predictor
from hetprof.options import Options
from hetprof.prepared import Dataset
from hetprof.storage import State
from hetprof.training.metrics import Outcome, verdicts
from hetprof.training.settings import Settings
from hetprof.training.targets import Labels


class Recipe(Options):
    """The parameters of `Profiler`, checked."""

    model: str
    targets: list[str] | None
    preset: str | None
    epochs: PositiveInt | None
    test_size: float = Field(ge=0, lt=1)
    seed: NonNegativeInt
    device: str
    balanced: bool
    settings: dict[str, Any] | None

    def model_settings(self) -> Settings:
        return get_model(self.model).settings_type.resolve(self.preset, self.settings or {}, self.epochs)


@dataclass(frozen=True, eq=False)
class Run:
    recipe: Recipe
    data: Dataset
    """The reference users, with the labels that the fit was given."""
    predictors: dict[str, Predictor]
    """The model first, then the baselines."""
    learned_from: np.ndarray
    """The users whose labels trained, stopped or calibrated the model."""
    split: str
    """Who the held-out users are: "test", or without a test split "validation"."""
    held_out: Labels
    held_out_scores: dict[str, np.ndarray]
    metrics: pd.DataFrame
    history: list[State]
    notes: str
    """What the model chose for itself."""
    versions: dict[str, str]

    @property
    def predictor(self) -> Predictor:
        return self.predictors[self.recipe.model]

    @property
    def graph(self) -> BehaviourGraph:
        return self.data.behaviour

    def check_has_targets(self) -> None:
        if not self.predictor.targets:
            raise InputError("This run was fitted without labels, so it can only embed. Fit again with --users.")

    def held_out_outcomes(self) -> dict[str, list[Outcome]]:
        return {name: p.outcomes(self.held_out_scores[name]) for name, p in self.predictors.items()}

    def verdicts(self) -> list[str]:
        return verdicts(self.metrics, self.recipe.model)

    def save(self, folder: Path, *, overwrite: bool) -> None:
        state = {
            "recipe": self.recipe.model_dump(),
            "data": replace(self.data, kept_events=None).state(),
            "predictors": {name: predictor.state() for name, predictor in self.predictors.items()},
            "learned_from": self.learned_from,
            "split": self.split,
            "held_out": {
                "users": self.held_out.users,
                "values": self.held_out.values,
                "held_out": self.held_out.held_out,
            },
            "held_out_scores": self.held_out_scores,
            "metrics": pa.Table.from_pandas(self.metrics, preserve_index=False).replace_schema_metadata(),
            "history": self.history,
            "notes": self.notes,
            "versions": self.versions,
        }
        scores: dict[str, State] = {}
        for row in self.metrics.to_dict("records"):
            figures = {key: value for key, value in row.items() if not isinstance(value, str) and pd.notna(value)}
            scores.setdefault(row["target"], {})[row["model"]] = figures
        summary = {"model": self.recipe.model, "split": self.split, "scores": scores, "verdicts": self.verdicts()}
        beside = {"metrics.json": json.dumps(summary | {"history": self.history}, indent=1), "report.html": None}
        storage.save(folder, "run", state, overwrite=overwrite, beside=beside)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        state = migration.current_run(storage.load(folder, "run"))
        data = Dataset.restore(state["data"])
        return cls(
            recipe=Recipe(**state["recipe"]),
            data=data,
            predictors={name: Predictor.restore(saved, data.behaviour) for name, saved in state["predictors"].items()},
            learned_from=state["learned_from"],
            split=state["split"],
            held_out=Labels(**state["held_out"]),
            held_out_scores=state["held_out_scores"],
            metrics=state["metrics"].to_pandas(),
            history=state["history"],
            notes=state["notes"],
            versions=state["versions"],
        )
