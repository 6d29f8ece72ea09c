"""What is known about a user besides the edges."""

from collections.abc import Mapping

from torch import Tensor, nn

from hetprof.graph.metagraph import Metagraph
from hetprof.nn.category_embedding import CategoryEmbedding
from hetprof.nn.primitives import as_values

_DROPOUT = 0.2


class UserFeatures(nn.Module):
    """Users' node data -> (users, width): an MLP over `feat`, plus their categories' vectors. It starts at zero."""

    def __init__(self, metagraph: Metagraph, width: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(metagraph.user_feature_width, width), nn.GELU(), nn.Dropout(_DROPOUT))
        self.output = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.output.weight)
        counts = list(metagraph.user_categories.values())
        self.categories = CategoryEmbedding(counts, width) if counts else None

    def forward(self, users: Mapping[str, Tensor]) -> Tensor:
        h = self.output(self.hidden(as_values(users["feat"], self.output.weight)))
        return h + self.categories(users["categories"]) if self.categories else h
