"""What the samplers share: choosing a node's edges, and making a DGL block of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hetprof.graph.backend import dgl
from hetprof.graph.edges import InEdges
from hetprof.graph.metagraph import EdgeType, part_of
from hetprof.graph.relation import Relation
from hetprof.samplers.randomness import one_thread

Nodes = dict[str, np.ndarray]
"""Node ids by type."""
Chosen = dict[EdgeType, Relation]
"""For each relation, edge -> destination node: the positions of the edges that each destination keeps."""
Keep = Literal["first", "last", "strongest"]

_in_edges: WeakKeyDictionary[Any, dict[EdgeType, InEdges]] = WeakKeyDictionary()


class TypedSampler(dgl.dataloading.BlockSampler, ABC):
    """A sampler that follows the heterograph's relations by their meaning.

    Its blocks are as DGL's own: the input layer's comes first, each block's destination nodes lead its source nodes
    and are the next block's sources, and nodes and edges have their ids and features. Each block has every node
    type, but only the relations of its hop, and a node's edges keep their order.

    Parameters
    ----------
    random : bool
        For training, edges are drawn by DGL, so `dgl.seed` repeats them. Otherwise a node keeps its strongest, latest
        or first edges, whatever else is in the batch.
    **options
        Those of `dgl.dataloading.BlockSampler`.

    Examples
    --------
    >>> from hetprof.samplers.base import to_block
    >>> class StrongestItem(hetprof.samplers.TypedSampler):
    ...     def cut(self, g, seeds):
    ...         events = ("item", "event", "user")
    ...         return [to_block(g, seeds, {events: self.choose(g, events, seeds["user"], 1, "strongest")})]
    >>> _, _, blocks = StrongestItem(random=False).sample(data.graph, {"user": torch.arange(8)})
    >>> blocks[0].num_edges()
    8
    """

    def __init__(self, random: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.random = random

    @abstractmethod
    def cut(self, g: Any, seeds: Nodes) -> list[Any]:
        """The blocks, from the seeds outwards."""

    def sample_blocks(
        self, g: Any, seed_nodes: Mapping[str, Tensor], exclude_eids: None = None
    ) -> tuple[dict[str, Tensor], Mapping[str, Tensor], list[Any]]:
        if exclude_eids is not None or not isinstance(seed_nodes, Mapping):
            raise ValueError('This sampler takes seed nodes by type, such as {"user": ids}, and excludes no edges.')
        blocks = self.cut(g, {node_type: np.asarray(ids, np.int64) for node_type, ids in seed_nodes.items()})[::-1]
        inputs = {node_type: blocks[0].srcnodes[node_type].data[dgl.NID] for node_type in blocks[0].srctypes}
        return inputs, seed_nodes, blocks

    def choose(self, g: Any, edge_type: EdgeType, destinations: np.ndarray, fanout: int, keep: Keep) -> Relation:
        """At most `fanout` edges of each destination. `keep` says which, where they are not drawn at random."""
        edges = in_edges(g, edge_type)
        if self.random:
            return _drawn(edges, destinations, fanout)
        if keep != "strongest":
            return edges.relation.edges_of(destinations, **{keep: fanout})
        every = edges.relation.edges_of(destinations)
        weights = g.edges[edge_type].data["weight"].numpy()[edges.ids_at(every.sources)]
        hashes = g.nodes[edge_type[0]].data["hash"].numpy().view(np.uint32)
        weighted = Relation(every.offsets, every.sources, every.num_sources, weights)
        return weighted.strongest(fanout, lambda positions: hashes[edges.relation.sources[positions]])


def in_edges(g: Any, edge_type: EdgeType) -> InEdges:
    """One relation's arrays, which are kept for as long as the graph lives."""
    known = _in_edges.setdefault(g, {})
    if edge_type not in known or len(known[edge_type].relation.sources) != g.num_edges(edge_type):
        known[edge_type] = InEdges(g[edge_type])
    return known[edge_type]


def token_relations(g: Any, whole: str) -> list[EdgeType]:
    """Those from words and attributes to items, or from administrative levels to locations."""
    return [edge_type for edge_type in g.canonical_etypes if edge_type == part_of(edge_type[0], whole)]


