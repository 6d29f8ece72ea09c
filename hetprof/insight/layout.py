"""Users' embeddings and calendar patterns, laid out in two dimensions by t-SNE."""

from dataclasses import dataclass

import numpy as np

from hetprof.insight.runs import MIN_USERS, once_per_run, sample_users
from hetprof.run import Run

_USERS = 700
_PATTERN_USERS = 350
_DIMENSIONS = 30
_ITERATIONS = 400


@dataclass(frozen=True, eq=False)
class Layout:
    """The points of the maps."""

    users: np.ndarray
    """Labelled users, the held-out ones first."""
    points: dict[str, np.ndarray]
    """Under "user" and each pattern's name, the places of the first so many users. Constant vectors have none."""

    @property
    def patterns(self) -> list[str]:
        return [name for name in self.points if name != "user"]


@once_per_run
def layout(run: Run) -> Layout:
    """For a sample of the labelled users."""
    users = sample_users(run, run.assessment.users, run.learned_from, _USERS)
    embedded = run.predictor.model.embed(run.behaviour, users)
    vectors = {name: own if name == "user" else own[:_PATTERN_USERS] for name, own in embedded.items()}
    varied = {name: own for name, own in vectors.items() if len(own) >= MIN_USERS and np.ptp(own, axis=0).any()}
    return Layout(users, {name: _tsne(own) for name, own in varied.items()})


def _tsne(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # sums in another order would end in another picture
        left, sizes, _ = np.linalg.svd(vectors - vectors.mean(0, dtype=np.float64), full_matrices=False)
        reduced = left[:, :_DIMENSIONS] * sizes[:_DIMENSIONS]
        reduced /= reduced[:, 0].std()
        # A little noise parts equal users, and gives one-dimensional vectors a second dimension.
        start = np.random.default_rng(0).normal(0, 0.01, (len(vectors), 2))
        start[:, : reduced.shape[1]] += reduced[:, :2]
        perplexity = min(30, (len(vectors) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, init=start * 1e-4, max_iter=_ITERATIONS, angle=0.8, random_state=0)
        return tsne.fit_transform(reduced)
