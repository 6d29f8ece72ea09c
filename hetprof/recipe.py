"""The parameters of `Profiler`, checked."""

from datetime import date, datetime
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from hetprof.errors import InputError
from hetprof.models import get_model
from hetprof.options import Options
from hetprof.tables.schema import local_moment
from hetprof.training.devices import check_device
from hetprof.training.settings import Settings


class Recipe(Options):
    """What to fit, and how to split the users."""

    model: str
    targets: list[str] | None
    preset: str | None
    epochs: PositiveInt | None
    test_size: float | None = Field(ge=0, lt=1)
    group: str | None = None
    split: str | None = None
    test_from: str | None = None
    seed: NonNegativeInt
    device: str
    balanced: bool
    settings: dict[str, Any] | None

    @field_validator("test_from", mode="before")
    @classmethod
    def _date_as_text(cls, value: Any) -> Any:
        """Python and YAML have types for dates."""
        return value.isoformat() if isinstance(value, date) else value

    def check(self) -> None:
        self.model_settings()
        check_device(self.device)
        ways = {"--test-size": self.test_size, "--split": self.split, "--test-from": self.test_from}
        if len(given := [name for name, value in ways.items() if value is not None]) > 1:
            raise InputError(f"{given[0]} and {given[1]} both choose the test users. Keep one.")
        if self.test_from is not None:
            _ = self.test_start

    @property
    def test_start(self) -> datetime:
        return local_moment(self.test_from or "", "--test-from")

    def model_settings(self) -> Settings:
        return get_model(self.model).settings_type.resolve(self.preset, self.settings or {}, self.epochs)
