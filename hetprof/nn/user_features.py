"""What is known about a user besides the edges."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from hetprof.graph.metagraph import Metagraph
from hetprof.nn.category_embedding import CategoryEmbedding
from hetprof.nn.primitives import as_values

_DROPOUT = 0.2


class UserFeatures(nn.Module):
    """Users' node data -> (users, width): an MLP over `feat`, plus their categories' vectors. It starts at zero.

    Columns of `feat` whose names begin as one of `unread` are left out.
    """

    def __init__(self, metagraph: Metagraph, width: int, unread: Sequence[str] = ()) -> None:
        super().__init__()
        names = metagraph.user_feature_names
        self.columns = [number for number, name in enumerate(names) if not name.startswith(tuple(unread))]
        self.hidden = nn.Sequential(nn.Linear(len(self.columns), width), nn.GELU(), nn.Dropout(_DROPOUT))
        self.output = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.output.weight)
        counts = list(metagraph.user_categories.values())
        self.categories = CategoryEmbedding(counts, width) if counts else None

    def forward(self, users: Mapping[str, Tensor]) -> Tensor:
        h = self.output(self.hidden(as_values(users["feat"][:, self.columns], self.output.weight)))
        return h + self.categories(users["categories"]) if self.categories else h
