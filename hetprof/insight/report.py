"""One self-contained HTML page on a run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from hetprof.errors import InputError
from hetprof.files import replacing
from hetprof.insight import drivers, groups, plots
from hetprof.insight.findings import cautions, figure, finding
from hetprof.insight.layout import layout
from hetprof.insight.plots.inputs import draw_rhythm
from hetprof.insight.runs import class_names
from hetprof.insight.thresholds import by_confidence
from hetprof.run import Run
from hetprof.tables import Source
from hetprof.tables.rejections import rejection_lines
from hetprof.training.metrics import headline
from hetprof.training.summary import number_style
from hetprof.training.targets import Target

_ILLUSTRATED_TARGETS = 6
_DESCRIBED_CLASSES = 12
"""Beyond these, figures would make the page slow to write and to open."""


def write_report(run: Run, path: Path, group_by: Sequence[str] = (), users: Source | None = None) -> Path:
    """Write the page, whole or not at all."""
    group_by = [group_by] if isinstance(group_by, str) else group_by
    if path.suffix.lower() != ".html" or path.is_dir():
        raise InputError(f"The report is one HTML file, so its name must end in .html. {path} will not do.")
    if users is not None and not run.has_labels:
        run = replace(run, origin=replace(run.origin, users=users))
    elif users is not None and not group_by:
        raise InputError("The report reads a users table only for its groups. Name a column with --group-by.")
    if len(run.scored) and not len(run.assessment.users):
        raise InputError("This prepared data has none of the run's held-out users. Give that of its fit with --data.")
    page = _render(run, groups.group_columns(run, group_by, users))
    try:
        with replacing(path) as file:
            file.write(page.encode())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    return path


def _render(run: Run, columns: list[pd.Series]) -> str:
    environment = Environment(
        loader=PackageLoader("hetprof.insight"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    keys = count()
    environment.filters |= {"figure": figure, "svg": lambda chart, text: chart.inline_svg(text, str(next(keys)))}
    environment.globals["number_style"] = number_style
    environment.tests["known"] = pd.notna
    targets = run.predictor.targets
    return environment.get_template("report.html").render(
        model=run.recipe.model,
        split=run.split,
        held_out=len(run.assessment.users),
        targets=[_target(run, target, columns, n < _ILLUSTRATED_TARGETS) for n, target in enumerate(targets)],
        cautions=cautions(run),
        shrinkage=drivers.SHRINKAGE,
        sampled=len(drivers.driver_sample(run).users),
        learning_curves=plots.learning_curves(run) if run.history else None,
        card=_model_card(run),
    )


def _target(run: Run, target: Target, columns: list[pd.Series], illustrated: bool) -> dict[str, Any]:
    scores = run.metrics[run.metrics.target == target.name]
    groupings = {} if scores.empty else {c.name: groups.Grouping(run, target.name, c) for c in columns}
    return {
        "name": target.name,
        "classes": len(target.classes),
        "metric": headline(target),
        "finding": finding(run, target),
        "scores": scores.to_dict("records"),
        "shares": _shares(run, target),
        "thresholds": by_confidence(run, target.name).to_dict("records") if target.classes and len(scores) else [],
        "groupings": [
            {"column": name, "scores": own.scores().to_dict("records"), "gaps": own.gaps().to_dict("records")}
            for name, own in groupings.items()
        ],
        "illustrated": illustrated,
        "charts": _charts(run, target) if illustrated and not scores.empty else {},
        "labels": _labels(run, target) if illustrated else [],
        "maps": _maps(run, target) if illustrated else {},
    }


def _shares(run: Run, target: Target) -> list[dict[str, Any]]:
    """Of the commonest classes, in reading order."""
    table = run.class_metrics[run.class_metrics.target == target.name].reset_index(drop=True)
    if table.empty:
        return []
    shown = table.nlargest(_DESCRIBED_CLASSES, "users").index
    return [dict(table.loc[number], label=name) for number, name in class_names(run, target).items() if number in shown]


def _charts(run: Run, target: Target) -> dict[str, Any]:
    chosen = [plots.confusion, plots.roc, plots.precision_recall, plots.reliability, plots.coverage]
    drawn = [*(chosen if target.classes else [plots.predicted_vs_true]), plots.activity]
    return {plot.__name__: plot(run, target.name) for plot in drawn}


def _maps(run: Run, target: Target) -> dict[str, Any]:
    available = {plots.embedding_map: "user" in layout(run).points, plots.pattern_maps: bool(layout(run).patterns)}
    return {plot.__name__: plot(run, target.name) for plot, possible in available.items() if possible}


def _labels(run: Run, target: Target) -> list[dict[str, Any]]:
    """What goes with each of the commonest classes, or with higher and lower numbers."""
    table = drivers.drivers(run, target.name)
    table["size"] = table["shift"].abs() / table["shift"].abs().groupby(table.label).transform("max")
    if target.classes:
        names = class_names(run, target)
        commonest = np.argsort(np.negative(target.prior), kind="stable")
        table = table[table.label.isin([names[c] for c in commonest[:_DESCRIBED_CLASSES]])]
    rhythms = drivers.rhythm(run, target.name) if drivers.has_rhythm(run) else pd.DataFrame()
    return [
        {
            "name": label,
            "leading": _leading(rows),
            "kinds": {kind: own.to_dict("records") for kind, own in rows.groupby("kind", sort=False)},
            "rhythm": draw_rhythm(rhythms.loc[label], bool(target.classes)) if label in rhythms.index else None,
        }
        for label, rows in table.groupby("label", sort=False)
    ]


def _leading(rows: pd.DataFrame) -> list[str]:
    """The strongest thing of each of the three strongest kinds."""
    best = rows.sort_values("size", ascending=False, kind="stable").drop_duplicates("kind").head(3)
    return [f"{row.kind} {row.title or row.value}" for row in best.itertuples()]


def _model_card(run: Run) -> dict[str, Any]:
    behaviour = run.behaviour
    data: dict[str, Any] = {name: f"{number:,}" for name, number in run.data.counts().items()}
    if len(times := behaviour.log.session_time[behaviour.timed_sessions.sources]):
        data["period"] = " to ".join(np.datetime_as_string([times.min(), times.max()], "D"))
    data["users learned from"] = f"{len(run.learned) + run.forgotten:,}"
    data[f"{run.split} users"] = f"{len(run.assessment.users):,}"
    forgotten = [f"Users who have been forgotten since, but whose labels shaped the weights: {run.forgotten:,}."]
    forgotten = forgotten if run.forgotten else []
    recipe = run.recipe.model_dump(include={"model", "preset", "seed", "test_size", "balanced"})
    recipe |= run.recipe.model_dump(include={"group", "split", "test_from"}, exclude_none=True)
    return {
        "data": data,
        "settings": recipe | run.predictor.model.settings.model_dump(),
        "versions": run.versions,
        "notes": run.notes.splitlines() + forgotten,
        "rejected": rejection_lines(run.data.rejected),
    }
