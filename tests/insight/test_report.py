import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import hetprof
from hetprof import InputError
from hetprof.datasets import planted
from hetprof.insight import report
from hetprof.insight.findings import finding
from hetprof.insight.gaps import clearest_gap
from hetprof.insight.groups import by_activity
from hetprof.insight.thresholds import by_confidence
from tests.insight.browser import chromium, cut_off, needs_chromium

MARKUP = '<script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.addresses, self.figures, self.texts = path.read_text("utf-8"), set(), [], [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self.texts).split())
        # Letters in an encoded picture may spell anything.
        self.without_pictures = re.sub(r'"data:image[^"]*"', "", self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name.endswith(("href", "src"))]
        self.figures += [dict(attributes)["aria-label"]] if tag == "svg" else []

    def handle_data(self, text):
        self.texts.append(text)


def fit(tables, model="linear", targets=("group",), **parameters):
    parameters = {"test_size": 0.125} | parameters
    return hetprof.Profiler(model, targets, epochs=2, **parameters).fit(hetprof.prepare(**tables, word_dimensions=8))


@pytest.fixture(scope="module")
def tables():
    return planted("items", users=100, sessions=4)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A run whose labels are markup and Chinese, in which four users share things that nobody else has."""
    tables = planted("items", users=160, sessions=4)
    events, users, items = tables["events"], tables["users"], tables["items"]
    users["group"] = users.group.map({"a": MARKUP, "b": "女性"})
    items.loc[1:9, "title"] = "a title that is far too long for one line of a telephone's screen"
    items.loc[0, ["title", "category"]] = ["<img src=x onerror=alert(1)> 连衣裙", "</svg><b>"]
    ids = users.user_id[users.group == "女性"]
    additions = []
    for name, owners in {"secret": ids[:4], "shared": ids[:40]}.items():
        items.loc[len(items)] = [f"{name}item", f"{name}word", f"{name}category"]
        visits = {"item_id": f"{name}item", "location_id": f"{name}place", "timestamp": events.timestamp[0]}
        additions += [pd.DataFrame({"user_id": owners, "session_id": -len(items), **visits})] * 5
    broken = events[:1].assign(item_id=None)
    tables["events"] = pd.concat([events, *additions, broken], ignore_index=True)
    users["town"] = np.where(users.user_id.isin(ids[:4]), "secrettown", np.where(users.index % 2, "<i>East", "West"))
    users.loc[ids.index[:4], "tier"] = "secretclass"
    model = fit(tables, "calendar", ["group", "tier"], test_size=0.3)
    return model, model.report(tmp_path_factory.mktemp("report") / "report.html", ["town"])


def test_it_opens_with_the_verdict_and_has_every_part(awkward):
    model, path = awkward
    page = Page(path)
    parts = [model.run.verdicts()[0].removeprefix("group: "), "Confusion matrix", "By town", "Parity gap"]
    parts += ["Equal opportunity gap", "What drives each class", "Map of users", "Learning curves", "Limits"]
    positions = [page.text.index(part) for part in parts]
    assert positions == sorted(positions)
    charts = ["ROC curve", "Precision and recall", "Reliability", "Accuracy against coverage", "Score by activity"]
    for chart in [*charts, "Shift by hour and weekday", "User embeddings", "Calendar patterns"]:
        assert any(figure.startswith(chart) for figure in page.figures), chart
    assert f"torch {model.run.versions['torch']}" in page.text


def test_it_is_self_contained_and_text_stays_text(awkward):
    page = Page(awkward[1])
    assert not page.tags & {"script", "img", "iframe"}
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert not re.search(r"https?:|url\((?!#)", page.without_pictures)
    for text in (MARKUP, "<img src=x onerror=alert(1)> 连衣裙", "<i>East"):
        assert text in page.text
    assert ">女性</text>" in page.source


def test_it_names_no_user_and_nothing_that_few_users_have(awkward):
    model, path = awkward
    source = Page(path).without_pictures
    assert model.run.data.rejected
    assert "secretclass" in model.run.predictor.targets[1].classes
    assert not re.search(r"u\d{4}|secret", source)
    for common in ("shareditem", "sharedword", "sharedcategory", "sharedplace", "(rare class 1)"):
        assert common in source


def test_a_stored_run_gives_the_same_bytes(awkward, tmp_path):
    model, path = awkward
    model.run.data.save(tmp_path / "data")
    model.save(tmp_path / "run")
    again = hetprof.load(tmp_path / "run").report(tmp_path / "new" / "report.html", ["town"])
    assert again.read_bytes() == path.read_bytes()


@needs_chromium
def test_a_browser_has_nothing_to_complain_of(awkward, tmp_path):
    """The page's content security policy turns any attempted request into a console message."""
    shown = chromium(tmp_path, "--enable-logging=stderr", "--dump-dom", awkward[1].as_uri())
    assert "Model card" in shown.stdout
    assert ":CONSOLE" not in shown.stderr


@needs_chromium
def test_on_a_phone_no_text_is_cut_off(awkward, tmp_path):
    assert cut_off(awkward[1].read_text("utf-8"), 390, tmp_path) == []


