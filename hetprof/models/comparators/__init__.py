"""Well-known networks from stock `dgl.nn` layers, each written as a model of your own would be."""

from hetprof.models.comparators.hgt import HGT
from hetprof.models.comparators.rgcn import RGCN
from hetprof.models.comparators.sr_gnn import SRGNN

__all__ = ["HGT", "RGCN", "SRGNN"]
