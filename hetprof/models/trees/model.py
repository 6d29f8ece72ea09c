"""The model `trees`."""

from functools import partial

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.summary import summary_columns
from hetprof.models.cross_validated import CrossValidated
from hetprof.models.registry import register
from hetprof.models.trees.aggregates import Aggregates
from hetprof.models.trees.boosting import Setup, lightgbm
from hetprof.models.trees.heads import Head, fit_head, restore_head
from hetprof.models.view_matrices import by_chunk
from hetprof.storage import State
from hetprof.threads import in_parallel
from hetprof.training.job import Job
from hetprof.training.splits import FEWEST_GROUPS
from hetprof.training.targets import Labelled, Labels


@register("trees")
class Trees(CrossValidated):
    """LightGBM on each user's aggregates. It is a baseline of every fit, and the non-linear member of `auto`."""

    aggregates: Aggregates
    heads: list[Head | None]
    """One for each target; None where too few of the users have its label."""

    def learn(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        self.aggregates, rows = Aggregates.fit(behaviour, labels.users, job)
        totals = np.flatnonzero([name.startswith(("total", "user")) for name in summary_columns(behaviour.reference)])
        column_weights = self.aggregates.column_weights(behaviour, rows.shape[1])
        scores = np.tile(self.targets.prior, (len(rows), 1))

        def learn_target(labelled: Labelled) -> Head | None:
            target, columns, known, values = labelled
            groups = labels.groups[known]
            if len(np.unique(values)) < 2 or len(np.unique(groups)) < FEWEST_GROUPS:
                return None
            setup = Setup(job.seed, column_weights, groups)
            head, scores[known, columns] = fit_head(target, rows[known], values, totals, setup)
            # Calibration mixes the targets' scores, so users without this label need one too.
            others = np.setdiff1d(np.arange(len(rows)), known)
            if len(others):
                scores[others, columns] = head.scores(rows[others])
            return head

        lightgbm()  # it is imported before the threads start
        self.heads = list(in_parallel(learn_target, self.targets.labelled(labels.values)))
        return scores

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        def of_chunk(chunk: np.ndarray) -> np.ndarray:
            scores = np.tile(self.targets.prior, (len(chunk), 1))
            if len(chunk):
                rows = self.aggregates.transform(behaviour, chunk)
                for head, columns in zip(self.heads, self.targets.columns, strict=True):
                    if head:
                        scores[:, columns] = head.scores(rows)
            return scores

        return by_chunk(of_chunk, behaviour, users)

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        """The scores, and the main components of the user's views."""
        components = by_chunk(partial(self.aggregates.components, behaviour), behaviour, users)
        return {"user": np.hstack([self.scores(behaviour, users), components])}

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.informed_by_summary(behaviour, users)

    def state(self) -> State:
        return {"aggregates": self.aggregates.state(), "heads": [head and head.state() for head in self.heads]}

    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        self.aggregates = Aggregates.restore(state["aggregates"])
        self.heads = [head and restore_head(head) for head in state["heads"]]
