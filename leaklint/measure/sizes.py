"""A worker's jobs: reproduce the user's number, make the honest predictions, and compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.measure import counterparts
from leaklint.measure.changes import Change
from leaklint.measure.counterparts import CROSS_FITS
from leaklint.measure.replay import Replay, Unmeasurable
from leaklint.measure.resplits import Resplit
from leaklint.measure.trials import Trial, joined
from leaklint.records import mutable, record
from leaklint.results import Size
from leaklint.stats import intervals
from leaklint.stats.intervals import Interval
from leaklint.stats.selection import corrected_winner
from leaklint.study.evaluation import Scored

NOT_REPRODUCED = "the replay did not give the reported score back; is every model seeded?"
Run = list[Scored]  # one pass over the folds


@record
class Outcome:
    size: Size | str  # or why there is none
    leaky: Run | None = None  # the user's own predictions, if all came back


@mutable
class Shard:
    """One worker's part of the fits."""

    leaky: Run | None = None
    honest: dict[tuple[int, int], Scored] = field(default_factory=dict)  # by repeat and fold
    failure: str | None = None


def measure(trial: Trial, change: Change) -> Outcome:
    if not change.rivals and not change.best_split:
        return compare(trial, change, [fit_shard(trial, change, 0, 1)])
    try:
        return Outcome(
            _of_best_split(trial, change) if change.best_split else _of_pick(trial, change)
        )
    except Exception as error:
        return Outcome(_reason(error, "the correction"))


def predict(trial: Trial) -> Outcome:
    """Only the user's own predictions, where a library kept them to itself."""
    try:
        return Outcome("", _reproduced(trial, Replay(), every_fold=True))
    except Exception as error:
        return Outcome(_reason(error, "the replay"))


def fit_shard(trial: Trial, change: Change, number: int, shards: int) -> Shard:
    """Every `shards`-th fit. The unchanged replay comes first, so the first shard has it."""
    base, shard, doing = Replay(), Shard(), "the replay"
    try:
        if number == 0:
            shard.leaky = _reproduced(trial, base)
        doing = "the honest version"
        for turn, (repeat, fit) in enumerate(_honest_fits(trial, change, base), 1):
            if turn % shards == number:
                shard.honest[repeat, turn] = counterparts.weighted(fit(), change.weights)
    except Exception as error:
        shard.failure = _reason(error, doing)
    return shard


def compare(trial: Trial, change: Change, shards: Sequence[Shard]) -> Outcome:
    leaky = shards[0].leaky
    if failure := next((shard.failure for shard in shards if shard.failure), None):
        return Outcome(failure, leaky)
    folds = {key: fold for shard in shards for key, fold in shard.honest.items()}
    repeats = groupby(sorted(folds), key=lambda key: key[0])
    runs = [[folds[key] for key in keys] for _, keys in repeats]
    try:
        return Outcome(_of_refits(trial, change, leaky, runs), leaky)
    except Exception as error:
        return Outcome(_reason(error, "the comparison"), leaky)


def _reason(error: Exception, doing: str) -> str:
    """An error's own text may quote the data, so only its type is passed on."""
    if isinstance(error, MemoryError):
        return f"{doing} ran out of memory"
    if isinstance(error, Unmeasurable):
        return str(error)
    return f"{doing} failed with {type(error).__name__}"


def _reproduced(trial: Trial, base: Replay, every_fold: bool = False) -> Run | None:
    """The user's predictions, if all are known. Raises unless the first fold's score comes back."""
    scoring, folds = trial.scoring, trial.folds if every_fold else trial.checked
    np.random.seed(0)
    replayed = [counterparts.scored(trial, fold, base) for fold in folds]
    run = replayed + (trial.stored or [])[len(replayed) :]
    if not _close(scoring.each(run)[0], trial.folds[0].reported):
        raise Unmeasurable(NOT_REPRODUCED)
    exact = len(run) == len(trial.folds) and _close(scoring.mean(run), trial.reported)
    return trial.stored or (run if exact else None)


def _close(one: float, other: float) -> bool:
    return bool(np.isclose(one, other, rtol=1e-6, atol=1e-9))


def _honest_fits(
    trial: Trial, change: Change, base: Replay
) -> Iterator[tuple[int, Callable[[], Scored]]]:
    if change.splits_anew:
        resplit = Resplit(trial, change, base)
        for repeat, train, test in resplit.splits():
            yield repeat, partial(resplit.scored, train, test)
    else:
        for number in range(len(trial.folds)):
            yield 0, partial(counterparts.honest, trial, change, base, number)


