"""A stored run holds no user, and finds those of its fit in the prepared data."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hetprof
from hetprof.datasets import planted
from hetprof.graph.anonymous import Memory
from tests.samples import stored_text, write_tables


def secret_tables():
    """Ids, labels and a rejected row that could be nothing else."""
    tables = planted(users=80, sessions=4)
    events, users = (tables[name].assign(user_id="secret" + tables[name].user_id) for name in ("events", "users"))
    users.loc[[0, 1], "spend"] = 7654321.0, -1234567.0
    users.loc[len(users)] = "secret-idle", "a", "low", 918273.0
    events.loc[len(events)] = events.iloc[0].copy()
    events.loc[len(events) - 1, "item_id"] = None
    return tables | {"events": events, "users": users.assign(home=[f"secret-home{n // 2}" for n in users.index])}


@pytest.mark.parametrize("model", ["auto", "hgat", "rgcn"])
def test_no_stored_file_holds_an_id_or_a_label(model, cli, tmp_path):
    cli("prepare", *write_tables(secret_tables(), tmp_path))
    targets = ["--target=group", "--target=spend", "--group=home"]
    said = cli("fit", f"--model={model}", *targets, "--epochs=1", "--test-size=0.2", "--out=run").err
    secrets = re.compile(r"secret|(?<![\d.])(?:7654321|1234567|918273)(?!\d)")
    assert len(set(secrets.findall(stored_text("hetprof-data")))) == 4
    assert not secrets.findall(stored_text("run"))

    run = hetprof.load("run").run
    assert run.memory() == {"auto": Memory.NOTHING, "hgat": Memory.NEIGHBOURS, "rgcn": Memory.HISTORIES}[model]
    assert ("under a salted hash" in said) == (model != "auto")
    assert (len(run.reference.log.event_item) > 0) == (model == "rgcn")
    assert (run.reference.num_users > 0) == (model != "auto")
    assert np.isnan(run.predictions.values).all()


@pytest.fixture
def fitted(cli, tmp_path):
    cli("prepare", *write_tables(planted(users=80, sessions=4), tmp_path), "--out=team/data")
    cli("fit", "team/data", "--model=linear", "--target=group", "--test-size=0.3", "--out=team/run")
    cli("predict", "team/run", "--out=expected.csv")
    return cli


def test_a_run_finds_its_data_after_both_are_moved_and_says_what_to_give_when_it_is_gone(fitted):
    shutil.move("team", "moved")
    fitted("predict", "moved/run")
    assert Path("predictions.csv").read_text() == Path("expected.csv").read_text()
    shutil.move("moved/data", "elsewhere")
    for command in (["predict"], ["explain", "--user=u0001"], ["report"], ["evaluate"], ["shares"]):
        assert "Give prepared data with --data" in fitted(*command, "moved/run", status=2).err
        fitted(*command, "moved/run", "--data=elsewhere")
    fitted("predict", "moved/run", "--events=events.csv")
    pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), pd.read_csv("expected.csv"), atol=1e-5)
    fitted("shares", "moved/run", "--events=events.csv")


def test_labels_that_the_fit_was_given_are_read_again_or_asked_for(fitted):
    users = pd.read_csv("users.csv")
    users.assign(group=users.group.map({"a": "b", "b": "a"})).to_csv("other.csv", index=False)
    fitted("fit", "team/data", "--model=linear", "--users=other.csv", "--target=group", "--test-size=0.3", "--out=run")
    assert hetprof.load("run").evaluate().auc[0] > 0.9
    shutil.move("other.csv", "renamed.csv")
    assert "Give them with --users" in fitted("report", "run", status=2).err
    fitted("report", "run", "--users=renamed.csv")
    assert "has changed since the fit" not in Path("run/report.html").read_text("utf-8")


def test_data_that_is_prepared_again_with_other_labels_is_not_taken_for_the_fits(fitted):
    fitted("fit", "team/data", "--model=linear", "--target=group", "--test-size=0", "--out=run")
    users = pd.read_csv("users.csv")
    users.assign(group=users.group[::-1].to_numpy()).to_csv("users.csv", index=False)
    fitted("prepare", "--events=events.csv", "--users=users.csv", "--items=items.csv", "--out=team/data")
    assert "--all-users" in fitted("evaluate", "run", status=2).err


def test_with_data_a_run_stands_alone(fitted):
    fitted("fit", "team/data", "--model=linear", "--target=group", "--test-size=0.3", "--out=run", "--with-data")
    shutil.rmtree("team")
    fitted("predict", "run")
    assert Path("predictions.csv").read_text() == Path("expected.csv").read_text()
    hetprof.load("run").save("again")
    hetprof.load("run").save("bare", with_data=False)
    assert ("u0001" in stored_text("again"), "u0001" in stored_text("bare")) == (True, False)
