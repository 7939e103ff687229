"""Fit a model that divides its own training rows, with folds that respect patients or time."""

from __future__ import annotations

from typing import Any

import numpy as np

from leaklint.lineage.freezing import parts_of, thaw
from leaklint.lineage.values import Step
from leaklint.measure.replay import Override, Replay, Unmeasurable
from leaklint.measure.widening import with_arguments
from leaklint.stats.bootstrap import unit_keys
from leaklint.study.evaluation import Positions
from leaklint.study.remedies import Regroup, SplitForward

Folds = list[tuple[Positions, Positions]]


def fit(
    way: Regroup | SplitForward, at: Positions, run: Override, replay: Replay, step: Step
) -> Any:
    """`at` are the training rows' positions in the cohort."""
    from sklearn.model_selection import check_cv

    estimator = thaw(step.args[0], replay)
    parts = [part for part in parts_of(estimator) if "cv" in getattr(part, "__dict__", {})]
    if not parts:
        raise Unmeasurable("this model's own split cannot be replaced")
    if len(parts) > 1:
        raise Unmeasurable("this model has splits within splits, which cannot be replaced")
    count = max(check_cv(parts[0].cv).get_n_splits(at, at, at), 2)
    if isinstance(way, Regroup):
        parts[0].cv = _grouped(unit_keys(at, way.groups), count)
    elif hasattr(parts[0], "final_estimator"):
        raise Unmeasurable("stacking needs a prediction for every row, which forward folds lack")
    else:
        masks = way.folds(at, count, 1 / (count + 1))
        parts[0].cv = [tuple(map(np.flatnonzero, fold)) for fold in masks if all(map(np.any, fold))]
    return run(replay, with_arguments(step, estimator, *step.args[1:]))


def _grouped(keys: Any, count: int) -> Folds:
    from sklearn.model_selection import GroupKFold

    return list(GroupKFold(max(min(count, len(np.unique(keys))), 2)).split(keys, groups=keys))
