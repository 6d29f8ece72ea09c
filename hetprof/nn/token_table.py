"""Trainable vectors for the tokens that enough users have."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.nn.primitives import as_index

MAX_ROWS = 1_000_000


class TokenTable(nn.Module):
    """Trainable vectors for the tokens that enough users have.

    The gradient is sparse, so a step touches only the rows that its mini graph uses.

    Parameters
    ----------
    users_with_token : array of shape (tokens,)
    width : int
    min_users : int
        The users that a token needs to get a vector of its own.
    scale : float
        The standard deviation that the vectors start with.

    Examples
    --------
    >>> table = hetprof.nn.TokenTable(np.array([5, 1]), width=4, min_users=2, scale=1)
    >>> table(torch.tensor([0, 1, 2])).any(1).tolist()
    [True, False, False]
    """

    def __init__(self, users_with_token: np.ndarray, width: int, min_users: int, scale: float) -> None:
        super().__init__()
        if len(users_with_token) > MAX_ROWS:
            min_users = max(min_users, np.partition(users_with_token, -MAX_ROWS)[-MAX_ROWS] + 1)
        kept = np.append(users_with_token >= min_users, False)
        self.rows = (np.cumsum(kept) * kept).astype(np.int32)
        self.weight = nn.Parameter(torch.zeros(int(kept.sum()) + 1, width))
        if scale:
            nn.init.normal_(self.weight[1:].detach(), std=scale)

    def forward(self, tokens: Tensor | np.ndarray) -> Tensor:
        """Look the tokens up.

        Parameters
        ----------
        tokens : Tensor or array of shape (tokens,)

        Returns
        -------
        Tensor of shape (tokens, width)
            Rare and unseen tokens get zeros.
        """
        numbers = tokens.cpu().numpy() if isinstance(tokens, Tensor) else tokens
        rows = as_index(self.rows.take(numbers, mode="clip"), self.weight)
        return F.embedding(rows, self.weight, padding_idx=0, sparse=True)
