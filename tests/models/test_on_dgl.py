"""Every graph model trains and predicts on DGL blocks, which a DGL sampler cuts from the heterograph."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import hetprof
from hetprof.graph.backend import dgl
from hetprof.models import MODELS
from tests.own_model import SOURCE
from tests.samples import rich_data, rich_tables

HGAT = {("word", "item"), ("item", "user"), ("user", "user")}
UNITS = ("hour", "week", "weekday", "place")
CALENDAR = {("word", "item"), ("item", "session"), ("location", "place")}
CALENDAR |= {pair for unit in UNITS for pair in [("session", unit), (unit, "user")]}
READS = {
    **dict.fromkeys(["hgat", "hgat:paper", "hgcn", "hgcn:paper", "gat", "gcn"], HGAT),
    **dict.fromkeys(["calendar", "calendar:paper", "calendar-attn", "calendar-attn:paper"], CALENDAR),
    **dict.fromkeys(["rgcn", "hgt"], HGAT | CALENDAR),
    "sr-gnn": {("item", "session"), ("session", "user")},
}


@pytest.mark.parametrize("case", READS)
def test_a_dgl_sampler_cuts_the_batches_and_layers_get_blocks_of_the_papers_types(case, monkeypatch):
    graphs, trained_on, blocks, received = [], [], [], set()
    sample = dgl.dataloading.BlockSampler.sample

    def watched_sample(sampler, graph, seeds):
        result = sample(sampler, graph, seeds)
        graphs.append(graph)
        if torch.is_grad_enabled() and len(seeds["user"]):
            trained_on.append(graph)
        blocks.extend(result[2])
        return result

    def watch_layer(layer, inputs):
        for given in [*inputs[:1], *(inputs[0] if inputs and isinstance(inputs[0], list) else [])]:
            if isinstance(given, dgl.DGLGraph) and given.is_block:
                is_stock_model = case in ("hgt", "sr-gnn")
                if is_stock_model or not isinstance(inputs[0], list):
                    received.update((source, target) for source, _, target in given.canonical_etypes)

    monkeypatch.setattr(dgl.dataloading.BlockSampler, "sample", watched_sample)
    name, _, preset = case.partition(":")
    profiler = hetprof.Profiler(name, "group", preset=preset or None, epochs=1, device="cpu", test_size=0.125)
    with torch.nn.modules.module.register_module_forward_pre_hook(watch_layer):
        profiler.fit(rich_data())
        assert trained_on and all(graph._graph is rich_data().graph._graph for graph in trained_on)
        assert blocks and all(block.is_block for block in blocks)
        assert received >= READS[case]

        graphs.clear()
        received.clear()
        profiler.predict(rich_tables()["events"][:50].assign(user_id="new"))
        assert {tuple(graph.canonical_etypes) for graph in graphs} == {tuple(rich_data().graph.canonical_etypes)}
        assert received >= READS[case]


def test_the_command_line_loads_a_model_from_a_named_module_and_only_then(tmp_path):
    def command(*arguments):
        program = Path(sys.executable).with_name("hetprof")
        return subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "my_models.py").write_text(SOURCE)
    rich_data().save(tmp_path / "hetprof-data")
    fitted = command("fit", "--module=my_models", "--model=sage", "--epochs=1", "--target=group", "--test-size=0.2")
    assert fitted.returncode == 0
    assert "--module" in command("predict").stderr
    assert "no such module" in command("predict", "--module=my_modles").stderr
    assert command("report", "--module", tmp_path / "my_models.py").returncode == 0
    assert "sage" in (tmp_path / "hetprof-runs" / "001-sage" / "report.html").read_text()


def test_an_own_model_follows_links_as_far_as_its_sampler_does():
    tables = hetprof.datasets.planted("links", users=60)
    profiler = hetprof.Profiler("rgcn", "group", epochs=2, settings={"hops": 3}, test_size=0.125)
    profiler.fit(hetprof.prepare(**tables, word_dimensions=4))
    known = tables["events"][tables["events"].user_id < "u0003"]
    pd.testing.assert_frame_equal(profiler.predict(known), profiler.predict()[:3], atol=1e-5)


def test_a_wrong_shape_from_an_own_model_is_named(monkeypatch):
    monkeypatch.setitem(MODELS, "wrong", None)

    @hetprof.register_network("wrong")
    class Wrong(torch.nn.Module):
        def __init__(self, metagraph, settings):
            super().__init__()
            self.inputs = hetprof.nn.NodeEmbedding(metagraph, settings.width)

        def forward(self, blocks):
            return self.inputs(blocks[0])

    with pytest.raises(hetprof.InputError, match=r"Wrong\.forward returned a dict"):
        hetprof.Profiler("wrong", epochs=1, test_size=0.125).fit(rich_data())
