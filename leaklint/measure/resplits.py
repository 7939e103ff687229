"""Split the rows anew, for leaks that lie in the split itself.

Dropping shared patients from training would shrink it and invent a leak. So the model's own inputs
are pooled and divided again, at the same sizes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.freezing import thaw
from leaklint.lineage.rows import Mask, Rows
from leaklint.lineage.values import Value
from leaklint.measure import counterparts, inner_folds
from leaklint.measure.changes import Change
from leaklint.measure.replay import Replay, Unmeasurable, address
from leaklint.measure.trials import Trial
from leaklint.measure.widening import widened
from leaklint.stats.bootstrap import unit_keys
from leaklint.stats.chance import generator
from leaklint.study.evaluation import Positions, Scored

MOST_CLASSES = 20


class Resplit:
    """The rows of the first fold's two sides, as they were before any sampler."""

    def __init__(self, trial: Trial, change: Change, base: Replay) -> None:
        self.trial, self.change, self.base = trial, change, base
        self.fold = fold = trial.folds[0]
        self.model = fold.models[0]
        sides = [(fold.train, fold.train_at), (fold.test, fold.test_at)]
        if sampling := change.sampling:
            sides[: 1 + sampling.is_shared] = [(sampling.rows, sampling.at)]
        self.rows = Rows.stack([rows for rows, _ in sides])
        self.at = np.concatenate([at for _, at in sides])
        self.real = np.ones(len(self.at), bool)
        if change.has_copies or fold.fair_train.size < fold.train.size:
            self.real = ~pd.Series(self.at).duplicated().to_numpy() | (self.at < 0)
        self.usable = np.ones(len(self.at), bool) if change.has_copies else self.real
        before = change.copied_before or (sampling and sampling.is_shared)
        total = fold.train.size + fold.test.size if before else self.real.sum()
        self.share = fold.test.size / total

    def splits(self) -> Iterator[tuple[int, Positions, Positions]]:
        """The repeat, the training rows and the held-out rows of each new fold."""
        masks = self._forward() if self.change.forward else self._grouped()
        for repeat, in_train, in_test in masks:
            train, test = in_train & self.usable, in_test & self.real
            if train.any() and test.any():
                yield repeat, np.flatnonzero(train), np.flatnonzero(test)

    def scored(self, train: Positions, test: Positions) -> Scored:
        change, model, fold = self.change, self.model, self.fold
        steps = counterparts.overrides(change, self.rows.take(train), self.rows.take(test))
        replay = Replay(self.base, steps)
        features, labels = self._features(replay), self._labels(replay)
        if change.silence:
            counterparts.check_columns(features, self.base(model.features))
            features = counterparts.silenced(change, features, features)
        fit_on = tables.take(features, train), tables.take(labels, train)
        np.random.seed(0)
        for sampler in change.sampling.samplers if change.sampling else ():
            fit_on = thaw(sampler, replay).fit_resample(*fit_on)
        truth = tables.take(labels, test)
        inputs = model.features, model.labels, model.test_features, model.test_labels, fold.truth
        new = *fit_on, tables.take(features, test), truth, truth
        given = {value: table for value, table in zip(inputs, new, strict=True) if value}
        # A step that reads the model's own inputs now reads the new ones, and needs no mending.
        replaced = set(map(address, given))
        for step in self.trial.steps:
            if step.key in steps and not replaced.isdisjoint(map(address, step.inputs)):
                del steps[step.key]
        steps.pop(model.fit.key, None)
        if change.inner:
            steps[model.fit.key] = partial(
                inner_folds.fit, change.inner, self.at[train], Replay.run
            )
        predicted = self._predicted(Replay(self.base, steps, given), len(test))
        if len(predicted) != len(test):
            raise Unmeasurable("the predictions are tied to the present split's rows")
        return Scored(self.at[test], tables.as_array(truth), predicted)

    def _predicted(self, replay: Replay, size: int) -> Any:
        if not self.trial.scoring.pooled:
            return tables.as_array(replay(self.fold.predicted))
        if len(self.fold.models) > 1 or not self.trial.row_by_row:
            raise Unmeasurable("the predictions are tied to the present split's rows")
        # They pass through the first fold's place in the user's array, as many at a time as fit.
        output, pieces = replay.result(self.model.predict), []
        for start in range(0, size, self.fold.test.size):
            values = counterparts.stand_ins(self.trial.folds, output, start)
            pieces.append(self.fold.part(Replay(self.base, values=values)(self.fold.predicted)))
        return np.concatenate(pieces)[:size]

    def _features(self, replay: Replay) -> Any:
        return self._pooled(replay, self.model.features, self.model.test_features)

    def _labels(self, replay: Replay) -> Any:
        return self._pooled(replay, self.model.labels or self.fold.truth, self.fold.truth)

    def _pooled(self, replay: Replay, training: Value, held_out: Value) -> Any:
        sampling = self.change.sampling
        if sampling and sampling.is_shared:
            table = widened(replay, held_out, sampling.since, replay)
        else:
            first = widened(replay, training, sampling.since if sampling else set(), replay)
            second = replay(held_out)
            if held_out is self.fold.truth and self.fold.within is not None:
                second = tables.take(second, self.fold.within)
            table = tables.stack([first, second])
        if tables.shape_of(table)[0] != len(self.at):
            raise Unmeasurable("the real rows cannot be followed past the resampling")
        return table

    def _folds(self) -> int:
        """Into how many folds the user divided the rows, or 1 for holdouts."""
        folds = self.trial.folds
        tested = np.concatenate([fold.test_at for fold in folds])
        whole = round(1 / self.share)
        is_partition = abs(self.share * whole - 1) < 0.2 or len(np.unique(tested)) == len(tested)
        return min(len(folds), max(whole, 2)) if is_partition else 1

    def _forward(self) -> Iterator[tuple[int, Mask, Mask]]:
        """Each fold is a span of time."""
        forward, groups, folds = self.change.forward, self.change.groups, self._folds()
        if forward is None:
            return
        keys, start = unit_keys(self.at, groups), 1 / (folds + 1) if folds > 1 else 1 - self.share
        for past, present in forward.folds(self.at, folds, start):
            yield 0, past, present & ~np.isin(keys, keys[past])

    def _grouped(self) -> Iterator[tuple[int, Mask, Mask]]:
        codes = pd.factorize(unit_keys(self.at, self.change.groups))[0]
        if codes.max() < 1:
            raise Unmeasurable("all rows are in one group, so no other split exists")
        labels = tables.as_array(self._labels(self.base))
        random, folds = generator(), self._folds()
        for repeat in range(self.trial.splits // folds):
            place = _places(codes, self.real, labels, random)
            if folds == 1:
                tests = [place < max(self.share, place.min() + 1e-9)]
            else:
                tests = [(place * folds).astype(int) == fold for fold in range(folds)]
            yield from ((repeat, ~test, test) for test in tests)


def _places(codes: Positions, real: Mask, labels: Any, random: Any) -> Any:
    """Line the groups up from 0 to 1 at random within each class, so spans keep the class mix."""
    sizes = np.bincount(codes, real)
    strata = np.zeros(len(sizes), int)
    if labels.ndim == 1:
        classes = pd.factorize(labels)[0]
        if classes.max() < min(MOST_CLASSES, len(sizes) // 4):
            strata[codes] = classes
    order = random.permutation(len(sizes))
    lined = pd.Series(sizes[order]).groupby(strata[order])
    place = np.empty(len(sizes))
    place[order] = (lined.cumsum() - sizes[order] / 2) / lined.transform("sum").clip(lower=1)
    return np.clip(place[codes], 0, 1 - 1e-9)
