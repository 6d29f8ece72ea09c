"""Folders that a release wrote must open in every later one, and predict the same."""

from pathlib import Path

import pandas as pd
import pytest

import hetprof

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("name", ["auto", "hgat-paper", "calendar-attn-paper"])
def test_a_stored_run_predicts_what_it_did(name):
    model = hetprof.load(STORED / name, "cpu")
    known = model.predict(hetprof.Dataset.load(STORED / "data"))
    new = model.predict(STORED / "new-events.csv", items=STORED / "new-items.csv")
    expected = pd.read_csv(STORED / f"{name}.csv")
    pd.testing.assert_frame_equal(
        pd.concat([known, new], ignore_index=True), expected, check_dtype=False, rtol=1e-3, atol=1e-4
    )
    assert len(model.metrics_) == 9


def test_stored_data_can_be_fitted():
    data = hetprof.Dataset.load(STORED / "data")
    assert data.counts()["users"] == data.graph.num_nodes("user") == 40
    assert len(hetprof.Profiler("hgat", epochs=1).fit(data).predict()) == 40
