"""What crosses the line between training and held-out rows: units, and time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from leaklint.records import record
from leaklint.study.dates import Days
from leaklint.study.evaluation import Fold, Positions

Mask = NDArray[np.bool_]
_GLANCE = 50_000  # rows
TRAINING, HELD_OUT, BOTH = 1, 2, 3  # where a unit is in a fold
_sides: WeakKeyDictionary[Fold, list[tuple[Positions, NDArray[np.uint8]]]] = WeakKeyDictionary()


@record
class Overlap:
    """Units on both sides. Over several folds, each unit and each row is counted once."""

    shared: int
    held_out: int
    most: int  # the most that one fold shares
    _folds: Sequence[Fold]
    _codes: Positions

    @cached_property
    def rows(self) -> Positions:
        """The held-out rows of units that the same fold trains on."""
        codes, affected = self._codes, np.zeros(len(self._codes), bool)
        for fold in self._folds:
            affected[fold.test[sides_of(fold, codes)[codes[fold.test]] == BOTH]] = True
        return np.flatnonzero(affected)


def overlap_of(folds: Sequence[Fold], codes: Positions) -> Overlap:
    shared: Any = False
    held_out: Any = False
    most = 0
    for fold in folds:
        sides = sides_of(fold, codes)
        shared, held_out = shared | (both := sides == BOTH), held_out | (sides >= HELD_OUT)
        most = max(most, int(np.count_nonzero(both)))
    counts = int(np.count_nonzero(shared)), int(np.count_nonzero(held_out))
    return Overlap(*counts, most, folds, codes)


def sides_of(fold: Fold, codes: Positions) -> NDArray[np.uint8]:
    """Where each unit is. One more entry, always 0, is what the code -1 looks up."""
    known = _sides.setdefault(fold, [])
    sides = next((sides for its_codes, sides in known if its_codes is codes), None)
    if sides is None:
        sides = np.zeros(codes.max(initial=-1) + 2, np.uint8)
        sides[codes[fold.train]] = TRAINING
        sides[codes[fold.test]] |= HELD_OUT
        sides[-1] = 0
        known[:] = [(codes, sides), *known[:3]]
    return sides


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
        train, test = (rows[:: len(rows) // _GLANCE + 1] for rows in (fold.train, fold.test))
        if (times[test] < latest(times, train, test, groups)).any():
            return False  # a shuffled split shows itself at a glance
        ahead = times[fold.test] - latest(times, fold.train, fold.test, groups)
        if (ahead < 0).any() or not (ahead > 0).any():
            return False
    return bool(folds)
