"""The settings of HGAT, and of its lower levels, which the calendar models use too."""

from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from hetprof.training.settings import TrainingSettings

PAPER: dict[str, Any] = {
    "published": True,
    "width": 200,
    "attention_width": 200,
    "user_fanouts": [10, 4],
    "item_fanout": 10,
    "word_fanout": 10,
    "item_dropout": 0.0,
    "heads": 8,
    "dropout": 0.6,
    "learning_rate": 0.005,
    "table_learning_rate": 0.05,
    "weight_decay": 5e-4,
    "batch_size": 64,
    "averaging": 0.0,
    "patience": 5,
    "validation_size": 1 / 7,
    "refit": False,
}


class EncoderSettings(TrainingSettings):
    """Of the levels from tokens to a user's own vector."""

    without_labels: ClassVar = {"min_users": 5, "item_dropout": 0.8}

    published: bool = Field(False, description="the paper's network, without the additions")
    width: PositiveInt = Field(64, description="of token, item and user vectors")
    attention_width: PositiveInt = Field(16, description="of the hidden layer that scores words and items")
    word_attention: bool = Field(True, description="false averages a title's words (the paper's variant 2)")
    item_attention: bool = Field(True, description="false averages a user's items (with the above, variant 1)")
    item_fanout: PositiveInt = Field(512, description="items sampled per user and event type in training")
    word_fanout: PositiveInt = Field(64, description="words sampled per title in training")
    item_dropout: float = Field(0.5, ge=0, lt=1, description="share of a user's items hidden in each step")
    min_users: PositiveInt = Field(2, description="users that a token needs to get a vector of its own")
    word_vectors: bool = Field(True, description="add the projected FastText vectors to the trainable ones")
    degree_power: NonNegativeFloat = Field(0.5, description="a pooled mean is scaled by its degree to this power")
    damping: bool = Field(True, description="shrink the vectors of tokens that users have many times")
    features: bool = Field(True, description="read event and user features, activity and recency")
    dropout: float = Field(0.0, ge=0, lt=1, description="on user vectors, or on calendar patterns")


class HGATSettings(EncoderSettings):
    """With those of the levels between users."""

    presets: ClassVar = {"paper": PAPER}
    without_labels: ClassVar = EncoderSettings.without_labels | {"user_fanouts": []}

    user_fanouts: list[PositiveInt] = Field([3], description="neighbours sampled at each hop, nearest hop first")
    heads: PositiveInt = Field(1, description="of the attention between users")
    head_width: PositiveInt = Field(16, description="of each head in the published network's hidden layers")


class MeanPoolingSettings(HGATSettings):
    """The paper's, without attention over words and items."""

    defaults: ClassVar = PAPER | {"word_attention": False, "item_attention": False}
    without_labels: ClassVar = {}
