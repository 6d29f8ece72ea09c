"""Matrix products for the wide layers of the published models.

On a CPU, oneDNN multiplies about twice as fast as torch's default library, and faster again in bfloat16.
But it compiles a kernel for each new shape, so row counts are rounded up to a few sizes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WIDE = 128
_FEWEST_ROWS = 24
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
_HAS_BFLOAT16 = _HAS_ONEDNN and bool(
    hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16")
)


def multiplier(weight: Tensor, low_precision: bool = False) -> Callable[[Tensor], Tensor]:
    """x -> x Wᵀ, for any number of calls. `low_precision` allows bfloat16, which only training bears."""

    @cache
    def narrowed() -> Tensor:
        return weight.bfloat16().T

    @cache
    def for_onednn() -> Tensor:
        return weight.contiguous().to_mkldnn()

    def product(x: Tensor) -> Tensor:
        if not _is_wide(x, weight.shape[0]):
            return x @ weight.T
        if low_precision and _HAS_BFLOAT16:
            return (_padded(x, torch.bfloat16) @ narrowed())[: len(x)].float()
        return F.linear(_padded(x, x.dtype).to_mkldnn(), for_onednn()).to_dense()[: len(x)]

    return product


def outer_sum(a: Tensor, b: Tensor, low_precision: bool) -> Tensor:
    """aᵀ b: the gradient of a weight."""
    if low_precision and _HAS_BFLOAT16 and _is_wide(a, b.shape[1]):
        return (_padded(a, torch.bfloat16).T @ _padded(b, torch.bfloat16)).float()
    return a.T @ b


class Dense(nn.Linear):
    """`nn.Linear`, with quicker products where it is wide."""

    def forward(self, input: Tensor) -> Tensor:
        if _is_wide(input, self.out_features):
            return _WideLinear.apply(input, self.weight, self.bias, self.training)
        return super().forward(input)


def tanh_scores(x: Tensor, layer: Dense, context: Tensor) -> Tensor:
    """cᵀ tanh(W x + b) for each row."""
    if layer.training and _HAS_BFLOAT16 and _is_wide(x, layer.out_features):
        return _Bfloat16TanhScores.apply(x, layer.weight, layer.bias, context)
    return layer(x).tanh_() @ context


class _Bfloat16TanhScores(torch.autograd.Function):
    """The hidden layer stays in bfloat16 both ways, and c is applied to the small matrices, not to each row."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
        rows = _padded(x, torch.bfloat16)
        hidden = torch.addmm(bias.bfloat16(), rows, weight.bfloat16().T).tanh_()
        ctx.save_for_backward(rows, hidden, weight, context)
        return torch.mv(hidden[: len(x)], context.bfloat16()).float()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor, Tensor]:
        rows, hidden, weight, context = ctx.saved_tensors
        column = _padded(grad[:, None], torch.bfloat16)
        slope = torch.ops.aten.tanh_backward(column.expand_as(hidden), hidden)
        scaled = (context[:, None] * weight).bfloat16()
        grad_x = (slope @ scaled)[: len(grad)].float() if ctx.needs_input_grad[0] else None
        return grad_x, context[:, None] * (slope.T @ rows), context * slope.sum(0), (column.T @ hidden)[0].float()


class _WideLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, low_precision: bool) -> Tensor:
        ctx.low_precision = low_precision
        ctx.save_for_backward(x, weight)
        outputs = multiplier(weight, low_precision)(x).add_(bias)
        return outputs.detach()  # no longer a view, so it can be changed in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        grad_x = multiplier(weight.T, ctx.low_precision)(grad) if ctx.needs_input_grad[0] else None
        return grad_x, outer_sum(grad, x, ctx.low_precision), grad.sum(0), None


def _is_wide(x: Tensor, outputs: int) -> bool:
    large = len(x) >= _FEWEST_ROWS and min(x.shape[1], outputs) >= _WIDE
    return large and _HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32


def _padded(x: Tensor, dtype: torch.dtype) -> Tensor:
    step = max(32, 1 << max(len(x).bit_length() - 3, 0))
    padded = x.new_empty(-(-len(x) // step) * step, x.shape[1], dtype=dtype)
    padded[: len(x)] = x
    padded[len(x) :] = 0
    return padded
