import numpy as np
import pandas as pd
import pytest
import torch

import hetprof
from hetprof.nn.token_table import TokenTable
from hetprof.training import checkpoints
from hetprof.training.loop import Trainer
from hetprof.training.optimizer import Optimizer
from hetprof.training.settings import TrainingSettings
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
        return (
            hetprof.Profiler(model, epochs=3, device="cpu", test_size=0.125)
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
