import json
import os
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import hetprof
from hetprof.cli import app, folders
from hetprof.datasets import planted
from hetprof.models.hgat import HGAT
from tests.samples import rich_data, rich_tables, write_tables


@pytest.fixture
def prepared(cli):
    rich_data().save("hetprof-data")
    return cli


@cache
def linear_model():
    return hetprof.Profiler("linear", test_size=0.2).fit(rich_data())


@pytest.fixture
def trained(prepared):
    linear_model().save("hetprof-runs/001-linear")
    return prepared


def test_from_files_to_predictions_with_default_paths(cli, tmp_path):
    summary = cli("prepare", *write_tables(rich_tables(), tmp_path))
    assert "90 users" in summary.err and summary.out == ""
    assert "AUC (95% interval)" in cli("fit", "--model", "hgat", "--epochs", 2, "--test-size", 0.3).out
    cli("fit", "--model", "calendar", "--epochs", 2, "--target", "group", "--test-size", 0.3)
    assert "002-calendar" in cli("predict").err
    cli("predict", "--events", "events.csv", "--out", "again.jsonl")
    predicted = pd.read_csv("predictions.csv")
    assert list(predicted) == ["user_id", "group", "group_proba_a", "group_proba_b", "n_events", "learned_from"]
    pd.testing.assert_frame_equal(pd.read_json("again.jsonl", lines=True), predicted, atol=1e-5)
    cli("embed", "--data", "hetprof-data", "--patterns")
    assert {"embedding_0", "hourly_0"} <= set(pd.read_parquet("embeddings.parquet"))
    assert "group: calendar reaches AUC" in cli("evaluate", "--events", "events.csv", "--users", "users.csv").out
    assert "effect" in cli("explain", "--user", "u0001").out
    assert "seconds" in cli("compare", "--model", "svm", "--folds", 2, "--out", "table.csv").out
    metrics = json.loads(Path("hetprof-runs/001-hgat/metrics.json").read_text())
    assert [(epoch["train_users"] < 80, epoch["train_seconds"] > 0) for epoch in metrics["history"]] == [
        (True, True)
    ] * 2
    assert metrics["scores"]["spend"].keys() == {"hgat", "majority", "linear", "trees"}


def test_the_schema_is_replayed_for_a_file_spelt_otherwise(cli):
    tables = planted(users=60)
    flat = tables["events"].merge(tables["users"]).rename(columns={"user_id": "Kunde"})
    flat.to_csv("flat.csv", sep=";", index=False)
    cli("prepare", "--events", "flat.csv", "--users", "flat.csv", "--label", "group", "--map", "user_id=Kunde")
    cli("fit", "--model", "linear", "--test-size", 0.2)
    cli("predict", "--out", "expected.csv")
    later = tables["events"].assign(timestamp=lambda e: e.timestamp.dt.strftime("%d.%m.%Y %H:%M"), note="é")
    later.to_csv("later.csv", index=False, encoding="cp1252")
    cli("predict", "--events", "later.csv", "--encoding", "cp1252")
    pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), pd.read_csv("expected.csv"), atol=1e-5)


def test_the_options_that_messages_name_work_for_later_files(prepared):
    labels = rich_tables()["users"].assign(kind=["café", "thé", "?", "thé"] * 20).rename(columns={"user_id": "client"})
    labels.to_csv("crm.csv", index=False, encoding="cp1252")
    fit = ["fit", "--model", "linear", "--users", "crm.csv", "--label", "kind", "--missing", "?"]
    assert "--map" in prepared(*fit, "--encoding", "cp1252", status=2).err
    prepared(*fit, "--encoding", "cp1252", "--map", "user_id=client")
    Path("new.csv").write_text("visitor,item_id\nzoë,i001\n", encoding="utf-8")
    prepared("predict", "--events", "new.csv", "--map", "user_id=visitor")
    predicted = pd.read_csv("predictions.csv")
    assert (list(predicted)[:4], predicted.user_id[0]) == (
        ["user_id", "kind", "kind_proba_café", "kind_proba_thé"],
        "zoë",
    )


