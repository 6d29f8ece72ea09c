"""What always holds, for every registered model."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof import storage
from hetprof.training.splits import is_test
from tests.own_model import OWN_MODEL
from tests.samples import BUILT_IN, rich_data, rich_tables, stored_text

CASES = [*sorted(BUILT_IN), OWN_MODEL, "hgat:paper", "calendar:paper", "calendar-attn:paper"]


def fit(case, users=None):
    name, _, preset = case.partition(":")
    narrow = {"session_width": 16, "pattern_width": 8} if preset and name.startswith("calendar") else None
    profiler = hetprof.Profiler(name, preset=preset or None, epochs=2, test_size=0.2, device="cpu", settings=narrow)
    return profiler.fit(rich_data(), users)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def model(case):
    return fit(case)


def assert_close(a, b):
    pd.testing.assert_frame_equal(a.reset_index(drop=True), b.reset_index(drop=True), rtol=1e-4, atol=1e-5)


def test_1_labels_of_test_users_change_no_prediction(case, model):
    labels = rich_tables()["users"].copy()
    test = is_test(labels.user_id, 0, 0.2)
    labels.loc[test, ["group", "tier", "spend"]] = "A", "never seen", 1e9
    labels.loc[test & (labels.index % 2 == 0), ["group", "tier", "spend"]] = None
    pd.testing.assert_frame_equal(fit(case, labels).predict(), model.predict(), check_exact=True)


def test_2_a_prediction_depends_on_the_users_history_alone(model, monkeypatch):
    everyone, vectors, tables = model.predict(rich_data()), model.embed(rich_data()), rich_tables()
    events = tables["events"].sample(frac=1, random_state=1)
    assert_close(model.predict(events), everyone)
    assert_close(model.predict(events, items=tables["items"], locations=tables["locations"]), everyone)
    for chosen in (["u0005"], ["u0002", "u0040", "u0088"]):
        stranger = events[:20].assign(user_id="zz", item_id="new", location_id="elsewhere")
        some = pd.concat([stranger, events[events.user_id.isin(chosen)]])
        assert_close(model.predict(some)[:-1], everyone[everyone.user_id.isin(chosen)])
        assert_close(model.embed(some)[:-1], vectors[vectors.user_id.isin(chosen)])
    few = hetprof.prepare(events[events.user_id < "u0010"], word_dimensions=4)
    assert_close(model.predict(few), everyone[:10])
    for each in (model.run.predictor.model, *getattr(model.run.predictor.model, "members", {}).values()):
        if hasattr(each, "network"):
            monkeypatch.setattr(each.network, "chunk_events", 300)
    assert_close(model.predict(events), everyone)


def test_3_a_moved_run_predicts_for_new_users(model, tmp_path):
    model.save(tmp_path / "run")
    loaded = hetprof.load(shutil.move(tmp_path / "run", tmp_path / "moved"), "cpu")
    pd.testing.assert_frame_equal(loaded.predict(rich_data()), model.predict(), check_exact=True)
    assert_close(loaded.predict(rich_tables()["events"]), model.predict())
    pd.testing.assert_frame_equal(loaded.metrics_, model.metrics_)
    events = pd.DataFrame(
        {
            "user_id": ["mixed", "mixed", "nothing", "words"],
            "item_id": ["i001", "novel", "mystery", "novel"],
            "timestamp": pd.to_datetime(["2031-05-05 10:00", "2031-05-06 11:00", None, "2031-05-07 09:00"]),
            "location_id": ["p1", "moon", None, "mars"],
            "event_type": ["click", "wishlist", "click", "order"],
        }
    )
    items = pd.DataFrame({"item_id": ["novel"], "title": ["kettles 水壶 zyx"], "category": ["aisle 9"], "price": [3.5]})
    predicted = loaded.predict(events, items=items).set_index("user_id")
    assert list(predicted.index) == ["mixed", "nothing", "words"]
    assert predicted.notna().all(axis=None)
    assert np.isfinite(loaded.embed(events, items=items).set_index("user_id")).all(axis=None)
    learned = rich_data().labels.loc[rich_data().user_ids[model.run.learned_from]]
    assert predicted.group_proba_a["nothing"] == pytest.approx((learned.group == "a").mean())
    assert predicted.spend["nothing"] == pytest.approx(learned.spend.astype(float).mean())


@pytest.fixture(scope="module")
def from_another_process(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    script = (
        "import sys; from tests.models.test_contract import *\n"
        "for n, case in enumerate(CASES): fit(case).predict().to_parquet(f'{sys.argv[1]}/{n}.parquet')"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    return folder


def test_4_another_process_gets_the_same_result(case, model, from_another_process):
    theirs = pd.read_parquet(from_another_process / f"{CASES.index(case)}.parquet")
    pd.testing.assert_frame_equal(theirs, model.predict(), check_exact=True)


def test_5_a_run_holds_only_plain_formats(model, tmp_path):
    model.save(tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]  # the lock is empty
    assert {path.suffix for path in files} <= {".json", ".npy", ".parquet", ".safetensors"}
    assert all(np.load(path, allow_pickle=False).dtype != object for path in files if path.suffix == ".npy")
    assert not re.search(r"u\d{4}", stored_text(tmp_path))
    assert json.loads((tmp_path / "hetprof.json").read_text())["format"] == storage.FORMAT


def test_a_log_that_is_moved_by_whole_weeks_gets_the_same_predictions(model):
    events = rich_tables()["events"]
    later = events.assign(timestamp=events.timestamp + pd.Timedelta(weeks=26))
    assert_close(model.predict(later), model.predict(events))


def test_every_model_explains(model):
    explanation = model.explain("u0003", top=3)
    expected = set() if model.model == "majority" else {"group", "tier", "spend"}
    assert set(explanation.target) == expected
    assert np.isfinite(explanation.effect.astype(float)).all()
