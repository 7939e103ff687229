"""Resample held-out predictions, by patient where patients repeat."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from leaklint.stats.chance import generator
from leaklint.stats.metrics import Metric
from leaklint.stats.reweighting import Array

# Work is counted in weighted rows. Large inputs get fewer draws, and their intervals allow for it.
_WORK = 30_000_000
_WORK_OF_A_PLAIN_CALL = 100_000
_FEWEST_DRAWS, _MOST_DRAWS = 30, 1000
_CELLS_AT_ONCE = 1_000_000


class Predictions(Protocol):
    """One fold's held-out rows, with what the metric was given for them."""

    @property
    def rows(self) -> Array: ...
    @property
    def truth(self) -> Array: ...
    @property
    def predicted(self) -> Array: ...


Run = Sequence[Predictions]  # one pass over the folds


def unit_keys(rows: Array, groups: Array | None) -> Array:
    """A key that is equal for rows which are drawn together. A row of group -1 stands alone."""
    return rows if groups is None else np.where(groups[rows] < 0, -1 - rows, groups[rows])


def _content(fold: Predictions) -> bytes:
    return np.asarray(fold.rows, np.intp).tobytes()


class Bootstrap:
    """Scores several runs under the same draws. A unit has one weight in all runs and folds."""

    def __init__(self, metric: Metric, runs: Sequence[Run], groups: Array | None = None) -> None:
        # Runs often have the same folds, and those are then indexed once.
        rows = {_content(fold): fold.rows for run in runs for fold in run}
        keys = [unit_keys(np.asarray(part), groups) for part in rows.values()]
        distinct, codes = np.unique(np.concatenate(keys), return_inverse=True)
        parts = np.split(codes, np.cumsum([len(part) for part in keys])[:-1])
        units = dict(zip(rows, parts, strict=True))
        self._runs = [
            [(units[_content(fold)], *metric.reweigher(fold.truth, fold.predicted)) for fold in run]
            for run in runs
        ]
        work = sum(
            len(part) if fast else 10 * len(part) + _WORK_OF_A_PLAIN_CALL
            for run in self._runs
            for part, _, fast in run
        )
        self.units = len(distinct)
        self.draws = int(np.clip(_WORK // max(work, 1), _FEWEST_DRAWS, _MOST_DRAWS))
        self._widest = max(self.units, *map(len, parts))

    def counts(self) -> Iterator[Array]:
        """How often each unit is drawn (draws × units), a few draws at a time."""
        rng = generator()
        step = max(1, _CELLS_AT_ONCE // self._widest)
        for start in range(0, self.draws, step):
            lines = min(step, self.draws - start)
            drawn = rng.integers(self.units, size=(lines, self.units))
            drawn += self.units * np.arange(lines)[:, None]
            yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(lines, -1).astype(float)

    def scores(self, counts: Array) -> Array:
        """Each run's mean over folds (runs × draws), leaving out folds that have no score."""
        means = np.full((len(self._runs), len(counts)), np.nan)
        for mean, run in zip(means, self._runs, strict=True):
            total, mass = np.zeros((2, len(counts)))
            for units, reweigh, _ in run:
                weights = counts.take(units, axis=1)
                scores = reweigh(weights)
                # A fold counts as often as it was drawn, or one of a single row would never vary.
                share = np.where(np.isfinite(scores), weights.mean(1), 0)
                total += share * np.where(share > 0, scores, 0)
                mass += share
            np.divide(total, mass, out=mean, where=mass > 0)
        return means

    def observed(self) -> Array:
        """Each run's score on the rows as they are."""
        return self.scores(np.ones((1, self.units)))[:, 0]

    def resampled(self) -> Array:
        """Each run's score in every draw."""
        return np.hstack([self.scores(counts) for counts in self.counts()])
