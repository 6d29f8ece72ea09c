"""Plain neighbourhoods, for networks that treat all relations alike."""

from collections.abc import Sequence
from typing import Any

from hetprof.graph.metagraph import NEIGHBOUR_OF, EdgeType
from hetprof.samplers.base import Keep, Nodes, TypedSampler, event_relations, sources_of, to_block


class NeighbourhoodSampler(TypedSampler):
    """As DGL's `NeighborSampler`, with a fixed rule for prediction: the strongest items, and the latest of all else.

    A block holds every relation that could lead to the seeds, even one without edges. So a layer's biases do
    not depend on who else is in the batch.

    Parameters
    ----------
    hops : int
        The number of blocks.
    fanout, neighbour_fanout : int
        Edges per node and relation; and neighbours per user, each of whom brings a neighbourhood along.
    relations : list of canonical edge types, optional
        Follow only these.
    random, **options
        See `TypedSampler`.

    Examples
    --------
    >>> sampler = hetprof.samplers.NeighbourhoodSampler(hops=2)
    >>> _, _, blocks = sampler.sample(data.graph, {"user": torch.arange(8)})
    >>> len(blocks), blocks[-1].num_dst_nodes("user")
    (2, 8)
    """

    def __init__(
        self,
        hops: int = 2,
        fanout: int = 64,
        neighbour_fanout: int = 5,
        relations: Sequence[EdgeType] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.hops = hops
        self.fanout = fanout
        self.neighbour_fanout = neighbour_fanout
        self.relations = relations

    def cut(self, g: Any, seeds: Nodes) -> list[Any]:
        blocks = []
        nodes = seeds
        reached = set(seeds)
        for _ in range(self.hops):
            chosen = {}
            for edge_type in self.relations or g.canonical_etypes:
                fanout = self.neighbour_fanout if edge_type == NEIGHBOUR_OF else self.fanout
                if edge_type[2] in reached:
                    chosen[edge_type] = self.choose(g, edge_type, nodes[edge_type[2]], fanout, _rule(g, edge_type))
            blocks.append(to_block(g, nodes, chosen))
            nodes = sources_of(blocks[-1])
            reached |= {source for source, _, _ in chosen}
        return blocks


def _rule(g: Any, edge_type: EdgeType) -> Keep:
    if edge_type in event_relations(g):
        return "strongest"
    return "first" if edge_type == NEIGHBOUR_OF or edge_type[2] in ("item", "location") else "last"