def event_relations(g: Any) -> list[EdgeType]:
    """item -> user, one for each event type."""
    return [edge_type for edge_type in g.canonical_etypes if edge_type[::2] == ("item", "user")]


def sources_of(block: Any) -> Nodes:
    """The block's source nodes, by their ids in the whole graph."""
    return {node_type: block.srcnodes[node_type].data[dgl.NID].numpy() for node_type in block.srctypes}


def to_block(g: Any, destinations: Nodes, chosen: Chosen) -> Any:
    """As `dgl.to_block`, which is slower, loses the edges' order and differs between runs on several threads."""
    destinations = dict.fromkeys(g.ntypes, np.empty(0, np.int64)) | destinations
    senders = {node_type: [ids] for node_type, ids in destinations.items()}
    for edge_type, edges in chosen.items():
        senders[edge_type[0]].append(in_edges(g, edge_type).relation.sources[edges.sources])

    sources: Nodes = {}
    numbers_by_relation = {}
    for node_type, parts in senders.items():
        if len(parts) == 1:
            sources[node_type] = parts[0]
            continue
        numbers, sources[node_type] = pd.factorize(np.concatenate(parts))
        own_numbers, *others = np.split(numbers, np.cumsum([len(part) for part in parts[:-1]]))
        if len(own_numbers) and own_numbers[-1] != len(own_numbers) - 1:
            raise ValueError(f"A {node_type} is among the seed nodes twice.")
        numbers_by_relation[node_type] = iter(others)

    structure = {}
    for edge_type, edges in chosen.items():
        numbers = next(numbers_by_relation[edge_type[0]])
        structure[edge_type] = Relation(edges.offsets, numbers, len(sources[edge_type[0]])).csc()
    block = dgl.create_block(structure, _counts(sources), _counts(destinations))

    node_frames = [_node_frame(g, node_type, sources[node_type]) for node_type in block.srctypes]
    node_frames += [_node_frame(g, node_type, destinations[node_type]) for node_type in block.dsttypes]
    edge_frames = [_edge_frame(g, edge_type, chosen[edge_type].sources) for edge_type in block.canonical_etypes]
    dgl.utils.set_new_frames(block, node_frames=node_frames, edge_frames=edge_frames)
    return block


def _counts(nodes: Nodes) -> dict[str, int]:
    return {node_type: len(ids) for node_type, ids in nodes.items()}


def _node_frame(g: Any, node_type: str, ids: np.ndarray) -> Any:
    return _rows_of(g._node_frames[g.get_ntype_id(node_type)], ids, dgl.NID)


def _edge_frame(g: Any, edge_type: EdgeType, positions: np.ndarray) -> Any:
    return _rows_of(g._edge_frames[g.get_etype_id(edge_type)], in_edges(g, edge_type).ids_at(positions), dgl.EID)


def _rows_of(frame: Any, ids: np.ndarray, id_name: str) -> Any:
    """As in DGL's own samplers, a feature's rows are copied only when a layer reads them."""
    index = torch.tensor(ids, dtype=torch.int64)  # a copy: a view would dangle once a worker shares the original
    rows = frame.subframe(index)
    rows[id_name] = index
    return rows


def _drawn(edges: InEdges, destinations: np.ndarray, fanout: int) -> Relation:
    chosen = edges.relation.edges_of(destinations, first=fanout)
    crowded = edges.relation.offsets[destinations + 1] - edges.relation.offsets[destinations] > fanout
    if not crowded.any():
        return chosen
    distinct, rows = np.unique(destinations[crowded], return_inverse=True)
    seeds = {edges.graph.dsttypes[0]: torch.from_numpy(distinct)}
    with one_thread():
        frontier = dgl.sampling.sample_neighbors(edges.graph, seeds, fanout, copy_ndata=False)
    # DGL loses the edges' order. Their positions restore it, and group them by destination.
    positions = np.sort(edges.positions_of(frontier.edata[dgl.EID].numpy())).reshape(-1, fanout)
    chosen.sources[np.repeat(crowded, chosen.degrees)] = positions[rows].ravel()
    return chosen
