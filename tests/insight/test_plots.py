import os
import subprocess
import sys

import numpy as np
import pytest

import hetprof
from hetprof import InputError, plots
from hetprof.datasets import planted

PNG = b"\x89PNG"
INCOMES = {"low": "Under $25,000", "middle": "$25,000 - $49,999", "high": "$100,000+"}


@pytest.fixture(scope="module")
def data():
    tables = planted("items", users=200, sessions=4, strength=0.4)
    users = tables["users"]
    tables["users"] = users.assign(tier=users.tier.map(INCOMES), group=users.group.map({"a": "_a", "b": "b"}))
    return hetprof.prepare(**tables, word_dimensions=8)


@pytest.fixture(scope="module")
def model(data):
    return hetprof.Profiler("calendar", epochs=2, test_size=0.4).fit(data)


@pytest.fixture(scope="module")
def held_out(model, data):
    predictions = model.predict().set_index("user_id").iloc[model.run.assessment.users]
    return predictions, data.labels.loc[predictions.index]


def line(figure, label):
    return next(line for line in figure.axes[0].lines if line.get_label().startswith(label))


@pytest.mark.parametrize("name", plots.__all__)
def test_each_plot_shows_in_jupyter(model, name):
    arguments = {"predicted_vs_true": (model, "spend"), "group_scores": (model, "tier")}.get(name, (model,))
    figure = getattr(plots, name)(*((model.explain("u0001"),) if name == "explanation" else arguments))
    assert figure.axes[0].has_data()
    assert figure._repr_png_().startswith(PNG)


def test_the_confusion_matrix_counts_users_with_ranges_in_rising_order(model, held_out):
    predictions, labels = held_out
    axes = plots.confusion(model, "tier").axes[0]
    order = list(INCOMES.values())
    assert [tick.get_text() for tick in axes.get_yticklabels()] == order
    assert len(axes.texts) == 9
    for cell in axes.texts:
        column, row = cell.get_position()
        assert int(cell.get_text()) == ((labels.tier == order[row]) & (predictions.tier == order[column])).sum()


@pytest.mark.parametrize("target", ["group", "tier"])
@pytest.mark.parametrize(("plot", "metric"), [("roc", "auc"), ("precision_recall", "pr_auc")])
def test_the_area_under_a_curve_is_the_reported_score(model, target, plot, metric):
    figure = getattr(plots, plot)(model, target)
    for name in ("calendar", "linear"):
        x, y = line(figure, name).get_data()
        score = model.metrics_.set_index(["target", "model"])[metric][target, name]
        assert np.trapezoid(y, x) == pytest.approx(score, abs=0.01)


def test_coverage_matches_min_confidence(model, held_out):
    predictions, labels = held_out
    threshold = np.median(predictions.filter(like="group_proba").max(axis=1))
    sure = model.predict(min_confidence=threshold).set_index("user_id").group[labels.index].dropna()
    expected = np.mean(sure == labels.group[sure.index])
    assert np.interp(len(sure) / len(labels), *line(plots.coverage(model), "calendar").get_data()) == pytest.approx(
        expected
    )


def test_reliability_averages_to_the_confidence_and_the_accuracy(model, held_out):
    predictions, labels = held_out
    stated, observed = line(plots.reliability(model), "calendar").get_data()
    assert stated.mean() == pytest.approx(predictions.filter(like="group_proba").max(axis=1).mean(), abs=0.02)
    assert observed.mean() == pytest.approx(np.mean(predictions.group == labels.group), abs=0.02)


def test_there_is_a_map_of_each_calendar_pattern(model):
    titles = [axes.get_title("left") for axes in plots.pattern_maps(model).axes]
    assert titles == ["hourly", "weekly", "weekday", "spatial"]


def test_dollars_and_underscores_stay_text(model):
    assert ">$25,000 - $49,999</text>" in plots.confusion(model, "tier").inline_svg("", "key")
    assert ">_a</text>" in plots.embedding_map(model, "group").inline_svg("", "key")


def test_mistakes_get_a_clear_error(model, data):
    guesser = hetprof.Profiler("majority").fit(data)
    for call, message in [
        (lambda: plots.roc(model, "gruop"), "Did you mean 'group'"),
        (lambda: plots.roc(model, "spend"), "predicted_vs_true"),
        (lambda: plots.predicted_vs_true(model, "group"), "confusion"),
        (lambda: plots.drivers(model, "group", "c"), "The choices are: _a, b"),
        (lambda: plots.roc(data), "A fitted Profiler"),
        (lambda: plots.explanation(model), "Profiler.explain"),
        (lambda: plots.learning_curves(guesser), "not trained in epochs"),
        (lambda: plots.embedding_map(guesser), "same embedding"),
        (lambda: plots.pattern_maps(guesser), "no calendar patterns"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_plotting_leaves_the_users_matplotlibrc_environment_and_style_alone(tmp_path):
    (config := tmp_path / "matplotlib").mkdir()
    (config / "matplotlibrc").write_text("font.size: 23")
    script = """
import os, sys
from hetprof.insight.plots.style import card, styled
import matplotlib
styled(card)("title")[0]._repr_png_()
assert matplotlib.rcParams["font.size"] == 23
assert "MPLCONFIGDIR" not in os.environ and "matplotlib.pyplot" not in sys.modules
"""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MPL")}
    subprocess.run([sys.executable, "-c", script], env=environment | {"XDG_CONFIG_HOME": str(tmp_path)}, check=True)
