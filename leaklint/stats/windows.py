"""Rows that are overlapping windows of one signal, in whatever order they were stored."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from leaklint.records import record
from leaklint.stats.chance import sample
from leaklint.stats.columns import row_hashes
from leaklint.stats.reweighting import Array

_RUN = 8  # consecutive values that must recur, at another offset, in another row
_SHORTEST_RUN = 3
_PROBES = 32


@record
class Windows:
    signals: Array  # for each row, a code for the unbroken stretch that it was cut from
    positions: Array  # its place in that stretch, counted in windows
    reach: int  # how many places apart two windows can be and still overlap

    def overlapping(self, rows: Array, others: Array, reach: int) -> Array:
        """Those of `rows` that are within `reach` places of one of `others`."""
        line = self.signals * (len(self.signals) + reach + 1) + self.positions
        known = np.sort(line[others])
        after = known.searchsorted(line[rows] + reach, "right")
        return np.asarray(rows[after > known.searchsorted(line[rows] - reach)])

    def blocks(self) -> Array:
        """Codes for stretches that are long against a window, so that few windows straddle two."""
        rows = len(self.signals)
        length = max(min(10 * self.reach, rows // 10), rows // 25, 1)
        return np.asarray(pd.factorize(self.signals * rows + self.positions // length)[0])


def find_windows(matrix: Array) -> Windows | None:
    """The windows, if most rows continue another at one and the same stride."""
    count, width = matrix.shape
    run = min(_RUN, width // 2)
    if run < _SHORTEST_RUN:
        return None
    start = width // 8  # past any leading columns that are not the signal

    def hashed(runs: Array) -> Array:
        return row_hashes(np.moveaxis(runs, -1, 0), np.zeros(runs.shape[:-1], np.uint64))

    # Only a run that opens one row alone can name it; flat stretches open many.
    openings = pd.Series(np.arange(count), hashed(matrix[:, start : start + run]))
    openings = openings[~openings.index.duplicated(keep=False)]
    if len(openings) < count / 2:
        return None

    def opened_by(runs: Array, rows: Array) -> Array:
        found = openings.index.get_indexer(hashed(runs).ravel()).reshape(runs.shape[:-1])
        other = openings.to_numpy()[found]
        return np.where((found >= 0) & (other != rows), other, -1)

    probes = sample(count, _PROBES)
    later = sliding_window_view(matrix[probes, start + 1 :], run, axis=1)
    recurring = (opened_by(later, probes[:, None]) >= 0).mean(0) > 0.6
    if not recurring.any():
        return None
    stride = int(recurring.argmax()) + 1
    rows = np.arange(count)
    following = opened_by(matrix[:, start + stride : start + stride + run], rows)

    # Jumping twice as far each time reaches the end of every stretch in a few rounds.
    ends, positions = np.where(following < 0, rows, following), (following >= 0).astype(int)
    for _ in range(count.bit_length()):
        ends, positions = ends[ends], positions + positions[ends]
    return Windows(ends, positions % count, max(1, (width - 1) // stride))
