"""HGAT and HGCN (Chen et al., IJCAI 2019): word, attribute -> item -> user <-> user."""

from hetprof.models.hgat.model import GAT, GCN, HGAT, HGCN

__all__ = ["GAT", "GCN", "HGAT", "HGCN"]
