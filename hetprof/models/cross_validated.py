"""Models that cross-validate themselves, and so have a held-out score for every labelled user."""

from abc import abstractmethod

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut
from hetprof.models.view_matrices import ViewModel
from hetprof.training.loop import Job
from hetprof.training.targets import Labels


class CrossValidated(ViewModel):
    @abstractmethod
    def learn(self, graph: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        """Learn from all these labels, and return their users' out-of-fold scores."""

    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        labels = self.affordable(graph, labels, job.seed)
        if self.settings.refit:
            return HeldOut(labels, self.learn(graph, labels, job))
        scores = np.empty((len(labels.users), len(self.targets.prior)))
        scores[~labels.held_out] = self.learn(graph, labels.training, job)
        scores[labels.held_out] = self.scores(graph, labels.validation.users)
        return HeldOut(labels, scores)
