"""What an honest counterpart changes. Rules name a remedy, and `measure` carries it out.

Arrays have one entry for each row of the cohort.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.records import comparable, record
from leaklint.study.boundaries import Mask
from leaklint.study.evaluation import Positions


@comparable
class Refit:
    """Learn these statistics from the training rows alone."""

    keys: frozenset[int]


@comparable
class ReuseTrainingFit:
    """Apply what was learned from the training rows, in place of these statistics."""

    keys: frozenset[int]


@record
class Regroup:
    """Split anew, at the same sizes, keeping each group on one side. A row of -1 stands alone."""

    groups: Positions
    unit: str  # plural, such as "patients" or "copies"


@record
class SplitForward:
    """Train on the past and score the future, within each group if there are groups."""

    times: NDArray[Any]  # floats, NaN where unknown
    groups: Positions | None = None

    def folds(self, rows: Positions, count: int, start: float) -> Iterator[tuple[Mask, Mask]]:
        """The past and the present of each of some equal spans, after a first share of the rows."""
        times = pd.Series(self.times[rows])
        ranked = times if self.groups is None else times.groupby(self.groups[rows])
        places = ranked.rank(method="max", pct=True).to_numpy()
        for low, high in pairwise(np.linspace(start, 1, count + 1)):
            yield places <= low, (places > low) & (places <= high)


@comparable
class ResampleInside:
    """Resample the training rows only, and score real rows."""

    key: int


@comparable
class DropInputs:
    """Fit without the inputs that come from these columns or pass through these windows."""

    columns: frozenset[str] = frozenset()
    windows: frozenset[int] = frozenset()


@record
class DropTrainingRows:
    """Fit without these rows."""

    rows: tuple[Positions, ...]  # for each fold


@record
class SplitInside:
    """Make the inner folds in this way; the outer ones stay as they are."""

    way: Regroup | SplitForward


@comparable
class ChooseElsewhere:
    """Make the choice on other rows than those that are scored."""

    key: int


@comparable
class ScoreIndependentRows:
    """Score only the rows whose reference owes nothing to the model."""

    key: int


Remedy = (
    Refit
    | ReuseTrainingFit
    | Regroup
    | SplitForward
    | ResampleInside
    | DropInputs
    | DropTrainingRows
    | SplitInside
    | ChooseElsewhere
    | ScoreIndependentRows
)
