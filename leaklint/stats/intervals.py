"""95% intervals for a leak and for a mean over folds. Without enough data they are infinite."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from leaklint.stats.bootstrap import Bootstrap, Run, unit_keys
from leaklint.stats.metrics import Metric
from leaklint.stats.reweighting import Array

Interval = tuple[float, float]

# Five changes that all point one way still have a two-sided probability of 1/16.
_FEWEST_TELLING_CHANGES = 6


def around(centre: float, variance: float, freedom: float) -> Interval:
    """Student's interval."""
    if freedom < 1 or not math.isfinite(centre + variance):
        return -math.inf, math.inf
    margin = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return float(centre - margin), float(centre + margin)


def variance_of(draws: Array) -> float:
    """The variance among the draws that have a value."""
    draws = draws[np.isfinite(draws)]
    return float(draws.var(ddof=1)) if len(draws) > 1 else math.nan


def paired_interval(
    metric: Metric, leaky: Run, honest: Run, groups: Array | None = None
) -> Interval:
    """For the mean over folds of leaky − honest, where both scored the same rows."""
    changed = np.unique(
        np.concatenate(
            [
                unit_keys(np.asarray(one.rows), groups)[_differ(one.predicted, other.predicted)]
                for one, other in zip(leaky, honest, strict=True)
            ]
        )
    )
    if not len(changed):
        return 0.0, 0.0
    bootstrap = Bootstrap(metric, [leaky, honest], groups)
    low, high = around(
        np.subtract(*bootstrap.observed()),
        variance_of(np.subtract(*bootstrap.resampled())),
        min(bootstrap.units, bootstrap.draws) - 1,
    )
    if len(changed) < _FEWEST_TELLING_CHANGES:
        return min(low, 0.0), max(high, 0.0)
    return low, high


def unpaired_interval(
    metric: Metric, leaky: Run, honest_repeats: Sequence[Run], groups: Array | None = None
) -> Interval:
    """For leaky − the mean of the honest repeats, each of which split the rows anew."""
    bootstrap = Bootstrap(metric, [leaky, *honest_repeats], groups)
    observed, resampled = bootstrap.observed(), bootstrap.resampled()
    scored = 1 + np.flatnonzero(np.isfinite(observed[1:]))
    if not len(scored):
        return -math.inf, math.inf
    between_rows = variance_of(resampled[0] - resampled[scored].mean(0))
    between_splits = variance_of(observed[scored]) if len(scored) > 1 else 0.0
    # The leaky score has the luck of one split too. The bootstrap sees the part of that luck which
    # comes from the held-out rows, so the two overlap, and their sum would count it twice.
    variance = max(between_rows, between_splits) + between_splits / len(scored)
    freedom = min(bootstrap.units, bootstrap.draws) - 1
    return around(observed[0] - observed[scored].mean(), variance, freedom)


def corrected_fold_interval(
    scores: Sequence[float] | Array, n_train: float, n_test: float
) -> Interval:
    """For the mean of fold scores, allowing for shared training rows (Nadeau and Bengio 2003)."""
    values = np.asarray(scores, float)
    return corrected_interval(values.mean(), variance_of(values), len(values), n_test / n_train)


def corrected_interval(mean: float, variance: float, folds: int, test_to_train: float) -> Interval:
    """The same, from the scores' mean and variance."""
    return around(mean, variance * (1 / folds + test_to_train), folds - 1)


def _differ(one: Array, other: Array) -> Array:
    differ: Array = (np.reshape(one, (len(one), -1)) != np.reshape(other, (len(one), -1))).any(1)
    return differ
