"""Matrix products for the wide layers of the published models."""

from torch import Tensor, nn


def product(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


class Dense(nn.Linear):
    pass
