"""Adam for dense weights, a row-wise rule for tables, and a running average of both."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.swa_utils import get_ema_multi_avg_fn

from hetprof.nn.token_table import TokenTable
from hetprof.training.data_parallel import average_rows
from hetprof.training.settings import TrainingSettings

_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class Optimizer:
    """A step's cost follows the rows that it touched, never the size of a table."""

    def __init__(self, network: nn.Module, settings: TrainingSettings, averaging_decay: float) -> None:
        self.learning_rate = settings.learning_rate
        self.table_learning_rate = settings.table_learning_rate
        self.weight_decay = settings.weight_decay
        self.decay = averaging_decay
        self.weights = dict(network.named_parameters())
        self.tables = {f"{n}.weight": m.weight for n, m in network.named_modules() if isinstance(m, TokenTable)}
        self.dense = {name: weight for name, weight in self.weights.items() if name not in self.tables}
        self.state: dict[str, Tensor] = {"steps": torch.zeros((), dtype=torch.int64)}
        for name, weight in self.weights.items():
            if self.decay:
                self.state[f"average/{name}"] = weight.detach().clone()
            if name in self.tables:
                self.state[f"square/{name}"] = weight.new_zeros(len(weight))
                self.state[f"touched/{name}"] = weight.new_zeros(len(weight))
            else:
                self.state[f"mean/{name}"], self.state[f"square/{name}"] = (torch.zeros_like(weight) for _ in "ab")
                self.state[f"steps/{name}"] = weight.new_zeros(())

    @torch.no_grad()
    def step(self) -> None:
        self.state["steps"] += 1
        self._step_dense()
        for name, table in self.tables.items():
            average_rows(table)
            if table.grad is not None:
                self._step_rows(name, table, table.grad.coalesce())
        for weight in self.weights.values():
            weight.grad = None

    def _step_dense(self) -> None:
        used = {name: weight for name, weight in self.dense.items() if weight.grad is not None}
        means, squares, steps = (
            [self.state[f"{kind}/{name}"] for name in used] for kind in ("mean", "square", "steps")
        )
        gradients = [weight.grad.contiguous() for weight in used.values() if weight.grad is not None]
        rule: dict[str, Any] = _ADAM | {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        adam(list(used.values()), gradients, means, squares, [], steps, **rule)
        if self.decay:
            averages = [self.state[f"average/{name}"] for name in self.dense]
            get_ema_multi_avg_fn(self.decay)(averages, list(self.dense.values()), self.state["steps"])

    def _step_rows(self, name: str, table: Tensor, gradient: Tensor) -> None:
        rows = gradient.indices()[0]
        values = gradient.values()
        if not len(rows):
            return
        current = table.index_select(0, rows)
        if self.decay:
            self._catch_up(name, rows, current, int(self.state["steps"]) - 1)
        square = self.state[f"square/{name}"].index_select(0, rows) + values.square().mean(1)
        self.state[f"square/{name}"].index_copy_(0, rows, square)
        rate = self.table_learning_rate * (square + 1e-20).rsqrt()
        table.index_copy_(0, rows, current.addcmul_(values, rate[:, None], value=-1))

    def _catch_up(self, name: str, rows: Tensor, current: Tensor, step: int) -> None:
        """Give the rows' averages all the steps during which the rows stood still."""
        average = self.state[f"average/{name}"]
        touched = self.state[f"touched/{name}"]
        kept = self.decay ** (step - touched.index_select(0, rows))
        average.index_copy_(0, rows, average.index_select(0, rows).lerp_(current, 1 - kept[:, None]))
        touched.index_fill_(0, rows, step)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the averages in the place of the weights for a while."""
        if not self.decay:
            yield
            return
        for name, table in self.tables.items():
            everything = torch.arange(len(table), device=table.device)
            self._catch_up(name, everything, table.detach(), int(self.state["steps"]))
        self._swap_with_averages()
        try:
            yield
        finally:
            self._swap_with_averages()

    def _swap_with_averages(self) -> None:
        for name, weight in self.weights.items():
            key = f"average/{name}"
            own = weight.data
            if name in self.tables:
                weight.data = self.state[key]
                self.state[key] = own
            else:  # in place, since cuDNN wants an LSTM's weights to stay in one buffer
                average = self.state[key]
                self.state[key] = own.clone()
                own.copy_(average)
