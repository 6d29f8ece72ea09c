"""The kernels under the layers: message passing over the arrays of one relation of a block, on any device.

Operations with a value per edge and head run on DGL's kernels on the CPU, and on torch's elsewhere, since DGL's
wheels have no CUDA. The sums that dominate training use `embedding_bag` everywhere: it is the faster on a CPU too.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hetprof.graph.backend import dgl
from hetprof.graph.relation import Relation


def as_index(numbers: np.ndarray, like: Tensor) -> Tensor:
    """As int64, on the device of `like`."""
    return torch.as_tensor(numbers, dtype=torch.int64, device=like.device)


def as_values(values: np.ndarray | Tensor, like: Tensor) -> Tensor:
    """In the type, and on the device, of `like`."""
    return torch.as_tensor(values, device=like.device).to(like.dtype)


def gather(x: Tensor, rows: np.ndarray) -> Tensor:
    """x[rows], with a gradient that is summed in a fixed order."""
    return x.index_select(0, as_index(rows, x))


def neighbour_sum(block: Relation, x: Tensor, weights: np.ndarray | None = None) -> Tensor:
    """out_i = Σ_j w_ij x_j. A destination without edges gets zeros."""
    return _NeighbourSum.apply(x, None, None if weights is None else as_values(weights, x), block)


def softmax_pool(block: Relation, x: Tensor, scores: Tensor | None = None) -> Tensor:
    """out_i = Σ_j α_ij x_j, with α_ij ∝ w_ij exp(score_j) over i's edges. No vector is stored per edge."""
    return _NeighbourSum.apply(x, scores, pooling_weights(block, x, scores), block)


@torch.no_grad()
def pooling_weights(block: Relation, like: Tensor, scores: Tensor | None) -> Tensor:
    """The α of `softmax_pool`, one per edge."""
    logits = as_values(block.edge_weights, like).log()
    return torch_edge_softmax(block, logits if scores is None else logits + gather(scores, block.sources))


def edge_softmax(block: Relation, logits: Tensor) -> Tensor:
    """Softmax over each destination's edges. Shape (edges, heads)."""
    if _dgl_can_run(logits):
        return dgl.ops.edge_softmax(block.dgl_graph, logits)
    return torch_edge_softmax(block, logits)


def message_sum(block: Relation, x: Tensor, attention: Tensor) -> Tensor:
    """out_ih = Σ_j α_ijh x_jh, from x (sources, heads, width) and α (edges, heads)."""
    if _dgl_can_run(attention):
        return dgl.ops.u_mul_e_sum(block.dgl_graph, x, attention.unsqueeze(-1))
    return torch_message_sum(block, x, attention)


def torch_edge_softmax(block: Relation, logits: Tensor) -> Tensor:
    """`edge_softmax` on torch's kernels."""
    if not len(logits):
        return logits
    offsets = as_index(block.offsets, logits)
    destinations = as_index(block.destinations, logits)
    largest = torch.segment_reduce(logits.detach(), "max", offsets=offsets, unsafe=True)
    weights = (logits - largest.index_select(0, destinations)).exp()
    return weights / torch.segment_reduce(weights, "sum", offsets=offsets, unsafe=True).index_select(0, destinations)


def torch_message_sum(block: Relation, x: Tensor, attention: Tensor) -> Tensor:
    """`message_sum` on torch's kernels."""
    messages = gather(x, block.sources) * attention.unsqueeze(-1)
    return x.new_zeros(block.num_destinations, *x.shape[1:]).index_add(0, as_index(block.destinations, x), messages)


def _dgl_can_run(edge_values: Tensor) -> bool:
    return edge_values.is_cpu and len(edge_values) > 0


def _bag(x: Tensor, offsets: np.ndarray, members: np.ndarray, weights: Tensor | None) -> Tensor:
    if not len(members):
        return x.new_zeros(len(offsets) - 1, x.shape[1])
    indices = as_index(members, x)
    starts = as_index(offsets, x)
    x = x.detach().contiguous()  # the fast kernel is taken only where no gradient is asked for
    return F.embedding_bag(indices, x, starts, mode="sum", per_sample_weights=weights, include_last_offset=True)


class _NeighbourSum(torch.autograd.Function):
    """A weighted sum whose gradient is the same sum over the reversed edges.

    Where the weights are a softmax of `scores`, ∂/∂score_j = x_j · ∂/∂x_j − Σ_i α_ij (out_i · ∂/∂out_i).
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, scores: Tensor | None, weights: Tensor | None, block: Relation) -> Tensor:
        out = _bag(x, block.offsets, block.sources, weights)
        ctx.block = block
        ctx.save_for_backward(weights, *((x, out) if scores is not None else ()))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        weights, *pooled = ctx.saved_tensors
        offsets, destinations, edges = ctx.block.reversed
        weights = None if weights is None else gather(weights, edges)
        grad_x = _bag(grad, offsets, destinations, weights)
        grad_scores = None
        if pooled:
            x, out = pooled
            shared = _bag(torch.einsum("ij,ij->i", grad, out)[:, None], offsets, destinations, weights)
            grad_scores = torch.einsum("ij,ij->i", x, grad_x) - shared[:, 0]
        return grad_x, grad_scores, None, None
