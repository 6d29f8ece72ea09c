"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetprof.cli.modules import import_modules


def _table(help_text: str) -> object:
    return Option(metavar="FILE", help=f"{help_text} A file, glob, folder or .sql query; repeatable.")


Events = Annotated[list[str] | None, _table("user_id, item_id, and optionally timestamp and more.")]
Users = Annotated[list[str] | None, _table("user_id and label columns.")]
Items = Annotated[list[str] | None, _table("item_id, title and attribute columns.")]
Locations = Annotated[list[str] | None, _table("location_id, country, region, city, coordinates, timezone.")]
Links = Annotated[list[str] | None, _table("user_id, other_user_id.")]
Map = Annotated[list[str] | None, Option("--map", metavar="STANDARD=YOURS", help="Your name for a column; repeatable.")]
Labels = Annotated[
    list[str] | None, Option("--label", metavar="COL", help="A label column; repeatable. [default: all]")
]
Missing = Annotated[list[str] | None, Option(metavar="TEXT", help="A value that means no label; repeatable.")]
Keep = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="A value such as NA or unknown that is a real label or id; repeatable."),
]
TimeFormat = Annotated[
    str | None, Option(help="strptime codes such as %d/%m/%Y; unix, unix-ms, excel, days, hours or seconds.")
]
Encoding = Annotated[str | None, Option(help="Of the text files that are not UTF-8. [default: a guess]")]
Decimal = Annotated[str | None, Option(help="The decimal mark, '.' or ',', where a column is ambiguous.")]

DataFolder = Annotated[Path | None, Argument(metavar="[DATA]", help="Prepared data. [default: hetprof-data]")]
RunFolder = Annotated[Path | None, Argument(metavar="[RUN]", help="A run. [default: the latest in hetprof-runs]")]
Data = Annotated[Path | None, Option(help="Prepared data, in place of --events. [default: the run's own users]")]

Targets = Annotated[
    list[str] | None,
    Option(
        "--target",
        metavar="COL",
        help="A label column, or COL:classes, COL:ordered or COL:regression; repeatable. [default: all]",
    ),
]
Group = Annotated[
    str | None, Option(metavar="COL", help="A users column, such as a household, whose members stay on one side.")
]
Split = Annotated[str | None, Option(metavar="COL", help="A users column that says train, validation or test.")]
TestFrom = Annotated[
    str | None,
    Option(metavar="DATE", help="Test on users first seen from then on, and hide later events from training."),
]
Preset = Annotated[str | None, Option(help="paper: the model as published.")]
Epochs = Annotated[int | None, Option(help="The most epochs; training stops earlier when it stops improving.")]
Seed = Annotated[int | None, Option(help="Picks the splits and all randomness. [default: 0]")]
Device = Annotated[str | None, Option(help="auto, cpu or cuda. [default: auto]")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Options and settings, as YAML, JSON or TOML.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model setting; repeatable.")]
Modules = Annotated[
    list[str] | None,
    Option(
        "--module",
        metavar="NAME",
        callback=import_modules,
        help="A module or .py file that registers a model or time unit of your own; repeatable.",
    ),
]
AsOf = Annotated[
    str | None,
    Option(metavar="DATE", help="Leave later events out, and count recency back from then. [default: the last event]"),
]
UserFeatures = Annotated[list[str] | None, _table("user_id and the user features that the run reads.")]
