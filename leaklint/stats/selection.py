"""What picking the best of several candidates adds to the winner's score."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from leaklint.stats.bootstrap import Bootstrap, Run
from leaklint.stats.intervals import Interval, around, variance_of
from leaklint.stats.metrics import Metric
from leaklint.stats.reweighting import Array


def corrected_winner(
    metric: Metric, candidates: Sequence[Run], groups: Array | None = None
) -> tuple[float, Interval]:
    """The honest score of the best candidate, and an interval for its own score minus that.

    Each draw picks on the drawn rows and scores on the rest (Tsamardinos et al. 2018). The pick is
    compared with the overall winner on those same rows, so a clear winner loses exactly nothing.
    """
    bootstrap = Bootstrap(metric, candidates, groups)
    sign = 1 if metric.greater_is_better else -1

    def best(scores: Array) -> Array:
        return np.asarray(np.nan_to_num(sign * scores, nan=-np.inf).argmax(0))

    observed = bootstrap.observed()
    winner = best(observed)
    parts = []
    for counts in bootstrap.counts():
        picks = best(bootstrap.scores(counts))
        left_out = bootstrap.scores((counts == 0).astype(float))
        parts.append(left_out[winner] - left_out[picks, np.arange(len(picks))])
    gaps = np.concatenate(parts)
    gaps = gaps[np.isfinite(gaps)]
    if not len(gaps):
        return math.nan, (-math.inf, math.inf)
    # A gap compares two scores on 1/e of the rows. Each varies e − 1 times as much from draw to
    # draw as a score on all rows does from sample to sample. The best of several varies less than
    # one score: in simulation, half of that variance still covers the leak over 95% of the time.
    variance = variance_of(gaps) * (1 / (4 * (math.e - 1)) + 1 / len(gaps))
    interval = around(gaps.mean(), variance, min(bootstrap.units, len(gaps)) - 1)
    return float(observed[winner] - gaps.mean()), interval
