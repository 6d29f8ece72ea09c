"""Which views a graph has, and their matrices for as many users as fit in memory."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from hetprof.batching import batches
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE, WEEK
from hetprof.graph.catalog import TITLE
from hetprof.models.bags import HOUR_OF_WEEK, MAX_ITEMS, WEEKS_AGO
from hetprof.models.base import Model
from hetprof.models.views import View
from hetprof.threads import in_parallel
from hetprof.training.job import Job
from hetprof.training.targets import Labels

MAX_ENTRIES = 40_000_000
"""Of a training matrix, about. Larger data is sampled."""
_VALUED_FIELDS = 4
_PARALLEL_ENTRIES = 100_000
_CHUNKS_AT_ONCE = 4


def basic_views(behaviour: BehaviourGraph) -> list[View]:
    """Items, words, attributes, time units, places, features and totals: what one would give a logistic regression."""
    kinds = ["tokens", "typed"] if len(behaviour.log.event_types) > 1 else ["tokens"]
    units = [unit for unit in ("hour", "weekday") if behaviour.units.varies(unit)]
    if behaviour.units.varies(WEEK):
        units.append(WEEKS_AGO)
    if "hour" in units:
        units.append(HOUR_OF_WEEK)
    if len(behaviour.log.locations) > 1:
        units.append(PLACE)
    views = [View(kind, name) for kind in kinds for name in behaviour.items.fields]
    views += [View("context", unit) for unit in units]
    views += [View("event", name) for name in behaviour.features.event_categories]
    views += [View("user", name) for name, feature in behaviour.log.user_features.items() if feature.kind == "category"]
    return [*views, View("summary", "summary")]


def extra_views(behaviour: BehaviourGraph) -> list[View]:
    """Those that only `ridge-stack` reads, since it can give a noisy view little weight."""
    views = [View("phrases", TITLE)] if TITLE in behaviour.items.fields else []
    # Where a "user" is a visit or two, one person's visits show as the same interest at the same time.
    if behaviour.units.varies("hour") and len(behaviour.log.session_time) < 3 * behaviour.num_users:
        views += [View("moments", name) for name in list(behaviour.items.fields)[1:]]
    valued = [name for name in behaviour.items.fields if name != TITLE][:_VALUED_FIELDS]
    return views + [
        View("values", name, number=number) for number in behaviour.features.event_values for name in valued
    ]


def fit_views(
    views: list[View], behaviour: BehaviourGraph, learners: np.ndarray, job: Job, others_too: bool = False
) -> tuple[list[View], list[sp.csr_array]]:
    """Fitted views that have features, and the learners' rows. Other users help to tell rare from common.

    With `others_too`, the rows of a sample of those follow.
    """
    others = np.setdiff1d(np.arange(behaviour.num_users), learners)
    population = np.concatenate([learners, others[_affordable(behaviour, others, job.seed, MAX_ENTRIES // 4)]])

    def fit(view: View) -> tuple[View, sp.csr_array]:
        return job.shared.get(
            (view.identity, learners.tobytes()), lambda: view.fit(behaviour, population, len(learners))
        )

    fitted = []
    matrices = []
    for own, rows in in_parallel(fit, views):
        if rows.shape[1]:
            fitted.append(own)
            matrices.append(rows if others_too else rows[: len(learners)])
    return fitted, matrices


def transform_views(views: list[View], behaviour: BehaviourGraph, users: np.ndarray) -> list[sp.csr_array]:
    """Each fitted view's rows for these users."""
    each = in_parallel if _entries(behaviour, users).sum() > _PARALLEL_ENTRIES else map
    return list(each(lambda view: view.transform(behaviour, users), views))


class ViewModel(Model):
    """A model that holds its users' views in memory, and so on very large data learns from a sample of the users."""

    _sample_size: int | None = None

    def affordable(self, behaviour: BehaviourGraph, labels: Labels, seed: int) -> Labels:
        """The validation users, and as many of the others as fit in a matrix."""
        kept = labels.validates.copy()
        kept[_affordable(behaviour, labels.users, seed, MAX_ENTRIES)] = True
        self._sample_size = None if kept.all() else int(kept.sum())
        return labels[kept]

    def describe(self) -> str:
        return f"{self.name} learned from a sample of {self._sample_size:,} users." if self._sample_size else ""


def affordable_users(behaviour: BehaviourGraph, users: np.ndarray, seed: int) -> np.ndarray:
    """All of them, or as large a sample as fits in a matrix."""
    return users[_affordable(behaviour, users, seed, MAX_ENTRIES)]


def _affordable(behaviour: BehaviourGraph, users: np.ndarray, seed: int, entries: int) -> np.ndarray:
    """Positions in `users`: all of them, or as large a sample as fits in a matrix."""
    order = np.random.default_rng(seed).permutation(len(users))
    return np.sort(order[np.cumsum(_entries(behaviour, users[order])) <= entries])


def chunks(behaviour: BehaviourGraph, users: np.ndarray) -> list[np.ndarray]:
    """The users in runs whose matrices are small."""
    return batches(users, _entries(behaviour, users), MAX_ENTRIES // 8)


def by_chunk(rows_of: Callable[[np.ndarray], np.ndarray], behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
    """A row for each user. Chunks go side by side, since one view can take longer than all the others."""
    return np.concatenate(list(in_parallel(rows_of, chunks(behaviour, users), _CHUNKS_AT_ONCE)))


def _entries(behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
    per_item = sum(
        len(field.tokens.sources) / field.tokens.num_destinations for field in behaviour.items.fields.values()
    )
    return np.minimum(behaviour.user_items.degrees[users], MAX_ITEMS) * per_item + 100


def side_by_side(views: list[View], matrices: list[sp.csr_array], height: int) -> sp.csr_array:
    """One matrix of all the views, each at its weight. A last empty column lets there be no view."""
    weighted = [matrix * np.float32(view.weight) for view, matrix in zip(views, matrices, strict=True)]
    return sp.hstack([*weighted, sp.csr_array((height, 1), dtype=np.float32)], format="csr")
