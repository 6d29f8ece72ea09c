"""What the linear models share: a weight per feature of each view, and per output."""

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.view_matrices import ViewModel, chunks
from hetprof.models.views import View
from hetprof.storage import State


class LinearModel(ViewModel):
    views: list[View]
    weights: list[np.ndarray]
    """For each view, (features, outputs)."""
    bias: np.ndarray

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        def of_chunk(chunk: np.ndarray) -> np.ndarray:
            parts = (view.transform(graph, chunk) @ w for view, w in zip(self.views, self.weights, strict=True))
            return sum(parts, np.tile(self.bias, (len(chunk), 1)))

        return np.concatenate([of_chunk(chunk) for chunk in chunks(graph, users)])

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        informed = super().informed(graph, users)
        for view in self.views:
            if view.kind == "summary":
                informed |= self.informed_by_summary(graph, users)
            if view.kind in ("context", "event", "user") and not informed.all():
                informed[~informed] = np.diff(view.transform(graph, users[~informed]).indptr) > 0
        return informed

    def unstack(self, weights: np.ndarray) -> list[np.ndarray]:
        """From weights for the views side by side, to weights for each view."""
        borders = np.cumsum([len(view.keys) for view in self.views if view.keys is not None], dtype=int)
        parts = zip(self.views, np.split(weights, borders), strict=False)
        return [(part * view.weight).astype(np.float32) for view, part in parts]

    def state(self) -> State:
        return {"views": [view.state() for view in self.views], "weights": self.weights, "bias": self.bias}

    def restore(self, state: State, graph: BehaviourGraph) -> None:
        self.views, self.weights, self.bias = [View(**view) for view in state["views"]], state["weights"], state["bias"]
