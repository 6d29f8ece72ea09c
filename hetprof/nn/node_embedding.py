"""Input vectors for every node of a block."""

from typing import Any

import torch
from torch import Tensor, nn

from hetprof.graph.metagraph import Metagraph
from hetprof.nn.token_table import TokenTable
from hetprof.nn.user_features import UserFeatures


class NodeEmbedding(nn.Module):
    """The first layer of a network of your own: a vector for each node, whatever its type.

    It is the sum of a vector for the node's type, one for its token (its item, word, value, location or hour), and
    projections of a word's FastText vector, a location's coordinates and a user's features. Rare and unseen tokens add
    nothing, so the network works for new users as it is.

    Parameters
    ----------
    metagraph : Metagraph
    width : int
    min_users : int
        The users that a token needs to get a vector of its own.

    Examples
    --------
    >>> from hetprof.graph.metagraph import Metagraph
    >>> hetprof.nn.NodeEmbedding(Metagraph.of(data.behaviour), 8)(data.graph)["user"].shape
    torch.Size([120, 8])
    """

    def __init__(self, metagraph: Metagraph, width: int, min_users: int = 2) -> None:
        super().__init__()
        self.ntypes = metagraph.ntypes
        self.of_type = nn.Parameter(torch.zeros(len(self.ntypes), width))
        self.tables = nn.ModuleDict(
            {node_type: TokenTable(users, width, min_users, 0) for node_type, users in metagraph.token_users.items()}
        )
        widths = {"vector": metagraph.word_dimensions, "coordinates": 2 if metagraph.located else 0}
        self.projections = nn.ModuleDict(
            {name: nn.Linear(inputs, width, bias=False) for name, inputs in widths.items() if inputs}
        )
        self.from_user_features = UserFeatures(metagraph, width)
        for weight in self.projections.parameters():
            nn.init.normal_(weight, std=0.01)

    def forward(self, graph: Any) -> dict[str, Tensor]:
        """Give each source node its vector.

        Parameters
        ----------
        graph : DGLGraph or block

        Returns
        -------
        dict of Tensors of shape (source nodes, width)
            By node type.
        """
        vectors = {}
        for node_type in graph.srctypes:
            features = graph.srcnodes[node_type].data
            h = self.of_type[self.ntypes.index(node_type)].expand(graph.num_src_nodes(node_type), -1)
            if node_type in self.tables:
                h = h + self.tables[node_type](features["token"])
            for name, projection in self.projections.items():
                if name in features:
                    h = h + projection(features[name].to(h))
            if node_type == "user":
                h = h + self.from_user_features(features)
            vectors[node_type] = h.contiguous()
        return vectors
