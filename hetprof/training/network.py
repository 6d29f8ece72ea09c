"""What the training loop asks of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.batching import batches
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.heterograph import to_heterograph
from hetprof.graph.metagraph import Metagraph
from hetprof.samplers.randomness import seeded
from hetprof.storage import Weights

Rng = np.random.Generator | None
"""The source of randomness in training. None means prediction, where nothing is random."""


class Network(nn.Module, ABC):
    """A torch module that samples its own mini graphs."""

    chunk_events = 200_000
    """About how many events one pass at prediction takes on."""

    @abstractmethod
    def sample(self, behaviour: BehaviourGraph, users: np.ndarray, rng: Rng) -> Any:
        """The users' mini graph, on the CPU. Without `rng` it must not depend on the other users."""

    @abstractmethod
    def forward(self, mini_graph: Any) -> Tensor:
        """(users, outputs): how far each score lies from its prior."""

    @abstractmethod
    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        """The user vector under "user", and any parts of it under their names."""

    def evidence(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """`forward` at prediction, for any number of users."""
        return self.in_chunks(lambda chunk: self(self.sample(behaviour, chunk, None)), behaviour, users)

    def validation_evidence(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """What epochs are compared by. It may be a cheaper estimate of `evidence`."""
        return self.evidence(behaviour, users)

    def remember(self, behaviour: BehaviourGraph) -> None:
        """After training, keep in buffers whatever prediction needs from the reference users."""

    def memory(self) -> Memory:
        """What a request needs of the reference users."""
        return Memory.NOTHING

    def forget(self, users: np.ndarray) -> None:
        """Drop what `remember` kept of these reference users."""

    @torch.no_grad()
    def in_chunks(
        self, compute: Callable[[np.ndarray], Tensor], behaviour: BehaviourGraph, users: np.ndarray
    ) -> np.ndarray:
        chunks = batches(users, np.minimum(behaviour.event_counts[users], 2_000) + 10, self.chunk_events)
        return np.concatenate([compute(chunk).cpu().numpy() for chunk in chunks])


class BlockNetwork(Network):
    """A network whose mini graph is a list of DGL blocks, which a DGL sampler cuts from the heterograph."""

    def __init__(self, metagraph: Metagraph) -> None:
        super().__init__()
        self.metagraph = metagraph

    @abstractmethod
    def sampler(self, random: bool) -> Any:
        """A `dgl.dataloading.BlockSampler`: a random one for training, or one for prediction."""

    def heterograph(self, behaviour: BehaviourGraph) -> Any:
        """A network that passes messages between users says here how far into the run's users a request reaches."""
        return to_heterograph(behaviour, self.metagraph, neighbour_hops=0)

    def sample(self, behaviour: BehaviourGraph, users: np.ndarray, rng: Rng) -> Any:
        return self.blocks(self.sampler(random=rng is not None), behaviour, users, rng)

    def blocks(self, sampler: Any, behaviour: BehaviourGraph, users: np.ndarray, rng: Rng) -> list[Any]:
        seeds = {"user": torch.tensor(users, dtype=torch.int64)}
        with seeded(int(rng.integers(2**31))) if rng else nullcontext():
            _, _, blocks = sampler.sample(self.heterograph(behaviour), seeds)
        return blocks


def to_weights(tensors: dict[str, Tensor]) -> Weights:
    """Copies on the CPU, for storing."""
    return Weights({name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()})


def to_tensors(weights: Weights) -> dict[str, Tensor]:
    """The reverse of `to_weights`."""
    return {name: torch.from_numpy(array) for name, array in weights.items()}
