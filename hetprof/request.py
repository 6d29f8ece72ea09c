"""The users that a prediction is asked for, in a run's vocabularies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.drift import FEWEST_USERS, later_period, other_activity, what_has_moved
from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.habits import Habits
from hetprof.graph.names import find
from hetprof.messages import logger
from hetprof.prepared import Dataset
from hetprof.reliance import check_needed_columns
from hetprof.run import Run
from hetprof.tables import Schema, Source, read_request
from hetprof.tables.given_types import in_type
from hetprof.tables.spelling import later_schema

_TABLES = ("items", "locations", "links", "users")


@dataclass(frozen=True, eq=False)
class Request:
    """Some users to answer for, with the behaviour that they are numbered in."""

    behaviour: BehaviourGraph
    users: np.ndarray
    schema: Schema
    id_type: str | None
    is_of_fit: bool = False
    """Whether these are the very events that the run was fitted on."""

    @classmethod
    def of(cls, run: Run, data: Dataset | Source | None, inputs: dict[str, Any]) -> "Request":
        """`data` is prepared data, raw events with more tables in `inputs`, or None for the run's own users."""
        tables = {name: inputs[name] for name in _TABLES if inputs.get(name) is not None}
        schema = later_schema(run.schema, {name: value for name, value in inputs.items() if name not in _TABLES})
        if isinstance(data, Dataset) or (data is None and not tables.keys() & {"users", "links"}):
            for name in tables:
                raise InputError(f"--{name} goes with --events; prepared data has its own {name}.")
            prepared = data or run.origin.prepared
            if prepared.fingerprint == run.origin.fingerprint and not schema.as_of:
                behaviour = run.behaviour if data is None else run.behaviour_of(prepared)
                return cls(behaviour, np.arange(behaviour.num_users), schema, schema.id_type, is_of_fit=True)
            if data is None and not schema.as_of:
                logger.info("The run's prepared data has changed since the fit, and is read as it is now.")
            later = prepared.reread(run.reference, schema)
        else:
            later = read_request(data, **tables, schema=schema, first=run.reference.as_first_log)
        behaviour = run.reference.adapt(later.log)
        run.predictor.model.check(behaviour)
        check_needed_columns(behaviour, later.lacking, run.needed_by)
        return cls(behaviour, find(later.user_ids, behaviour.log.user_ids), schema, later.id_type)

    def user_ids(self, users: np.ndarray) -> pd.Series:
        """In the type that they were given in."""
        return self._typed_ids.take(users).to_pandas()

    @cached_property
    def _typed_ids(self) -> pa.Array:
        return in_type(self.behaviour.log.user_ids, self.id_type)

    def is_new(self, run: Run) -> np.ndarray:
        """For each of the graph's users, whether the model was made without their labels."""
        return run.learned.find(self.behaviour.log.user_ids) < 0

    def warn_of_differences(self, run: Run, is_new: np.ndarray) -> None:
        """Say how the request differs from what the model was trained and tested on."""
        users = self.users
        if self.behaviour.adapted_to:
            if not np.isnat(as_of := self.behaviour.log.as_of):
                logger.info(f"As of {pd.Timestamp(as_of)}.")
            self._warn_of_unseen(run)
        else:
            users = users[is_new[users]]
        moved = later_period(run.habits, (self.behaviour.log.as_of - run.reference.log.as_of) / np.timedelta64(1, "D"))
        moved += other_activity(run.habits, self.behaviour.event_counts[users])
        if len(users) >= FEWEST_USERS:
            moved += what_has_moved(run.habits, Habits.of(self.behaviour, users))
        if moved:
            who = "This request differs" if self.behaviour.adapted_to else f"The {len(users):,} other users differ"
            logger.warning("\n- ".join([f"{who} from the users that the model learned from.", *moved]))

    def _warn_of_unseen(self, run: Run) -> None:
        behaviour = self.behaviour
        log = self.behaviour.log
        known = behaviour.items.reference_numbers
        unseen = ((known < 0) | (behaviour.items.id.users[known] == 0))[log.event_item]
        shares = {"events are of items": unseen.mean() if len(unseen) else 0}
        if len(located := log.session_location[log.session_location >= 0]):
            shares["sessions are at locations"] = (behaviour.locations.reference_numbers[located] < 0).mean()
        if parts := [f"{share:.1%} of {what}" for what, share in shares.items() if share]:
            words = (
                f", with {len(behaviour.items.unseen_words):,} new title words" if behaviour.items.unseen_words else ""
            )
            logger.info(f"{' and '.join(parts)} that the model has never seen{words}.")
        if blank := np.count_nonzero(~behaviour.has_known_item[self.users]):
            logger.warning(f"{blank:,} of {len(self.users):,} users have no item that the model knows anything about.")
        if log.user_features and (bare := np.count_nonzero(~behaviour.features.has_user_feature[self.users])):
            names = ", ".join(log.user_features)
            logger.warning(
                f"{bare:,} of {len(self.users):,} users have no user feature ({names}). Give them with --users."
            )
        if log.links is not None and run.reference.log.links is None:
            logger.warning(
                "The links are not used: the run was prepared without any, so it finds similar users itself."
            )