@needs_chromium
def test_on_a4_every_column_and_closed_section_is_printed(awkward, tmp_path):
    page = Page(awkward[1])
    as_printed = page.source.replace("@media print", "@media all")
    assert cut_off(as_printed, 703, tmp_path, may_scroll=False) == []  # 186 mm, between the margins
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}", awkward[1].as_uri())
    pages = PdfReader(tmp_path / "report.pdf").pages
    assert round(pages[0].mediabox.width) == 595
    printed = "".join("".join(each.extract_text() for each in pages).casefold().split())
    assert "<details>" in page.source
    assert printed.count("usersshift") == page.text.count("users shift")
    assert printed.count("loglossece") == page.text.count("log loss ECE")


def test_grades_follow_the_interval_and_say_what_the_model_is_fit_for():
    def finding_at(strength):
        run = fit(planted("items", users=900, sessions=2, strength=strength), test_size=0.5).run
        return finding(run, run.predictor.targets[0])

    weak, strong = finding_at(0.15), finding_at(0.7)
    assert (weak.grade, strong.grade) == ("unsure", "strong")
    assert "Fit for labelling single users" not in weak.use
    assert "Fit for labelling single users" in strong.use
    assert int(re.search(r"commonest class gets (\d+)%", weak.meaning)[1]) >= 50


def test_the_thresholds_are_those_of_predict():
    model = fit(planted("items", users=400, sessions=2, strength=0.4), test_size=0.5)
    table, labels = by_confidence(model), model.run.data.labels.group
    assert len(table) > 2
    for row in table.itertuples():
        kept = model.predict(min_confidence=row.min_confidence).query("not learned_from").dropna()
        assert (row.users, row.accuracy) == (len(kept), np.mean(kept.group == labels[kept.user_id].to_numpy()))


def test_a_tiny_group_does_not_hide_a_gap_between_large_ones():
    groups = np.repeat(np.arange(8), [100, 100, 5, 5, 5, 5, 5, 5])
    right = np.concatenate([np.arange(100) < 53, np.arange(100) < 84, np.arange(30) % 3 > 0])
    gap = clearest_gap(right[:, None], groups, groups * 0)
    assert (gap.highest, gap.lowest, gap.size) == (1, 0, pytest.approx(0.31))
    assert gap.by_chance < gap.size


@pytest.mark.parametrize("name", ["majority", "svm", "ridge-stack", "gat", "hgat", "calendar-attn", "auto"])
def test_every_model_has_a_report(tables, name, tmp_path):
    model = fit(tables, name)
    page = Page(model.report(tmp_path / "report.html"))
    assert model.run.verdicts()[0].removeprefix("group: ") in page.text
    assert ("Learning curves" in page.figures) == bool(model.run.history)
    assert ("What drives" in page.text) == ("Map of users" in page.text) == (name != "majority")


def test_a_number_from_bare_events_without_a_test_split(tables, tmp_path):
    bare = {"events": tables["events"][["user_id", "item_id"]], "users": tables["users"]}
    page = Page(fit(bare, targets=["spend"], test_size=0).report(tmp_path / "report.html", ["group"]))
    assert "No test users were kept" in page.text
    assert "Mean absolute error gap" in page.text
    assert "Predicted against true: spend" in page.figures
    assert not any("hour" in figure for figure in page.figures)
    assert not re.search(r"\bnan\b", page.text)


def test_fifty_classes_of_which_some_are_not_held_out(tmp_path):
    tables = planted("items", users=300, sessions=3)
    tables["users"]["group"] = [f"segment {n % 50}" for n in range(300)]
    model = fit(tables)
    assert len(np.unique(model.run.assessment.values)) < 50
    page = Page(model.report(tmp_path / "report.html"))
    assert "12 of the 50 classes" in page.text
    assert not re.search(r"\bnan\b", page.text)


def test_targets_that_cannot_be_scored_and_many_targets(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_ILLUSTRATED_TARGETS", 2)
    users, held_out = tables["users"], fit(tables, "majority").run.assessment.users
    users = users.assign(unseen=users.group.drop(held_out), lonely=users.group.drop(held_out[1:]))
    model = fit(tables | {"users": users}, targets=["unseen", "lonely", "group"])
    page = Page(model.report(tmp_path / "report.html", ["unseen"]))
    for text in ("Not scored", "Too few held-out users to tell", "Only the first targets"):
        assert text in page.text
    assert "ROC curve: group" not in page.figures


def test_it_warns_when_there_is_no_signal_and_the_unlabelled_are_less_active(tmp_path):
    tables = planted("none", users=200, sessions=4)
    events, users = tables["events"], tables["users"][:150]
    events = events[events.user_id.isin(users.user_id) | (events.groupby("user_id").cumcount() < 3)]
    model = fit({"events": events, "users": users})
    page = Page(model.report(tmp_path / "report.html"))
    levels = by_activity(model)
    assert levels.events.tolist() == ["1–11", "12+"]
    assert (levels.users[0], levels.unlabelled_share[0]) == (0, 1)
    assert "beats guessing" not in page.text.casefold()
    assert "The 50 users with no group label are less active" in page.text
    assert "a median of 3 events against 12" in page.text


def test_mistakes_get_a_clear_error_and_write_nothing(awkward, tables, tmp_path):
    model, path = awkward[0], tmp_path / "report.html"
    for arguments, message in [
        ((tmp_path / "events.csv",), r"must end in \.html"),
        ((path, ["twon"]), "Did you mean 'town'"),
        ((path, ["user_id"]), "There is no label column 'user_id'"),
        ((path, ["region"], tables["users"]), "region"),
        ((path, [], tables["users"]), "--group-by"),
    ]:
        with pytest.raises(InputError, match=message):
            model.report(*arguments)
    assert not list(tmp_path.iterdir())
