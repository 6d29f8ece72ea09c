"""What the linear models share: a weight per feature of each view, and per output."""

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.view_matrices import ViewModel, by_chunk, transform_views
from hetprof.models.views import View
from hetprof.storage import State


class LinearModel(ViewModel):
    """scores = bias + Σ over the views of rows × weights."""

    views: list[View]
    weights: list[np.ndarray]
    """For each view, (features, outputs)."""
    bias: np.ndarray

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        def of_chunk(chunk: np.ndarray) -> np.ndarray:
            parts = zip(transform_views(self.views, behaviour, chunk), self.weights, strict=True)
            return sum((rows @ weights for rows, weights in parts), np.tile(self.bias, (len(chunk), 1)))

        return by_chunk(of_chunk, behaviour, users)

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        informed = super().informed(behaviour, users)
        for view in self.views:
            if view.kind == "summary":
                informed |= self.informed_by_summary(behaviour, users)
            if view.kind in ("context", "event", "user") and not informed.all():
                informed[~informed] = np.diff(view.transform(behaviour, users[~informed]).indptr) > 0
        return informed

    def state(self) -> State:
        return {"views": [view.state() for view in self.views], "weights": self.weights, "bias": self.bias}

    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        self.views = [View(**view) for view in state["views"]]
        self.weights = state["weights"]
        self.bias = state["bias"]


def weights_by_view(views: list[View], weights: np.ndarray) -> list[np.ndarray]:
    """From weights for these views side by side, to weights for each."""
    borders = np.cumsum([len(view.keys) for view in views if view.keys is not None], dtype=int)
    parts = zip(views, np.split(weights, borders), strict=False)
    return [(part * view.weight).astype(np.float32) for view, part in parts]
