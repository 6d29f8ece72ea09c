import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer

import hetprof
from hetprof.graph import similarity, tokens
from hetprof.graph.names import find
from hetprof.graph.relation import Relation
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
    names = catalog.fields["title"].names
    vectors = catalog.vectors.of(np.arange(len(names) + 1), pa.array(["kettles"]))
    closeness = vectors[:-1] @ vectors[-1]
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
    assert graph.similarity.matrix.nnz == similarity.MIN_CANDIDATES


def test_the_neighbour_search_uses_the_threads_that_it_is_allowed(monkeypatch):
    search, used = similarity.sp_matmul_topn, []
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(similarity, "sp_matmul_topn", lambda *a, **k: used.append(k["n_threads"]) or search(*a, **k))
    graph = hetprof.prepare(hetprof.datasets.planted(users=600)["events"]).behaviour
    assert not used
    assert len(graph.neighbours.sources)
    assert used == [1]


def test_the_strongest_edges_break_ties_by_hash():
    relation = Relation(np.array([0, 4, 5]), np.arange(5), 5, np.array([1.0, 3, 1, 1, 1]))
    assert lists(relation.strongest(2, np.array([7, 9, 3, 5, 0]).take)) == [[1, 2], [4]]


def test_a_week_is_an_iso_week_across_the_years_end():
    days = np.array(["2020-12-27", "2020-12-31", "2021-01-03", "2021-01-04", "2024-12-30", "NaT"], "datetime64[s]")
    week = get_unit("week")
    keys = week.keys(days)
    assert keys[0] < keys[1] == keys[2] < keys[3] < keys[4] and keys[5] == -1
    assert (keys[:5] % week.period).tolist() == [52, 53, 53, 1, 1]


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
