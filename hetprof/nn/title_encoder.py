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
    """The last states of a bidirectional LSTM over each node's in-edges, in the order of their ids.

    Parameters
    ----------
    inputs : int
        The words' width.
    outputs : int
        An even number: each direction gives half.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.TitleEncoder(8, 4)(block, torch.randn(3, 8)).shape
    torch.Size([2, 4])
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, outputs // 2, bidirectional=True)

    def forward(self, graph: Any, feat: NodeFeatures) -> Tensor:
        """Read each title from both ends.

        Parameters
        ----------
        graph : DGLGraph or block
            With one edge type.
        feat : Tensor of shape (sources, inputs), or a pair of Tensors
            With a pair, the second holds the destinations' features.

        Returns
        -------
        Tensor of shape (destinations, outputs)
            An item without words gets zeros.
        """
        block = InEdges(graph).relation
        words = of_sources(feat)
        out = words.new_zeros(block.num_destinations, 2 * self.lstm.hidden_size)
        if not len(block.sources):
            return out
        schedule = Schedule.of(block)
        _, (last, _) = self.lstm(PackedSequence(gather(words, schedule.sources), torch.tensor(schedule.sizes)))
        return out.index_copy(0, as_index(schedule.destinations, words), last.transpose(0, 1).flatten(1))
