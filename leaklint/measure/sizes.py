"""Carry out a trial: reproduce the user's number, then score each honest counterpart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.freezing import parts_of, thaw
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step
from leaklint.measure import refits
from leaklint.measure.replay import Override, Replay, Unmeasurable
from leaklint.measure.resplits import resplit
from leaklint.measure.trials import CROSS_FITS, Change, FoldPlan, Trial
from leaklint.results import Size
from leaklint.stats import intervals
from leaklint.stats.chance import generator
from leaklint.stats.selection import corrected_winner
from leaklint.study.evaluation import Scored


@dataclass(frozen=True)
class Outcome:
    sizes: list[Size | str]  # for each change, its size or why there is none
    scored: list[Scored] | None = None  # the user's own predictions, fold by fold, if all came back


def measure(trial: Trial) -> Outcome:
    base = Replay()
    try:
        leaky = reproduce(trial, base)
    except Exception as error:
        return Outcome([_reason(error, "the replay")] * len(trial.changes))
    sizes: list[Size | str] = []
    for change in trial.changes:
        try:
            sizes.append(_size(trial, change, base, leaky))
        except Exception as error:
            sizes.append(_reason(error, "the honest version"))
    exact = len(leaky) == len(trial.folds) and _close(_score(trial, leaky), trial.reported)
    return Outcome(sizes, leaky if exact else None)


def _reason(error: Exception, what: str) -> str:
    """An error's own text may quote the data, so only its type is passed on."""
    return (
        str(error)
        if isinstance(error, Unmeasurable)
        else f"{what} failed with {type(error).__name__}"
    )


def reproduce(trial: Trial, base: Replay) -> list[Scored]:
    """The leaky predictions, as far as they are known. No size is given unless they come back."""
    folds = trial.folds if trial.replays_all else trial.folds[:1]
    replayed = [_scored(fold, base) for fold in folds]
    again = _score(trial, replayed if trial.pooled else replayed[:1])
    if not _close(again, trial.folds[0].reported):
        raise Unmeasurable(
            "the replay did not give the reported score back; is every model seeded?"
        )
    stored = all(fold.predicted_values is not None for fold in trial.folds)
    return [_stored(fold) for fold in trial.folds] if stored else replayed


def _close(one: float, other: float) -> bool:
    return bool(np.isclose(one, other, rtol=1e-6, atol=1e-9))


def _part(fold: FoldPlan, values: Any) -> Any:
    array = tables.as_array(values)
    return array if fold.within is None else array[fold.within]


def _stored(fold: FoldPlan) -> Scored:
    return Scored(fold.test_at, _part(fold, fold.truth_values), _part(fold, fold.predicted_values))


def _scored(fold: FoldPlan, replay: Replay) -> Scored:
    return Scored(fold.test_at, _part(fold, fold.truth_values), _part(fold, replay(fold.predicted)))


def _joined(folds: Sequence[Scored]) -> Scored:
    return Scored(
        *(
            np.concatenate([getattr(f, name) for f in folds])
            for name in ("rows", "truth", "predicted")
        )
    )


def _run(trial: Trial, folds: Sequence[Scored]) -> list[Scored]:
    return [_joined(folds)] if trial.pooled else list(folds)


def _each(trial: Trial, folds: Sequence[Scored]) -> list[float]:
    def score(fold: Scored) -> float:
        try:
            return trial.metric.score(fold.truth, fold.predicted)
        except ValueError:  # such as an AUC on a fold with one class
            return np.nan

    return [score(fold) for fold in _run(trial, folds)]


def _score(trial: Trial, folds: Sequence[Scored]) -> float:
    scores = [score for score in _each(trial, folds) if np.isfinite(score)]
    return float(np.mean(scores)) if scores else np.nan


