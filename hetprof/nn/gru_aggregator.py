"""CalendarGNN's order-aware aggregation: equations 1 to 9."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.batching import offsets_of, ranges
from hetprof.graph.edges import InEdges
from hetprof.graph.relation import Relation
from hetprof.nn.dense import Dense, multiplier, outer_sum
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
    """

    def __init__(self, inputs: int, outputs: int, state: int | None = None) -> None:
        super().__init__()
        state = state or outputs
        self.from_input = Dense(inputs, 3 * state)
        self.from_state = nn.Linear(state, 3 * state)
        self.dense = Dense(state, outputs)

    def forward(self, graph: Any, feat: NodeFeatures, edge_feat: Tensor | None = None) -> Tensor:
        """(sources, inputs) -> (destinations, outputs). A node without in-edges gets zeros.

        `edge_feat`, of shape (edges, inputs), is added to each edge's source.
        """
        edges = InEdges(graph)
        x = of_sources(feat)
        out = x.new_zeros(edges.relation.num_targets, self.dense.out_features)
        if not len(edges.relation.sources):
            return out
        schedule = Schedule.of(edges.relation)
        if edge_feat is not None:
            gates = self.from_input(gather(x, schedule.sources) + gather(edge_feat, edges.ids_at(schedule.edges)))
        elif len(x) < len(schedule.sources):  # each source is then projected once
            gates = neighbour_sum(Relation.of_choices(schedule.sources, len(x)), self.from_input(x))
        else:
            gates = self.from_input(gather(x, schedule.sources))
        state = _Recurrence.apply(gates, self.from_state.weight, self.from_state.bias, schedule.sizes, self.training)
        return out.index_copy(0, as_index(schedule.targets, x), self.dense(state).relu_())


class _Recurrence(torch.autograd.Function):
    """The GRU's loop over steps, from projected inputs to each sequence's last state.

    Written out, it works in place on whole-batch buffers and forms the weight's gradient in one product.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, sizes: list[int], low_precision: bool
    ) -> Tensor:
        width = weight.shape[1]
        previous = None
        from_previous = multiplier(weight, low_precision)
        gates = inputs.data  # nothing else reads the projected inputs, so they are turned into the gates
        states = gates.new_empty(len(gates), width)
        recalled = torch.empty_like(states)  # the state's share of the new gate, before the reset
        for gate, state, recall in zip(*(t.split(sizes) for t in (gates, states, recalled)), strict=True):
            if previous is not None:
                previous = previous[: len(state)]
            from_state = bias if previous is None else from_previous(previous).add_(bias)
            recall.copy_(from_state[..., 2 * width :])
            gate[:, : 2 * width].add_(from_state[..., : 2 * width]).sigmoid_()
            reset, update, new = gate.chunk(3, 1)
            new.addcmul_(reset, recall).tanh_()
            previous = torch.lerp(new, new.new_zeros(()) if previous is None else previous, update, out=state)
        ctx.sizes = sizes
        ctx.low_precision = low_precision
        ctx.save_for_backward(gates, states, recalled, weight)
        lengths = np.searchsorted(-np.array(sizes), -np.arange(sizes[0]))
        return gather(states, offsets_of(np.array(sizes))[lengths - 1] + np.arange(sizes[0]))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        gates, states, recalled, weight = ctx.saved_tensors
        sizes = ctx.sizes
        width = weight.shape[1]
        aten = torch.ops.aten
        earlier = gather(states, ranges(offsets_of(np.array(sizes))[:-2], np.array(sizes[1:], int)))
        previous_states = [states.new_zeros(()), *(earlier.split(sizes[1:]) if len(earlier) else ())]
        # While the loop runs, the last third holds the gradient of `recalled`; `grad_new` replaces it at the end.
        grad_gates = torch.empty_like(gates)
        grad_new = torch.empty_like(states)
        carried = grad.clone()
        to_previous = multiplier(weight.T, ctx.low_precision)
        steps = zip(*(t.split(sizes) for t in (gates, recalled, grad_gates, grad_new)), previous_states, strict=True)
        for gate, recall, grad_gate, to_new, previous in reversed(list(steps)):
            (reset, update, new) = gate.chunk(3, 1)
            (to_reset, to_update, to_recall) = grad_gate.chunk(3, 1)
            to_state = carried[: len(gate)]
            aten.sigmoid_backward((previous - new).mul_(to_state), update, grad_input=to_update)
            aten.tanh_backward(torch.addcmul(to_state, to_state, update, value=-1), new, grad_input=to_new)
            aten.sigmoid_backward(to_new * recall, reset, grad_input=to_reset)
            torch.mul(to_new, reset, out=to_recall)
            if previous.ndim:
                torch.addcmul(to_previous(grad_gate), to_state, update, out=to_state)
        grad_weight = outer_sum(grad_gates[sizes[0] :], earlier, ctx.low_precision)
        grad_bias = grad_gates.sum(0)
        grad_gates[:, 2 * width :] = grad_new
        return grad_gates, grad_weight, grad_bias, None, None
