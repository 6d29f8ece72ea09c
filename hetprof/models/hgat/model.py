"""The models `hgat` and `hgcn`, and their paper's baselines `gat` and `gcn`."""

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.metagraph import Metagraph
from hetprof.models.base import Attention
from hetprof.models.hgat.default import DefaultHGAT
from hetprof.models.hgat.network import UserLevels
from hetprof.models.hgat.published import PublishedHGAT
from hetprof.models.hgat.settings import HGATSettings, MeanPoolingSettings
from hetprof.models.neural import NeuralModel
from hetprof.models.registry import register


@register("hgat")
class HGAT(NeuralModel):
    """Attention over words, items and neighbouring users."""

    settings_type = HGATSettings
    attends_to_users = True
    network: UserLevels

    def build(self, behaviour: BehaviourGraph) -> UserLevels:
        network = PublishedHGAT if self.settings.published else DefaultHGAT
        return network(Metagraph.of(behaviour), self.settings, self.outputs, self.attends_to_users)

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        reads_summary = self.settings.features and not self.settings.published
        own = self.informed_by_summary(behaviour, users) if reads_summary else super().informed(behaviour, users)
        return own if own.all() else own | (behaviour.neighbours.degrees[users] > 0)

    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        encoder = self.network.encoder
        return encoder.attention(self.network.blocks(encoder.sampler(random=False), behaviour, np.array([user]), None))


@register("hgcn")
class HGCN(HGAT):
    """As HGAT, with graph convolution between users."""

    attends_to_users = False


@register("gat")
class GAT(HGAT):
    """The paper's baseline: its network, with words and items averaged."""

    settings_type = MeanPoolingSettings


@register("gcn")
class GCN(GAT):
    """Likewise, with graph convolution between users."""

    attends_to_users = False
