"""The commands that use a run."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from hetprof.cli import options as o
from hetprof.errors import InputError
from hetprof.messages import logger

if TYPE_CHECKING:
    from pandas import DataFrame

    from hetprof.fitted import FittedModel

_OUT_HELP = "The format follows the extension: csv, tsv, parquet, jsonl or xlsx."


class _Tables(NamedTuple):
    """The files of a request."""

    events: list[str] | None
    items: list[str] | None
    locations: list[str] | None
    links: list[str] | None
    users: list[str] | None


def predict(
    run: o.RunFolder = None,
    data: o.Data = None,
    events: o.Events = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    users: o.UserFeatures = None,
    as_of: o.AsOf = None,
    mapping: o.Map = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    min_confidence: Annotated[float, Option(min=0, max=1, help="Leave less likely labels empty.")] = 0.0,
    device: o.Device = None,
    modules: o.Modules = None,
    out: Annotated[Path, Option(metavar="FILE", help=_OUT_HELP)] = Path("predictions.csv"),
) -> None:
    """Write labels and probabilities, a row per user.

    Example: hetprof predict --events new.csv --min-confidence 0.8 --out new-predictions.csv
    """
    tables = _Tables(events, items, locations, links, users)
    model, inputs = _open(run, device, data, tables, _spelling(mapping, time_format, encoding, decimal, as_of), out)
    _write(model, model.predict_chunks(min_confidence=min_confidence, **inputs), out)


def embed(
    run: o.RunFolder = None,
    data: o.Data = None,
    events: o.Events = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    users: o.UserFeatures = None,
    as_of: o.AsOf = None,
    mapping: o.Map = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    patterns: Annotated[bool, Option("--patterns", help="Add each calendar pattern's columns.")] = False,
    device: o.Device = None,
    modules: o.Modules = None,
    out: Annotated[Path, Option(metavar="FILE", help=_OUT_HELP)] = Path("embeddings.parquet"),
) -> None:
    """Write a vector for each user.

    Example: hetprof embed --patterns --out vectors.parquet
    """
    tables = _Tables(events, items, locations, links, users)
    model, inputs = _open(run, device, data, tables, _spelling(mapping, time_format, encoding, decimal, as_of), out)
    _write(model, model.embed_chunks(patterns=patterns, **inputs), out)


def evaluate(
    run: o.RunFolder = None,
    data: o.Data = None,
    events: o.Events = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    users: o.Users = None,
    as_of: o.AsOf = None,
    mapping: o.Map = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    all_users: Annotated[
        bool, Option("--all-users", help="Score the users that it learned from too, for labels that change with time.")
    ] = False,
    device: o.Device = None,
    modules: o.Modules = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write every metric to this table.")] = None,
) -> None:
    """Score a run on labelled users that it did not learn from.

    Example: hetprof evaluate --events new.csv --users new-labels.csv
    """
    tables = _Tables(events, items, locations, links, users)
    model, inputs = _open(run, device, data, tables, _spelling(mapping, time_format, encoding, decimal, as_of), out)
    from hetprof.tables import write_table
    from hetprof.training.class_scores import class_table
    from hetprof.training.metrics import score_table
    from hetprof.training.summary import format_scores

    assessment = model.assess(all_users=all_users, **inputs)
    table = score_table(assessment.evaluations())
    who = "labelled" if all_users else "held-out" if assessment.split == "test" else assessment.split
    print(format_scores(table, who, model.run.recipe.model, class_table(assessment.evaluations())))
    if out:
        write_table([table], out)


def shares(
    run: o.RunFolder = None,
    group_by: Annotated[str | None, Option(metavar="COL", help="A users column, for the shares of each value.")] = None,
    data: o.Data = None,
    events: o.Events = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    users: Annotated[
        list[str] | None, Option(metavar="FILE", help="A users table with the --group-by column, or user features.")
    ] = None,
    as_of: o.AsOf = None,
    mapping: o.Map = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    device: o.Device = None,
    modules: o.Modules = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the shares to this table.")] = None,
) -> None:
    """Estimate each class's share of the users, with an interval.

    Example: hetprof shares --group-by region
    """
    tables = _Tables(events, items, locations, links, users)
    model, inputs = _open(run, device, data, tables, _spelling(mapping, time_format, encoding, decimal, as_of), out)
    from hetprof.shares import format_shares
    from hetprof.tables import write_table

    table = model.shares(group_by=group_by, **inputs)
    print(format_shares(table))
    if out:
        write_table([table], out)


def explain(
    user: Annotated[str, Option(metavar="ID", help="A user of the run, of --data or of --events.")],
    run: o.RunFolder = None,
    data: o.Data = None,
    events: o.Events = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    users: o.UserFeatures = None,
    as_of: o.AsOf = None,
    mapping: o.Map = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    top: Annotated[int, Option(min=1, help="Inputs shown per target.")] = 10,
    device: o.Device = None,
    modules: o.Modules = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the explanation to this table.")] = None,
) -> None:
    """Show what moved one user's predictions.

    Example: hetprof explain --user 17
    """
    tables = _Tables(events, items, locations, links, users)
    model, inputs = _open(run, device, data, tables, _spelling(mapping, time_format, encoding, decimal, as_of), out)
    from hetprof.insight.explain import format_explanation
    from hetprof.tables import write_table

    table = model.explain(user, top=top, **inputs)
    print(format_explanation(table))
    if out:
        write_table([table], out)


def report(
    run: o.RunFolder = None,
    group_by: Annotated[
        list[str] | None, Option(metavar="COL", help="Show errors and fairness gaps by this column; repeatable.")
    ] = None,
    users: Annotated[
        list[str] | None, Option(metavar="FILE", help="A users table with --group-by columns, or the fit's labels.")
    ] = None,
    data: Annotated[Path | None, Option(help="The fit's prepared data, if it has moved.")] = None,
    modules: o.Modules = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: report.html in the run]")] = None,
) -> None:
    """Write one self-contained HTML page on a run.

    Example: hetprof report --group-by region
    """
    import hetprof
    from hetprof.cli import folders, outputs

    run = folders.run_folder(run)
    if out:
        outputs.check_outside_stores(out)
    path = hetprof.load(run, data=data).report(out or run / "report.html", group_by or (), users or None)
    logger.info(f"Wrote {path}.")


def _spelling(
    mapping: list[str] | None, time_format: str | None, encoding: str | None, decimal: str | None, as_of: str | None
) -> dict[str, Any]:
    """The options that say how to read the request's tables."""
    from hetprof.assignments import pairs
    from hetprof.cli.config import given

    columns = pairs(mapping, "--map") or None
    return given(map=columns, time_format=time_format, encoding=encoding, decimal=decimal, as_of=as_of)


def _open(
    run: Path | None, device: str | None, data: Path | None, tables: _Tables, spelling: dict[str, Any], out: Path | None
) -> tuple["FittedModel", dict[str, Any]]:
    """The run, and the arguments that name the request's input."""
    from hetprof.cli import folders, outputs
    from hetprof.cli.config import given
    from hetprof.fitted import FittedModel, open_run
    from hetprof.prepared import Dataset

    if data and tables.events:
        raise InputError("Give --data or --events, not both.")
    model = FittedModel(open_run(folders.run_folder(run)), device or "auto")
    prepared = Dataset.load(data) if data else None
    if out:
        read_earlier = [model.run.origin.sources, prepared.sources if prepared else []]
        outputs.check_table_output(out, model.run.schema, read_earlier, tables)
    inputs = given(**tables._asdict())
    events = inputs.pop("events", None)
    return model, inputs | spelling | {"data": prepared or events}


def _write(model: "FittedModel", chunks: Iterator["DataFrame"], out: Path) -> None:
    from hetprof.tables import write_table
    from hetprof.training import distributed

    with distributed.process_group(model.device):
        if distributed.rank() == 0:
            write_table(chunks, out)
        else:
            deque(chunks, 0)
        logger.info(f"Wrote {out}.")
