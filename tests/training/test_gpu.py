import pandas as pd
import pytest
import torch

import hetprof
from tests.samples import planted_data, rich_data, rich_tables, score

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("model", ["hgat", "hgcn", "calendar", "calendar-attn"])
def test_a_run_trained_on_a_gpu_predicts_the_same_on_a_cpu(model, preset, tmp_path):
    profiler = hetprof.Profiler(model, preset=preset, epochs=2, device="cuda", test_size=0.125).fit(
        rich_data(), checkpoints=tmp_path / "c"
    )
    assert next(profiler.run.predictor.model.network.parameters()).is_cuda
    profiler.save(tmp_path / "run", with_data=True)
    events, on_cpu = rich_tables()["events"], hetprof.load(tmp_path / "run", "cpu")
    for on_gpu in (profiler, hetprof.load(tmp_path / "run", "cuda")):
        ours, theirs = (each.predict(events).select_dtypes("number") for each in (on_gpu, on_cpu))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4, atol=1e-4)
    assert len(profiler.explain("u0003"))


@pytest.mark.parametrize(("model", "signal"), [("hgat", "links"), ("calendar", "order"), ("auto", "place_hour")])
def test_models_learn_on_a_gpu(model, signal):
    assert score(hetprof.Profiler(model, "group", test_size=0.3, device="cuda").fit(planted_data(signal))) > 0.9