def _of_refits(trial: Trial, change: Change, leaky: Run | None, runs: list[Run]) -> Size:
    scoring, metric = trial.scoring, trial.scoring.metric
    scores = np.array([scoring.mean(run) for run in runs])
    if not np.isfinite(scores).any() or not np.isfinite(trial.reported):
        raise Unmeasurable("the metric is not defined on the honest folds")
    honest, own = float(np.nanmean(scores)), _own_scores(trial)
    gaps = trial.reported - scores if change.splits_anew else own - scoring.each(runs[0])
    parts = [scoring.parts(run) for run in runs]
    if leaky is None:
        anew = [score for run in runs for score in scoring.each(run)]
        apart = [own, anew] if change.splits_anew else [gaps]
        margin = float(np.linalg.norm([_fold_margin(trial, each) for each in apart]))
        interval = trial.reported - honest - margin, trial.reported - honest + margin
    elif change.splits_anew or change.independent or change.weights is not None:
        units = change.groups if trial.patients is None else trial.patients
        interval = intervals.unpaired_interval(metric, scoring.parts(leaky), parts, units)
    else:
        interval = intervals.paired_interval(metric, scoring.parts(leaky), parts[0], trial.patients)
    if change.cross_fit:
        # The choices share their rows, so they vary together (Nadeau and Bengio 2003).
        stretch = np.sqrt(1 + CROSS_FITS / (CROSS_FITS - 1))
        low, high = (np.array(interval) - (gap := trial.reported - honest)) * stretch + gap
        interval = low, high
    return _size(trial, change, trial.reported, honest, interval, gaps)


def _own_scores(trial: Trial) -> Any:
    return np.array([fold.reported for fold in trial.folds[: 1 if trial.scoring.pooled else None]])


def _fold_margin(trial: Trial, scores: Any) -> float:
    first = trial.folds[0]
    scores = np.asarray(scores)[np.isfinite(scores)]
    low, high = intervals.corrected_fold_interval(scores, first.train.size, first.test.size)
    return (high - low) / 2


def _of_best_split(trial: Trial, change: Change) -> Size:
    own = _own_scores(trial)
    best = float(own.max() if trial.scoring.metric.greater_is_better else own.min())
    interval = intervals.around(best - own.mean(), own.var(ddof=1) / len(own), len(own) - 1)
    return _size(trial, change, best, float(own.mean()), interval, best - own)


def _of_pick(trial: Trial, change: Change) -> Size:
    base, runs = Replay(), []
    for rival in change.rivals:
        if not isinstance(rival, Trial):
            runs.append(rival[0].parts(rival[1]))
        elif run := _reproduced(rival, base, every_fold=True):
            runs.append(rival.scoring.parts(run))
        else:
            raise Unmeasurable(NOT_REPRODUCED)
        base.results = {key: each for key, each in base.results.items() if tables.is_data(each)}
    metric = trial.scoring.metric
    best = max if metric.greater_is_better else min
    top = best(filter(np.isfinite, map(trial.scoring.mean, runs)))
    if not all(_same_folds(run, runs[0]) for run in runs):
        runs = [[joined(run)] for run in runs]
    _, (low, high) = corrected_winner(metric, runs, trial.patients)
    if not np.isfinite(low + high):
        raise Unmeasurable("there are too few held-out rows to correct the choice")
    honest = top - (low + high) / 2
    behind = trial.reported - top  # the best candidate's cell may have been edited since
    return _size(trial, change, trial.reported, honest, (low + behind, high + behind), ())


def _same_folds(one: Run, other: Run) -> bool:
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(np.array_equal(a.rows, b.rows) for a, b in pairs)


def _size(
    trial: Trial, change: Change, reported: float, honest: float, interval: Interval, gaps: Any
) -> Size:
    """The interval and the gaps are for reported − honest, whichever way the metric points."""
    metric = trial.scoring.metric
    sign = 1 if metric.greater_is_better else -1
    leak, *ends = (float(sign * each) + 0.0 for each in (reported - honest, *interval))
    each = tuple(float(sign * gap) for gap in gaps if np.isfinite(gap))
    low, high = min(leak, *ends), max(leak, *ends)
    return Size(metric.label, reported, honest, leak, low, high, change.method, each)
