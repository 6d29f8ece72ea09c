"""The published networks against the equations, computed from the raw tables."""

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import hetprof
from hetprof.models import get_model
from hetprof.training.targets import Target, Targets
from tests import equations
from tests.samples import rich_tables

USERS = [0, 3, 4, 7]
SMALL_CALENDAR = {"item_width": 3, "feature_width": 4, "location_width": 2, "session_width": 5, "pattern_width": 3}


@pytest.fixture(scope="module")
def tables():
    tables = rich_tables(users=12)
    events = tables["events"].drop(columns=["event_type", "weight"])
    # Across a year's end, with several sessions to a unit.
    day, hour = events.session_id % 12, events.session_id % 3
    events["timestamp"] = (
        pd.Timestamp("2024-12-26")
        + pd.to_timedelta(day * 24 + hour, unit="h")
        + (events.timestamp - events.timestamp.dt.floor("h"))
    )
    links = pd.DataFrame([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (5, 4)]).map("u{:04}".format)
    items = tables["items"].drop(columns="price")
    return {
        "events": events,
        "items": items,
        "locations": tables["locations"],
        "links": links.set_axis(["user_id", "other_user_id"], axis=1),
    }


@pytest.fixture(scope="module")
def data(tables):
    return hetprof.prepare(**tables, word_dimensions=6)


def network_of(data, name, settings):
    torch.manual_seed(0)
    kind = get_model(name)
    model = kind(kind.settings_type.resolve("paper", settings), Targets([Target("y", ["a", "b", "c"], [0.0] * 3)]))
    network = model.build(data.behaviour).double().eval()
    with torch.no_grad():
        for name, weight in network.named_parameters():
            (weight[1:] if "tables" in name or "stand_ins" in name else weight).normal_(std=0.5)
    return network


def cell_tokens(catalog, table, thing, name):
    """The token numbers of one cell of a raw table."""
    rows = table[table.iloc[:, 0] == thing]
    cell = thing if name == table.columns[0] else rows[name].iloc[0] if len(rows) else None
    texts = [] if pd.isna(cell) else cell.split(" " if name == "title" else "|")
    return [catalog.fields[name].names.to_pylist().index(text) for text in texts]


def fasttext(catalog, word):
    return torch.tensor(catalog.vectors.trained.known[word].astype(float))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("hgat", {}), ("hgat", {"word_attention": False}), ("hgcn", {}), ("gat", {}), ("gcn", {})],
)
def test_hgat(tables, data, name, settings):
    network, catalog = network_of(data, name, settings | {"heads": 2, "head_width": 3}), data.behaviour.items
    encoder = network.encoder

    def item_vector(item):
        def stand_ins(names):
            pairs = [(n, t) for n in names for t in cell_tokens(catalog, tables["items"], item, n)]
            rows = [encoder.stand_ins.rows[encoder.spans[n.removesuffix("_id")][t]] for n, t in pairs]
            return [encoder.stand_ins.weight[row] for row in rows]

        words = [fasttext(catalog, word) for word in cell_tokens(catalog, tables["items"], item, "title")]
        return equations.vanilla_attention(
            encoder.word_pool, words or stand_ins(["category", "tags"]) or stand_ins(["item_id"])
        )

    owned = tables["events"].groupby("user_id").item_id.unique()
    h = torch.stack([equations.vanilla_attention(encoder.item_pool, list(map(item_vector, items))) for items in owned])
    adjacency = torch.zeros(len(h), len(h), dtype=h.dtype)
    for a, b in tables["links"].map(data.user_ids.get_loc).to_numpy():
        adjacency[a, b] = adjacency[b, a] = 1
    for level, layer in enumerate(network.layers):
        if name in ("hgcn", "gcn"):
            h = equations.graph_convolution(layer, adjacency, h)
        else:
            h = torch.stack([equations.graph_attention(layer, h[i], h[adjacency[i] > 0]) for i in range(len(h))])
        h = F.elu(h) if level == 0 else h

    fast = network(network.sample(data.behaviour, np.array(USERS), None))
    equations.assert_same_values_and_gradients(fast, h[USERS], network.parameters())
    np.testing.assert_allclose(network.evidence(data.behaviour, np.array(USERS)), h[USERS].detach(), rtol=1e-6)


@pytest.mark.parametrize("name", ["calendar", "calendar-attn"])
def test_calendar(tables, data, name):
    network, graph = network_of(data, name, SMALL_CALENDAR), data.behaviour

    def embedding(layer, catalog, table, thing):
        parts = []
        for field, vectors, mlp in zip(catalog.fields, layer.tables, layer.mlps, strict=True):
            tokens = cell_tokens(catalog, table, thing, field)
            rows = [vectors.weight[vectors.rows[t]] * int(vectors.rows[t] > 0) for t in tokens]
            if field == "title":
                words = [
                    row + layer.from_fasttext.weight @ fasttext(catalog, t) for row, t in zip(rows, tokens, strict=True)
                ]
                parts.append(equations.bilstm(layer.title, words))
            else:
                rows = [mlp[1].weight @ torch.relu(row) + mlp[1].bias for row in rows]
                parts.append(sum(rows) / len(rows) if rows else torch.zeros_like(vectors.weight[0]))
        return torch.cat(parts)

    points = tables["locations"].set_index("location_id")[["latitude", "longitude"]].dropna()
    points = ((points - points.mean()) / points.std(ddof=0)).astype(np.float32)

    def location_vector(place):
        if place is None:
            return torch.zeros(network.location_width, dtype=torch.float64)
        point = torch.tensor(points.loc[place].to_numpy(float) if place in points.index else np.zeros(2))
        return torch.cat([embedding(network.location_embedding, graph.locations, tables["locations"], place), point])

    def user_scores(events):
        sessions = []
        for _, rows in events.sort_values("timestamp").groupby("session_id", sort=False):
            items = [embedding(network.item_embedding, graph.items, tables["items"], item) for item in rows.item_id]
            place, when = rows.location_id.iloc[0], rows.timestamp.iloc[0]
            keys = when.hour, when.isocalendar()[:2], when.weekday(), None if pd.isna(place) else place
            sessions.append((equations.gru_aggregate(network.to_session, items), keys))
        units = []
        for n, layer in enumerate(network.to_unit):
            seen = list(dict.fromkeys(keys[n] for _, keys in sessions))
            members = [[s for s, keys in sessions if keys[n] == key] for key in (seen if n == 3 else sorted(seen))]
            if n == 3:
                members = [
                    [torch.cat([s, location_vector(p)]) for s in rows] for p, rows in zip(seen, members, strict=True)
                ]
            units.append([equations.gru_aggregate(layer, rows) for rows in members])
        if name == "calendar":
            patterns = [equations.gru_aggregate(layer, e) for layer, e in zip(network.to_pattern, units, strict=True)]
        else:
            pairs = zip(network.to_pattern, units[:3], strict=True)
            patterns = [equations.interactive_attention(layer, e, units[3]) for layer, e in pairs]
        return network.head.weight @ torch.cat(patterns) + network.head.bias

    if name == "calendar":  # equation 5's W maps the units' width to the pattern's
        assert {layer.dense.weight.shape for layer in network.to_pattern} == {(3, 5)}
    plain = torch.stack([user_scores(tables["events"][tables["events"].user_id == u]) for u in data.user_ids[USERS]])
    fast = network(network.sample(graph, np.array(USERS), None))
    equations.assert_same_values_and_gradients(fast, plain, network.parameters())
