"""Each hand-written part beside the library's form of it, in milliseconds for one pass.

python -m benchmarks.machinery
"""

import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from sklearn.linear_model import Ridge
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from benchmarks.measuring import markdown
from hetprof.batching import offsets_of
from hetprof.cli.process import reuse_freed_memory
from hetprof.graph.relation import Relation
from hetprof.models.ridge import Design, ridge_path
from hetprof.nn import GRUAggregator, TokenTable
from hetprof.nn.dense import Dense, tanh_scores
from hetprof.nn.schedule import Schedule
from hetprof.training.optimizer import Optimizer
from hetprof.training.settings import TrainingSettings

Pair = tuple[Callable[[], object], Callable[[], object]]
"""Ours, and the library's."""


def dense(training: bool) -> Pair:
    """The published CalendarGNN's input projection."""
    rows = torch.randn(4_000, 256, requires_grad=training)

    def through(layer: nn.Module) -> Callable[[], object]:
        layer.train(training).requires_grad_(training)
        return lambda: layer(rows).sum().backward() if training else layer(rows)

    return through(Dense(256, 768)), through(nn.Linear(256, 768))


def attention_scores() -> Pair:
    """The published HGAT's, over a mini graph's items."""
    rows = torch.randn(30_000, 200, requires_grad=True)
    context = torch.randn(200, requires_grad=True)
    ours = Dense(200, 200)
    stock = nn.Linear(200, 200)
    return (
        lambda: tanh_scores(rows, ours, context).sum().backward(),
        lambda: (stock(rows).tanh() @ context).sum().backward(),
    )


def gru(width: int) -> Pair:
    """From the sessions of 64 users to their hours."""
    offsets = offsets_of(np.random.default_rng(0).poisson(2, 1_400) + 1)
    relation = Relation.of_ranges(offsets)
    rows = torch.randn(offsets[-1], width, requires_grad=True)
    ours = GRUAggregator(width, width)
    stock = nn.GRU(width, width)
    output = nn.Linear(width, width)

    def packed() -> None:
        schedule = Schedule.of(relation)
        _, last = stock(PackedSequence(rows[schedule.sources], torch.tensor(schedule.sizes)))
        output(last[0]).relu().sum().backward()

    return lambda: ours(relation.dgl_graph, rows).sum().backward(), packed


def optimizer() -> Pair:
    """A step on 5,000 rows of a table of 200,000, with a running average."""
    network = nn.Sequential(TokenTable(np.full(200_000, 2), 64, 2, 0.1), nn.Linear(64, 2))
    tokens = torch.randint(200_000, (5_000,))
    own = Optimizer(network, TrainingSettings.resolve(None, {}), 0.9)
    stock = [torch.optim.Adagrad(network[0].parameters()), torch.optim.Adam(network[1].parameters())]
    average = torch.optim.swa_utils.AveragedModel(network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn())

    def our_step() -> None:
        network(tokens).sum().backward()
        own.step()

    def stock_step() -> None:
        network(tokens).sum().backward()
        for each in stock:
            each.step()
            each.zero_grad()
        average.update_parameters(network)

    return our_step, stock_step


def ridge() -> Pair:
    """Five folds and the whole, for four outputs and three penalties, on 5,000 users with 100 features each."""
    rng = np.random.default_rng(0)
    items = (rng.random(500_000) ** 3 * 20_000).astype(np.int32)
    rows = sp.csr_array(Relation(np.arange(5_001) * 100, items, 20_000).summed().matrix() / 10)
    labels = rng.normal(size=(5_000, 4)).astype(np.float32)
    folds = np.arange(5_000) % 5
    penalties = [16, 4, 1]

    def stock() -> None:
        for penalty in penalties:
            for fold in range(6):
                Ridge(penalty, tol=0.03).fit(rows[folds != fold], labels[folds != fold]).predict(rows)

    return lambda: list(ridge_path(Design(rows), labels, np.ones(labels.shape, bool), folds, penalties)), stock


def main() -> None:
    reuse_freed_memory()
    parts = {
        "wide layer, training": ("nn.Linear", dense(training=True)),
        "wide layer, predicting": ("nn.Linear", dense(training=False)),
        "attention scores, training": ("nn.Linear and tanh", attention_scores()),
        "GRU of width 256, training": ("packed nn.GRU", gru(256)),
        "GRU of width 32, training": ("packed nn.GRU", gru(32)),
        "optimiser": ("Adagrad, Adam and AveragedModel", optimizer()),
        "ridge": ("scikit-learn's Ridge", ridge()),
    }
    rows = []
    for name, (library, pair) in parts.items():
        ours, theirs = (1_000 * min(timeit.repeat(call, number=1, repeat=8)) for call in pair)
        rows.append((name, library, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×"))
    print(markdown(pd.DataFrame(rows, columns=["part", "beside", "ours, ms", "theirs, ms", "ratio"])))


if __name__ == "__main__":
    main()
