import numpy as np
import pandas as pd
import pytest
import torch

import hetprof
from hetprof.datasets import planted
from hetprof.graph.backend import dgl
from hetprof.graph.heterograph import to_heterograph
from tests.samples import rich_data, rich_tables

EVENTS = pd.DataFrame(
    [
        ("ann", "tea", "2024-03-04 09:00", "home", "click"),
        ("ann", "pot", "2024-03-04 09:10", "home", "order"),
        ("ann", "tea", "2024-03-12 09:00", None, "click"),
        ("bob", "tea", "2024-03-04 21:00", "home", "click"),
    ],
    columns=["user_id", "item_id", "timestamp", "location_id", "event_type"],
)


def edges(graph, relation):
    return torch.stack(graph.edges(etype=relation), 1).tolist()


def test_nodes_and_edges():
    items = pd.DataFrame({"item_id": ["pot", "tea"], "title": ["Tea pot", "green tea"], "brand": ["x|y", None]})
    graph = hetprof.prepare(EVENTS, items=items, locations=pd.DataFrame({"location_id": ["home"], "city": "Ely"})).graph
    nodes = {"user": 2, "item": 2, "word": 3, "brand": 2, "session": 3, "location": 1, "location_city": 1}
    nodes |= {"hour": 2, "week": 3, "weekday": 3, "place": 3}
    assert {kind: graph.num_nodes(kind) for kind in graph.ntypes} == nodes
    assert edges(graph, "click") == [[1, 0], [1, 1]]
    assert edges(graph, "order") == [[0, 0]]
    assert edges(graph, "word_of") == [[2, 0], [1, 0], [0, 1], [2, 1]]
    assert edges(graph, "in_session") == [[1, 0], [0, 0], [1, 1], [1, 2]]
    assert graph.edges["in_session"].data["type"].tolist() == [0, 1, 0, 0]
    assert edges(graph, "session_of") == [[0, 0], [1, 0], [2, 1]]
    assert edges(graph, "in_hour") == [[0, 0], [1, 0], [2, 1]]
    assert edges(graph, "neighbour_of") == [[1, 0], [0, 1]]
    assert graph.nodes["hour"].data["key"].tolist() == [9, 21]
    blocks = dgl.dataloading.NeighborSampler([2, 2]).sample_blocks(graph, {"user": torch.tensor([0])})[2]
    assert blocks[0].num_src_nodes("word") > 0


def test_labels_and_masks_are_those_of_a_fit():
    data = rich_data()
    users = data.graph.nodes["user"].data
    labels = data.labels.reindex(data.user_ids)
    names = np.array([*data.graph.classes["tier"], "none"])
    assert names[users["label_tier"]].tolist() == labels.tier.fillna("none").tolist()
    np.testing.assert_allclose(users["label_spend"], labels.spend.astype(float), rtol=1e-6)
    assert torch.equal(users["label"], users["label_group"])

    masks = data.to_graph(["tier"], seed=3).nodes["user"].data
    tested = hetprof.Profiler("majority", "tier", seed=3, test_size=0.125).fit(data).run
    assert masks["test_mask"].nonzero().flatten().tolist() == tested.assessment.users.tolist()
    assert (masks["train_mask"] ^ masks["val_mask"]).nonzero().flatten().tolist() == tested.learned_from.tolist()
    validated = hetprof.Profiler("majority", "tier", test_size=0).fit(data).run.assessment.users
    assert (
        data.to_graph("tier", test_size=0).nodes["user"].data["val_mask"].nonzero().flatten().tolist()
        == validated.tolist()
    )


def test_the_networks_graph_is_the_same_one_without_labels():
    data = rich_data()
    network = hetprof.Profiler("calendar", epochs=1, test_size=0.125).fit(data).run.predictor.model.network
    read = network.heterograph(data.behaviour)
    assert read._graph is data.graph._graph
    assert not [name for name in read.nodes["user"].data if "label" in name or "mask" in name]


def test_reverse_relations_and_more_time_units_on_request():
    graph = rich_data().to_graph(reverse=True, time_units=["month"])
    assert edges(graph, "rev_month_of") == [pair[::-1] for pair in edges(graph, "month_of")]
    assert torch.equal(graph.edges["rev_click"].data["weight"], graph.edges["click"].data["weight"])
    assert "train_mask" in graph.nodes["user"].data


def test_a_request_has_the_same_types_and_only_receives_from_the_runs_users():
    data, events = rich_data(), rich_tables()["events"]
    profiler = hetprof.Profiler("majority", test_size=0.125).fit(data)
    asked = pd.concat([events[events.user_id == "u0007"], events[:1].assign(user_id="z", item_id="unseen")])
    request = profiler.graph(asked)
    assert request.canonical_etypes == data.graph.canonical_etypes
    senders, receivers = request.edges(etype="neighbour_of")
    reference = request.nodes["user"].data["reference"]
    assert reference[:2].tolist() == [-1, -1] and set(receivers.tolist()) == {0}
    assert reference[senders].tolist() == data.graph.predecessors(7, etype="neighbour_of").tolist()
    assert request.nodes["item"].data["token"][-1] == data.graph.num_nodes("item")

    deep = to_heterograph(data.behaviour.of_users(np.array([7])), neighbour_hops=2, histories=True)
    numbers = deep.nodes["user"].data["reference"][1:]
    assert torch.equal(deep.in_degrees(etype="hour_of")[1:], data.graph.in_degrees(numbers, etype="hour_of"))


@pytest.mark.parametrize("model", ["rgcn", "hgat", "calendar"])
def test_columns_and_event_types_may_have_any_name(model):
    tables = planted("event_type", users=40)
    events = tables["events"].replace({"event_type": {"click": "page.view", "order": "word_of"}})
    items = tables["items"].assign(**dict.fromkeys(["type", "hour", "item_hour", "a.b", "a_b"], "x"))
    data = hetprof.prepare(events, tables["users"], items, word_dimensions=4)
    assert {"item_type", "item_hour", "item_item_hour", "a_b", "item_a_b"} < set(data.graph.ntypes)
    assert hetprof.Profiler(model, "group", epochs=1, test_size=0.125).fit(data).predict().notna().all(axis=None)
