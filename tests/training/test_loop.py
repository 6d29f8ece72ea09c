import copy

import numpy as np
import pandas as pd
import pytest
import torch

import hetprof
from hetprof.nn.token_table import TokenTable
from hetprof.training import checkpoints
from hetprof.training.loop import Trainer
from hetprof.training.objectives import LabelLoss
from hetprof.training.optimizer import Optimizer
from hetprof.training.settings import TrainingSettings
from hetprof.training.targets import Target, Targets
from tests.samples import rich_data


def test_the_lazy_average_equals_one_that_visits_every_row_at_every_step():
    network = torch.nn.ModuleList([TokenTable(np.ones(30), 4, 1, 1.0), torch.nn.Linear(4, 1)])
    optimizer, rng = Optimizer(network, TrainingSettings(table_learning_rate=0.5), 0.8), np.random.default_rng(0)
    expected = [weight.detach().clone() for weight in network.parameters()]
    for _ in range(25):
        before, tokens = network[0].weight.detach().clone(), rng.choice(30, 3)
        network[1](network[0](tokens)).square().sum().backward()
        optimizer.step()
        assert set((network[0].weight != before).any(1).nonzero().flatten().tolist()) == set(tokens + 1)
        expected = [0.8 * mean + 0.2 * w.detach() for mean, w in zip(expected, network.parameters(), strict=True)]
    with optimizer.averaged():
        torch.testing.assert_close([weight.detach() for weight in network.parameters()], expected)


@pytest.mark.parametrize(("model", "epochs_done"), [("hgat", 2), ("hgat", 4), ("calendar", 1), ("auto", 5)])
def test_a_resumed_fit_ends_with_the_same_model(model, epochs_done, tmp_path, monkeypatch):
    def fit(folder):
        settings = {"members": "ridge-stack,hgat,calendar"} if model == "auto" else None
        return (
            hetprof.Profiler(model, epochs=3, device="cpu", test_size=0.125, settings=settings)
            .fit(rich_data(), checkpoints=folder)
            .predict()
        )

    def counted(*arguments):
        if len(calls) == limit:
            raise KeyboardInterrupt
        calls.append(1)
        return epoch(*arguments)

    epoch, calls, limit = Trainer._epoch, [], None
    monkeypatch.setattr(Trainer, "_epoch", counted)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    unbroken, total = fit(None), len(calls)
    calls, limit = [], epochs_done
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path)
    limit = None
    pd.testing.assert_frame_equal(fit(tmp_path), unbroken, check_exact=True)
    assert len(calls) == total


def test_checkpoints_of_another_fit_are_refused(tmp_path):
    hetprof.Profiler("hgat", epochs=1, test_size=0.125).fit(rich_data(), checkpoints=tmp_path)
    with pytest.raises(hetprof.InputError, match="other data, labels or options"):
        hetprof.Profiler("hgat", epochs=1, seed=1, test_size=0.125).fit(rich_data(), checkpoints=tmp_path)


def test_training_stops_early_and_leaves_the_callers_randomness_alone():
    labels = rich_data().labels[["group"]].assign(group=np.random.default_rng(0).choice(["a", "b"], 80))
    state = torch.get_rng_state()
    history = (
        hetprof.Profiler("hgat", epochs=200, settings={"batch_size": 4}, test_size=0.125)
        .fit(rich_data(), labels)
        .history_
    )
    assert len(history) < 50
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_a_step_is_torchs_adam_and_for_rows_of_one_number_torchs_adagrad():
    ours = torch.nn.Sequential(TokenTable(np.ones(30), 1, 1, 1.0), torch.nn.Linear(1, 3))
    stock = copy.deepcopy(ours)
    settings = TrainingSettings(learning_rate=0.01, table_learning_rate=0.3, weight_decay=0.1)
    optimizer = Optimizer(ours, settings, 0)
    stock_optimizers = [
        torch.optim.Adagrad(stock[0].parameters(), 0.3),
        torch.optim.Adam(stock[1].parameters(), 0.01, weight_decay=0.1),
    ]
    for tokens in np.random.default_rng(0).choice(30, (25, 6)):
        for network in (ours, stock):
            network(tokens).square().sum().backward()
        optimizer.step()
        for each in stock_optimizers:
            each.step()
            each.zero_grad()
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), atol=1e-4, rtol=1e-3)


def test_the_loss_that_trains_is_the_one_that_calibrates():
    targets = Targets([Target("tier", ["a", "b", "c"], [-1.0, -2.0, -0.7]), Target("spend", [], [0.0])])
    values = np.array([[0, 0.5], [2, np.nan], [np.nan, -1.0]])
    evidence = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    loss = LabelLoss(targets).loss(evidence, values)
    loss.backward()
    scores = targets.prior + evidence.detach().numpy()
    total = 0
    for target, columns, rows, labels in targets.labelled(values):
        losses, residuals = target.losses_and_residuals(scores[rows, columns], labels)
        total += losses.sum()
        np.testing.assert_allclose(evidence.grad[rows, columns], residuals)
    assert loss.item() == pytest.approx(total)
