"""The production guide, from top to bottom, on a small log in the layout of Online Retail."""

import json
import shlex
from contextlib import ExitStack

import numpy as np
import pandas as pd

import hetprof
from data_prep.online_retail import convert
from tests.production.servers import ask, service
from tests.samples import stored_text
from tests.test_docs import ROOT, blocks

GUIDE = ROOT / "docs" / "production.md"


def write_retail(folder):
    rng = np.random.default_rng(0)
    invoices = rng.integers(400, size=3000)
    times = pd.Timestamp("2011-06-01") + pd.to_timedelta(invoices * 11, "h")
    items = rng.integers(40, size=len(invoices))
    rows = {"InvoiceNo": invoices, "StockCode": items, "Description": [f"mug {n}" for n in items], "Quantity": 2}
    rows |= {"InvoiceDate": times, "UnitPrice": 2.5, "CustomerID": 12346 + invoices**2 % 397 % 120}
    pd.DataFrame(rows).to_csv(folder / "Online Retail.csv", index=False)
    (folder / "retail").mkdir()
    for name, table in convert(folder / "Online Retail.csv").items():
        table.to_parquet(folder / "retail" / f"{name}.parquet")


def test_the_guide_runs(cli, tmp_path):
    write_retail(tmp_path)
    exec("".join(blocks(GUIDE, "python")), {})
    with ExitStack() as servers:
        for line in "".join(blocks(GUIDE, "sh")).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "curl":
                status, answer = ask(port, "/predict", json.loads(arguments[-1]))  # noqa: F821
            elif arguments[0] == "serve":
                port = servers.enter_context(service(*arguments[1:]))
            elif arguments[0] == "fit":  # as short a fit as there is
                cli(*arguments, "--epochs=1", "--test-size=0.2")
            else:
                cli(*arguments)
        assert (status, answer["rows"][0]["user_id"]) == (200, "20001")
        assert ask(port, "/health", Host="pages.example")[0] == 403

    events = pd.concat(map(pd.read_parquet, ["retail/events.parquet", *(f"day-{n}.parquet" for n in (1, 2, 3))]))
    assert "12347" in set(events.user_id)
    assert "'12347'" not in stored_text("retail-data") + stored_text("churn-run")
    expected = hetprof.load("churn-run").predict(events[events.user_id != "12347"])
    pd.testing.assert_frame_equal(pd.read_parquet("scores.parquet"), expected, atol=1e-5)
