import copy

import numpy as np
import pytest
import torch

from hetprof.batching import offsets_of
from hetprof.graph.relation import Relation
from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.gru_aggregator import GRUAggregator


@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-5), (True, 0.05)])
@pytest.mark.parametrize("kind", [AttentionPool, GRUAggregator])
def test_wide_layers_agree_with_double_precision(kind, training, tolerance):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    offsets = offsets_of(rng.integers(6, size=90))
    block, layer = Relation(offsets, rng.integers(100, size=offsets[-1]), 100).dgl_graph, kind(128, 128).train(training)
    x, probe, results = torch.randn(100, 128), torch.randn(90, 128), []
    for module, inputs in ((layer, x.clone()), (copy.deepcopy(layer).double(), x.double())):
        out = module(block, inputs.requires_grad_())
        results.append([out, *torch.autograd.grad((out.square() * probe).sum(), [inputs, *module.parameters()])])
    for fast, exact in zip(*results, strict=True):
        assert (fast - exact).norm() < tolerance * exact.norm()
