"""What the training loop asks of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.sampling import Rng
from hetprof.storage import Weights


class Network(nn.Module, ABC):
    chunk_events = 200_000
    """About how many events one pass at prediction takes on."""

    @abstractmethod
    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> Any:
        """The users' mini graph, on the CPU. Without `rng` it must not depend on the other users."""

    @abstractmethod
    def forward(self, mini_graph: Any) -> Tensor:
        """(users, outputs): how far each score lies from its prior."""

    @abstractmethod
    def embed(self, graph: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        """The user vector under "user", and any parts of it under their names."""

    def evidence(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """`forward` at prediction, for any number of users."""
        return self.in_chunks(lambda chunk: self(self.sample(graph, chunk, None)), graph, users)

    def remember(self, graph: BehaviourGraph) -> None:
        """After training, keep in buffers whatever prediction needs from the reference users."""

    @torch.no_grad()
    def in_chunks(
        self, compute: Callable[[np.ndarray], Tensor], graph: BehaviourGraph, users: np.ndarray
    ) -> np.ndarray:
        work = np.cumsum(np.minimum(graph.event_counts[users], 2_000) + 10) // self.chunk_events
        chunks = np.split(users, np.flatnonzero(np.diff(work)) + 1)
        return np.concatenate([compute(chunk).cpu().numpy() for chunk in chunks])


def to_weights(tensors: dict[str, Tensor]) -> Weights:
    return Weights({name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()})


def to_tensors(weights: Weights) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in weights.items()}
