"""Scoring a finished run on labelled users."""

import numpy as np
import pandas as pd

from hetprof.assessing import assess
from hetprof.errors import InputError
from hetprof.graph.leaks import check_for_leaks
from hetprof.messages import logger
from hetprof.prepared import active_labels
from hetprof.request import Request
from hetprof.run import Run
from hetprof.tables.columns import find_column
from hetprof.training.assessment import Assessment
from hetprof.training.splits import Cohort


def evaluate_run(run: Run, request: Request, labels: pd.DataFrame, all_users: bool) -> Assessment:
    """On the users that the model did not learn from, unless `all_users`."""
    targets = run.predictor.targets
    group = labels.get(find_column(list(labels.columns), [run.recipe.group])) if run.recipe.group else None
    users, labels = active_labels(request.behaviour, labels.filter([target.name for target in targets]))
    if not len(labels.columns):
        raise InputError(f"The users table has none of the run's targets: {', '.join(t.name for t in targets)}.")
    if not len(users):
        raise InputError("None of these users has a label. Give their labels with --users.")
    check_for_leaks(request.behaviour, users, labels, request.schema)
    cohort = Cohort.of(users, labels, group)
    is_new = request.is_new(run)[users]

    if all_users:
        if not is_new.all():
            logger.warning(
                f"{(~is_new).sum():,} of these users are ones that the model learned from. "
                "As far as their labels have not changed since, the scores flatter it."
            )
    elif is_new.any():
        if not is_new.all():
            logger.info(f"{(~is_new).sum():,} users that the model learned from are left out. --all-users adds them.")
        cohort = cohort[is_new]
    elif request.is_of_fit and run.was_fitted_on(labels):
        logger.info(f"These are the users and labels of the fit, so these are its {run.split} scores.")
        return run.assessment_by(request.behaviour, labels)
    else:
        raise InputError(
            "The model learned from all these users, so there is nobody new to score. If their labels are of a "
            "later time, as churn would be, give --all-users."
        )
    assessment = assess(run.predictors, request.behaviour, cohort)
    if np.isnan(assessment.values).all():
        raise InputError("None of these users has a label that the model knows.")
    return assessment
