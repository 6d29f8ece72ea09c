import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hetprof
from hetprof import InputError
from hetprof.datasets import planted
from tests.samples import stored_text, write_tables
from tests.test_stored_formats import FORMAT_1

GONE = "u0007"


@pytest.fixture
def tables(cli, tmp_path):
    tables = planted("links", users=40, sessions=3)
    events = tables["events"]
    events.loc[events.user_id == GONE, ["item_id", "session_id"]] = "private-item", -77777
    cli("prepare", *write_tables(tables, tmp_path))
    return tables


def test_nothing_is_left_in_prepared_data_and_nothing_comes_back(tables, cli):
    events = tables["events"]
    hetprof.append("hetprof-data", events.assign(timestamp=events.timestamp + pd.Timedelta(days=200))[:100])
    shutil.copytree("hetprof-data/store-a", "hetprof-data/store-b")
    said = cli("forget", "--user", GONE, "--user", "not-yet-here").err
    assert "removed 1 of the 2 users, with 18 events" in said

    def is_clean():
        return not any(text in stored_text("hetprof-data") for text in (GONE, "private-item", "-77777", "not-yet-here"))

    assert is_clean()
    later = events.assign(timestamp=events.timestamp + pd.Timedelta(days=400)).replace("u0001", "not-yet-here")
    hetprof.append("hetprof-data", later, users=tables["users"], links=tables["links"])
    assert is_clean()
    cli("prepare", *write_tables(tables, Path()))
    assert is_clean()
    without = {name: table[~table.eq(GONE).any(axis=1)] for name, table in tables.items()}
    assert hetprof.Dataset.load("hetprof-data").fingerprint == hetprof.prepare(**without).fingerprint


@pytest.mark.parametrize(("model", "links"), [("hgat", True), ("hgat", False), ("rgcn", False), ("linear", False)])
def test_a_run_keeps_nothing_of_the_user_and_says_what_they_shaped(model, links, tables, cli):
    if not links:
        cli("prepare", "--events=events.csv", "--users=users.csv")
    cli("fit", f"--model={model}", "--target=group", "--epochs=1", "--test-size=0", "--out=run")
    Path("run/checkpoints").mkdir()
    before, ids = hetprof.load("run").run, pa.array([GONE])
    number = before.reference.user_numbers(ids)[0]
    said = cli("forget", "--user", GONE, "run").err
    assert "were shaped by the labels and behaviour of 1 of them, and still are" in said
    assert not Path("run/checkpoints").exists()
    assert GONE not in stored_text("hetprof-data")

    after = hetprof.load("run")
    run, reference = after.run, after.run.reference
    assert [run.learned.find(ids)[0], run.scored.find(ids)[0], reference.user_numbers(ids)[0]] == [-1] * 3
    if model != "linear":
        assert not (reference.event_counts[number] or reference.neighbours.degrees[number])
        assert number not in reference.neighbours.sources
        assert links or number not in reference.similarity.listed.sources
    if model == "hgat":
        assert before.predictor.model.network.reference_0[number].any()
        assert not run.predictor.model.network.reference_0[number].any()
    predicted = after.predict()
    assert GONE not in set(predicted.user_id) and predicted.learned_from.sum() == 39
    assert np.isfinite(predicted.group_proba_a).all()
    assert "shaped the weights: 1" in after.report("report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["auto", "calendar-attn-paper"])
def test_a_run_of_format_1_loses_the_user_and_keeps_the_others(name, tmp_path):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / "run")
    data = shutil.copytree(FORMAT_1 / "data", tmp_path / "data")
    before = hetprof.load(run, "cpu").predict()
    gone = before.user_id[3]
    hetprof.forget(gone, run, data)
    assert gone not in stored_text(tmp_path)
    after = hetprof.load(run, "cpu").predict()
    assert after.user_id.tolist() == before.user_id.drop(3).tolist()
    if name != "auto":  # whose neighbours change
        pd.testing.assert_frame_equal(after, before.drop(3).reset_index(drop=True), atol=1e-5)
    with pytest.raises(InputError, match="Prepare it again"):
        hetprof.append(data, FORMAT_1 / "new-events.csv")


@pytest.mark.parametrize("text", ["u0001\r\nu0002\r\n", "\ufeffUser ID,asked\nu0001,today\nu0002,\n"])
def test_ids_come_from_a_list_or_a_table(text, tables, cli):
    Path("ids.csv").write_bytes(text.encode())
    cli("fit", "--model=majority", "--test-size=0")
    said = cli("forget", "--users=ids.csv").err
    assert "removed 2 of the 2 users" in said
    assert "were not named, and may still know the users: hetprof-runs/001-majority" in said


def test_mistakes_remove_nobody(tables, cli):
    Path("ids.csv").write_text("customer,asked\nu0001,today\n")
    assert "--map" in cli("forget", "--users=ids.csv", status=2).err
    assert "Name the users" in cli("forget", status=2).err
    assert "neither prepared data nor a run" in cli("forget", "--user=u0001", "hetprof-data", "typo", status=2).err
    assert "u0001" in hetprof.Dataset.load("hetprof-data").user_ids
