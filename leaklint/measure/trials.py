"""An evaluation as a worker needs it: its folds, and the steps behind them, without marks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.libraries.boosters import Matrix
from leaklint.lineage.marks import Entered, Predicted, only
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.measure.replay import Unmeasurable
from leaklint.packing import packs
from leaklint.records import record
from leaklint.stats.metrics import Metric
from leaklint.study.evaluation import Positions, Scored
from leaklint.study.leaks import Part
from leaklint.study.taped import Taped

QUICK = 0.25  # seconds for a fit, below which splits are repeated more often
SLOW = 2.0  # seconds for all folds, above which only the first is replayed unchanged


@record
class Model:
    fit: Step
    predict: Step
    features: Value
    labels: Value | None
    test_features: Value
    test_labels: Value | None  # where a library keeps them inside its own matrix


@packs("within", "train_at", "test_at")
@record
class FoldPlan:
    models: tuple[Model, ...]
    truth: Value
    predicted: Value
    within: Positions | None  # which of the compared rows are this fold's, if not all
    train: Rows
    fair_train: Rows  # less those that are held out too
    test: Rows
    train_at: Positions  # in the cohort
    test_at: Positions
    reported: float

    def part(self, table: Any) -> Any:
        array = tables.as_array(table)
        return array if self.within is None else array[self.within]


@record
class Scoring:
    """How folds' predictions become the user's number."""

    metric: Metric
    pooled: bool  # one score over all folds' rows, rather than the mean of a score for each

    def parts(self, folds: Sequence[Scored]) -> list[Scored]:
        """The sets of rows that each get a score."""
        return [joined(folds)] if self.pooled else list(folds)

    def each(self, folds: Sequence[Scored]) -> list[float]:
        return [self._score(part) for part in self.parts(folds)]

    def mean(self, folds: Sequence[Scored]) -> float:
        scores = [score for score in self.each(folds) if np.isfinite(score)]
        return float(np.mean(scores)) if scores else np.nan

    def _score(self, part: Scored) -> float:
        try:
            return self.metric.score(part.truth, part.predicted)
        except ValueError:  # such as an AUC on a fold with one class
            return np.nan


@record
class Trial:
    steps: list[Step]  # first and in order, so that pickling a long chain does not recurse
    folds: list[FoldPlan]
    scoring: Scoring
    reported: float
    stored: list[Scored] | None  # the user's own predictions, unless a library kept them to itself
    patients: Positions | None
    row_by_row: bool  # nothing is learned from the predictions on their way to the score

    @property
    def fit_seconds(self) -> float:
        return sum(model.fit.seconds + model.predict.seconds for model in self.folds[0].models)

    @property
    def checked(self) -> list[FoldPlan]:
        """The folds that are replayed unchanged."""
        return self.folds if self.fit_seconds * len(self.folds) < SLOW else self.folds[:1]

    @property
    def splits(self) -> int:
        """How many fits it takes to average out the luck of a new split."""
        return max(20 if self.fit_seconds < QUICK else 5, len(self.folds))

    def downstream(self, keys: Iterable[int]) -> set[int]:
        found = set(keys)
        for key, inputs in self._links:
            if not found.isdisjoint(inputs):
                found.add(key)
        return found

    @cached_property
    def _links(self) -> list[tuple[int, list[int]]]:
        return [(step.key, [value.step.key for value in step.inputs]) for step in self.steps]


def joined(folds: Sequence[Scored]) -> Scored:
    fields = zip(*((fold.rows, fold.truth, fold.predicted) for fold in folds), strict=True)
    return Scored(*map(np.concatenate, fields))


def scoring_of(taped: Taped) -> Scoring:
    if taped.score is None:
        raise Unmeasurable("no model that could be followed has been scored on this split")
    if taped.score.metric is None:
        raise Unmeasurable("the metric behind this score is not one that leaklint can repeat")
    return Scoring(taped.score.metric, len(taped.parts) > len(taped.score.comparisons))


def stored_of(taped: Taped) -> list[Scored] | None:
    folds = [fold.scored for fold in taped.base.folds if fold.scored]
    return folds if len(folds) == len(taped.parts) else None


def trial_of(taped: Taped, patients: Positions | None) -> Trial:
    scoring = scoring_of(taped)
    comparisons = list(dict.fromkeys(part.comparison for part in taped.parts))
    folds = [_plan(taped, part) for part in taped.parts]
    ends = [value for fold in folds for value in (fold.predicted, fold.truth)]
    ends += [Value(step) for fold in folds for m in fold.models for step in (m.fit, m.predict)]
    reported = float(np.mean([comparison.reported for comparison in comparisons]))
    row_by_row = not only(comparisons[0].predicted.marks, Entered)
    return Trial(ancestry(ends), folds, scoring, reported, stored_of(taped), patients, row_by_row)


def _plan(taped: Taped, part: Part) -> FoldPlan:
    return FoldPlan(
        models=tuple(map(_model, part.models)),
        truth=part.comparison.truth,
        predicted=part.comparison.predicted,
        within=part.within,
        train=part.train,
        fair_train=part.fair_train,
        test=part.test,
        train_at=taped.pool.positions(part.train),
        test_at=taped.pool.positions(part.test),
        reported=part.comparison.reported,
    )


def _model(mark: Predicted) -> Model:
    fitted, inside = mark.fitted, mark.features.detail
    test = (inside.features, inside.labels) if isinstance(inside, Matrix) else (mark.features, None)
    return Model(fitted.learned.step, mark.step, fitted.features, fitted.labels, *test)
