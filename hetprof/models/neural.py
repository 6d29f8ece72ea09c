"""A model that is one network, trained by the shared loop."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from hetprof.errors import InputError
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model
from hetprof.models.self_supervision import own_behaviour
from hetprof.storage import State
from hetprof.training import distributed
from hetprof.training.devices import CPU, choose_device
from hetprof.training.job import Job
from hetprof.training.loop import Trainer
from hetprof.training.network import Network, to_tensors, to_weights
from hetprof.training.objectives import DirectionLoss, LabelLoss
from hetprof.training.schedule import best_epoch, likely_best_epoch
from hetprof.training.settings import TrainingSettings
from hetprof.training.targets import Labels

_PROBE_USERS = 1_000
_TRIAL_USERS = 256
_EMBEDDING_WIDTH = 64


class NeuralModel(Model):
    """A `Model` that is one network, which the shared loop trains. A subclass writes `build`.

    `register_network` makes one of a plain torch module. Subclass this to control the output layer and prediction.

    Parameters
    ----------
    settings : TrainingSettings
    targets : Targets
    """

    settings_type: ClassVar[type[TrainingSettings]] = TrainingSettings
    cpu_only: ClassVar[bool] = False
    has_patterns: ClassVar[bool] = False
    network: Network
    scale = np.ones(1)
    shift = np.zeros(1)
    _device: str | None = None
    """Until one is named, the network stays where it was trained or loaded."""

    @abstractmethod
    def build(self, behaviour: BehaviourGraph) -> Network:
        """A new network for this reference graph, with `outputs` outputs."""

    @property
    def outputs(self) -> int:
        """One for each entry of `targets.prior`. Without targets, the outputs are the embedding."""
        return len(self.targets.prior) or getattr(self.settings, "width", _EMBEDDING_WIDTH)

    def fit_without_labels(self, behaviour: BehaviourGraph, job: Job) -> None:
        goals = own_behaviour(behaviour, self.outputs, job)
        self.network, self.history = self._trainer(behaviour, job).train(self.name, goals.training, goals.validation)
        self.network.remember(behaviour)

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        self.network, self.history = self._trainer(behaviour, job).train(self.name, labels.training, labels.validation)
        scores = distributed.sharded(lambda users: self.scores(behaviour, users), labels.validation.users)
        return HeldOut(labels.validation, scores)

    def finish(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> None:
        if self.settings.refit:
            probe = labels.training.users[:: len(labels.users) // _PROBE_USERS + 1]
            validated = self.scores(behaviour, probe)
            del self.network
            epochs = likely_best_epoch(self.history, len(labels.validation.users))
            self.network, _ = self._trainer(behaviour, job).train(f"{self.name}-refit", labels, epochs=epochs)
        self.network.remember(behaviour)
        if self.settings.refit:
            self._match(validated, self.scores(behaviour, probe))

    def _match(self, validated: np.ndarray, refitted: np.ndarray) -> None:
        """Calibration is fitted to the first network, so the second must have its scores' centre and spread."""
        old = self.targets.evidence(validated)
        new = self.targets.evidence(refitted)
        ratios = [
            (old[:, own].var(0).sum() + 1e-12) / (new[:, own].var(0).sum() + 1e-12) for own in self.targets.columns
        ]
        self.scale = self.targets.per_output(np.sqrt(ratios))
        self.shift = old.mean(0) - self.scale * new.mean(0)

    def _trainer(self, behaviour: BehaviourGraph, job: Job) -> Trainer:
        objective = LabelLoss(self.targets) if self.targets else DirectionLoss()
        job = replace(job, device=CPU) if self.cpu_only else job
        return Trainer(lambda: self.build(behaviour), behaviour, objective, self.settings, job)

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        self._move_for(behaviour, users)
        return self.targets.prior + self.shift + self.scale * self.network.evidence(behaviour, users)

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        self._move_for(behaviour, users)
        if self.targets:
            return self.network.embed(behaviour, users)
        outputs = self.network.evidence(behaviour, users)
        directions = outputs / np.maximum(np.linalg.norm(outputs, axis=1, keepdims=True), 1e-12)
        return (self.network.embed(behaviour, users) if self.has_patterns else {}) | {"user": directions}

    def memory(self) -> Memory:
        return self.network.memory()

    def forget(self, users: np.ndarray) -> None:
        self.network.forget(users)

    def describe(self) -> str:
        return f"{self.name} did best in validation after epoch {best_epoch(self.history)} of {len(self.history)}."

    def use_device(self, name: str) -> None:
        self._device = CPU if self.cpu_only else name

    def _move_for(self, behaviour: BehaviourGraph, users: np.ndarray) -> None:
        def step_on(device: str) -> Callable[[], np.ndarray]:
            return partial(self.network.to(device).evidence, behaviour, users[:_TRIAL_USERS])

        if self._device:
            device = torch.device(choose_device(self._device, step_on, len(users) / _TRIAL_USERS))
            if next(self.network.parameters()).device != device:
                self.network.to(device)

    def state(self) -> State:
        return {"weights": to_weights(self.network.state_dict()), "scale": self.scale, "shift": self.shift}

    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        with torch.random.fork_rng([]):
            self.network = self.build(behaviour).eval()
        weights = to_tensors(state["weights"])
        for name in weights.keys() - self.network.state_dict().keys():  # what `remember` added
            self.network.register_buffer(name, weights[name])
        self.network.load_state_dict(weights, assign=True)
        self.scale = state["scale"]
        self.shift = state["shift"]


def output_layer(inputs: int, outputs: int, silent: int = 0) -> nn.Linear:
    """Orthogonal, so that outputs do not start by sharing evidence at random. The first `silent` inputs start at 0."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.bias.zero_()
        layer.weight.copy_(F.pad(nn.init.orthogonal_(torch.empty(outputs, inputs - silent), 0.6), (silent, 0)))
    return layer


def check_has_times(model: str, behaviour: BehaviourGraph) -> None:
    """Refuse events of which none has a time."""
    if len(behaviour.log.event_item) and not len(behaviour.timed_sessions.sources):
        raise InputError(
            f"The model {model} needs timestamps, and these events have none. "
            "Add a timestamp column (or --map timestamp=YOURS), or use the model hgat."
        )
