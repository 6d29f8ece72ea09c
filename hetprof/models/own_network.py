"""Turning a plain torch module over DGL blocks into a model."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from hetprof.errors import InputError
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.heterograph import to_heterograph
from hetprof.graph.metagraph import NEIGHBOUR_OF, Metagraph
from hetprof.models.neural import NeuralModel, check_has_times, output_layer
from hetprof.models.registry import register
from hetprof.samplers import NeighbourhoodSampler
from hetprof.training.network import BlockNetwork
from hetprof.training.settings import TrainingSettings

M = TypeVar("M", bound=type[nn.Module])


class NetworkSettings(TrainingSettings):
    """Subclass this to add settings of your own, which `--set` then reaches."""

    presets: ClassVar = {}
    defaults: ClassVar = {"learning_rate": 0.005, "table_learning_rate": 0.05}

    width: PositiveInt = Field(32, description="of node vectors, and of the user vector that the network returns")
    hops: PositiveInt = Field(2, le=4, description="blocks in a mini graph")
    fanout: PositiveInt = Field(64, description="edges per node and relation: sampled, or the strongest or latest")
    neighbour_fanout: PositiveInt = Field(3, description="likewise, neighbours per user")


def register_network(
    name: str, settings: type[NetworkSettings] = NetworkSettings, *, needs_times: bool = False
) -> Callable[[M], M]:
    """Make a torch module a model that `Profiler`, `compare` and the command line know by `name`.

    The module is built as `Module(metagraph, settings)`. Its `forward(blocks)` returns (users, `settings.width`), the
    vectors of the last block's destination users. hetprof adds the output layer and all the rest.

    The blocks come from a `NeighbourhoodSampler`, unless the module has a method `sampler(random)` that returns
    another `dgl.dataloading.BlockSampler`. Without `random`, a user's blocks must not depend on chance or on the batch.

    Parameters
    ----------
    name : str
    settings : subclass of NetworkSettings
    needs_times : bool
        Refuse events without timestamps.

    Returns
    -------
    decorator

    Examples
    --------
    >>> @hetprof.register_network("mean-item")
    ... class MeanItem(torch.nn.Module):
    ...     def __init__(self, metagraph, settings):
    ...         super().__init__()
    ...         self.inputs = hetprof.nn.NodeEmbedding(metagraph, settings.width)
    ...
    ...     def forward(self, blocks):
    ...         return dgl.ops.copy_u_mean(blocks[-1]["event"], self.inputs(blocks[-1])["item"])
    >>> len(hetprof.Profiler("mean-item", "group", epochs=1, test_size=0.25).fit(data).predict())
    120
    """

    def add(module: M) -> M:
        attributes = {"module": module, "settings_type": settings, "needs_times": needs_times}
        register(name)(type(module.__name__, (_OwnModel,), attributes))
        return module

    return add


class _OwnNetwork(BlockNetwork):
    chunk_events = 20_000

    def __init__(self, metagraph: Metagraph, settings: NetworkSettings, module: type[nn.Module], outputs: int) -> None:
        super().__init__(metagraph)
        self.settings = settings
        self.encoder: Any = module(metagraph, settings)
        self.head = output_layer(settings.width, outputs)
        self._neighbour_hops: int | None = None

    def sampler(self, random: bool) -> Any:
        if hasattr(self.encoder, "sampler"):
            return self.encoder.sampler(random)
        settings = self.settings
        return NeighbourhoodSampler(settings.hops, settings.fanout, settings.neighbour_fanout, random=random)

    def neighbour_hops(self, request: BehaviourGraph) -> int:
        """How many of the sampler's blocks hold edges between users, found by sampling for nobody."""
        if self._neighbour_hops is None:
            alone = to_heterograph(request, self.metagraph, neighbour_hops=0)
            _, _, blocks = self.sampler(random=False).sample(alone, {"user": torch.zeros(0, dtype=torch.int64)})
            self._neighbour_hops = sum(NEIGHBOUR_OF in block.canonical_etypes for block in blocks)
        return self._neighbour_hops

    def memory(self) -> Memory:
        nobody = self.metagraph.reference.of_users(np.zeros(0, int))
        return Memory.HISTORIES if self.neighbour_hops(nobody) else Memory.NOTHING

    def heterograph(self, behaviour: BehaviourGraph) -> Any:
        hops = self.neighbour_hops(behaviour)
        return to_heterograph(behaviour, self.metagraph, hops, histories=hops > 0)

    def user_vectors(self, blocks: list[Any]) -> Tensor:
        expected = (blocks[-1].num_dst_nodes("user"), self.settings.width)
        if not expected[0]:  # a process whose share of a batch is empty; stock layers raise on that
            return self.head.weight.new_zeros(expected)
        vectors = self.encoder(blocks)
        if not isinstance(vectors, Tensor) or vectors.shape != expected:
            returned = tuple(vectors.shape) if isinstance(vectors, Tensor) else f"a {type(vectors).__name__}"
            raise InputError(
                f"{type(self.encoder).__name__}.forward returned {returned}. It must return a tensor with a row for "
                f"each destination user of the last block, and settings.width columns: {expected}."
            )
        return vectors

    def forward(self, mini_graph: list[Any]) -> Tensor:
        return self.head(self.user_vectors(mini_graph))

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "user": self.in_chunks(
                lambda chunk: self.user_vectors(self.sample(behaviour, chunk, None)), behaviour, users
            )
        }


class _OwnModel(NeuralModel):
    cpu_only = True  # stock layers need a CUDA build of DGL, and there is none for a current torch
    module: ClassVar[type[nn.Module]]
    needs_times: ClassVar[bool]
    network: _OwnNetwork

    def check(self, behaviour: BehaviourGraph) -> None:
        if self.needs_times:
            check_has_times(self.name, behaviour)

    def build(self, behaviour: BehaviourGraph) -> _OwnNetwork:
        return _OwnNetwork(Metagraph.of(behaviour), self.settings, self.module, self.outputs)

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        if self.needs_times:
            return behaviour.timed_sessions.degrees[users] > 0
        informed = self.informed_by_summary(behaviour, users)
        return (
            informed | (behaviour.neighbours.degrees[users] > 0) if self.network.neighbour_hops(behaviour) else informed
        )
