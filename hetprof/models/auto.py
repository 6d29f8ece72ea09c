"""The default model: a blend of the graph networks, linear models and trees that help on held-out users."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from hetprof.errors import InputError
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.messages import logger
from hetprof.models.base import Attention, HeldOut, Model
from hetprof.models.blending import member_weights
from hetprof.models.cross_validated import CrossValidated, fit_once
from hetprof.models.registry import get_model, register, restore_model, store_model
from hetprof.models.screening import has_calendar_signal
from hetprof.storage import State
from hetprof.training import distributed
from hetprof.training.job import Job
from hetprof.training.settings import Settings
from hetprof.training.targets import Labels, Targets

_QUICK_MEMBERS = ["ridge-stack", "trees"]
_NETWORKS = {
    "hgat": "there are no links between users",
    "calendar": "the order and timing of events explain none of the other members' errors",
}
"""Each with the reason that it may be left untrained for."""


class AutoSettings(Settings):
    """Which models `auto` blends, and their settings."""

    presets: ClassVar = {}

    members: list[str] = Field(
        [], description="the candidates; by default ridge-stack, trees, and the networks that have something to add"
    )
    epochs: PositiveInt | None = Field(None, description="the most epochs for each network")
    member_settings: dict[str, dict[str, Any]] = Field({}, description="such as member_settings.hgat.width=32")


@register("auto")
class Auto(Model):
    """A weighted sum of its members' evidence, with weights for each target."""

    settings_type = AutoSettings
    members: dict[str, Model]
    weights: dict[str, list[float]]
    """Each kept member's weight for each target."""

    def __init__(self, settings: AutoSettings, targets: Targets) -> None:
        super().__init__(settings, targets)
        self._candidates = settings.members or [*_QUICK_MEMBERS, *_NETWORKS]
        for name in [*settings.members, *settings.member_settings]:
            if name == self.name or name not in self._candidates:
                raise InputError(f"{name!r} cannot be a member of auto, or have member_settings without being one.")
        self._named = list(dict.fromkeys([*(settings.members or _QUICK_MEMBERS), *settings.member_settings]))
        """The candidates that are trained in any case."""
        self._remarks: list[str] = []

    def _member(self, name: str, behaviour: BehaviourGraph) -> Model:
        model = get_model(name)
        given: dict[str, Any] = {"refit": self.settings.refit}
        # Messages from similar users add no accuracy, and a run would have to keep everyone's items to find them.
        if behaviour.log.links is None and "user_fanouts" in model.settings_type.model_fields:
            given["user_fanouts"] = []
        given |= self.settings.member_settings.get(name, {})
        return model(model.settings_type.resolve(None, given, self.settings.epochs), self.targets)

    def check(self, behaviour: BehaviourGraph) -> None:
        if not behaviour.adapted_to and not self._usable(self._named, behaviour):
            self._member(self._named[0], behaviour).check(behaviour)

    def _usable(self, names: list[str], behaviour: BehaviourGraph) -> list[Model]:
        usable = []
        for member in [self._member(name, behaviour) for name in names]:
            with suppress(InputError):
                member.check(behaviour)
                usable.append(member)
        return usable

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        fitted = self._fit_members(self._named, behaviour, labels, job)
        blend = self._blend(fitted)
        if promising := distributed.from_first_rank(lambda: self._promising(behaviour, blend)):
            fitted += self._fit_members(promising, behaviour, labels, job)
            blend = self._blend(fitted)
        for member, _ in fitted:
            self.history += [{"member": member.name} | record for record in member.history]
            if member.name not in self.members:
                self._remarks.append(f"It dropped {member.name}, which did not help.")
        return blend

    def _fit_members(
        self, names: list[str], behaviour: BehaviourGraph, labels: Labels, job: Job
    ) -> list[tuple[Model, HeldOut]]:
        fitted = []
        for member in self._usable(names, behaviour):
            logger.info(f"Training {member.name}.")
            fitted.append(fit_once(member, behaviour, labels, job))
        return fitted

    def _promising(self, behaviour: BehaviourGraph, blend: HeldOut) -> list[str]:
        """Of the networks that nobody named, those that can see something that the blend cannot."""
        tests = {
            "hgat": lambda: behaviour.log.links is not None,
            "calendar": lambda: behaviour.census.has_times and has_calendar_signal(behaviour, self.targets, blend),
        }
        promising = []
        for name in (name for name in self._candidates if name not in self._named):
            if tests[name]():
                promising.append(name)
            elif name == "hgat" or behaviour.census.has_times:
                self._remarks.append(f"It did not train {name}, since {_NETWORKS[name]}.")
        return promising

    def _blend(self, fitted: list[tuple[Model, HeldOut]]) -> HeldOut:
        """Set `weights` and `members`, and return the blend's held-out scores."""
        cross_validated = np.array([isinstance(member, CrossValidated) for member, _ in fitted])
        widest = max((held_out.labels for _, held_out in fitted), key=lambda own: len(own.users))
        scores = np.stack([self._spread_over(widest, held_out) for _, held_out in fitted])
        weights = distributed.from_first_rank(lambda: self._weigh(scores, widest, cross_validated))

        kept = np.flatnonzero(weights.any(1))
        self.members = {fitted[number][0].name: fitted[number][0] for number in kept}
        self.weights = dict(zip(self.members, weights[kept].tolist(), strict=True))
        # Where a network counts, only the validation users have held-out scores to calibrate on.
        needs_validation = weights[~cross_validated].any(0)
        values = np.where(~widest.validates[:, None] & needs_validation, np.nan, widest.values)
        return HeldOut(replace(widest, values=values), self._combine(list(scores[kept])))

    def _spread_over(self, labels: Labels, held_out: HeldOut) -> np.ndarray:
        """A member's held-out scores for these users, and the prior where it has none."""
        scores = np.tile(self.targets.prior, (len(labels.users), 1))
        scores[pd.Index(labels.users).get_indexer(held_out.labels.users)] = held_out.scores
        return scores

    def _weigh(self, scores: np.ndarray, labels: Labels, cross_validated: np.ndarray) -> np.ndarray:
        """(members, targets)."""
        evidence = self.targets.evidence(scores)
        weights = [
            member_weights(target, evidence[:, rows, columns], values, labels.validates[rows], cross_validated)
            for target, columns, rows, values in self.targets.labelled(labels.values)
        ]
        return np.stack(weights, axis=1)

    def _combine(self, scores: list[np.ndarray]) -> np.ndarray:
        weights = self.targets.per_output(np.array(list(self.weights.values())))
        return self.targets.prior + (weights[:, None] * (np.stack(scores) - self.targets.prior)).sum(0)

    def finish(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> None:
        for member in self.members.values():
            member.finish(behaviour, labels, job)

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self._combine([member.scores(behaviour, users) for member in self.members.values()])

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        parts = [member.embed(behaviour, users) for member in self.members.values()]
        patterns = {name: vectors for part in parts for name, vectors in part.items()}
        return patterns | {"user": np.hstack([part["user"] for part in parts])}

    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        """Where members differ, the earlier one's."""
        members = reversed(self.members.values())
        return {key: share for member in members for key, share in member.attention(behaviour, user).items()}

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.any([member.informed(behaviour, users) for member in self.members.values()], axis=0)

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
        lines += self._remarks
        return "\n".join(filter(None, [*lines, *(member.describe() for member in self.members.values())]))

    def use_device(self, name: str) -> None:
        for member in self.members.values():
            member.use_device(name)

    def state(self) -> State:
        return {"weights": self.weights, "members": [store_model(member) for member in self.members.values()]}

    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        self.weights = state["weights"]
        self.members = {saved["name"]: restore_model(saved, self.targets, behaviour) for saved in state["members"]}
