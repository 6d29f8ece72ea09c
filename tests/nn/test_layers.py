import numpy as np
import pytest
import torch

from hetprof.graph.backend import dgl
from hetprof.graph.relation import Relation, offsets_of
from hetprof.nn import primitives
from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.graph_attention import GraphAttention
from hetprof.nn.gru_aggregator import GRUAggregator
from hetprof.nn.interactive_attention import InteractiveAttention
from hetprof.nn.title_encoder import TitleEncoder
from hetprof.nn.token_table import TokenTable
from tests import equations
from tests.equations import assert_same_values_and_gradients

RAGGED = [[3, 0, 3, 5], [], [2], [1, 4, 0, 2, 5, 5, 1], [4, 1]]


def block_of(lists, sources):
    flat = np.array([source for members in lists for source in members], int)
    return Relation(offsets_of(np.array([len(members) for members in lists], int)), flat, sources)


def rows(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("hidden", [5, 0])
def test_attention_pool(hidden):
    layer, h = AttentionPool(4, hidden).double(), rows(7, 4)
    plain = [equations.vanilla_attention(layer, [h[j] for j in js]) if js else h.new_zeros(4) for js in RAGGED]
    assert_same_values_and_gradients(layer(block_of(RAGGED, 7), h), torch.stack(plain), [h, *layer.parameters()])


def test_pooling_survives_scores_that_are_far_apart():
    h = torch.tensor([[1.0], [2.0], [4.0]])
    pooled = primitives.softmax_pool(block_of([[0], [1, 2]], 3), h, torch.tensor([900.0, -900.0, -900.0]))
    assert pooled.flatten().tolist() == [1, 3]


@pytest.mark.parametrize("average", [False, True])
def test_graph_attention(average):
    neighbours = [[3, 5], [], [0, 1, 4, 5]]
    layer, h = GraphAttention(4, 3, 2, average=average).double(), rows(6, 4)
    fast = layer(block_of([[i, *js] for i, js in enumerate(neighbours)], 6), h)
    plain = [equations.graph_attention(layer, h[i], [h[j] for j in js]) for i, js in enumerate(neighbours)]
    assert_same_values_and_gradients(fast, torch.stack(plain), [h, *layer.parameters()])


@pytest.mark.parametrize(("lists", "sources"), [(RAGGED, 6), (RAGGED, 20), ([[1], [0]], 2)])
def test_gru_aggregator(lists, sources):
    layer, x = GRUAggregator(4, 6).double(), rows(sources, 4)
    plain = torch.stack([equations.gru_aggregate(layer, [x[j] for j in js]) for js in lists])
    assert_same_values_and_gradients(layer(block_of(lists, sources), x), plain, [x, *layer.parameters()])


def test_title_encoder():
    layer, x = TitleEncoder(4, 6).double(), rows(6, 4)
    plain = torch.stack([equations.bilstm(layer, [x[j] for j in js]) for js in RAGGED])
    assert_same_values_and_gradients(layer(block_of(RAGGED, 6), x), plain, [x, *layer.parameters()])


def test_interactive_attention():
    time_lists, place_lists = [[0, 1, 2], [3]], [[1, 0], [4, 2, 3]]
    layer, times, places = InteractiveAttention(3).double(), rows(4, 3), rows(5, 3)
    fast = layer(block_of(time_lists, 4), times, block_of(place_lists, 5), places)
    plain = [
        equations.interactive_attention(layer, [times[t] for t in ts], [places[p] for p in ps])
        for ts, ps in zip(time_lists, place_lists, strict=True)
    ]
    assert_same_values_and_gradients(fast, torch.stack(plain), [times, places, *layer.parameters()])


@pytest.mark.parametrize("layer", [AttentionPool(4, 3), GRUAggregator(4, 4), TitleEncoder(4, 4)])
@pytest.mark.parametrize("targets", [0, 2])
def test_a_block_without_edges_gives_zeros(layer, targets):
    assert torch.equal(layer(block_of([[]] * targets, 0), torch.zeros(0, 4)), torch.zeros(targets, 4))


def test_torch_forms_of_the_primitives_equal_dgls():
    block = block_of(RAGGED, 7)
    graph, logits, x, flat = block.dgl_graph, rows(14, 2), rows(7, 2, 3), rows(7, 3)
    weights, scores = np.linspace(0.5, 2, 14), rows(7)
    alpha = dgl.ops.edge_softmax(graph, scores[block.sources][:, None])
    for ours, theirs, inputs in [
        (primitives.torch_edge_softmax(block, logits), dgl.ops.edge_softmax(graph, logits), [logits]),
        (primitives.torch_message_sum(block, x, logits), dgl.ops.u_mul_e_sum(graph, x, logits[..., None]), [x, logits]),
        (primitives.neighbour_sum(block, flat), dgl.ops.copy_u_sum(graph, flat), [flat]),
        (
            primitives.neighbour_sum(block, flat, weights),
            dgl.ops.u_mul_e_sum(graph, flat, torch.tensor(weights)),
            [flat],
        ),
        (primitives.softmax_pool(block, flat, scores), dgl.ops.u_mul_e_sum(graph, flat, alpha), [flat, scores]),
    ]:
        assert_same_values_and_gradients(ours, theirs, inputs)


def test_token_table_gives_rare_and_unseen_tokens_zeros_and_no_gradient():
    table = TokenTable(np.array([5, 1, 2]), 3, min_users=2, scale=1)
    vectors = table(np.array([0, 1, 2, 99]))
    vectors.sum().backward()
    assert vectors.abs().sum(1).bool().tolist() == [True, False, True, False]
    assert table.weight.grad.coalesce().indices().tolist() == [[1, 2]]
