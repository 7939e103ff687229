"""The predictions of one fold, as the user made them or with a change, on the same rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Value
from leaklint.measure import inner_folds, refits
from leaklint.measure.changes import BLENDED, Change
from leaklint.measure.mappings import like
from leaklint.measure.replay import Override, Replay, Unmeasurable
from leaklint.measure.trials import FoldPlan, Trial
from leaklint.stats.bootstrap import unit_keys
from leaklint.stats.chance import generator
from leaklint.study.evaluation import Scored

CROSS_FITS = 5
FINENESS = 10  # copies of a row for each unit of weight


def scored(trial: Trial, fold: FoldPlan, replay: Replay) -> Scored:
    """One fold's part of the comparison, without fitting the other folds' models."""
    if trial.scoring.pooled and trial.row_by_row:
        output = replay.result(fold.models[0].predict)
        replay = Replay(replay, values=stand_ins(_others(trial, fold), output))
    return Scored(fold.test_at, fold.part(replay(fold.truth)), fold.part(replay(fold.predicted)))


def stand_ins(folds: list[FoldPlan], output: Any, start: int = 0) -> dict[Value, Any]:
    """Rows of one model's output, to take the place of these folds' predictions."""
    size = tables.shape_of(output)[0]
    return {
        Value(model.predict): tables.take(output, (start + np.arange(fold.test.size)) % size)
        for fold in folds
        for model in fold.models
    }


def _others(trial: Trial, fold: FoldPlan) -> list[FoldPlan]:
    return [other for other in trial.folds if other is not fold]


def overrides(change: Change, train: Rows, test: Rows) -> dict[int, Override]:
    """The changed statistics, each learning from these training rows alone."""
    keep = refits.rows_in(train, test)
    steps: dict[int, Override] = {}
    steps |= {key: partial(refits.refit, keep, how) for key, how in change.refit.items()}
    steps |= {key: partial(refits.reuse, *how) for key, how in change.reuse.items()}
    return steps


def honest(trial: Trial, change: Change, base: Replay, number: int) -> Scored:
    fold = trial.folds[number]
    steps = overrides(change, fold.fair_train, fold.test)
    values: dict[Value, Any] = {}
    if trial.scoring.pooled and not trial.row_by_row:
        outputs = (Value(m.predict) for other in _others(trial, fold) for m in other.models)
        values = {output: base(output) for output in outputs}
    for model in fold.models if change.silence else ():
        replay = Replay(base, steps)
        features = replay(model.features)
        check_columns(features, base(model.features))
        for value in model.features, model.test_features:
            values[value] = silenced(change, replay(value), features)
    for model in fold.models:
        train = fold.fair_train
        if change.drop_rows:
            train = fold.train.where(~np.isin(fold.train_at, change.drop_rows[number]))
            keep = refits.rows_in(train, fold.test)
            steps[model.fit.key] = partial(refits.refit, keep, refits.Learner())
        if change.inner:
            at = fold.train_at[fold.train.among(train)]
            inner = steps.get(model.fit.key, Replay.run)
            steps[model.fit.key] = partial(inner_folds.fit, change.inner, at, inner)
    if change.cross_fit:
        return _cross_fitted(trial, change, fold, base, steps, values)
    result = scored(trial, fold, Replay(base, steps, values))
    return _independent(fold, base, result) if change.independent else result


def weighted(fold: Scored, weights: Any) -> Scored:
    """Repeat rows in proportion to their weights, which any metric understands."""
    if weights is None:
        return fold
    wanted = weights[fold.rows]
    wanted = wanted * max(FINENESS / wanted.mean(), 1)
    order = np.argsort(wanted, kind="stable")  # so that rounding evens out within each class
    rows = np.repeat(order, np.diff(np.r_[0, wanted[order].cumsum().round()]).astype(int))
    return Scored(fold.rows[rows], fold.truth[rows], fold.predicted[rows])


def check_columns(mended: Any, original: Any) -> None:
    """Inputs are taken away by position, so the columns must be where they were."""
    if not tables.as_frame(mended).columns.equals(tables.as_frame(original).columns):
        raise Unmeasurable(BLENDED)


def silenced(change: Change, features: Any, training: Any) -> Any:
    """An input is taken away by making it constant, so the model's columns stay as they are."""
    if not change.silence:
        return features
    frame, known = tables.as_frame(features).copy(), tables.as_frame(training)
    for position in change.silence:
        column = known.iloc[:, position]
        constant = np.full(len(frame), column.notna().to_numpy().argmax())
        frame.isetitem(position, column.iloc[constant].array)
    return like(frame, features)


def _cross_fitted(
    trial: Trial,
    change: Change,
    fold: FoldPlan,
    base: Replay,
    steps: Mapping[int, Override],
    values: Mapping[Value, Any],
) -> Scored:
    """Each part of the held-out rows is predicted with the choice made on the other parts."""
    units = pd.factorize(unit_keys(fold.test_at, trial.patients))[0]
    shares = generator().permutation(units.max() + 1)[units] % CROSS_FITS
    mended, pieces = Replay(base, steps, values), []
    for share in range(shares.max() + 1):
        part = fold.test.where(shares == share)
        refit = partial(refits.refit, partial(_outside, part), refits.Learner())
        chosen = Replay(mended, {**steps, **dict.fromkeys(change.cross_fit, refit)}, values)
        pieces.append(scored(trial, fold, chosen))
    predicted = np.stack([piece.predicted for piece in pieces])[shares, np.arange(len(shares))]
    return replace(pieces[0], predicted=predicted)


def _outside(part: Rows, rows: Rows) -> Any:
    return ~rows.among(part)


def _independent(fold: FoldPlan, base: Replay, result: Scored) -> Scored:
    """The rows whose reference stays the same whatever the model says."""
    predictions = Value(fold.models[0].predict)
    output = base(predictions)
    frame = tables.as_frame(output)
    steady = np.ones(len(result.rows), bool)
    for extreme in np.unique(frame.iloc[:, -1].to_numpy(), return_index=True)[1][[0, -1]]:
        constant = like(frame.iloc[np.full(len(frame), extreme)].set_axis(frame.index), output)
        reference = Replay(base, values={predictions: constant})(fold.truth)
        steady &= fold.part(reference) == result.truth
    if steady.all() or not steady.any():
        raise Unmeasurable("the rows with an independent reference cannot be told from the others")
    return Scored(result.rows[steady], result.truth[steady], result.predicted[steady])