def _size(trial: Trial, change: Change, base: Replay, leaky: list[Scored]) -> Size:
    metric, reported = trial.metric, trial.reported
    own = np.array([fold.reported for fold in trial.folds[: 1 if trial.pooled else None]])
    complete = len(leaky) == len(trial.folds)
    if (change.rivals or change.best_split) and len(change.methods) > 1:
        raise Unmeasurable("a choice cannot be corrected together with other leaks")
    if change.best_split:
        best = int(np.argmax(own if metric.greater_is_better else -own))
        reported, rest = float(own[best]), np.delete(own, best)
        honest, gaps = float(own.mean()), reported - rest
        margin = _margin(intervals.around(0, rest.var(ddof=1) / len(rest), len(rest) - 1))
    elif change.rivals:
        honest, (low, high) = corrected_winner(metric, _rivals(trial, change), trial.patients)
        margin, gaps = (high - low) / 2, np.array([])
    elif change.splits_anew:
        repeats = resplit(
            trial,
            change,
            base,
            partial(_mended, trial, change, base, trial.folds[0]),
            partial(_silenced, change),
        )
        repeats = [run for run in repeats if run]
        scores = np.array([_score(trial, run) for run in repeats])
        honest, gaps = float(np.nanmean(scores)), reported - scores
        units = trial.patients if trial.patients is not None else change.groups
        if complete:
            margin = _margin(
                intervals.unpaired_interval(metric, _run(trial, leaky), repeats, units)
            )
        else:
            margin = np.hypot(
                _fold_margin(trial, own), _fold_margin(trial, _each(trial, repeats[0]))
            )
    else:
        folds = [_honest(trial, change, base, number) for number in range(len(trial.folds))]
        honest, gaps = _score(trial, folds), own - _each(trial, folds)
        if change.independent:
            margin = _margin(
                intervals.unpaired_interval(
                    metric, _run(trial, leaky), [_run(trial, folds)], trial.patients
                )
            )
        elif complete:
            margin = _margin(
                intervals.paired_interval(
                    metric, _run(trial, leaky), _run(trial, folds), trial.patients
                )
            )
        else:
            margin = _fold_margin(trial, gaps)
    if not np.isfinite(honest):
        raise Unmeasurable("the metric is not defined on the honest folds")
    sign = 1 if metric.greater_is_better else -1
    leak = sign * (reported - honest)
    method = change.methods[0] if len(set(change.methods)) == 1 else "with every leak mended"
    each = tuple(float(sign * gap) for gap in gaps if np.isfinite(gap))
    return Size(
        metric.label, reported, float(honest), leak, leak - margin, leak + margin, method, each
    )


def _margin(interval: tuple[float, float]) -> float:
    return (interval[1] - interval[0]) / 2


def _fold_margin(trial: Trial, scores: Any) -> float:
    first = trial.folds[0]
    return _margin(intervals.corrected_fold_interval(scores, first.train.size, first.test.size))


def _rivals(trial: Trial, change: Change) -> list[list[Scored]]:
    """Each candidate's predictions. Where their folds differ, each is taken as one set of rows."""
    base, runs = Replay(), []
    for rival in change.rivals:
        if rival.folds[0].predicted_values is not None:
            runs.append(_run(rival, [_stored(fold) for fold in rival.folds]))
        else:
            reproduce(rival, base)
            runs.append(_run(rival, [_scored(fold, base) for fold in rival.folds]))
        base.results = {
            key: result for key, result in base.results.items() if tables.is_data(result)
        }
    alike = all(
        len(run) == len(runs[0])
        and all(np.array_equal(a.rows, b.rows) for a, b in zip(run, runs[0], strict=True))
        for run in runs
    )
    return runs if alike else [[_joined(run)] for run in runs]


def _mended(
    trial: Trial, change: Change, base: Replay, fold: FoldPlan, train: Rows, **more: Any
) -> Replay:
    """A replay in which the changed steps learn from these rows alone."""

    def keep(rows: Rows) -> Any:
        related = not rows.of.keys().isdisjoint(train.of)
        return rows.among(train) if related else rows.within(train)

    steps: dict[int, Override] = {key: partial(refits.blind, keep) for key in change.blind}
    steps |= {key: partial(refits.refit, keep, by_class) for key, by_class in change.refit.items()}
    steps |= {key: partial(refits.reuse, value) for key, value in change.reuse.items()}
    others = frozenset(
        m.predict.key for f in trial.folds if trial.pooled and f is not fold for m in f.models
    )
    return Replay(base, steps | more.get("steps", {}), more.get("values"), others)


