"""Models that cross-validate themselves, and so have a held-out score for every labelled user."""

from abc import abstractmethod

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model
from hetprof.models.view_matrices import ViewModel
from hetprof.training import distributed
from hetprof.training.job import Job
from hetprof.training.targets import Labels


class CrossValidated(ViewModel):
    """A model whose out-of-fold scores are a by-product of learning."""

    @abstractmethod
    def learn(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        """Learn from all these labels, and return their users' out-of-fold scores."""

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        labels = self.affordable(behaviour, labels, job.seed)
        if self.settings.refit:
            return HeldOut(labels, self.learn(behaviour, labels, job))
        scores = np.empty((len(labels.users), len(self.targets.prior)))
        scores[~labels.validates] = self.learn(behaviour, labels.training, job)
        scores[labels.validates] = self.scores(behaviour, labels.validation.users)
        return HeldOut(labels, scores)


def fit_once(model: Model, behaviour: BehaviourGraph, labels: Labels, job: Job) -> tuple[Model, HeldOut]:
    """The fitted model and its held-out scores. An ensemble and the baselines share one that cross-validates itself."""
    if not isinstance(model, CrossValidated):
        return model, model.fit(behaviour, labels, job)

    def fit() -> tuple[Model, HeldOut]:
        return distributed.from_first_rank(lambda: (model, model.fit(behaviour, labels, job)))

    key = (model.name, model.settings.model_dump_json(), labels.users.tobytes(), labels.validates.tobytes())
    return job.shared.get(key, fit)
