import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hetprof.batching import offsets_of
from hetprof.graph.backend import dgl
from hetprof.graph.relation import Relation
from hetprof.nn import GraphConvolution, primitives
from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.graph_attention import GraphAttention
from hetprof.nn.gru_aggregator import GRUAggregator
from hetprof.nn.interactive_attention import InteractiveAttention
from hetprof.nn.title_encoder import TitleEncoder
from hetprof.nn.token_table import TokenTable
from tests import equations
from tests.equations import assert_same_values_and_gradients
from tests.samples import rich_data

RAGGED = [[3, 0, 3, 5], [], [2], [1, 4, 0, 2, 5, 5, 1], [4, 1]]


def relation_of(lists, sources):
    flat = np.array([source for members in lists for source in members], int)
    return Relation(offsets_of(np.array([len(members) for members in lists], int)), flat, sources)


def block_of(lists, sources):
    """With its edges interleaved, as in a block that DGL made: only the edge ids give each node's order."""
    edges = sorted((step, target, source) for target, own in enumerate(lists) for step, source in enumerate(own))
    _, targets, senders = torch.tensor(edges, dtype=torch.int64).reshape(-1, 3).T
    return dgl.create_block((senders.contiguous(), targets.contiguous()), sources, len(lists))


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
    pooled = primitives.softmax_pool(relation_of([[0], [1, 2]], 3), h, torch.tensor([900.0, -900.0, -900.0]))
    assert pooled.flatten().tolist() == [1, 3]


@pytest.mark.parametrize("average", [False, True])
def test_graph_attention(average):
    neighbours = [[3, 5], [], [0, 1, 4, 5]]
    layer, h = GraphAttention(4, 3, 2, average=average).double(), rows(6, 4)
    fast = layer(block_of(neighbours, 6), h)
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
    edges = {("hour", "of", "user"): block_of(time_lists, 4), ("place", "of", "user"): block_of(place_lists, 5)}
    block = dgl.create_block({relation: own.edges() for relation, own in edges.items()})
    fast = layer(block, {"hour": times, "place": places})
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
    block = relation_of(RAGGED, 7)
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


def pooled_by_update_all(graph, h, logits):
    with graph.local_scope():
        graph.srcdata["h"] = h
        graph.edata["alpha"] = dgl.ops.edge_softmax(graph, logits)
        graph.update_all(dgl.function.u_mul_e("h", "alpha", "message"), dgl.function.sum("message", "out"))
        return graph.dstdata["out"], graph.edata["alpha"]


def test_attention_pool_equals_its_update_all_form():
    block, layer, h, weights = block_of(RAGGED, 7), AttentionPool(4, 5).double(), rows(7, 4), torch.rand(14).double()
    scores = layer.context(torch.tanh(layer.project(h)))
    plain, alpha = pooled_by_update_all(block, h, dgl.ops.copy_u(block, scores) + weights.log()[:, None])
    assert_same_values_and_gradients(layer(block, h, weights), plain, [h, *layer.parameters()])
    torch.testing.assert_close(layer.attention(block, h, weights), alpha[:, 0])


def test_one_softmax_spans_several_relations():
    layer, words, tags = AttentionPool(4, 5).double(), rows(2, 4), rows(3, 4)
    edges = {("word", "word_of", "item"): ([0, 1], [0, 0]), ("tag", "tag_of", "item"): ([2, 1], [0, 1])}
    plain = [equations.vanilla_attention(layer, own) for own in ([*words, tags[2]], [tags[1]])]
    fast = layer(dgl.heterograph(edges), {"word": words, "tag": tags})
    assert_same_values_and_gradients(fast, torch.stack(plain), [words, tags, *layer.parameters()])


def test_gru_aggregator_with_edge_features_equals_its_update_all_form():
    block, layer, x, on_edges = block_of(RAGGED, 6), GRUAggregator(4, 3, state=5).double(), rows(6, 4), rows(14, 4)
    gru = torch.nn.GRU(4, 5, batch_first=True).double()
    weights = {"weight_ih_l0": layer.from_input.weight, "bias_ih_l0": layer.from_input.bias}
    weights |= {"weight_hh_l0": layer.from_state.weight, "bias_hh_l0": layer.from_state.bias}

    def reduce(nodes):
        _, state = torch.func.functional_call(gru, weights, (nodes.mailbox["message"],))
        return {"out": F.relu(layer.dense(state[0]))}

    block.srcdata["x"], block.edata["e"] = x, on_edges
    block.update_all(dgl.function.u_add_e("x", "e", "message"), reduce)
    assert_same_values_and_gradients(
        layer(block, x, on_edges), block.dstdata["out"], [x, on_edges, *layer.parameters()]
    )


def test_the_user_layers_equal_dgls_on_a_whole_graph_with_self_loops():
    graph, h = dgl.to_bidirected(dgl.graph(([0, 0, 1, 3], [1, 2, 2, 2]), num_nodes=5)), rows(5, 4)
    attention, convolution = GraphAttention(4, 3, 2).double(), GraphConvolution(4, 3).double()
    stock = {"fc.weight": attention.project.weight, "attn_l": attention.source_vector[None]}
    stock["attn_r"] = attention.target_vector[None]
    plain = torch.func.functional_call(dgl.nn.GATConv(4, 3, 2, bias=False), stock, (graph.add_self_loop(), h))
    for feat in (h, (h, h)):
        assert_same_values_and_gradients(attention(graph, feat), plain.flatten(1), [h, *attention.parameters()])
    plain = dgl.nn.GraphConv(4, 3, weight=False, bias=False)(graph.add_self_loop(), h, convolution.project.weight.T)
    assert_same_values_and_gradients(convolution(graph, h), plain, [h, *convolution.parameters()])


def test_layers_work_beside_dgls_on_blocks_of_dgls_own_sampler():
    graph = rich_data().graph.edge_type_subgraph(["click", "order", "neighbour_of", "hour_of", "place_of"])
    _, _, (block,) = dgl.dataloading.NeighborSampler([3]).sample_blocks(graph, {"user": torch.arange(5)})
    layers = {"click": AttentionPool(4, 3), "order": dgl.nn.SAGEConv(4, 4, "mean"), "hour_of": GRUAggregator(4, 4)}
    layers |= {"neighbour_of": GraphAttention(4, 2, 2), "place_of": GraphConvolution(4, 4)}
    h = {kind: torch.randn(block.num_src_nodes(kind), 4) for kind in block.srctypes}
    out = dgl.nn.HeteroGraphConv(layers, "stack")(block, h)["user"]
    assert out.shape == (5, 5, 4) and out.abs().sum((0, 2)).min() > 0
    with pytest.raises(ValueError, match=r"one edge type.*graph\[etype\]"):
        layers["click"](block, h["item"])
