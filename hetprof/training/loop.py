"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.heterograph import share_heterograph
from hetprof.messages import progress
from hetprof.storage import State
from hetprof.training import distributed
from hetprof.training.data_parallel import data_parallel
from hetprof.training.devices import CPU, choose_device
from hetprof.training.job import Job
from hetprof.training.network import BlockNetwork, Network, to_tensors, to_weights
from hetprof.training.objectives import Objective
from hetprof.training.optimizer import Optimizer
from hetprof.training.schedule import Schedule, best_epoch
from hetprof.training.settings import TrainingSettings
from hetprof.training.targets import Labels

_LIKELY_EPOCHS = 8


@dataclass
class Trainer:
    """Trains the networks that `build` makes."""

    build: Callable[[], Network]
    behaviour: BehaviourGraph
    objective: Objective
    settings: TrainingSettings
    job: Job
    device: torch.device = field(default_factory=lambda: torch.device(CPU))

    def train(
        self, stage: str, labels: Labels, validation: Labels | None = None, epochs: int | None = None
    ) -> tuple[Network, list[State]]:
        """Train for `epochs`, or until the loss on `validation` stops falling. Returns the best epoch's network."""
        schedule = Schedule.of(self.settings, len(labels.users))
        epochs = epochs or schedule.epochs
        steps = schedule.steps
        self._share_graph()
        step_on = partial(self._trial_step, labels[np.arange(len(labels.users)) < schedule.batch_size])
        likely_steps = min(epochs, _LIKELY_EPOCHS) * steps
        self.device = torch.device(
            distributed.from_first_rank(lambda: choose_device(self.job.device, step_on, likely_steps))
        )
        with self._seeded(0, 0):
            network = self.build().to(self.device)
        decay = math.exp(-1 / (self.settings.averaging * steps)) if self.settings.averaging else 0.0
        optimizer = Optimizer(network, self.settings, decay)
        history, best = self._resume(stage, network, optimizer)
        parallel = data_parallel(network, optimizer.tables)
        validation_users = len(validation.users) if validation else 0
        with progress(stage, (epochs - len(history)) * steps) as advance:
            while len(history) < epochs and schedule.is_improving(history, validation_users):
                record = self._epoch(network, parallel, optimizer, labels, len(history) + 1, steps, advance)
                history.append(record)
                with optimizer.averaged():
                    if validation:
                        record["validation_loss"] = self._validation_loss(network.eval(), validation)
                    if best_epoch(history) == len(history) and (validation or len(history) == epochs):
                        best = to_weights(network.state_dict())
                if self.job.checkpoints.is_due:
                    tensors = {"weights": to_weights(network.state_dict()), "optimizer": to_weights(optimizer.state)}
                    self.job.checkpoints.save(stage, {"history": history, "best": best, **tensors})
        network.load_state_dict(to_tensors(best))
        return network.eval(), history

    def _share_graph(self) -> None:
        if distributed.world_size() > 1:
            with self._seeded(0, 0):
                network = self.build()
            if isinstance(network, BlockNetwork):
                share_heterograph(self.behaviour, network.metagraph, distributed.once_per_machine)

    def _trial_step(self, batch: Labels, device: str) -> Callable[[], float]:
        """A training step of a spare network, for timing."""
        with self._seeded(0, 0):
            network = self.build().to(device).train()

        def step() -> float:
            with self._seeded(0, 0) as rng:
                loss = self.objective.loss(network(network.sample(self.behaviour, batch.users, rng)), batch.values)
            _backward(loss)
            return loss.item()

        return step

    def _resume(self, stage: str, network: Network, optimizer: Optimizer) -> tuple[list[State], Any]:
        saved = self.job.checkpoints.load(stage)
        if saved is None:
            return [], None
        network.load_state_dict(to_tensors(saved["weights"]))
        for name, tensor in to_tensors(saved["optimizer"]).items():
            optimizer.state[name].copy_(tensor.reshape(optimizer.state[name].shape))
        return saved["history"], saved["best"]

    def _epoch(
        self,
        network: Network,
        parallel: torch.nn.Module,
        optimizer: Optimizer,
        labels: Labels,
        epoch: int,
        steps: int,
        advance: Callable[[str], None],
    ) -> State:
        start = time.perf_counter()
        total = torch.zeros((), device=self.device)
        order = np.random.default_rng([self.job.seed, epoch]).permutation(len(labels.users))
        # Every rank takes a share of every batch, so all make the same number of steps.
        shares = [batch[distributed.rank() :: distributed.world_size()] for batch in np.array_split(order, steps)]
        network.train()
        with self._seeded(epoch, distributed.rank()) as rng:
            mini_graphs = self._sampled(lambda rows: network.sample(self.behaviour, labels.users[rows], rng), shares)
            for rows, mini_graph in zip(shares, mini_graphs, strict=True):
                loss = self.objective.loss(parallel(mini_graph), labels.values[rows])
                _backward(loss * (steps * distributed.world_size() / len(order)))
                optimizer.step()
                total += loss.detach()
                advance(f"epoch {epoch}")
        mean_loss = sum(distributed.from_every_rank(total.item())) / len(order)
        if not math.isfinite(mean_loss):
            raise InputError("Training diverged. Lower the settings learning_rate and table_learning_rate.")
        seconds = time.perf_counter() - start
        return {"epoch": epoch, "train_users": len(order), "train_seconds": seconds, "train_loss": mean_loss}

    def _sampled(self, sample: Callable[[np.ndarray], Any], shares: list[np.ndarray]) -> Iterator[Any]:
        """While a GPU computes, a thread samples the next mini graph. A CPU has no core to spare for that."""
        if self.device.type == "cpu":
            yield from map(sample, shares)
            return
        with ThreadPoolExecutor(1) as sampler:
            pending = sampler.submit(sample, shares[0])
            for rows in shares[1:]:
                ready = pending
                pending = sampler.submit(sample, rows)
                yield ready.result()
            yield pending.result()

    def _validation_loss(self, network: Network, validation: Labels) -> float:
        evidence = distributed.sharded(partial(network.validation_evidence, self.behaviour), validation.users)
        return self.objective.validation_loss(evidence, validation.values) / len(validation.users)

    @contextmanager
    def _seeded(self, epoch: int, rank: int) -> Iterator[np.random.Generator]:
        """Randomness that depends on nothing earlier, and that leaves the caller's as it was."""
        rng = np.random.default_rng([self.job.seed, epoch, rank + 1])
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            seed = int(rng.integers(2**31))
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would reach every GPU
            if self.device.type == "cuda":
                torch.cuda.default_generators[self.device.index].manual_seed(seed)
            yield rng


def _backward(loss: torch.Tensor) -> None:
    try:
        loss.backward()
    except BaseException:
        # Another pass empties autograd's queue. With what Ctrl-C leaves there, torch 2.4 hangs as Python exits.
        torch.zeros((), requires_grad=True).backward()
        raise
