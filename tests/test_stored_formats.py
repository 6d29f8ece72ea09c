"""Folders that a release wrote must open in every later one, and predict the same."""

import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import hetprof
from hetprof import migration, storage
from hetprof.training.metrics import score_table

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")


@pytest.mark.parametrize("name", ["auto", "hgat-paper", "calendar-attn-paper"])
def test_a_run_of_format_1_predicts_what_it_did(name):
    model = hetprof.load(FORMAT_1 / name, "cpu")
    known = model.predict(hetprof.Dataset.load(FORMAT_1 / "data"))
    new = model.predict(FORMAT_1 / "new-events.csv", items=FORMAT_1 / "new-items.csv")
    expected = pd.read_csv(FORMAT_1 / f"{name}.csv")
    pd.testing.assert_frame_equal(
        pd.concat([known, new], ignore_index=True).iloc[:, :-2], expected, check_dtype=False, rtol=1e-3, atol=1e-4
    )
    assert len(model.metrics_) == 9
    again = score_table(model.run.assessment.evaluations())
    for metric in ("accuracy", "log_loss", "r2", "coverage"):
        assert again[metric].tolist() == pytest.approx(model.metrics_[metric].tolist(), nan_ok=True)


def test_data_of_format_1_can_be_fitted():
    data = hetprof.Dataset.load(FORMAT_1 / "data")
    assert data.counts()["users"] == data.graph.num_nodes("user") == 40
    assert len(hetprof.Profiler("hgat", epochs=1, test_size=0.125).fit(data).predict()) == 40


def test_words_that_an_older_arrow_stored_decomposed_are_found():
    state = storage.load(FORMAT_1 / "data", "data")
    title = state["graph"]["items"]["fields"]["title"]
    title["names"] = pa.array(
        [unicodedata.normalize("NFD", "한국"), *title["names"].to_pylist()[1:]], pa.large_string()
    )
    field = hetprof.Dataset.restore(migration.current_data(state)).behaviour.items.fields["title"]
    assert field.numbers_of(pa.array(["한국", field.names[3].as_py(), "nothing"])).tolist() == [0, 3, -1]


@pytest.mark.parametrize("name", ["auto", "hgat", "calendar"])
def test_a_run_of_format_2_predicts_what_it_did(name):
    """`calendar` has its data inside, and the others point to theirs."""
    model = hetprof.load(FORMAT_2 / name, "cpu")
    new = model.predict(FORMAT_2 / "new-events.csv", items=FORMAT_2 / "new-items.csv")
    predicted = pd.concat([model.predict(), new], ignore_index=True)
    expected = pd.read_csv(FORMAT_2 / f"{name}.csv")
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, rtol=1e-3, atol=1e-4)
    assert len(model.metrics_) == 12
    assert model.evaluate().log_loss.tolist() == pytest.approx(model.metrics_.log_loss.tolist(), nan_ok=True)


def test_data_of_format_2_keeps_its_append_and_its_erasure(tmp_path):
    folder = shutil.copytree(FORMAT_2 / "data", tmp_path / "data")
    events = hetprof.Dataset.load(folder).events
    assert (len(events), events.user_id.nunique()) == (587, 49)

    later = pd.read_csv(FORMAT_2 / "new-events.csv", dtype=str).replace({"user_id": {"new2": "u0007"}})
    hetprof.append(folder, later)
    data = hetprof.Dataset.load(folder)
    assert set(data.user_ids) - set(events.user_id) == {"new1"}
    assert len(hetprof.Profiler("hgat", epochs=1, test_size=0.2).fit(data).predict()) == 50