def _honest(trial: Trial, change: Change, base: Replay, number: int) -> Scored:
    """One fold, with the same held-out rows as the user's."""
    fold = trial.folds[number]
    replay = _mended(trial, change, base, fold, fold.fair_train)
    values, steps = {}, {}
    for model in fold.models:
        if change.silence:
            features = _silenced(change, replay(model.features))
            values |= {
                model.features: features,
                model.test_features: _silenced(change, replay(model.test_features), features),
            }
        if change.drop_rows is not None:
            kept = fold.train.where(~np.isin(fold.train_at, change.drop_rows[number]))
            steps[model.fit.key] = partial(
                refits.refit, lambda rows, kept=kept: rows.among(kept), False
            )
        if change.inner_groups is not None:
            steps[model.fit.key] = partial(_fit_grouped, change.inner_groups[fold.train_at])
    mended = partial(_mended, trial, change, base, fold, fold.fair_train, values=values)
    if change.cross_fit:
        return _cross_fitted(change, fold, lambda more: mended(steps=steps | more))
    scored = _scored(fold, mended(steps=steps) if values or steps else replay)
    return _independent(fold, base, scored) if change.independent else scored


def _silenced(change: Change, features: Any, like: Any = None) -> Any:
    """An input is taken away by making it constant, so that the model's columns stay as they are."""
    if not change.silence:
        return features
    frame = tables.as_frame(features).copy()
    first = tables.as_frame(features if like is None else like)
    for position in change.silence:
        known = first.iloc[:, position].dropna()
        frame.isetitem(position, known.iloc[np.zeros(len(frame), int)].set_axis(frame.index))
    return refits.like(frame, features)


def _fit_grouped(groups: Any, replay: Replay, step: Step) -> Any:
    from sklearn.model_selection import GroupKFold, check_cv

    estimator = thaw(step.args[0], replay)
    parts = [part for part in parts_of(estimator) if "cv" in getattr(part, "__dict__", {})]
    if not parts:
        raise Unmeasurable("this model's own split cannot be given groups")
    groups = np.where(groups >= 0, groups, -1 - np.arange(len(groups)))
    for part in parts:
        count = min(check_cv(part.cv).get_n_splits(groups, groups, groups), len(np.unique(groups)))
        part.cv = list(GroupKFold(max(count, 2)).split(groups, groups=groups))
    step.args, original = (estimator, *step.args[1:]), step.args
    try:
        return replay.run(step)
    finally:
        step.args = original


def _cross_fitted(change: Change, fold: FoldPlan, mended: Any) -> Scored:
    """Each part of the held-out rows is predicted with the choice made on the other parts."""
    shares = generator().permutation(fold.test.size) % CROSS_FITS
    pieces = []
    for share in range(min(CROSS_FITS, fold.test.size)):
        part = fold.test.where(shares == share)
        refit = partial(refits.refit, lambda rows, part=part: ~rows.among(part), False)
        pieces.append(_scored(fold, mended(dict.fromkeys(change.cross_fit, refit))))
    predicted = pieces[0].predicted.copy()
    for share, piece in enumerate(pieces):
        predicted[shares == share] = piece.predicted[shares == share]
    return replace(pieces[0], predicted=predicted)


def _independent(fold: FoldPlan, base: Replay, scored: Scored) -> Scored:
    """The rows whose reference stays the same whatever the model says."""
    step = fold.models[0].predict
    output = base.result(step)
    array = np.asarray(output)
    steady = np.ones(len(scored.rows), bool)
    for row in np.unique(array.reshape(len(array), -1)[:, -1], return_index=True)[1][[0, -1]]:
        constant = refits.like(
            tables.as_frame(array[np.full(len(array), row)]).set_axis(
                tables.as_frame(output).index
            ),
            output,
        )
        reference = _part(
            fold, Replay(base, {step.key: lambda *_, given=constant: given})(fold.truth)
        )
        steady &= reference == scored.truth
    if steady.all() or not steady.any():
        raise Unmeasurable(
            "the rows with an independent reference could not be told from the others"
        )
    return Scored(scored.rows[steady], scored.truth[steady], scored.predicted[steady])
