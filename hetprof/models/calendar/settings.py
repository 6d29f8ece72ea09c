"""The settings of the calendar models."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from hetprof.models.hgat.settings import EncoderSettings

EvenWidth = Annotated[int, Field(gt=0, multiple_of=2)]


class CalendarSettings(EncoderSettings):
    """Those of HGAT's encoder are for the default network's direct path."""

    defaults: ClassVar = {"dropout": 0.3}
    presets: ClassVar = {
        "paper": {
            "published": True,
            "item_width": 128,
            "feature_width": 64,
            "location_width": 32,
            "session_width": 256,
            "pattern_width": 128,
            "max_sessions": 256,
            "max_session_events": 64,
            "title_words": 32,
            "input_mlps": True,
            "wide_pattern_grus": True,
            "min_users": 1,
            "dropout": 0.0,
            "learning_rate": 0.001,
            "table_learning_rate": 0.05,
            "batch_size": 64,
            "averaging": 0.0,
            "validation_size": 1 / 7,
            "refit": False,
        }
    }

    time_units: list[str] = Field(["hour", "week", "weekday"], description="also month, part_of_day, or your own")
    by_calendar: bool = Field(False, description="know weeks by their number in the year; this suits no later period")
    spatial: bool = Field(True, description="false switches the spatial pattern and all use of locations off")
    item_width: PositiveInt = Field(16, description="of an item's id")
    feature_width: EvenWidth = Field(16, description="of each item attribute, and of the title's BiLSTM")
    location_width: PositiveInt = Field(16, description="of a location's id, and of each administrative level")
    session_width: PositiveInt = Field(32, description="of sessions and units")
    pattern_width: PositiveInt = Field(32, description="of each pattern, where GRUs form them")
    max_sessions: PositiveInt = Field(48, description="per user: sampled in training, the latest at prediction")
    max_session_events: PositiveInt = Field(8, description="per session: sampled in training, the latest at prediction")
    title_words: PositiveInt = Field(8, description="words of a title that the BiLSTM reads")
    input_mlps: bool = Field(False, description="ids, attributes and levels pass through MLPs, not plain tables")
    wide_pattern_grus: bool = Field(False, description="a pattern's GRU is as wide as the units, not as the pattern")
