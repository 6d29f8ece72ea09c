"""What moved a prediction, measured by taking each input away and predicting again."""

import calendar
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.catalog import TITLE
from hetprof.graph.names import find
from hetprof.insight.variants import EVENT_FEATURE, ITEM, UNIT, USER_FEATURE, History, Removal, is_clock
from hetprof.models.predictor import Predictor
from hetprof.tables.ids import NO_ID, as_ids
from hetprof.training.assessment import Outcome

_EVENTS_PER_PASS = 200_000
_EVENTS_PER_KIND = 300_000
_FEWEST_TRIALS = 32
"""Where trying each piece would copy more events, groups are tried first, and then the best groups' pieces."""
_CLOCK_DRAWS = 4
_NO_EFFECT = 1e-4
"""In log-odds, or in standard deviations of the label. Rounding alone stays below it."""
_COLUMNS = ["target", "prediction", "probability", "kind", "value", "title", "effect", "attention"]


def explain(predictor: Predictor, behaviour: BehaviourGraph, user_id: object, top: int) -> pd.DataFrame:
    """A row per target and input, largest effect first.

    `effect` is the predicted class's probability, or the predicted value, minus what it is without that piece.
    """
    spellings = [as_ids(pa.array([user_id]), "user", NO_ID, compose) for compose in (True, False)]
    user = int(find(pa.concat_arrays(spellings).fill_null(""), behaviour.log.user_ids).max())
    if user < 0 or not (behaviour.event_counts[user] or behaviour.features.has_user_feature[user]):
        raise InputError(f"There are no events of user {user_id!r}. For a new user, give their events too.")
    history = History(behaviour, user)
    measure = _Effects(predictor, history)
    pieces = [(kind, number) for kind, numbers in history.inputs() for number in _candidates(measure, kind, numbers)]
    effects = measure([(kind, np.array([number])) for kind, number in pieces])
    attention = predictor.model.attention(behaviour, user)
    rows = []
    for outcome, own_effects in zip(measure.outcomes, effects.T, strict=True):
        prediction, probability, scale = _prediction(outcome)
        for position in np.argsort(-np.abs(own_effects), kind="stable")[:top]:
            kind, number = pieces[position]
            effect = own_effects[position]
            if abs(effect) > _NO_EFFECT * scale:
                share = attention.get((kind.removeprefix(UNIT), number), np.nan)
                name = name_input(behaviour, kind, number)
                rows.append((outcome.target.name, prediction, probability, *name, effect, share))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _prediction(outcome: Outcome) -> tuple[str, float, float]:
    """One user's, as text; its probability; and the scale of effects on it, which near certainty are all tiny."""
    if not outcome.target.classes:
        return f"{outcome.predicted[0]:.6g}", np.nan, outcome.target.scale
    probability = outcome.confidence[0]
    return outcome.target.classes[outcome.predicted[0]], probability, max(probability * (1 - probability), 1e-9)


def name_input(behaviour: BehaviourGraph, kind: str, number: int) -> tuple[str, str, str]:
    """Its kind as people say it, its value, and an item's title."""
    if kind == ITEM:
        known = behaviour.items.reference_numbers[number]
        described = [(behaviour.reference.log.items, known), (behaviour.log.items, number)]
        titles = (table[TITLE][row].as_py() for table, row in described if row >= 0 and TITLE in table.column_names)
        return "item", behaviour.log.items[ITEM][number].as_py(), next(filter(None, titles), "")
    if kind.startswith(EVENT_FEATURE):
        return "event feature", kind.removeprefix(EVENT_FEATURE), ""
    if kind.startswith(USER_FEATURE):
        name = kind.removeprefix(USER_FEATURE)
        value = behaviour.features.of_users[name][number]
        names = behaviour.reference.log.user_features[name].names
        return "user feature", name, f"{value:.6g}" if names is None else names[value].as_py() if value >= 0 else ""
    if kind == UNIT + PLACE:
        return PLACE, behaviour.log.locations["location_id"][number].as_py(), ""
    if kind == UNIT + "hour":
        return "hour", f"{number:02}:00", ""
    if kind == UNIT + "weekday":
        return "weekday", calendar.day_name[number], ""
    names = behaviour.items.fields[kind].names
    if behaviour.items.unseen_words and number >= len(names):
        number -= len(names)
        names = behaviour.items.unseen_words
    return "word" if kind == TITLE else kind, names[number].as_py(), ""


def format_explanation(table: pd.DataFrame) -> str:
    """The result of `explain` as text."""
    parts = []
    for (target, prediction), rows in table.groupby(["target", "prediction"], sort=False):
        chance = "" if pd.isna(rows.probability.iloc[0]) else f" (probability {rows.probability.iloc[0]:.2f})"
        shown = rows.assign(value=(rows.value + " " + rows.title).str.strip().str.slice(0, 60))
        shown = shown[["kind", "value", "effect", "attention"]].dropna(axis=1, how="all")
        styles = {"effect": "{:+.3g}".format, "attention": "{:.3f}".format}
        parts.append(f"{target}: {prediction}{chance}\n{shown.to_string(index=False, na_rep='', formatters=styles)}")
    if not parts:
        return "Nothing in this user's history moves the prediction."
    return "\n\n".join([*parts, "An effect is the prediction minus what it would be without that input."])


class _Effects:
    """Maps removals to (removals, targets) effects."""

    def __init__(self, predictor: Predictor, history: History) -> None:
        self.predictor = predictor
        self.history = history
        self.outcomes = predictor.predict(history.behaviour, np.array([history.user]))
        self.whole = self._figures(self.outcomes)

    def __call__(self, removals: Sequence[Removal]) -> np.ndarray:
        figures = self._without(removals, 0)
        if moved := [n for n, (kind, _) in enumerate(removals) if is_clock(kind)]:
            redrawn = [self._without([removals[n] for n in moved], draw) for draw in range(1, _CLOCK_DRAWS)]
            figures[moved] = np.mean([figures[moved], *redrawn], axis=0)
        return self.whole - figures

    def _without(self, removals: Sequence[Removal], draw: int) -> np.ndarray:
        step = max(1, _EVENTS_PER_PASS // max(len(self.history.events), 1))
        requests = (self.history.without(removals[n : n + step], draw) for n in range(0, len(removals), step))
        return np.vstack([self._figures(self.predictor.predict(r, np.arange(r.num_users))) for r in requests])

    def _figures(self, outcomes: list[Outcome]) -> np.ndarray:
        pairs = zip(outcomes, self.outcomes, strict=True)
        return np.stack([o.spread[:, whole.predicted[0]] if o.target.classes else o.predicted for o, whole in pairs], 1)


def _candidates(measure: _Effects, kind: str, numbers: np.ndarray) -> list[int]:
    trials = max(_FEWEST_TRIALS, _EVENTS_PER_KIND // max(len(measure.history.events), 1))
    while len(numbers) > trials:
        groups = np.array_split(numbers, trials)
        effects = np.abs(measure([(kind, group) for group in groups]))
        best = np.argsort(-(effects / np.maximum(effects.max(0), 1e-12)).max(1), kind="stable")
        numbers = np.concatenate([groups[n] for n in best[: max(trials // len(groups[0]), trials // 4)]])
    return numbers.tolist()
