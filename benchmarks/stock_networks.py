"""The two published networks from stock DGL and torch parts: the baselines for training speed."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hetprof import Dataset
from hetprof.graph.backend import dgl
from hetprof.graph.calendar import PLACE, group_into_units
from hetprof.graph.relation import Relation
from hetprof.nn.schedule import Schedule

BATCH = 64
WARM_UP = 3
STEPS = 15


class StockHGAT(nn.Module):
    """DGL's NeighborSampler, edge_softmax and GATConv."""

    def __init__(self, data: Dataset) -> None:
        super().__init__()
        self.graph = data.graph.edge_type_subgraph(["word_of", "event", "neighbour_of"])
        self.vectors = self.graph.nodes["word"].data.pop("vector")
        self.hops = {"word_of": [10, 0, 0, 0], "event": [0, 10, 0, 0], "neighbour_of": [0, 0, 4, 10]}
        self.sampler = dgl.dataloading.NeighborSampler([{r: n[hop] for r, n in self.hops.items()} for hop in range(4)])
        self.scorers = nn.ModuleList(nn.Sequential(nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 1)) for _ in range(2))
        self.hidden = dgl.nn.GATConv(200, 16, 8, feat_drop=0.6, allow_zero_in_degree=True)
        self.last = dgl.nn.GATConv(128, 2, 8, feat_drop=0.6, allow_zero_in_degree=True)

    def forward(self, users: np.ndarray) -> Tensor:
        inputs, _, blocks = self.sampler.sample_blocks(self.graph, {"user": torch.from_numpy(users)})
        h = self.vectors[inputs["word"]]
        for block, relation, scorer in zip(blocks, self.hops, self.scorers, strict=False):
            edges = block[relation]
            h = dgl.ops.u_mul_e_sum(edges, h, dgl.ops.edge_softmax(edges, dgl.ops.copy_u(edges, scorer(h))))
        h = F.elu(self.hidden(blocks[2]["neighbour_of"], h).flatten(1))
        return self.last(blocks[3]["neighbour_of"], h).mean(1)


class PackedGRU(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, outputs)
        self.dense = nn.Linear(outputs, outputs)

    def forward(self, edges: Relation, x: Tensor) -> Tensor:
        order = Schedule.of(edges)
        _, last = self.gru(PackedSequence(x[order.sources], torch.tensor(order.sizes)))
        return self.dense(last[0][np.argsort(order.destinations)]).relu()


class StockCalendar(nn.Module):
    """Whole batches through packed nn.GRU."""

    def __init__(self, data: Dataset) -> None:
        super().__init__()
        self.graph = data.behaviour
        log = data.behaviour.log
        self.events = Relation(log.session_events, log.event_item, len(log.items))
        self.items = nn.Embedding(len(log.items), 128)
        self.places = nn.Embedding(len(log.locations), 32)
        self.to_session = PackedGRU(128, 256)
        self.head = nn.Linear(512, 2)
        self.levels: Any = nn.ModuleDict(
            {
                unit: nn.ModuleList([PackedGRU(256 + 32 * (unit == PLACE), 256), PackedGRU(256, 128)])
                for unit in ("hour", "week", "weekday", PLACE)
            }
        )

    def forward(self, users: np.ndarray) -> Tensor:
        sessions = self.graph.user_sessions.select(users)
        s = self.to_session(self.events.select(sessions.sources), self.items.weight)
        patterns = []
        for unit, (to_unit, to_pattern) in self.levels.items():
            keys = self.graph.units.keys(unit, sessions.sources)
            units = group_into_units(sessions, keys)
            inputs = torch.cat([s, self.places(torch.from_numpy(keys))], 1) if unit == PLACE else s
            patterns.append(to_pattern(units.users, to_unit(units.sessions, inputs)))
        return self.head(torch.cat(patterns, 1))


def training_rate(build: Callable[[Dataset], nn.Module], data: Dataset) -> float:
    """Users per second."""
    network = build(data)
    rng = np.random.default_rng(0)
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(WARM_UP + STEPS):
        if step == WARM_UP:
            start = time.perf_counter()
        optimizer.zero_grad()
        scores = network(rng.choice(data.behaviour.num_users, BATCH, replace=False))
        F.cross_entropy(scores, torch.randint(2, (BATCH,))).backward()
        optimizer.step()
    return BATCH * STEPS / (time.perf_counter() - start)
