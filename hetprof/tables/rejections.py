"""The count of rows and cells that could not be used."""

from dataclasses import dataclass, field
from typing import Any

from hetprof.messages import logger


@dataclass
class Rejections:
    """An entry for each table and reason."""

    entries: list[dict[str, Any]] = field(default_factory=list)

    def add(self, table: str, reason: str, count: int, example: str) -> None:
        """`reason` says what was wrong and what was done about it."""
        for entry in self.entries:
            if (entry["table"], entry["reason"]) == (table, reason):
                entry["count"] += int(count)
                return
        self.entries.append({"table": table, "reason": reason, "count": int(count), "example": example[:200]})

    def warn(self) -> None:
        for entry in self.entries:
            rows = "row" if entry["count"] == 1 else "rows"
            logger.warning("{table}: {count:,} {rows} {reason}. Example: {example}".format(rows=rows, **entry))


def rejection_lines(entries: list[dict[str, Any]]) -> list[str]:
    """A sentence for each, without its example, which quotes a row."""
    return [f"Rows of {entry['table']} {entry['reason']}: {entry['count']:,}." for entry in entries]
