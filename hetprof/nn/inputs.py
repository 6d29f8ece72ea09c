"""The forms in which a layer takes node features, as DGL's own layers do."""

from typing import Any

from torch import Tensor

NodeFeatures = Tensor | tuple[Tensor, Tensor]
"""The source nodes' features, or those and the destination nodes'."""


def of_sources(feat: NodeFeatures) -> Tensor:
    """The source nodes' features."""
    return feat[0] if isinstance(feat, tuple) else feat


def of_destinations(graph: Any, feat: NodeFeatures) -> Tensor:
    """In a block, and in a graph with one node type, the destination nodes lead the source nodes."""
    if isinstance(feat, tuple):
        return feat[1]
    if graph.srctypes != graph.dsttypes:
        raise ValueError("Between two node types, this layer needs a pair of features: sources' and destinations'.")
    return feat[: graph.num_dst_nodes()]
