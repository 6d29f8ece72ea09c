"""The settings that models share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, get_origin

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from hetprof.options import Options, check_keys, validated


class Settings(Options):
    """Those of every model. A subclass adds fields, which `--set` then reaches."""

    defaults: ClassVar[dict[str, Any]] = {}
    """Inherited fields' defaults that differ for this model."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}}
    without_labels: ClassVar[dict[str, Any]] = {}
    """Defaults for a fit that learns embeddings alone."""

    validation_size: float = Field(0.2, gt=0, le=0.5, description="share of non-test users that validates")
    refit: bool = Field(True, description="train again on the validation users too")

    @field_validator("*", mode="before")
    @classmethod
    def _split_lists(cls, value: Any, info: ValidationInfo) -> Any:
        """So that a list can be typed as hour,week."""
        if get_origin(cls.model_fields[str(info.field_name)].annotation) is list and not isinstance(
            value, list | tuple
        ):
            return [] if value is None else [part.strip() for part in str(value).split(",") if part.strip()]
        return value

    @classmethod
    def resolve(cls, preset: str | None, given: Mapping[str, Any], epochs: int | None = None) -> Self:
        """`epochs` applies where the model has any."""
        check_keys([preset] if preset else [], cls.presets, "preset for this model named")
        check_keys(given, cls.model_fields, "setting for this model named")
        limit = {"epochs": epochs} if epochs and "epochs" in cls.model_fields else {}
        return validated(cls, cls.defaults | (cls.presets[preset] if preset else {}) | limit | dict(given))


class TrainingSettings(Settings):
    """Those of every network."""

    epochs: PositiveInt | None = Field(None, description="the most epochs; by default enough for the data's size")
    patience: PositiveInt = Field(2, description="epochs without a better validation loss before stopping")
    batch_size: PositiveInt | None = Field(None, description="labelled users per step; by default 32 to 256")
    learning_rate: PositiveFloat = Field(0.002, description="Adam's, for dense weights")
    table_learning_rate: PositiveFloat = Field(0.012, description="row-wise Adagrad's, for embedding tables")
    weight_decay: NonNegativeFloat = Field(0.0, description="L2 penalty on dense weights")
    averaging: NonNegativeFloat = Field(1.0, description="epochs that the running average of weights spans")
