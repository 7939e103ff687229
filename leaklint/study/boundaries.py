"""What crosses the line between training and held-out rows: units, and time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leaklint.study.dates import Days
from leaklint.study.evaluation import Fold, Positions

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Overlap:
    """Units on both sides. Over several folds, each unit and each row is counted once."""

    shared: int
    held_out: int
    most: int  # the most that one fold shares
    rows: Positions  # the held-out rows of units that the same fold trains on


def overlap_of(folds: Sequence[Fold], codes: Positions) -> Overlap:
    count = int(codes.max(initial=-1)) + 1
    shared, held_out = np.zeros(count + 1, bool), np.zeros(count + 1, bool)
    affected, most = np.zeros(len(codes), bool), 0
    for fold in folds:
        tested = present(codes[fold.test], count)
        both = present(codes[fold.train], count) & tested
        held_out |= tested
        shared |= both
        affected[fold.test[both[codes[fold.test]]]] = True
        most = max(most, int(np.count_nonzero(both)))
    return Overlap(int(shared.sum()), int(held_out.sum()), most, np.flatnonzero(affected))


def present(codes: Positions, count: int) -> Mask:
    """Which units occur. One more entry, always False, is what the code -1 looks up."""
    mask = np.zeros(count + 1, bool)
    mask[codes] = True
    mask[-1] = False
    return mask


def rows_used(folds: Sequence[Fold], length: int, *, training: bool = True) -> Mask:
    """The rows that any fold holds out or, unless told otherwise, trains on."""
    used = np.zeros(length, bool)
    for fold in folds:
        used[fold.test] = True
        if training:
            used[fold.train] = True
    return used


def latest(times: Days, among: Positions, of: Positions, groups: Positions | None) -> Days:
    """For each row in `of`, the last time `among` the rows of its group; NaN if there is none."""
    if groups is None:
        return np.full(len(of), np.fmax.reduce(times[among], initial=np.nan))
    last = np.full(groups.max(initial=-1) + 2, np.nan)
    np.fmax.at(last, groups[among], times[among])
    last[-1] = np.nan
    return last[groups[of]]


def overtaken(folds: Sequence[Fold], times: Days, groups: Positions | None = None) -> Positions:
    """The held-out rows that are earlier than a training row of their fold and group."""
    early = np.zeros(len(times), bool)
    for fold in folds:
        early[fold.test[times[fold.test] < latest(times, fold.train, fold.test, groups)]] = True
    return np.flatnonzero(early)


def runs_forward(folds: Sequence[Fold], times: Days, groups: Positions | None = None) -> bool:
    """Whether every fold is seen to hold out what came after its training rows."""
    for fold in folds:
        ahead = times[fold.test] - latest(times, fold.train, fold.test, groups)
        if (ahead < 0).any() or not (ahead > 0).any():
            return False
    return bool(folds)
