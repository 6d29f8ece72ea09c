"""The HTTP API. A request holds its rows, and so can name no file."""

import json
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt

from hetprof.errors import InputError
from hetprof.messages import collected
from hetprof.profiler import Profiler
from hetprof.service.guard import Guard

Text = Annotated[str, Field(strict=True, max_length=100_000)]
Scalar = Text | StrictInt | StrictFloat | StrictBool | None
Rows = list[dict[Text, Scalar | list[Scalar]]]
_TABLES = ("items", "locations", "links", "users")
_MOST_COLUMNS = 1_000


class Histories(BaseModel):
    """The tables of a request, each as a list of rows."""

    model_config = ConfigDict(extra="forbid")

    events: Rows = Field(min_length=1, description="each user's whole history, with the columns of the run's events")
    items: Rows | None = Field(None, description="items that the run does not know")
    locations: Rows | None = None
    links: Rows | None = None
    users: Rows | None = Field(None, description="user features")
    as_of: Text | None = Field(None, description="later events are left out, and recency counts back from then")

    def inputs(self) -> dict[str, Any]:
        tables = {name: _to_frame(rows) for name in _TABLES if (rows := getattr(self, name))}
        return tables | {"data": _to_frame(self.events), "as_of": self.as_of}


class Predict(Histories):
    """The body of /predict."""

    min_confidence: float = Field(0.0, ge=0, le=1, description="less likely labels are null")


class Embed(Histories):
    """The body of /embed."""

    patterns: bool = Field(False, description="add each calendar pattern's columns")


class Explain(Histories):
    """The body of /explain."""

    user: Text | StrictInt
    top: int = Field(10, ge=1, le=1_000, description="inputs shown per target")


class Answer(BaseModel):
    """The body of every answer."""

    rows: list[dict[str, Any]] = Field(description="those that the command would write")
    warnings: list[str]


def create_app(profiler: Profiler, token: str | None = None, max_body: int = 10_000_000) -> FastAPI:
    """The ASGI application. Without a `token` it answers only for loopback names. `max_body` is in bytes."""
    # The pages of interactive docs would load scripts from elsewhere.
    app = FastAPI(title="hetprof", version=version("hetprof"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, max_body=max_body)
    one_at_a_time = threading.Lock()

    def answer(compute: Callable[[], pd.DataFrame]) -> Response:
        with one_at_a_time, collected() as warnings:
            table = compute()
        rows = table.to_json(orient="records", double_precision=15)
        return Response(f'{{"rows":{rows},"warnings":{json.dumps(warnings)}}}', media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/predict", response_model=Answer)
    def predict(body: Predict) -> Response:
        """Labels and probabilities, a row per user."""
        return answer(lambda: profiler.predict(min_confidence=body.min_confidence, **body.inputs()))

    @app.post("/embed", response_model=Answer)
    def embed(body: Embed) -> Response:
        """A vector for each user."""
        return answer(lambda: profiler.embed(patterns=body.patterns, **body.inputs()))

    @app.post("/explain", response_model=Answer)
    def explain(body: Explain) -> Response:
        """What moved one user's predictions."""
        return answer(lambda: profiler.explain(str(body.user), top=body.top, **body.inputs()))

    @app.exception_handler(InputError)
    async def refuse_input(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_body(_: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"][:4]))
        detail = f'{place}: {problem["msg"]}. Send JSON such as {{"events": [{{"user_id": …, "item_id": …}}]}}.'
        return Response(json.dumps({"detail": detail}), 422, media_type="application/json")

    return app


def _to_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    # Each key is a column of every row, so a small body of many keys would make a huge table.
    if len(set().union(*rows)) > _MOST_COLUMNS or len(set().union(*rows)) * len(rows) > 100 * sum(map(len, rows)):
        raise InputError(f"The rows of a table must share their keys, of which there may be {_MOST_COLUMNS:,}.")
    return pd.DataFrame(rows, dtype=object)  # as floats, long ids would lose digits
