"""Folders that a release wrote must open in every later one, and predict the same."""

import unicodedata
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import hetprof
from hetprof import migration, storage
from hetprof.training.metrics import score_table

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("name", ["auto", "hgat-paper", "calendar-attn-paper"])
def test_a_stored_run_predicts_what_it_did(name):
    model = hetprof.load(STORED / name, "cpu")
    known = model.predict(hetprof.Dataset.load(STORED / "data"))
    new = model.predict(STORED / "new-events.csv", items=STORED / "new-items.csv")
    expected = pd.read_csv(STORED / f"{name}.csv")
    pd.testing.assert_frame_equal(
        pd.concat([known, new], ignore_index=True).iloc[:, :-2], expected, check_dtype=False, rtol=1e-3, atol=1e-4
    )
    assert len(model.metrics_) == 9
    again = score_table(model.run.assessment.evaluations())
    for metric in ("accuracy", "log_loss", "r2", "coverage"):
        assert again[metric].tolist() == pytest.approx(model.metrics_[metric].tolist(), nan_ok=True)


def test_stored_data_can_be_fitted():
    data = hetprof.Dataset.load(STORED / "data")
    assert data.counts()["users"] == data.graph.num_nodes("user") == 40
    assert len(hetprof.Profiler("hgat", epochs=1, test_size=0.125).fit(data).predict()) == 40


def test_words_that_an_older_arrow_stored_decomposed_are_found():
    state = storage.load(STORED / "data", "data")
    title = state["graph"]["items"]["fields"]["title"]
    title["names"] = pa.array(
        [unicodedata.normalize("NFD", "한국"), *title["names"].to_pylist()[1:]], pa.large_string()
    )
    field = hetprof.Dataset.restore(migration.current_data(state)).behaviour.items.fields["title"]
    assert field.numbers_of(pa.array(["한국", field.names[3].as_py(), "nothing"])).tolist() == [0, 3, -1]
