"""The model `trees`."""

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.summary import summary_of
from hetprof.models.base import register
from hetprof.models.cross_validated import CrossValidated
from hetprof.models.trees.aggregates import Aggregates
from hetprof.models.trees.boosting import Setup
from hetprof.models.trees.heads import Head, fit_head, restore_head
from hetprof.models.view_matrices import chunks
from hetprof.storage import State
from hetprof.training.loop import Job
from hetprof.training.targets import Labels


@register("trees")
class Trees(CrossValidated):
    """LightGBM on each user's aggregates. It is a baseline of every fit, and the non-linear member of `auto`."""

    aggregates: Aggregates
    heads: list[Head | None]
    """One for each target; None where too few of the users have its label."""

    def learn(self, graph: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        self.aggregates, rows = Aggregates.fit(graph, labels.users, job)
        totals = np.flatnonzero(summary_of(graph).columns.str.startswith(("total", "user")))
        column_weights = self.aggregates.column_weights(graph, rows.shape[1])
        scores = np.tile(self.targets.prior, (len(rows), 1))
        self.heads = []
        for target, columns, labelled, values in self.targets.labelled(labels.values):
            head = None
            groups = labels.groups[labelled]
            if len(np.unique(values)) > 1 and len(np.unique(groups)) > 3:
                setup = Setup(job.seed, column_weights, groups)
                head, scores[labelled, columns] = fit_head(target, rows[labelled], values, totals, setup)
                # Calibration mixes the targets' scores, so users without this label need one too.
                if len(others := np.setdiff1d(np.arange(len(rows)), labelled)):
                    scores[others, columns] = head.scores(rows[others])
            self.heads.append(head)
        return scores

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        parts = [np.empty((0, len(self.targets.prior)))]
        for chunk in filter(len, chunks(graph, users)):
            rows = self.aggregates.transform(graph, chunk)
            scores = np.tile(self.targets.prior, (len(rows), 1))
            for head, columns in zip(self.heads, self.targets.columns, strict=True):
                if head:
                    scores[:, columns] = head.scores(rows)
            parts.append(scores)
        return np.concatenate(parts)

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.informed_by_summary(graph, users)

    def state(self) -> State:
        return {"aggregates": self.aggregates.state(), "heads": [head and head.state() for head in self.heads]}

    def restore(self, state: State, graph: BehaviourGraph) -> None:
        self.aggregates = Aggregates.restore(state["aggregates"])
        self.heads = [head and restore_head(head) for head in state["heads"]]
