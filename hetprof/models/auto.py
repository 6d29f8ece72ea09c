"""The default model: a blend of the graph networks, linear models and trees that help on held-out users."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field, PositiveInt

from hetprof.errors import InputError
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.messages import logger
from hetprof.models.base import Attention, HeldOut, Model, get_model, register, restore_model, store_model
from hetprof.models.blending import member_weights
from hetprof.models.cross_validated import CrossValidated
from hetprof.storage import State
from hetprof.training import distributed
from hetprof.training.loop import Job
from hetprof.training.settings import Settings
from hetprof.training.targets import Labels, Targets


class AutoSettings(Settings):
    presets: ClassVar = {}

    members: list[str] = Field(["ridge-stack", "trees", "hgat", "calendar"], min_length=1, description="the candidates")
    epochs: PositiveInt | None = Field(None, description="the most epochs for each network")
    member_settings: dict[str, dict[str, Any]] = Field({}, description="such as member_settings.hgat.width=32")


@register("auto")
class Auto(Model):
    settings_type = AutoSettings
    weights: dict[str, list[float]]
    """Each kept member's weight for each target."""

    def __init__(self, settings: AutoSettings, targets: Targets) -> None:
        super().__init__(settings, targets)
        if strangers := {self.name} & set(settings.members) or settings.member_settings.keys() - set(settings.members):
            raise InputError(
                f"{min(strangers)!r} cannot be a member of auto, or have member_settings without being one."
            )
        self.members = {name: self._member(name) for name in settings.members}

    def _member(self, name: str, has_links: bool = True) -> Model:
        model = get_model(name)
        given: dict[str, Any] = {"refit": self.settings.refit}
        # Messages from similar users add no accuracy, and a run would have to keep everyone's items to find them.
        if not has_links and "user_fanouts" in model.settings_type.model_fields:
            given["user_fanouts"] = []
        given |= self.settings.member_settings.get(name, {})
        return model(model.settings_type.resolve(None, given, self.settings.epochs), self.targets)

    def check(self, graph: BehaviourGraph) -> None:
        if not graph.adapted_to and not self._usable(graph):
            for member in self.members.values():
                member.check(graph)

    def _usable(self, graph: BehaviourGraph) -> dict[str, Model]:
        usable = {}
        for name, member in self.members.items():
            try:
                member.check(graph)
            except InputError:
                continue
            usable[name] = member
        return usable

    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        self.members = {name: self._member(name, graph.log.links is not None) for name in self._usable(graph)}
        held_out = {}
        for name, member in self.members.items():
            logger.info(f"Training {name}.")
            held_out[name] = member.fit(graph, labels, job)
            self.fitted_members[name] = member, held_out[name]
            self.history += [{"member": name} | record for record in member.history]
        cross_validated = np.array([isinstance(member, CrossValidated) for member in self.members.values()])
        widest = max((result.labels for result in held_out.values()), key=lambda own: len(own.users))
        scores = np.stack([self._spread_over(widest, result) for result in held_out.values()])
        weights = distributed.from_first_rank(lambda: self._blend(scores, widest, cross_validated))

        kept = weights.any(1)
        self.weights = {name: row.tolist() for name, row in zip(self.members, weights, strict=True) if row.any()}
        self._dropped = [name for name in self.members if name not in self.weights]
        self.members = {name: self.members[name] for name in self.weights}
        # Where a network counts, only the validation users have held-out scores to calibrate on.
        needs_validation = weights[~cross_validated].any(0)
        values = np.where(~widest.held_out[:, None] & needs_validation, np.nan, widest.values)
        return HeldOut(replace(widest, values=values), self._combine(list(scores[kept])))

    def _spread_over(self, labels: Labels, held_out: HeldOut) -> np.ndarray:
        """A member's held-out scores for these users, and the prior where it has none."""
        scores = np.tile(self.targets.prior, (len(labels.users), 1))
        scores[pd.Index(labels.users).get_indexer(held_out.labels.users)] = held_out.scores
        return scores

    def _blend(self, scores: np.ndarray, labels: Labels, cross_validated: np.ndarray) -> np.ndarray:
        """(members, targets)."""
        evidence = self.targets.evidence(scores)
        weights = [
            member_weights(target, evidence[:, rows, columns], values, labels.held_out[rows], cross_validated)
            for target, columns, rows, values in self.targets.labelled(labels.values)
        ]
        return np.stack(weights, axis=1)

    def _combine(self, scores: list[np.ndarray]) -> np.ndarray:
        weights = self.targets.per_output(np.array(list(self.weights.values())))
        return self.targets.prior + (weights[:, None] * (np.stack(scores) - self.targets.prior)).sum(0)

    def finish(self, graph: BehaviourGraph, labels: Labels, job: Job) -> None:
        for member in self.members.values():
            member.finish(graph, labels, job)

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self._combine([member.scores(graph, users) for member in self.members.values()])

    def embed(self, graph: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        parts = [member.embed(graph, users) for member in self.members.values()]
        patterns = {name: vectors for part in parts for name, vectors in part.items()}
        return patterns | {"user": np.hstack([part["user"] for part in parts])}

    def attention(self, graph: BehaviourGraph, user: int) -> Attention:
        """Where members differ, the earlier one's."""
        members = reversed(self.members.values())
        return {key: share for member in members for key, share in member.attention(graph, user).items()}

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.any([member.informed(graph, users) for member in self.members.values()], axis=0)

    def memory(self) -> Memory:
        return max(member.memory() for member in self.members.values())

    def forget(self, users: np.ndarray) -> None:
        for member in self.members.values():
            member.forget(users)

    def describe(self) -> str:
        lines = []
        for n, target in enumerate(self.targets):
            total = sum(weights[n] for weights in self.weights.values())
            shares = ", ".join(f"{name} {w[n] / total:.0%}" for name, w in self.weights.items() if w[n])
            lines.append(f"For {target.name}, auto blends {shares}.")
        lines += [f"It dropped {name}, which did not help." for name in self._dropped]
        return "\n".join(filter(None, [*lines, *(member.describe() for member in self.members.values())]))

    def to(self, device: torch.device) -> None:
        for member in self.members.values():
            member.to(device)

    def state(self) -> State:
        return {"weights": self.weights, "members": [store_model(member) for member in self.members.values()]}

    def restore(self, state: State, graph: BehaviourGraph) -> None:
        self.weights = state["weights"]
        self.members = {saved["name"]: restore_model(saved, self.targets, graph) for saved in state["members"]}
