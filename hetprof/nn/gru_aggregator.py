"""CalendarGNN's order-aware aggregation: equations 1 to 9."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.batching import offsets_of, ranges
from hetprof.graph.edges import InEdges
from hetprof.graph.relation import Relation
from hetprof.nn.dense import Dense, in_training_precision, multiplier, outer_sum
from hetprof.nn.inputs import NodeFeatures, of_sources
from hetprof.nn.primitives import as_index, gather, neighbour_sum
from hetprof.nn.schedule import Schedule


class GRUAggregator(nn.Module):
    """out_i = ReLU(W · GRU(x_j for i's neighbours j, in edge order) + b).

    The edges' order is that of their ids. The gates are those of `torch.nn.GRU`: reset, update, new.

    Parameters
    ----------
    inputs, outputs : int
    state : int, optional
        The width of the GRU's state; by default that of the outputs.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.GRUAggregator(8, 4)(block, torch.randn(3, 8)).shape
    torch.Size([2, 4])
    """

    def __init__(self, inputs: int, outputs: int, state: int | None = None) -> None:
        super().__init__()
        state = state or outputs
        self.from_input = Dense(inputs, 3 * state)
        self.from_state = nn.Linear(state, 3 * state)
        self.dense = Dense(state, outputs)

    def forward(self, graph: Any, feat: NodeFeatures, edge_feat: Tensor | None = None) -> Tensor:
        """Read each node's in-edges in order.

        Parameters
        ----------
        graph : DGLGraph or block
            With one edge type.
        feat : Tensor of shape (sources, inputs), or a pair of Tensors
            With a pair, the second holds the destinations' features.
        edge_feat : Tensor of shape (edges, inputs), optional
            Added to each edge's source.

        Returns
        -------
        Tensor of shape (destinations, outputs)
            A node without in-edges gets zeros.
        """
        edges = InEdges(graph)
        x = of_sources(feat)
        out = x.new_zeros(edges.relation.num_destinations, self.dense.out_features)
        if not len(edges.relation.sources):
            return out
        schedule = Schedule.of(edges.relation)
        if self.training:
            x = in_training_precision(x, self.from_state.in_features)
        if edge_feat is not None:
            gates = self.from_input(
                gather(x, schedule.sources) + gather(edge_feat, edges.ids_at(schedule.edges)).to(x.dtype)
            )
        elif len(x) < len(schedule.sources):  # each source is then projected once
            gates = neighbour_sum(Relation.of_choices(schedule.sources, len(x)), self.from_input(x))
        else:
            gates = self.from_input(gather(x, schedule.sources))
        state = _Recurrence.apply(gates, self.from_state.weight, self.from_state.bias, schedule.sizes)
        return out.index_copy(0, as_index(schedule.destinations, x), self.dense(state).relu_().to(out.dtype))


class _Recurrence(torch.autograd.Function):
    """The GRU's loop over steps, from projected inputs to each sequence's last state.

        recalled = W_n h + b_n,  n = tanh(x_n + r × recalled),  h' = (1 − z) × n + z × h

    Written out, it works in place on whole-batch buffers and forms the weight's gradient in one product. Every buffer
    has the rows of the first step, then those of the second, and so on, as a `PackedSequence` does.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        width = weight.shape[1]
        from_previous = multiplier(weight, inputs.dtype)
        bias = bias.to(inputs.dtype)
        gates = inputs.data  # nothing else reads the projected inputs, so they are turned into the gates
        states = gates.new_empty(len(gates), width)
        recalled = torch.empty_like(states)

        previous = None
        for gate, state, recall in zip(gates.split(sizes), states.split(sizes), recalled.split(sizes), strict=True):
            if previous is None:
                previous = gates.new_zeros(())
                from_state = bias
            else:
                previous = previous[: len(state)]
                from_state = from_previous(previous).add_(bias)
            recall.copy_(from_state[..., 2 * width :])
            gate[:, : 2 * width].add_(from_state[..., : 2 * width]).sigmoid_()
            reset, update, new = gate.chunk(3, 1)
            new.addcmul_(reset, recall).tanh_()
            previous = torch.lerp(new, previous, update, out=state)

        ctx.sizes = sizes
        ctx.save_for_backward(gates, states, recalled, weight)
        return gather(states, _last_rows(sizes))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        gates, states, recalled, weight = ctx.saved_tensors
        sizes = ctx.sizes
        to_previous = multiplier(weight.T, gates.dtype)
        previous_states = gather(states, _previous_rows(sizes))
        # For the first step, whose previous state is zero.
        previous_by_step = [states.new_zeros(()), *(previous_states.split(sizes[1:]) if sizes[1:] else ())]
        grad_from_state = torch.empty_like(gates)
        grad_new = torch.empty_like(states)
        grad_last_state = grad.clone()

        buffers = [buffer.split(sizes) for buffer in (gates, recalled, grad_from_state, grad_new)]
        for step in reversed(range(len(sizes))):
            step_gates, step_recalled, step_grad, step_grad_new = (buffer[step] for buffer in buffers)
            grad_state = grad_last_state[: sizes[step]]
            _gate_gradients(step_gates, step_recalled, previous_by_step[step], grad_state, step_grad, step_grad_new)
            if step:
                _, update, _ = step_gates.chunk(3, 1)
                torch.addcmul(to_previous(step_grad), grad_state, update, out=grad_state)

        grad_weight = outer_sum(grad_from_state[sizes[0] :], previous_states)
        grad_bias = grad_from_state.sum(0)
        # The inputs have the same gradient, but for the new gate's, which does not pass the reset.
        grad_inputs = grad_from_state
        grad_inputs[:, 2 * weight.shape[1] :] = grad_new
        return grad_inputs, grad_weight, grad_bias, None


def _gate_gradients(
    gates: Tensor, recalled: Tensor, previous: Tensor, grad_state: Tensor, grad_from_state: Tensor, grad_new: Tensor
) -> None:
    """For one step, fill the gradients of W h + b and of the new gate before its tanh."""
    reset, update, new = gates.chunk(3, 1)
    grad_reset, grad_update, grad_recalled = grad_from_state.chunk(3, 1)
    torch.ops.aten.sigmoid_backward((previous - new).mul_(grad_state), update, grad_input=grad_update)
    torch.ops.aten.tanh_backward(torch.addcmul(grad_state, grad_state, update, value=-1), new, grad_input=grad_new)
    torch.ops.aten.sigmoid_backward(grad_new * recalled, reset, grad_input=grad_reset)
    torch.mul(grad_new, reset, out=grad_recalled)


def _last_rows(sizes: list[int]) -> np.ndarray:
    """Of each sequence's last step."""
    sequences = np.arange(sizes[0])
    lengths = np.searchsorted(-np.array(sizes), -sequences)
    return offsets_of(np.array(sizes))[lengths - 1] + sequences


def _previous_rows(sizes: list[int]) -> np.ndarray:
    """For each row after the first step's, that of the same sequence a step earlier."""
    return ranges(offsets_of(np.array(sizes))[:-2], np.array(sizes[1:], int))
