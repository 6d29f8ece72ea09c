"""Layers of the form `forward(graph, feat)`, for any DGL graph or block. They know nothing of files or labels."""

from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.graph_attention import GraphAttention
from hetprof.nn.graph_convolution import GraphConvolution
from hetprof.nn.gru_aggregator import GRUAggregator
from hetprof.nn.interactive_attention import InteractiveAttention
from hetprof.nn.node_embedding import NodeEmbedding
from hetprof.nn.title_encoder import TitleEncoder
from hetprof.nn.token_table import TokenTable
from hetprof.nn.weighted_sum import WeightedSum

__all__ = [
    "AttentionPool",
    "GRUAggregator",
    "GraphAttention",
    "GraphConvolution",
    "InteractiveAttention",
    "NodeEmbedding",
    "TitleEncoder",
    "TokenTable",
    "WeightedSum",
]
