import numpy as np
import pandas as pd
import pytest
import torch

import hetprof
from hetprof.graph.backend import dgl
from hetprof.samplers import CalendarSampler, MiniGraphSampler, NeighbourhoodSampler
from tests.samples import rich_data

SEEDS = {"user": torch.tensor([7, 0, 31])}
SAMPLERS = {
    "mini graph": lambda **options: MiniGraphSampler([3, 2], 4, 1, **options),
    "calendar": lambda **options: CalendarSampler(None, 3, 2, 1, **options),
    "sessions": lambda **options: CalendarSampler([], 3, 2, **options),
    "neighbourhood": lambda **options: NeighbourhoodSampler(3, 2, 2, **options),
}
each_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)


def edge_ids(blocks):
    return [{r: block.edges[r].data[dgl.EID].tolist() for r in block.canonical_etypes} for block in blocks]


def scrambled(graph):
    """The same graph with its edges numbered otherwise, but in the same order at each node."""
    orders = {}
    for relation in graph.canonical_etypes:
        targets = graph.edges(etype=relation)[1]
        orders[relation] = torch.argsort(torch.arange(len(targets)) - torch.searchsorted(targets, targets), stable=True)
    return dgl.edge_subgraph(graph, orders, relabel_nodes=False, store_ids=False)


@each_sampler
@pytest.mark.parametrize("random", [True, False])
@pytest.mark.parametrize("rebuild", [lambda graph: graph, scrambled], ids=["own", "scrambled"])
def test_blocks_are_true_parts_of_the_graph_and_chain(make, random, rebuild):
    graph = rebuild(rich_data().graph)
    inputs, outputs, blocks = make(random=random).sample_blocks(graph, SEEDS)
    assert outputs is SEEDS and torch.equal(blocks[-1].dstnodes["user"].data[dgl.NID], SEEDS["user"])
    for block, nodes in zip(
        blocks, [inputs, *({t: b.dstnodes[t].data[dgl.NID] for t in b.dsttypes} for b in blocks)], strict=False
    ):
        assert block.is_block and block.num_edges() > 0
        torch.testing.assert_close({kind: block.srcnodes[kind].data[dgl.NID] for kind in block.srctypes}, nodes)
        assert block.srctypes == block.dsttypes == graph.ntypes
        for kind in block.dsttypes:
            assert torch.equal(nodes[kind][: block.num_dst_nodes(kind)], block.dstnodes[kind].data[dgl.NID])
        for relation in block.canonical_etypes:
            sources, targets = block.edges(etype=relation)
            ids = block.edges[relation].data[dgl.EID]
            expected = (nodes[relation[0]][sources], nodes[relation[2]][targets])
            torch.testing.assert_close(graph.find_edges(ids, etype=relation), expected)
            for name, values in graph.edges[relation].data.items():
                assert torch.equal(block.edges[relation].data[name], values[ids])
            if relation[1] != "place_of":  # places come in the order of their first sampled visit
                assert (ids.diff()[targets.diff() == 0] > 0).all()


@each_sampler
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.filterwarnings("ignore::dgl.base.DGLWarning", "ignore:This process:DeprecationWarning")
def test_samplers_work_in_dgls_data_loader(make, workers):
    graph = rich_data().to_graph(reverse=True)
    seeds = {"user": graph.nodes["user"].data["train_mask"].nonzero().flatten()}
    sampler = make(prefetch_labels={"user": ["label"]})
    loader = dgl.dataloading.DataLoader(
        graph, seeds, sampler, batch_size=16, shuffle=True, num_workers=workers, timeout=60 * workers
    )
    seen = []
    for _, users, blocks in loader:
        assert torch.equal(blocks[-1].dstnodes["user"].data["label"], graph.nodes["user"].data["label"][users["user"]])
        seen += users["user"].tolist()
    assert sorted(seen) == seeds["user"].tolist()


@each_sampler
def test_dgls_seed_repeats_a_sample(make):
    samples = []
    for seed in (0, 0, 1):
        dgl.seed(seed)
        samples.append(edge_ids(make().sample_blocks(rich_data().graph, SEEDS)[2]))
    assert samples[0] == samples[1] != samples[2]


def test_fanouts_bound_each_hop_and_list_the_nearest_first():
    blocks = MiniGraphSampler([3, 2], 4, 1).sample_blocks(rich_data().graph, SEEDS)[2]
    relations = ["word_of", "click", "neighbour_of", "neighbour_of"]
    assert [int(block.in_degrees(etype=r).max()) for block, r in zip(blocks, relations, strict=True)] == [1, 4, 2, 3]


def test_prediction_keeps_the_strongest_items_with_ties_as_a_fair_sample():
    items = [f"i{n:04}" for n in range(1000)]
    data = hetprof.prepare(pd.DataFrame({"user_id": "u", "item_id": [*items, "i0999", "i0000"]}))
    inputs, _, _ = MiniGraphSampler([], 100, random=False).sample_blocks(data.graph, {"user": torch.tensor([0])})
    assert {0, 999} < set(inputs["item"].tolist()) and len(inputs["item"]) == 100
    assert 350 < np.mean(inputs["item"].tolist()) < 650


def test_every_kind_of_unit_holds_the_same_sessions():
    block = CalendarSampler(max_sessions=3).sample_blocks(rich_data().graph, SEEDS)[2][-2]
    assert block.num_src_nodes("session") == 9
    for unit in ("hour", "week", "weekday", "place"):
        assert block.out_degrees(etype=f"in_{unit}").tolist() == [1] * 9


@pytest.mark.parametrize("seeds", [torch.tensor([0]), {"user": torch.tensor([1, 1])}])
def test_seeds_without_a_type_or_with_repeats_are_refused(seeds):
    with pytest.raises(ValueError, match="seed nodes"):
        MiniGraphSampler().sample_blocks(rich_data().graph, seeds)
