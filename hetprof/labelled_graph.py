"""The heterograph with labels and split masks, for people to train on. The networks get it without them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from hetprof.graph.backend import dgl
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.heterograph import to_heterograph
from hetprof.graph.metagraph import Metagraph
from hetprof.training.splits import Cohort
from hetprof.training.targets import Target, Targets, choose, learnable


def labelled_graph(
    behaviour: BehaviourGraph,
    cohort: Cohort,
    chosen: Sequence[str] | None,
    reverse: bool,
    time_units: Sequence[str],
    *,
    seed: int,
    test_size: float,
    validation_size: float,
) -> Any:
    """The graph shares its memory with the one that networks read."""
    heterograph = to_heterograph(behaviour, Metagraph.of(behaviour, time_units)).local_var()
    if reverse:
        heterograph = dgl.AddReverse(copy_edata=True, sym_new_etype=True)(heterograph)
    features = heterograph.nodes["user"].data

    def for_all_users(rows: np.ndarray, values: Any, otherwise: Any, dtype: torch.dtype) -> torch.Tensor:
        whole = torch.full((behaviour.num_users,), otherwise, dtype=dtype)
        whole[torch.tensor(rows)] = torch.tensor(values, dtype=dtype)
        return whole

    users = cohort.users
    labels = cohort.labels
    test = cohort.is_test(seed, test_size)
    chosen = [chosen] if isinstance(chosen, str) else chosen
    targets = _targets(chosen, labels[~test])
    heterograph.classes = {target.name: target.classes for target in targets if target.classes}
    if not targets:
        return heterograph
    for target, values in zip(targets, targets.encode(labels).T, strict=True):
        if target.classes:
            column = for_all_users(users, np.nan_to_num(values, nan=-1), -1, torch.int64)
        else:
            column = for_all_users(users, values * target.scale + target.mean, np.nan, torch.float32)
        features[f"label_{target.name}"] = column
    features["label"] = features[f"label_{targets[0].name}"]

    labelled = labels[[target.name for target in targets]].notna().any(axis=1).to_numpy()
    learning = cohort[labelled & ~test].learning(targets, seed, validation_size)
    masks = {"train": learning.training.users, "val": learning.validation.users, "test": users[labelled & test]}
    for name, members in masks.items():
        features[f"{name}_mask"] = for_all_users(members, True, False, torch.bool)
    return heterograph


def _targets(chosen: Sequence[str] | None, labels: pd.DataFrame) -> Targets:
    if chosen:
        return Targets.infer(chosen, labels[list(choose(chosen, list(labels.columns)))])
    return Targets(Target.infer(name, None, labels[name]) for name, fault in learnable(labels).items() if not fault)
