"""The commands that make data and runs."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hetprof.cli import options as o
from hetprof.errors import InputError
from hetprof.files import as_path
from hetprof.messages import logger

if TYPE_CHECKING:
    from hetprof import Dataset, Profiler


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where everything goes.")] = Path("hetprof-demo"),
) -> None:
    """Prepare the example, fit, predict and write the report.

    Example: hetprof demo --out demo
    """
    import hetprof
    from hetprof import storage
    from hetprof.cli import folders
    from hetprof.tables import write_table

    out = as_path(out)
    example = out / "example-data"
    if out.is_file() or (out.exists() and any(out.iterdir()) and not (example / storage.MANIFEST).exists()):
        raise InputError(f"{out} exists and hetprof demo did not write it. Choose another --out.")
    with storage.writing(example, "data", overwrite=True):
        data = hetprof.prepare()
        data.save(example)
    profiler = hetprof.Profiler()
    run = folders.folder_for_fit(None, profiler.model, resume=False, runs=out / folders.RUNS)
    _fit_into(run, profiler, data, resume=False, overwrite=False)
    write_table(profiler.predict_chunks(), run / "predictions.csv")
    logger.info(f"Wrote {run / 'predictions.csv'}.\nOpen the report: {profiler.report(run / 'report.html')}")


def prepare(
    events: o.Events = None,
    users: o.Users = None,
    items: o.Items = None,
    locations: o.Locations = None,
    links: o.Links = None,
    mapping: o.Map = None,
    labels: o.Labels = None,
    attribute: Annotated[
        list[str] | None, Option(metavar="COL", help="An item column, or COL:number; repeatable. [default: all]")
    ] = None,
    event_feature: Annotated[
        list[str] | None,
        Option(metavar="COL", help="An events column that models read, such as an amount; repeatable."),
    ] = None,
    user_feature: Annotated[
        list[str] | None, Option(metavar="COL", help="A users column that models read, such as a region; repeatable.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="A column to leave unread; repeatable.")] = None,
    as_of: o.AsOf = None,
    missing: o.Missing = None,
    keep: o.Keep = None,
    timezone: Annotated[str | None, Option(metavar="TZ", help="The users' zone, for times that are instants.")] = None,
    source_timezone: Annotated[str | None, Option(metavar="TZ", help="The zone of times written without one.")] = None,
    session_gap: Annotated[str | None, Option(help="A longer pause starts a session. [default: 30m]")] = None,
    time_format: o.TimeFormat = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    append: Annotated[bool, Option("--append", help="Add these files to the prepared data at --out.")] = False,
    config: o.Config = None,
    out: Annotated[Path, Option(metavar="DATA", help="The folder to write.")] = Path("hetprof-data"),
) -> None:
    """Read the tables and build the graph. With no input, use the example.

    Example: hetprof prepare --events log.csv --users labels.csv --map user_id=CUSTOMER_ID
    """
    import hetprof
    from hetprof import storage
    from hetprof.assignments import pairs
    from hetprof.cli import outputs
    from hetprof.cli.config import given, read_config

    options = read_config(config, "prepare") | given(
        events=events,
        users=users,
        items=items,
        locations=locations,
        links=links,
        labels=labels,
        attributes=attribute,
        event_features=event_feature,
        user_features=user_feature,
        ignore=ignore,
        as_of=as_of,
        missing=missing,
        keep=keep,
        timezone=timezone,
        source_timezone=source_timezone,
        session_gap=session_gap,
        time_format=time_format,
        encoding=encoding,
        decimal=decimal,
    )
    if mapping:
        options["map"] = dict(options.get("map", {})) | pairs(mapping, "--map")
    out = as_path(out)
    if options.pop("append", False) or append:
        hetprof.append(out, **options)
        return
    storage.claim(out, "data", overwrite=True)
    data = hetprof.prepare(**options)
    with storage.writing(out, "data", overwrite=True):
        if options.get("events") is None:
            outputs.check_holds_no_other_data(out, data)
        data.save(out)
    logger.info(f"Wrote {out}.")


def fit(
    data: o.DataFolder = None,
    model: Annotated[
        str | None,
        Option(
            help="auto, hgat, hgcn, calendar, calendar-attn, ridge-stack, trees, linear, svm, gat, gcn, rgcn, hgt, "
            "sr-gnn, majority, or one from --module."
        ),
    ] = None,
    preset: o.Preset = None,
    targets: o.Targets = None,
    users: o.Users = None,
    mapping: o.Map = None,
    labels: o.Labels = None,
    missing: o.Missing = None,
    keep: o.Keep = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    epochs: o.Epochs = None,
    test_size: Annotated[
        float | None,
        Option(help="The share of labelled users to test on. [default: 0.125, or cross-validation if that is too few]"),
    ] = None,
    group: o.Group = None,
    split: o.Split = None,
    test_from: o.TestFrom = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Choose labels for macro-F1; probabilities stay true.")
    ] = False,
    seed: o.Seed = None,
    device: o.Device = None,
    modules: o.Modules = None,
    config: o.Config = None,
    assignments: o.Assignments = None,
    out: Annotated[Path | None, Option(metavar="RUN", help="[default: a new folder in hetprof-runs]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run at --out.")] = False,
    with_data: Annotated[
        bool, Option("--with-data", help="Store the users' ids, events and labels inside the run.")
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Continue this same command after it was stopped.")] = False,
) -> None:
    """Train a model, and score it beside the baselines.

    Example: hetprof fit --model hgat --target gender --set width=32
    """
    from hetprof import Profiler
    from hetprof.cli import folders
    from hetprof.cli.config import fit_parameters
    from hetprof.training import distributed

    flags = {"model": model, "preset": preset, "targets": targets, "epochs": epochs, "test_size": test_size}
    flags |= {"group": group, "split": split, "test_from": test_from}
    profiler = Profiler(
        **fit_parameters(config, assignments, **flags, seed=seed, device=device, balanced=balanced or None)
    )
    recipe = profiler.recipe()
    prepared = _labelled(
        data, users, mapping, labels=labels, missing=missing, keep=keep, encoding=encoding, decimal=decimal
    )
    with distributed.process_group(recipe.device):
        run = distributed.from_first_rank(lambda: folders.folder_for_fit(out, recipe.model, resume=resume))
        if resume and not overwrite and distributed.from_first_rank(lambda: folders.is_complete(run)):
            logger.info(f"{run} is finished already, so there is nothing to resume.")
            return
        _fit_into(run, profiler, prepared, resume=resume, overwrite=overwrite, with_data=with_data)


def _labelled(data: Path | None, users: list[str] | None, mapping: list[str] | None, **spelling: Any) -> "Dataset":
    from hetprof import Dataset
    from hetprof.assignments import pairs
    from hetprof.cli import folders
    from hetprof.cli.config import given

    spelling = given(map=pairs(mapping, "--map") or None, **spelling)
    return Dataset.load(folders.data_folder(data)).with_labels(users or None, **spelling)


def _fit_into(
    run: Path, profiler: "Profiler", data: "Dataset", *, resume: bool, overwrite: bool, with_data: bool = False
) -> None:
    from hetprof import storage
    from hetprof.cli import folders
    from hetprof.training import distributed
    from hetprof.training.summary import format_scores

    writes = distributed.rank() == 0
    with folders.fitting_into(run, resume=resume, overwrite=overwrite) if writes else nullcontext():
        try:
            profiler.fit(data, checkpoints=run / storage.CHECKPOINTS)
        except KeyboardInterrupt:
            logger.info("Stopped. To continue, repeat the command with --resume.")
            raise
        profiler.save(run, overwrite=True, with_data=with_data)
    if writes:
        print(format_scores(profiler.metrics_, profiler.run.split, by_class=profiler.class_metrics_))
    logger.info(f"Wrote {run}.")


def compare(
    data: o.DataFolder = None,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="Such as hgat:width=16; repeatable. [default: hgat, calendar, auto]"),
    ] = None,
    preset: o.Preset = None,
    targets: o.Targets = None,
    users: o.Users = None,
    mapping: o.Map = None,
    labels: o.Labels = None,
    missing: o.Missing = None,
    keep: o.Keep = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    folds: Annotated[int, Option(help="Of the cross-validation.")] = 5,
    group: o.Group = None,
    split: o.Split = None,
    test_from: o.TestFrom = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    device: o.Device = None,
    modules: o.Modules = None,
    config: o.Config = None,
    assignments: o.Assignments = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write every metric to this table.")] = None,
) -> None:
    """Cross-validate models on the same folds, beside the baselines.

    Example: hetprof compare --model hgat --model hgat:width=16 --model calendar:paper
    """
    import hetprof
    from hetprof.cli import outputs
    from hetprof.cli.config import fit_parameters
    from hetprof.tables import write_table
    from hetprof.training.summary import format_scores

    flags = {"preset": preset, "targets": targets, "epochs": epochs, "seed": seed, "device": device}
    parameters = fit_parameters(config, assignments, **flags, group=group, split=split, test_from=test_from)
    named = parameters.pop("model", None)
    prepared = _labelled(
        data, users, mapping, labels=labels, missing=missing, keep=keep, encoding=encoding, decimal=decimal
    )
    if out:
        outputs.check_table_output(out, prepared.schema, [prepared.sources])
    table = hetprof.compare(prepared, models or (named and [named]), folds=folds, **parameters)
    is_split = parameters.get("split") or parameters.get("test_from")
    print(format_scores(table, "test" if is_split else "cross-validated"))
    if out:
        write_table([table], out)
