"""CalendarGNN's reading of a title (section 4.1.1)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hetprof.graph.edges import InEdges
from hetprof.nn.inputs import NodeFeatures, of_sources
from hetprof.nn.primitives import as_index, gather
from hetprof.nn.schedule import Schedule


class TitleEncoder(nn.Module):
    """The last states of a bidirectional LSTM over each node's in-edges, in the order of their ids."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, outputs // 2, bidirectional=True)

    def forward(self, graph: Any, feat: NodeFeatures) -> Tensor:
        """(words, inputs) -> (items, outputs). An item without words gets zeros."""
        block = InEdges(graph).relation
        words = of_sources(feat)
        out = words.new_zeros(block.num_targets, 2 * self.lstm.hidden_size)
        if not len(block.sources):
            return out
        schedule = Schedule.of(block)
        _, (last, _) = self.lstm(PackedSequence(gather(words, schedule.sources), torch.tensor(schedule.sizes)))
        return out.index_copy(0, as_index(schedule.targets, words), last.transpose(0, 1).flatten(1))
