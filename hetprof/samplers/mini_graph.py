"""HGAT's mini graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hetprof.graph.metagraph import NEIGHBOUR_OF, part_of
from hetprof.graph.relation import Relation
from hetprof.samplers.base import (
    Chosen,
    Nodes,
    TypedSampler,
    event_relations,
    in_edges,
    sources_of,
    to_block,
    token_relations,
)

_WORD_OF = part_of("word", "item")


class MiniGraphSampler(TypedSampler):
    """From some users: their neighbours, hop by hop; then all those users' items; then the items' words.

    The blocks are word and attribute -> item, if the graph has any; item -> user; and user -> user for each hop.

    Parameters
    ----------
    user_fanouts : list of int
        Neighbours per user at each hop, nearest hop first, as the paper lists them. DGL's own samplers list it last.
    item_fanout : int
        Items per user and event type.
    word_fanout : int
        Words per item, and values per attribute.
    item_dropout : float
        The share of a user's sampled items that is then hidden, at random. Each user keeps one.
    attributes_as_fallback : bool
        Give attributes only to the items that have no words, as the published network reads them.
    random, **options
        See `TypedSampler`.

    Examples
    --------
    >>> sampler = hetprof.samplers.MiniGraphSampler(user_fanouts=[5, 2])
    >>> _, _, blocks = sampler.sample(data.graph, {"user": torch.arange(8)})
    >>> len(blocks), blocks[-1].num_dst_nodes("user")
    (4, 8)
    """

    def __init__(
        self,
        user_fanouts: Sequence[int] = (10, 4),
        item_fanout: int = 10,
        word_fanout: int = 10,
        *,
        item_dropout: float = 0.0,
        attributes_as_fallback: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.user_fanouts = user_fanouts
        self.item_fanout = item_fanout
        self.word_fanout = word_fanout
        self.item_dropout = item_dropout
        self.attributes_as_fallback = attributes_as_fallback

    def cut(self, g: Any, seeds: Nodes) -> list[Any]:
        blocks = []
        users = seeds["user"]
        for fanout in self.user_fanouts:
            blocks.append(self.user_block(g, users, fanout))
            users = sources_of(blocks[-1])["user"]
        blocks.append(to_block(g, {"user": users}, self._items(g, users)))
        if token_relations(g, "item"):
            nodes = sources_of(blocks[-1])
            blocks.append(to_block(g, nodes, self._tokens(g, nodes["item"])))
        return blocks

    def user_block(self, g: Any, users: np.ndarray, fanout: int) -> Any:
        """One hop between users."""
        return to_block(g, {"user": users}, {NEIGHBOUR_OF: self.choose(g, NEIGHBOUR_OF, users, fanout, "first")})

    def _items(self, g: Any, users: np.ndarray) -> Chosen:
        chosen = {}
        for edge_type in event_relations(g):
            edges = self.choose(g, edge_type, users, self.item_fanout, "strongest")
            chosen[edge_type] = _thinned(edges, self.item_dropout) if self.random and self.item_dropout else edges
        return chosen

    def _tokens(self, g: Any, items: np.ndarray) -> Chosen:
        chosen = {
            edge_type: self.choose(g, edge_type, items, self.word_fanout, "first")
            for edge_type in token_relations(g, "item")
        }
        if self.attributes_as_fallback and _WORD_OF in chosen and len(chosen) > 1:
            has_words = in_edges(g, _WORD_OF).relation.degrees[items] > 0
            for edge_type in chosen.keys() - {_WORD_OF}:
                chosen[edge_type] = chosen[edge_type].keep(~has_words[chosen[edge_type].destinations])
        return chosen


def _thinned(edges: Relation, share: float) -> Relation:
    kept = torch.rand(len(edges.sources)).numpy() >= share
    present = edges.degrees > 0
    # Without one sure edge, short histories would often vanish.
    sure = (torch.rand(int(present.sum()), dtype=torch.float64).numpy() * edges.degrees[present]).astype(int)
    kept[edges.offsets[:-1][present] + sure] = True
    return edges.keep(kept)
