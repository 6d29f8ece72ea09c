"""Properties of the parsers, and of writing and reading. FUZZ_EXAMPLES=100000 makes a long, unseeded search of it."""

import os
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hetprof import InputError
from hetprof.messages import collected
from hetprof.tables import Schema, read_tables, write_table
from hetprof.tables.numbers import as_codes, as_numbers
from hetprof.tables.values import TEXT

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
quick = settings(
    max_examples=EXAMPLES or 60,
    derandomize=not EXAMPLES,
    deadline=5_000 if EXAMPLES else None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

PIECES = [
    *"0123456789" * 3,
    *" .,-+/:()[]%$€eETZ−\u00a0",
    "2024",
    "13",
    "Mar",
    "Wed",
    "PM",
    "EST",
    "GMT",
    "9" * 20,
    "٣",
    "１",
]
NEARLY_VALID = st.lists(st.sampled_from(PIECES), max_size=24).map("".join)
CELLS = st.lists(st.none() | NEARLY_VALID | st.text(max_size=12), min_size=1, max_size=5)
FORMATS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]
FORMATS += ["[%d/%b/%Y:%H:%M:%S %z]", "%a, %d %b %Y %H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y", "%Y%m%d%H%M%S"]


def times_of(cells, **options):
    events = pa.table({"user_id": [f"u{n}" for n in range(len(cells))], "item_id": ["a"] * len(cells)})
    with collected():
        return read_tables(events.append_column("timestamp", cells), schema=Schema(**options)).log.session_time


@quick
@given(
    st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1, max_size=5),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(["{}", "${}", "{} €"]),
    st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
)
def test_a_number_is_read_as_it_was_written(numbers, marks, currency, minus):
    def written(number: Decimal):
        text = currency.format(f"{abs(number):,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}))
        return minus.format(text) if number < 0 else text

    assert as_numbers(pa.array(map(written, numbers), TEXT), None, "here").tolist() == list(map(float, numbers))


@quick
@given(CELLS, st.sampled_from([None, ".", ","]))
def test_any_text_is_a_finite_number_or_none_or_a_clear_error(cells, decimal):
    with suppress(InputError):
        numbers = as_numbers(pa.array(cells, TEXT), decimal, "here")
        assert len(numbers) == len(as_codes(pa.array(cells, TEXT), decimal, "here")) == len(cells)
        assert not np.isinf(numbers).any()


@quick
@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2099, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(FORMATS),
    st.integers(-48, 56),
)
def test_a_time_is_read_on_the_clock_that_it_was_written_in(moments, form, quarters):
    zone = timezone(timedelta(minutes=15 * quarters))
    cells = pa.array([moment.replace(tzinfo=zone).strftime(form) for moment in moments])
    assert times_of(cells).tolist() == [moment.replace(microsecond=0) for moment in moments]


@quick
@example(pa.array([0.0, 0.0, 7289654400.0]), "unix", None)
@given(
    CELLS.map(lambda cells: pa.array(cells, TEXT)) | st.lists(st.floats(), min_size=1, max_size=4).map(pa.array),
    st.sampled_from([None, None, None, "unix", "days", "excel", "%d/%m/%Y %H:%M %Z", "%Y-%m-%d%z"]),
    st.sampled_from([None, "America/Sao_Paulo"]),
)
def test_any_cell_is_a_likely_time_or_none_or_a_clear_error(cells, form, zone):
    with suppress(InputError):
        times = times_of(cells, time_format=form, source_timezone=zone)
        years = times[~np.isnat(times)].astype("datetime64[Y]").astype(int) + 1970
        assert len(times) == len(cells) and ((years >= 1799) & (years <= 2200)).all()


@quick
@example(["é", "éé", "éé", "éé"], "csv")
@example(["\n,"], "csv")
@given(
    st.lists(st.text(st.sampled_from("ab7 ,;|\t\"'=+-@\\é绿\n"), min_size=1, max_size=8), min_size=1, max_size=5),
    st.sampled_from(["csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx"]),
)
def test_what_is_written_is_read_back(titles, extension):
    items = pd.DataFrame({"item_id": [f"00{n}" for n in range(len(titles))], "title": titles})
    with tempfile.TemporaryDirectory() as folder:
        write_table([items], path := Path(folder) / f"items.{extension}")
        read = read_tables(items[["item_id"]].assign(user_id="u"), items=path).log.items
    assert read.to_pydict() == {"item_id": items.item_id.tolist(), "title": [own.strip() or None for own in titles]}