def test_predictions_are_safe_in_a_spreadsheet_and_join_back(cli):
    tables = {name: t.assign(user_id="=" + t.user_id) for name, t in planted(users=60).items() if name != "items"}
    hetprof.prepare(**tables).save("hetprof-data")
    cli("fit", "--model", "linear", "--target", "group")
    cli("predict")
    assert not pd.read_csv("predictions.csv").user_id.str.startswith("=").any()
    cli("fit", "--model", "majority", "--users", "predictions.csv", "--target", "group", "--test-size", 0)
    assert len(hetprof.load("hetprof-runs/002-majority").run.learned_from) == 60


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "model: hgat\nepochs: 1\nwidth: 8\nheads: 3"),
        ("c.json", '{"model": "hgat", "epochs": 1, "settings": {"width": 8, "heads": 3}}'),
        ("c.toml", "[prepare]\nneighbours = 3\n[fit]\nmodel = 'hgat'\nepochs = 1\nwidth = 8\nheads = 3"),
    ],
)
def test_set_overrides_config(prepared, name, text):
    Path(name).write_text(text)
    assignments = ["--set=heads=2", "--set=user_fanouts=3,2", "--set=learning_rate=1e-3"]
    prepared("fit", "--config", name, *assignments, "--test-size", 0.2, "--out", "r")
    settings = hetprof.load("r").run.predictor.model.settings
    assert (settings.width, settings.heads, settings.user_fanouts, settings.learning_rate) == (8, 2, [3, 2], 0.001)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --model hgta", "Did you mean 'hgat'"),
        ("fit --target grup", "Did you mean 'group'"),
        ("fit --model hgat --set widht=3", "Did you mean 'width'"),
        ("prepare --events events.csv --map user_id=a --map user_id=b", "gives user_id twice"),
        ("fit --model hgat --set width=3 --set width=4", "gives width twice"),
        ("fit --target group:classes --target group:regression", "both as classes and as regression"),
        ("prepare", "holds your own prepared data"),
        ("predict --out events.csv", "hetprof did not write"),
        ("report --out hetprof-data/store-a/x.html", "inside a run or prepared data"),
        ("fit --set width", "KEY=VALUE"),
        ("fit --config absent.yaml", "absent.yaml"),
        ("fit --resume", "no unfinished run"),
        ("fit nowhere", "does not exist"),
        ("fit --out hetprof-data --overwrite", "is a data folder"),
        ("fit --out hetprof-runs/001-linear", "--overwrite"),
        ("fit --out hetprof-runs --overwrite", "did not write it"),
        ("prepare --out hetprof-runs/001-linear", "is a run folder"),
        ("prepare --events absent.csv", "absent.csv"),
        ("prepare --users events.csv", "give --events"),
        ("predict hetprof-data", "a run folder is needed"),
        ("predict --events events.csv --out ./events.csv", "one of the inputs"),
        ("predict --events events.csv --data hetprof-data", "not both"),
        ("predict --items events.csv", "goes with --events"),
        ("predict --out hetprof-data/store-a/x.parquet", "inside a run or prepared data"),
        ("predict --out p.doc", "must end in"),
        ("embed --patterns", "no calendar patterns"),
        ("explain --user nobody", "no events of user"),
        ("demo --out .", "did not write it"),
    ],
)
def test_a_mistake_is_one_message_and_changes_nothing(trained, arguments, message):
    Path("events.csv").write_text("user_id,item_id\nu,i001\n")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    error = trained(*arguments.split(), status=2).err
    assert message in error and error.count("Error:") == 1
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_overwrite_replaces_a_run(trained):
    trained("fit", "--model", "majority", "--out", "hetprof-runs/001-linear", "--overwrite")
    assert hetprof.load("hetprof-runs/001-linear").model == "majority"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_resume_after_a_signal(prepared, stop):
    fit = [
        "fit",
        "--model",
        "hgat",
        "--epochs",
        "25",
        "--test-size",
        "0.125",
        "--set",
        "patience=25",
        "--device",
        "cpu",
    ]
    job = subprocess.Popen(
        [sys.executable, "-m", "hetprof", *fit],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while job.poll() is None and not Path("hetprof-runs/001-hgat/checkpoints/hgat/store-a/state.json").exists():
        time.sleep(0.01)
    time.sleep(0.1)
    job.send_signal(stop)
    assert "Traceback" not in job.communicate()[1]
    assert "no finished run" in prepared("predict", status=2).err
    prepared(*fit, "--resume")
    prepared(*fit)
    resumed, unbroken = (hetprof.load(f"hetprof-runs/00{n}-hgat").predict() for n in (1, 2))
    pd.testing.assert_frame_equal(resumed, unbroken, check_exact=True)


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_every_help_has_an_example(cli, command):
    assert f"Example: hetprof {command}" in cli(command, "--help").out


def test_version_and_completion(cli):
    assert cli("--version").out == f"hetprof {hetprof.__version__}\n"
    assert "--install-completion" in cli("--help").out


@pytest.mark.slow
def test_the_example_in_an_empty_folder_writes_nothing_to_the_home_folder(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DGL", "MPL", "XDG"))}
    for command in ("prepare", "fit --model hgat --epochs 1 --target kids --test-size 0.2", "predict", "report"):
        arguments = [sys.executable, "-m", "hetprof", *command.split()]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=inherited | {"HOME": str(home)}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert ("uses the example data" in done.stderr) == (command == "prepare")
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 2469
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("command", ["predict", "embed", "evaluate", "explain --user u0001", "compare --model svm"])
def test_no_output_replaces_a_file_that_was_read_earlier(cli, tmp_path, command):
    cli("prepare", *write_tables(planted(users=40), tmp_path))
    cli("fit", "--model", "majority", "--test-size", 0.3)
    Path("users.csv").rename("moved.csv")
    for name in ("items.csv", "moved.csv"):
        before = Path(name).read_bytes()
        assert "Choose another --out" in cli(*command.split(), "--out", name, status=2).err
        assert Path(name).read_bytes() == before


def test_an_earlier_output_is_replaced_unless_it_served_as_labels(trained):
    for command in ("predict", "embed", "evaluate") * 2:
        trained(command, "--out", f"{command}.csv")
    trained("fit", "--model", "majority", "--users", "predict.csv", "--target", "group")
    assert "one of the inputs" in trained("predict", "--out", "predict.csv", status=2).err


def test_a_key_that_a_config_file_repeats_is_refused(cli):
    Path("c.yaml").write_text("map:\n  user_id: a\n  user_id: b")
    assert "gives user_id twice" in cli("prepare", "--config", "c.yaml", status=2).err


def test_names_with_a_colon_or_a_tilde_are_plain_paths(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    tables = planted(users=40)
    tables["events"].to_parquet(tmp_path / "log-10:30.parquet")
    tables["users"].to_csv("users.csv", index=False)
    cli("prepare", "--events", "log-10:30.parquet", "--users", "users.csv", "--out=~/data")
    cli("fit", "~/data", "--model", "hgat", "--epochs", 1, "--out", "run-10:30")
    hetprof.load("run-10:30").save("~/run")
    cli("predict", "~/run", "--data=~/data", "--out=~/out-10:30.parquet")
    assert {path.name for path in (tmp_path / "home").iterdir()} == {"data", "run", "out-10:30.parquet"}
    assert not Path("~").exists()


def test_a_second_fit_into_a_folder_is_refused_while_the_first_runs(prepared):
    fit = [sys.executable, "-m", "hetprof", "fit", "--model", "majority", "--out", "run", "--overwrite"]
    with folders.fitting_into(Path("run"), resume=False, overwrite=False):
        (Path("run") / folders.CHECKPOINTS).mkdir()
        second = subprocess.run(fit, capture_output=True, text=True)
        assert (Path("run") / folders.CHECKPOINTS).exists()
    assert second.returncode == 2
    assert "Another hetprof is writing to run" in second.stderr


def test_compare_takes_presets_and_settings_in_a_models_name(prepared, monkeypatch):
    def spied(model, *arguments):
        widths.append((model.settings.width, model.settings.published))
        return build(model, *arguments)

    widths = []
    build = HGAT.build
    monkeypatch.setattr(HGAT, "build", spied)
    names = ["hgat:width=16", "hgat:paper:width=8:refit=false"]
    options = [f"--model={name}" for name in names]
    prepared("compare", *options, "--target=group", "--folds=2", "--epochs=1", "--out=table.csv")
    assert list(pd.read_csv("table.csv").model[3:]) == names
    assert set(widths) == {(16, False), (8, True)}
    assert "Did you mean 'width'" in prepared("compare", "--model=hgat:widht=16", status=2).err
