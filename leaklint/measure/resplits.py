"""Split the rows anew, for leaks that lie in the split itself.

Dropping shared patients from training would shrink it and invent a leak. So the model's own inputs
are pooled and divided again, at the same sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.rows import Mask, Rows
from leaklint.measure.replay import Replay, Unmeasurable
from leaklint.measure.trials import Change, Trial
from leaklint.stats.chance import generator
from leaklint.study.evaluation import Positions, Scored

Mended = Callable[[Rows], Replay]  # the replay whose statistics learn from these rows alone
MOST_CLASSES = 20


def resplit(
    trial: Trial, change: Change, base: Replay, mended: Mended, silenced: Callable[..., Any]
) -> list[list[Scored]]:
    """The folds of each repeat."""
    fold = trial.folds[0]
    model = fold.models[0]
    if any(other.features is not model.features for other in fold.models) or model.labels is None:
        raise Unmeasurable("its models have different inputs, so the rows cannot be split anew")
    if model.test_features.rows is None or model.test_features.rows.size != fold.test.size:
        raise Unmeasurable(
            "only part of the predictions is scored, so the rows cannot be split anew"
        )
    rows, at = Rows.stack([fold.train, fold.test]), np.r_[fold.train_at, fold.test_at]
    truth = tables.as_array(base(fold.truth))
    labels = tables.stack(
        [base(model.labels), truth if fold.within is None else truth[fold.within]]
    )
    real = ~rows.invented() & ~pd.Series(np.where(rows.invented(), -1, at)).duplicated().to_numpy()
    usable = real if change.samplers or not change.resamples else np.ones(len(at), bool)
    classes = tables.as_array(labels)
    repeats = []
    for splits in _splits(trial, change, at, real, classes):
        scored, outputs = [], []
        for in_train, in_test in splits:
            train, test = np.flatnonzero(in_train & usable), np.flatnonzero(in_test & real)
            if not len(train) or not len(test):
                continue
            replay = mended(rows.take(train))
            features = silenced(tables.stack([replay(model.features), replay(model.test_features)]))
            fit_on = tables.take(features, train), tables.take(labels, train)
            for sampler in change.samplers:
                fit_on = deepcopy(sampler).fit_resample(*fit_on)
            expected = tables.take(labels, test)
            given = {model.features: fit_on[0], model.labels: fit_on[1], fold.truth: expected}
            given[model.test_features] = tables.take(features, test)
            given |= {model.test_labels: expected} if model.test_labels else {}
            refitted = Replay(base, values=given)
            if trial.pooled:
                outputs.append((at[test], refitted.result(model.predict)))
            else:
                scored.append(
                    Scored(at[test], classes[test], tables.as_array(refitted(fold.predicted)))
                )
        repeats.append([_pooled(trial, base, outputs)] if trial.pooled else scored)
    return repeats


def _pooled(trial: Trial, base: Replay, outputs: list[tuple[Positions, Any]]) -> Scored:
    """Put the new out-of-fold predictions in the place of the old, and finish as the user did."""
    index = pd.Index(np.concatenate([at for at, _ in outputs]))
    predictions = tables.stack([output for _, output in outputs])
    steps = {}
    for fold in trial.folds:
        if (found := index.get_indexer(fold.test_at)).min() < 0:
            raise Unmeasurable("the new split does not give a prediction for every row")
        steps[fold.models[0].predict.key] = lambda *_, found=found: tables.take(predictions, found)
    first = trial.folds[0]
    at = np.empty(len(first.truth_values), np.intp)
    for fold in trial.folds:
        at[fold.within] = fold.test_at
    return Scored(at, first.truth_values, tables.as_array(Replay(base, steps)(first.predicted)))


def _splits(
    trial: Trial, change: Change, at: Positions, real: Mask, labels: Any
) -> Iterator[list[tuple[Mask, Mask]]]:
    """For each repeat, the masks of its folds. Each row gets a place from 0 to 1, and folds are spans."""
    count, share = len(trial.folds), trial.folds[0].test.size / len(at)
    tested = np.concatenate([fold.test_at for fold in trial.folds])
    partition = count > 1 and (
        abs(share * round(1 / share) - 1) < 0.2 or len(np.unique(tested)) == len(tested)
    )
    folds = min(count, max(round(1 / share), 2)) if partition else 1
    if change.forward is not None:
        times = pd.Series(change.forward.times[at])
        groups = change.forward.groups
        ranked = times if groups is None else times.groupby(groups[at])
        place = ranked.rank(method="max", pct=True).to_numpy()
        edges = np.linspace(0, 1, folds + 2)[1:] if partition else np.array([1 - share, 1])
        together = np.zeros(len(at), bool)
        splits = []
        for low, high in zip(edges, edges[1:], strict=False):
            test = (place > low) & (place <= high)
            if change.groups is not None and (change.groups >= 0).any():
                together = np.isin(change.groups[at], change.groups[at][place <= low]) & (
                    change.groups[at] >= 0
                )
            splits.append((place <= low, test & ~together))
        yield splits
        return
    assert change.groups is not None
    codes = pd.factorize(np.where(change.groups[at] >= 0, change.groups[at], -1 - at))[0]
    if codes.max() < 1:
        raise Unmeasurable("all rows are in one group, so no other split exists")
    random = generator()
    for _ in range(max(trial.repeats * count // folds, 1)):
        place = _places(codes, real, labels, random)
        spans = (
            [(place * folds).astype(int) == fold for fold in range(folds)]
            if partition
            else [place < max(share, place.min() + 1e-9)]
        )
        yield [(~test, test) for test in spans]


def _places(codes: Positions, real: Mask, labels: Any, random: Any) -> Any:
    """Line the groups up at random within each class, so that spans keep the mix of classes."""
    sizes = np.bincount(codes, real)
    strata = np.zeros(len(sizes), int)
    if (
        labels.ndim == 1
        and len(distinct := pd.unique(labels)) <= MOST_CLASSES
        and len(sizes) >= 4 * len(distinct)
    ):
        strata[codes] = pd.factorize(labels)[0]
    order = random.permutation(len(sizes))
    lined = pd.Series(sizes[order]).groupby(strata[order])
    place = np.empty(len(sizes))
    place[order] = (lined.cumsum() - sizes[order] / 2) / lined.transform("sum").clip(lower=1)
    return np.clip(place[codes], 0, 1 - 1e-9)
