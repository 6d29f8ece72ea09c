import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer

import hetprof
from hetprof.graph import similarity, tokens
from hetprof.graph.backend import dgl
from hetprof.graph.names import find
from hetprof.graph.relation import Relation
from hetprof.graph.sampling import sample
from hetprof.graph.time_units import get_unit
from hetprof.tables.ties import id_hashes
from tests.samples import rich_data, rich_tables, write_tables


def lists(relation):
    return [part.tolist() for part in np.split(relation.sources, relation.offsets[1:-1])]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("ICE - Crushed/cubed, ice", ["ice", "crushed", "cubed", "ice"]),
        ("男士保暖内衣XL码", ["男士", "保暖", "内衣", "xl", "码"]),
        ("Crème BRÛLÉE Молоко ＡＢＣ", ["crème", "brûlée", "молоко", "abc"]),
        ("हिन्दी किताब", ["हिन्दी", "किताब"]),
        ("กาแฟดำ", ["กาแ", "าแฟ", "แฟด", "ฟดํ", "ดํา"]),
        ("?!", []),
        ("한국어 Cafe\u0301", ["한국어", "caf\u00e9"]),
        ("ΟΔΟΣ İzmir a\u3000b", ["οδοσ", "izmir", "a", "b"]),
    ],
)
def test_words_in_any_script(title, expected, monkeypatch):
    for versioned in ("utf8_normalize", "utf8_lower"):  # what they give differs between releases of Arrow
        monkeypatch.delattr(f"pyarrow.compute.{versioned}")
    relation, names = tokens.words(pa.array([title], pa.large_string()))
    assert names.take(relation.sources).to_pylist() == expected


def test_titles_that_are_split_in_parts_share_one_vocabulary(monkeypatch):
    monkeypatch.setattr(tokens, "_TITLES_AT_ONCE", 2)
    relation, names = tokens.words(pa.array(["c b", "b", "a c", ""], pa.large_string()))
    assert (lists(relation), names.to_pylist()) == ([[2, 1], [1], [0, 2], []], ["a", "b", "c"])


def test_find():
    known = pa.array(["007", "7", "b", "é"], pa.large_string())
    assert find(pa.array(["é", "", "7", "zz", "007", "a"]), known).tolist() == [3, -1, 1, -1, 0, -1]


def test_an_unseen_word_lies_near_the_word_that_it_resembles():
    catalog = hetprof.prepare(**rich_tables()).behaviour.items
    vectors, names = catalog.vectors.with_unseen(pa.array(["kettles"])), catalog.fields["title"].names
    closeness = vectors.known.astype(float) @ vectors[np.array([len(names)])][0]
    assert names[closeness.argmax()].as_py() == "kettle"


def test_neighbours_are_the_most_similar_users():
    graph = rich_data().behaviour
    bags = TfidfTransformer().fit_transform(graph.user_items.matrix()).toarray()
    cosines = bags @ bags.T - 2 * np.eye(len(bags))
    for user, neighbours in enumerate(lists(graph.neighbours)):
        best = np.sort(cosines[user][cosines[user] > 0])[::-1][:20]
        np.testing.assert_allclose(cosines[user, neighbours], best, rtol=1e-5)


def test_an_item_that_everyone_has_gives_neighbours_by_hash_without_all_pairs(monkeypatch):
    monkeypatch.setattr(similarity, "PAIR_BUDGET", 1000)
    events = pd.DataFrame({"user_id": [f"u{n:03}" for n in range(500)][::-1], "item_id": "common"})
    graph = hetprof.prepare(events, neighbours=3).behaviour
    first, *others = np.argsort(id_hashes(graph.log.user_ids))[:4].tolist()
    assert lists(graph.neighbours)[first] == others
    assert lists(graph.neighbours)[others[0]] == [first, *others[1:]]
    assert graph._similarity.matrix.nnz == similarity.MIN_CANDIDATES


