"""Plots of a fitted `Profiler`, each a function that returns a matplotlib figure: `plots.roc(model, "gender")`.

Without a target, a function draws the first one.
"""

from hetprof.insight.plots.classification import confusion, coverage, precision_recall, reliability, roc
from hetprof.insight.plots.inputs import drivers, explanation, rhythm
from hetprof.insight.plots.maps import embedding_map, pattern_maps
from hetprof.insight.plots.regression import predicted_vs_true
from hetprof.insight.plots.segments import activity, group_scores
from hetprof.insight.plots.training import learning_curves

__all__ = [
    "activity",
    "confusion",
    "coverage",
    "drivers",
    "embedding_map",
    "explanation",
    "group_scores",
    "learning_curves",
    "pattern_maps",
    "precision_recall",
    "predicted_vs_true",
    "reliability",
    "rhythm",
    "roc",
]
