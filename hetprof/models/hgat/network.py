"""HGAT's user -> user levels, as far as the published and the default network share them."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.heterograph import to_heterograph
from hetprof.graph.metagraph import NEIGHBOUR_OF, Metagraph
from hetprof.models.hgat.encoder import MAX_NEIGHBOURS, UserEncoder
from hetprof.models.hgat.settings import HGATSettings
from hetprof.nn import GraphConvolution
from hetprof.nn.primitives import gather
from hetprof.samplers import MiniGraphSampler
from hetprof.samplers.base import sources_of
from hetprof.training import distributed
from hetprof.training.network import BlockNetwork


class UserLevels(BlockNetwork):
    """Level 0 is the encoder's user vector, and each user layer adds a level.

    Prediction goes level by level. The run's own users have theirs remembered, so a request encodes only its own.
    """

    def __init__(self, metagraph: Metagraph, settings: HGATSettings, encoder: UserEncoder) -> None:
        super().__init__(metagraph)
        self.settings = settings
        self.encoder = encoder
        self.layers = nn.ModuleList()

    @abstractmethod
    def rise(self, level: int, block: Any, h: Tensor) -> Tensor:
        """From the sources' vectors at this level to the destinations' at the next."""

    @abstractmethod
    def output(self, h: Tensor) -> Tensor:
        """From the top level to the scores."""

    @property
    def embedding_level(self) -> int:
        return len(self.layers)

    def sampler(self, random: bool) -> MiniGraphSampler:
        return self.encoder.sampler(random, self.settings.user_fanouts)

    def heterograph(self, behaviour: BehaviourGraph) -> Any:
        return to_heterograph(behaviour, self.metagraph, neighbour_hops=min(len(self.layers), 1))

    def forward(self, mini_graph: list[Any]) -> Tensor:
        first_user_block = len(mini_graph) - len(self.layers)
        h = self.encoder(mini_graph[:first_user_block])
        for level, block in enumerate(mini_graph[first_user_block:]):
            h = self.rise(level, block, h)
        return self.output(h)

    def pass_messages(self, level: int, block: Any, h: Tensor) -> Tensor:
        layer = self.layers[level]
        neighbours = block[NEIGHBOUR_OF]
        if isinstance(layer, GraphConvolution):
            return layer(neighbours, h, neighbours.srcdata["neighbour_count"])
        return layer(neighbours, h)

    def drop(self, h: Tensor) -> Tensor:
        """Dropout. Uniform draws are several times as quick on a CPU as torch's Bernoulli ones."""
        rate = self.settings.dropout
        return h * torch.rand_like(h).ge_(rate).div_(1 - rate) if self.training and rate else h

    @torch.no_grad()
    def evidence(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.output(self._tensor(self._level(behaviour, users, len(self.layers)))).cpu().numpy()

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        return {"user": self._level(behaviour, users, self.embedding_level)}

    def remember(self, behaviour: BehaviourGraph) -> None:
        for level in range(len(self.layers)):
            vectors = distributed.sharded(partial(self._level, behaviour, level=level), np.arange(behaviour.num_users))
            self.register_buffer(f"reference_{level}", self._tensor(vectors))

    def memory(self) -> Memory:
        return Memory.NEIGHBOURS if self.layers else Memory.NOTHING

    def forget(self, users: np.ndarray) -> None:
        for level in range(len(self.layers)):
            vectors = self.get_buffer(f"reference_{level}")
            self.register_buffer(f"reference_{level}", vectors.index_fill(0, self._tensor(users), 0))

    def _level(self, behaviour: BehaviourGraph, users: np.ndarray, level: int) -> np.ndarray:
        """The vectors of these user nodes at prediction."""
        remembered = getattr(self, f"reference_{level}", None)
        if remembered is None:
            return self._computed(behaviour, users, level)
        if not behaviour.adapted_to:
            return gather(remembered, users).cpu().numpy()
        numbers = self.heterograph(behaviour).nodes["user"].data["reference"].numpy()[users]
        vectors = gather(remembered, np.maximum(numbers, 0)).cpu().numpy()
        vectors[numbers < 0] = self._computed(behaviour, users[numbers < 0], level)
        return vectors

    @torch.no_grad()
    def _computed(self, behaviour: BehaviourGraph, users: np.ndarray, level: int) -> np.ndarray:
        sampler = self.encoder.sampler(random=False)
        if level == 0:
            return self.in_chunks(
                lambda chunk: self.encoder(self.blocks(sampler, behaviour, chunk, None)), behaviour, users
            )
        block = sampler.user_block(self.heterograph(behaviour), users, MAX_NEIGHBOURS)
        below = self._level(behaviour, sources_of(block)["user"], level - 1)
        return self.rise(level - 1, block, self._tensor(below)).cpu().numpy()

    def _tensor(self, vectors: np.ndarray) -> Tensor:
        return torch.as_tensor(vectors, device=next(self.parameters()).device)
