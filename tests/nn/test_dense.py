import copy

import numpy as np
import pytest
import torch

from hetprof.batching import offsets_of
from hetprof.graph.relation import Relation
from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.dense import Dense
from hetprof.nn.gru_aggregator import GRUAggregator


@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-5), (True, 0.05)])
@pytest.mark.parametrize("kind", [AttentionPool, GRUAggregator])
def test_wide_layers_agree_with_double_precision(kind, training, tolerance):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    offsets = offsets_of(rng.integers(6, size=900))
    block, layer = Relation(offsets, rng.integers(100, size=offsets[-1]), 100).dgl_graph, kind(128, 128).train(training)
    x, probe, results = torch.randn(100, 128), torch.randn(900, 128), []
    for module, inputs in ((layer, x.clone()), (copy.deepcopy(layer).double(), x.double())):
        out = module(block, inputs.requires_grad_())
        results.append([out, *torch.autograd.grad((out.square() * probe).sum(), [inputs, *module.parameters()])])
    for fast, exact in zip(*results, strict=True):
        assert (fast - exact).norm() < tolerance * exact.norm()


@pytest.mark.parametrize("rows", [0, 1, 24, 511, 512, 513, 1024])
@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_dense_is_torchs_linear_layer_at_any_row_count(rows, training, tolerance):
    torch.manual_seed(0)
    layer = Dense(128, 160).train(training)
    x = torch.randn(rows, 128, requires_grad=True)
    probe = torch.randn(rows, 160)
    results = []
    for out in (layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias)):
        results.append([out, *torch.autograd.grad((out * probe).sum(), [x, *layer.parameters()])])
    for ours, torchs in zip(*results, strict=True):
        assert ours.dtype == torchs.dtype
        assert (ours - torchs).norm() <= tolerance * torchs.norm()
