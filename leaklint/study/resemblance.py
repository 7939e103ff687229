"""Whether rows that share a key are alike, as one person's rows are and a postcode's are not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.study.evaluation import Cohort, Positions

_PAIRS = 1000
_FEWEST_PAIRS = 5
_STANDARD_ERRORS = 3


def resemblance(
    cohort: Cohort,
    codes: Positions,
    columns: Sequence[str],
    *,
    order: NDArray[np.float64] | None = None,
    copies: bool = True,
) -> float:
    """A lower bound on how much closer two rows are when they share a key: 0 to 1.

    The yardstick is a row of the next key, in `order` or as first met. That keeps out measurements
    and drifting series, whose neighbouring values are as alike as equal ones. Without `copies`,
    equal rows are left out: they agree on every column, which makes none of them a key.
    """
    rows = _some_groups(codes)
    rows = rows[np.argsort(codes[rows] if order is None else order[rows], kind="stable")]
    starts = np.r_[True, np.diff(codes[rows]) != 0]
    repeats = np.flatnonzero(~starts)
    repeats = repeats[:: max(1, len(repeats) // _PAIRS)]
    if len(repeats) < _FEWEST_PAIRS or starts.sum() < 2 or not columns:
        return 0.0
    firsts, group = np.flatnonzero(starts), np.cumsum(starts)[repeats] - 1
    neighbour = np.where(group + 1 < len(firsts), group + 1, group - 1)
    far = (group + len(firsts) // 2) % len(firsts)
    chosen = rows[np.concatenate([repeats, firsts[group], firsts[neighbour], firsts[far]])]
    distances = np.array([_distances(cohort.column(name).take(chosen)) for name in columns])
    if not copies:
        distances = distances[:, :, distances[:, 0].any(axis=0)]
    if distances.shape[2] < _FEWEST_PAIRS:
        return 0.0
    spread = distances.mean(axis=2).max(axis=1)
    if not spread.any():
        return 0.0
    same, other, _ = (distances[spread > 0] / spread[spread > 0, None, None]).mean(axis=0)
    gain = other - same
    return max(0.0, float(gain.mean() - _STANDARD_ERRORS * gain.std() / np.sqrt(len(gain))))


def _some_groups(codes: Positions) -> Positions:
    """All rows of enough units to give the pairs, so that a long table need not be sorted."""
    rows = np.flatnonzero(codes >= 0)
    if len(rows) <= 20 * _PAIRS:
        return rows
    sizes = np.bincount(codes[rows])
    enough = int(np.searchsorted(np.cumsum(sizes - 1), 10 * _PAIRS))
    return rows[codes[rows] <= max(enough, 30)]


def _distances(values: pd.Series) -> NDArray[np.float64]:
    """From each row to one of its own key, of the next and of a far one; in ranks or mismatches."""
    if values.dtype.kind in "iuf":
        ranks = values.rank(na_option="top").to_numpy(float).reshape(4, -1)
        return np.asarray(np.abs(ranks[1:] - ranks[0]))
    codes = pd.factorize(values.astype(str))[0].reshape(4, -1)
    return np.asarray(codes[1:] != codes[0], float)
