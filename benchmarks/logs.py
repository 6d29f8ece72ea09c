"""Random logs of a given shape, written without holding them in memory."""

from dataclasses import dataclass
from pathlib import Path

import duckdb


@dataclass(frozen=True)
class Shape:
    users: int
    events: int
    items: int
    words: int = 0
    """The size of the titles' vocabulary; 0 for no items table."""
    title_words: int = 12
    skew: float = 3
    """An item's rank is a uniform draw to this power, so that a few are very popular."""
    locations: int = 0
    links: int = 0
    labelled: int = 20_000
    signal: float = 0.0
    """The share of events whose item is odd or even as the user's label is."""
    common_item: bool = False
    heavy_user_events: int = 0
    extension: str = "parquet"


def write_log(shape: Shape, folder: Path) -> list[str]:
    """Sessions have three events. Returns the arguments of `hetprof prepare`."""

    def uniform(value: str, salt: int) -> str:
        return f"(hash(({value}) * 64 + {salt}) / 18446744073709551616.0)"

    def pick(count: int, value: str, salt: int, power: float = 1) -> str:
        return f"floor(pow({uniform(value, salt)}, {power}) * {count})::BIGINT"

    user = f"CASE WHEN n < {shape.heavy_user_events} THEN 1 ELSE n // 3 % {shape.users} END"
    item = f"CASE WHEN {shape.common_item} AND n % 3 = 0 THEN 0 ELSE {pick(shape.items, 'n', 1, shape.skew)} END"
    label = pick(2, user, 5)
    item = f"CASE WHEN {uniform('n', 9)} < {shape.signal} THEN ({item}) // 2 * 2 + {label} ELSE {item} END"
    time = f"TIMESTAMP '2018-01-01' + to_seconds({pick(181 * 86_400, 'n // 3', 2)} + n % 3 * 20)"
    home = pick(shape.locations, f"({user}) * 6 + {pick(6, 'n // 3', 3)}", 4)
    place = f", {home} AS location_id" if shape.locations else ""
    queries = {
        "events": f"SELECT 'u' || {user} AS user_id, 'i' || {item} AS item_id, {time} AS timestamp {place} "
        f"FROM range({shape.events}) t(n)",
        "users": f"SELECT 'u' || n AS user_id, {pick(2, 'n', 5)} AS label "
        f"FROM range({min(shape.labelled, shape.users)}) t(n)",
    }
    if shape.words:
        words = ", ".join(f"hex(4096 + {pick(shape.words, 'n', 10 + w, shape.skew)})" for w in range(shape.title_words))
        queries["items"] = (
            f"SELECT 'i' || n AS item_id, concat_ws(' ', {words}) AS title, {pick(2_000, 'n', 6)} AS category "
            f"FROM range({shape.items}) t(n)"
        )
    if shape.links:
        ends = [f"'u' || {pick(shape.users, 'n', salt)}" for salt in (7, 8)]
        queries["links"] = f"SELECT {ends[0]} AS user_id, {ends[1]} AS other_user_id FROM range({shape.links}) t(n)"
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        for name, query in queries.items():
            connection.execute(f"COPY ({query}) TO $file", {"file": str(folder / f"{name}.{shape.extension}")})
    return [f"--{name}={folder / name}.{shape.extension}" for name in queries]