def test_sampling_keeps_edge_order_and_follows_its_seed():
    relation, targets = Relation.of_ranges(np.array([0, 50, 52, 52, 100])), np.array([3, 1, 2, 0])
    first, again, other = (lists(sample(relation, targets, 5, np.random.default_rng(seed))) for seed in (0, 0, 1))
    assert first == again != other
    assert first[1:3] == [[50, 51], []]
    assert first[0] == sorted(set(first[0])) and len(first[0]) == 5 and min(first[0]) >= 52
    assert lists(sample(relation, targets, 1, None, "last")) == [[99], [51], [], [49]]


def test_the_strongest_edges_break_ties_by_hash():
    relation = Relation(np.array([0, 4, 5]), np.arange(5), 5, np.array([1.0, 3, 1, 1, 1]))
    assert lists(relation.strongest(2, np.array([7, 9, 3, 5, 0]).take)) == [[1, 2], [4]]


def test_a_week_is_an_iso_week_across_the_years_end():
    days = np.array(["2020-12-27", "2020-12-31", "2021-01-03", "2021-01-04", "2024-12-30", "NaT"], "datetime64[s]")
    week = get_unit("week")
    keys = week.keys(days)
    assert keys[0] < keys[1] == keys[2] < keys[3] < keys[4] and keys[5] == -1
    assert (keys[:5] % week.period).tolist() == [52, 53, 53, 1, 1]


def test_the_heterograph():
    events = pd.DataFrame(
        [
            ("ann", "tea", "2024-03-04 09:00", "home", "click"),
            ("ann", "pot", "2024-03-04 09:10", "home", "order"),
            ("ann", "tea", "2024-03-12 09:00", None, "click"),
            ("bob", "tea", "2024-03-04 21:00", "home", "click"),
        ],
        columns=["user_id", "item_id", "timestamp", "location_id", "event_type"],
    )
    items = pd.DataFrame({"item_id": ["pot", "tea"], "title": ["Tea pot", "green tea"], "brand": ["x|y", None]})
    graph = hetprof.prepare(events, items=items).graph
    nodes = {"user": 2, "item": 2, "word": 3, "brand": 2, "session": 3, "location": 1}
    assert {kind: graph.num_nodes(kind) for kind in graph.ntypes} == nodes | {
        "hour": 2,
        "week": 3,
        "weekday": 3,
        "place": 3,
    }

    def edges(relation):
        return torch.stack(graph.edges(etype=relation), 1).tolist()

    assert edges("click") == [[1, 0], [1, 1]]
    assert edges("order") == [[0, 0]]
    assert edges("word_of") == [[2, 0], [1, 0], [0, 1], [2, 1]]
    assert edges("in_session") == [[1, 0], [0, 0], [1, 1], [1, 2]]
    assert edges("in_hour") == [[0, 0], [1, 0], [2, 1]]
    assert edges("neighbour_of") == [[1, 0], [0, 1]]
    assert graph.nodes["hour"].data["key"].tolist() == [9, 21]
    blocks = dgl.dataloading.NeighborSampler([2, 2]).sample_blocks(graph, {"user": torch.tensor([0])})[2]
    assert blocks[0].num_src_nodes("word") > 0


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_file_format_leave_the_graph_the_same(seed, tmp_path):
    tables = rich_tables(users=40, seed=seed)
    expected = hetprof.prepare(**tables, word_dimensions=8).graph
    shuffled = {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}
    write_tables(tables, tmp_path)
    for variant in (shuffled, {name: tmp_path / f"{name}.csv" for name in tables}):
        graph = hetprof.prepare(**variant, word_dimensions=8).graph
        assert graph.canonical_etypes == expected.canonical_etypes
        for relation in graph.canonical_etypes:
            torch.testing.assert_close(graph.edges(etype=relation), expected.edges(etype=relation))
            torch.testing.assert_close(dict(graph.edges[relation].data), dict(expected.edges[relation].data))
        assert torch.equal(graph.nodes["word"].data["vector"], expected.nodes["word"].data["vector"])
