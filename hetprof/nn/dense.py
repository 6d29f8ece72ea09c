"""Matrix products for the wide layers of the published models.

On a CPU, oneDNN multiplies about twice as fast as torch's default library, and faster again in bfloat16.
But it sets up a kernel for each new shape, so it is given only a few row counts.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WIDE = 128
_FEWEST_ROWS = 24
_ROWS_PER_TILE = 512
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
_HAS_BFLOAT16 = _HAS_ONEDNN and bool(
    hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16")
)


def in_training_precision(x: Tensor, outputs: int) -> Tensor:
    """In bfloat16, where the CPU has it and the product is wide. Only training bears that."""
    return x.bfloat16() if _HAS_BFLOAT16 and _is_wide(x, outputs) else x


def multiplier(weight: Tensor, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """x -> x Wᵀ, for any number of calls with rows of that type."""
    weight = weight.to(dtype)

    @cache
    def for_onednn() -> Tensor:
        return weight.contiguous().to_mkldnn()

    def product(x: Tensor) -> Tensor:
        if _is_wide(x, len(weight)):
            return F.linear(_padded(x).to_mkldnn(), for_onednn()).to_dense()[: len(x)]
        if dtype != torch.bfloat16:
            return x @ weight.T
        tiled = _rows_in_whole_tiles(x)
        rest = (_padded(x[tiled:]) @ weight.T)[: len(x) - tiled]
        if not tiled:
            return rest
        outputs = x.new_empty(len(x), len(weight))
        torch.mm(x[:tiled], weight.T, out=outputs[:tiled])
        outputs[tiled:] = rest
        return outputs

    return product


def outer_sum(a: Tensor, b: Tensor) -> Tensor:
    """aᵀ b: the gradient of a weight."""
    if a.dtype != torch.bfloat16:
        return a.T @ b
    tiled = _rows_in_whole_tiles(a)
    return (a[:tiled].T @ b[:tiled]).add_(_padded(a[tiled:]).T @ _padded(b[tiled:]))


class Dense(nn.Linear):
    """`nn.Linear`, with quicker products where it is wide. The output has the type of the input."""

    def forward(self, input: Tensor) -> Tensor:
        x = in_training_precision(input, self.out_features) if self.training else input
        if x.dtype == torch.bfloat16 or _is_wide(x, self.out_features):
            return _WideLinear.apply(x, self.weight, self.bias).to(input.dtype)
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
        return torch.mv(hidden, context.bfloat16())[: len(x)].float()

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
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        outputs = multiplier(weight, x.dtype)(x).add_(bias.to(x.dtype))
        return outputs.detach()  # no longer a view, so it can be changed in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grad_x = multiplier(weight.T, x.dtype)(grad) if ctx.needs_input_grad[0] else None
        return grad_x, outer_sum(grad, x), grad.sum(0)


def _is_wide(x: Tensor, outputs: int) -> bool:
    large = len(x) >= _FEWEST_ROWS and min(x.shape[1], outputs) >= _WIDE
    return large and _HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32


def _rows_in_whole_tiles(x: Tensor) -> int:
    """These are multiplied where they lie. Only the rest is copied, to be padded."""
    return len(x) - len(x) % _ROWS_PER_TILE


def _padded(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """With rows of zeros, up to one of four row counts for each doubling."""
    step = max(32, 2 ** (len(x).bit_length() - 3))
    padded = x.new_empty(math.ceil(len(x) / step) * step, x.shape[1], dtype=dtype)
    padded[: len(x)] = x
    padded[len(x) :] = 0
    return padded
