"""Something to learn without labels: from a sampled part of a user's history, where the whole of it lies.

The whole is given by the main components of the user's TF-IDF views. A part must predict them, so the network learns
what goes together, and not the components' noise.
"""

import numpy as np

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.view_matrices import affordable_users, basic_views, fit_views, side_by_side
from hetprof.training import splits
from hetprof.training.job import Job
from hetprof.training.targets import MIN_LABELS, Labels

_MOST_USERS = 50_000
_VALIDATION_SIZE = 0.1


def own_behaviour(behaviour: BehaviourGraph, width: int, job: Job) -> Labels:
    """`width` numbers for each user of a sample, in the place of labels."""
    from sklearn.utils.extmath import randomized_svd

    users = np.flatnonzero(behaviour.is_described)
    if len(users) < MIN_LABELS:
        raise InputError(f"There are {len(users)} users; {MIN_LABELS} are needed to learn embeddings.")
    users = np.sort(np.random.default_rng(job.seed).permutation(users)[:_MOST_USERS])
    users = affordable_users(behaviour, users, job.seed)
    views, matrices = fit_views(basic_views(behaviour), behaviour, users, job)
    left, sizes, _ = randomized_svd(side_by_side(views, matrices, len(users)), width, random_state=job.seed % 2**32)
    components = (left - left.mean(0)) * sizes
    # Halfway to equal variances, or the first few components would be all that the network learns.
    components /= np.sqrt(components.std(0) + 1e-6)
    values = np.pad(components, ((0, 0), (0, width - components.shape[1])))
    ids = behaviour.log.user_ids.take(users).to_pylist()
    validates = splits.is_validation(ids, np.zeros((len(users), 1)), job.seed, _VALIDATION_SIZE)
    return Labels(users, values, validates, groups=users)
