import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import hetprof
from tests.production.servers import ask, service
from tests.samples import rich_data, rich_tables

TOKEN = {"Authorization": "Bearer s3cret"}
EVENTS = rich_tables()["events"].query("user_id < 'u0004'")
ROWS = json.loads(EVENTS.to_json(orient="records", date_format="iso"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    hetprof.Profiler("calendar", ["group", "spend"], epochs=2, test_size=0.2).fit(rich_data()).save(folder)
    return folder


@pytest.fixture(scope="module")
def port(run):
    with service(run, "--max-body=100000", HETPROF_TOKEN="s3cret") as port:
        yield port


def test_it_gives_the_answers_of_the_commands(port, run):
    model = hetprof.load(run)
    new = {"events": [ROWS[0] | {"item_id": "novel"}], "items": [{"item_id": "novel", "title": "blue kettle"}]}
    for path, body, expected in [
        ("/predict", {"events": ROWS}, model.predict(EVENTS)),
        ("/predict", {"events": ROWS, "as_of": "2024-04-01"}, model.predict(EVENTS, as_of="2024-04-01")),
        ("/predict", new, model.predict(pd.DataFrame(new["events"]), items=pd.DataFrame(new["items"]))),
        ("/embed", {"events": ROWS, "patterns": True}, model.embed(EVENTS, patterns=True)),
        ("/explain", {"events": ROWS, "user": "u0001", "top": 2}, model.explain("u0001", EVENTS, top=2)),
    ]:
        status, answer = ask(port, path, body, **TOKEN)
        assert status == 200
        answered = pd.DataFrame(answer["rows"]).astype(expected.dtypes)
        pd.testing.assert_frame_equal(answered, expected, atol=1e-6)
    unsure = ask(port, "/predict", {"events": ROWS[:1], "min_confidence": 1}, **TOKEN)[1]
    assert unsure["rows"][0]["group"] is None
    assert "far less active" in "".join(unsure["warnings"])


def test_requests_at_once_get_their_own_answers(port):
    def one(number):
        events = [row | {"user_id": 2**60 + number} for row in ROWS[: number + 1]]
        (row,) = ask(port, "/predict", {"events": events}, **TOKEN)[1]["rows"]
        return row["user_id"] - 2**60, row["n_events"] - 1

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one, range(16))) == [(number, number) for number in range(16)]


def test_all_but_the_health_check_needs_the_token(port):
    assert ask(port, "/health") == (200, {"status": "ok"})
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "s3cret"}, {"Authorization": "Bearer é"}):
        assert ask(port, "/predict", {"events": ROWS}, **headers)[0] == 401
    assert ask(port, "/openapi.json")[0] == 401
    assert ask(port, "/openapi.json", **TOKEN)[1]["paths"].keys() == {"/health", "/predict", "/embed", "/explain"}


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{not json", 422, "JSON decode error"),
        (b"\xff\xfe\xfd", 400, "parsing the body"),
        ({"events": "events.csv"}, 422, "events: Input should be a valid list"),
        ({"events": ["events.csv"]}, 422, "valid dictionary"),
        ({"events": ROWS, "items": "items.csv"}, 422, "items: Input should be a valid list"),
        ({"events": ROWS, "data": "hetprof-data"}, 422, "Extra inputs are not permitted"),
        ({"events": []}, 422, "at least 1 item"),
        ({"events": [{}]}, 422, "no column 'user_id'"),
        ({"events": [{"user_id": "a"}]}, 422, "no column 'item_id'"),
        ({"events": [{"user_id": {"a": 1}, "item_id": "b"}]}, 422, "events.0.user_id"),
        ({"events": [{"user_id": "\ud800", "item_id": "b"}]}, 422, "events.0.user_id"),
        ({"events": [ROWS[0] | {"timestamp": "soon"}]}, 422, "timestamp cannot be read"),
        ({"events": [{f"key{n}": 1} for n in range(500)]}, 422, "must share their keys"),
        ({"events": ROWS, "as_of": "yesterday"}, 422, "is not a date"),
        ({"events": ROWS, "min_confidence": 2}, 422, "min_confidence"),
        ({"events": ROWS * 30}, 413, "over 100,000 bytes"),
        (iter([b" " * 60_000] * 2), 413, "over 100,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_gets_a_clear_refusal(port, body, status, message):
    answered, answer = ask(port, "/predict", body, **TOKEN)
    assert (answered, message in answer["detail"]) == (status, True), answer


def test_another_address_needs_a_token_before_anything_listens(run, cli, monkeypatch):
    monkeypatch.delenv("HETPROF_TOKEN", raising=False)
    assert "needs a token" in cli("serve", run, "--host=0.0.0.0", status=2).err


def test_a_port_that_is_taken_is_one_message(run, port, cli):
    assert "Cannot listen on 127.0.0.1" in cli("serve", run, f"--port={port}", status=2).err
