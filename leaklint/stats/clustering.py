"""What repeated patients among the held-out rows do to a score's certainty and weighting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from leaklint.records import record
from leaklint.results import Clustering
from leaklint.stats.bootstrap import Bootstrap, Run, unit_keys
from leaklint.stats.columns import codes_of
from leaklint.stats.intervals import Interval, around, variance_of
from leaklint.stats.metrics import Metric
from leaklint.stats.reweighting import Array


@record
class _Spread:
    score: float
    by_patient: float | None  # the score when every patient weighs the same
    independent: float  # the score's variance, if rows were independent
    clustered: float
    freedom: int


def repetition(rows: Array, groups: Array) -> Clustering:
    """What can be said without predictions. A row of group -1 is a patient of its own."""
    codes = groups[rows]
    sizes = np.r_[np.bincount(codes[codes >= 0]), np.bincount(codes_of(rows[codes < 0]))]
    patients = np.bincount(sizes)[1:]  # with one row, with two, and so on
    tally = tuple((int(n) + 1, int(patients[n])) for n in np.flatnonzero(patients))
    return Clustering(len(rows), int(patients.sum()), tally)


def clustering_of(metric: Metric, folds: Run, groups: Array) -> Clustering:
    """The design effect, both intervals and both weightings, for folds that share no row."""
    rows = np.concatenate([fold.rows for fold in folds])
    counted = repetition(rows, groups)
    if counted.patients < 2:
        return counted
    patients = codes_of(unit_keys(rows, groups))
    sizes = np.bincount(patients)
    losses = [loss for f in folds if (loss := metric.losses(f.truth, f.predicted)) is not None]
    if len(losses) == len(folds):
        spread = _exact(np.concatenate(losses), patients, sizes)
    else:
        spread = _bootstrapped(metric, folds, groups, 1 / sizes[patients])
    if not np.isfinite(spread.score):
        return counted
    counted = replace(counted, row_weighted=spread.score, group_weighted=spread.by_patient)
    if len(losses) == len(folds):
        means = np.bincount(patients, np.concatenate(losses)) / sizes
        counted = replace(counted, covariance=float(np.cov(sizes, means, ddof=0)[0, 1]))
    if not (spread.independent > 1e-24 and spread.clustered > 1e-24):
        return counted
    effect = spread.clustered / spread.independent
    companions = float((sizes**2).sum() / len(rows) - 1)  # other rows of the typical row's patient
    small_sample = len(sizes) / (len(sizes) - 1)
    return replace(
        counted,
        correlation=float(np.clip((effect - 1) / companions, -1, 1)) if companions else None,
        design_effect=effect,
        effective_rows=len(rows) / effect,
        naive_interval=_interval(metric, spread.score, spread.independent, len(rows) - 1),
        patient_interval=_interval(
            metric, spread.score, spread.clustered * small_sample, spread.freedom
        ),
    )


def _exact(losses: Array, patients: Array, sizes: Array) -> _Spread:
    totals = np.bincount(patients, losses - losses.mean())
    return _Spread(
        float(losses.mean()),
        float(losses.mean() + (totals / sizes).mean()),
        float(losses.var() / len(losses)),
        float((totals**2).sum() / len(losses) ** 2),
        len(sizes) - 1,
    )


def _bootstrapped(metric: Metric, folds: Run, groups: Array, shares: Array) -> _Spread:
    by_row, by_patient = Bootstrap(metric, [folds]), Bootstrap(metric, [folds], groups)
    weighted = []
    ends = np.cumsum([len(fold.rows) for fold in folds])
    for fold, weights in zip(folds, np.split(shares, ends[:-1]), strict=True):
        reweigh, takes_fractions = metric.reweigher(fold.truth, fold.predicted)
        weighted.append(reweigh(weights[None])[0] if takes_fractions else np.nan)
    known = [score for score in weighted if np.isfinite(score)]
    return _Spread(
        float(by_row.observed()[0]),
        float(np.mean(known)) if known else None,
        variance_of(by_row.resampled()[0]),
        variance_of(by_patient.resampled()[0]),
        min(by_patient.units, by_patient.draws) - 1,
    )


def _interval(metric: Metric, score: float, variance: float, freedom: int) -> Interval:
    if not (metric.is_proportion and 0 < score < 1):
        return around(score, variance, freedom)
    # Near 0 or 1 a proportion is skewed, and its log odds is not.
    low, high = expit(around(logit(score), variance / (score * (1 - score)) ** 2, freedom))
    return float(low), float(high)
