"""An evaluation, as the rules see it: plain data that can be pickled to a worker.

The tape, live variables and `check_split` all produce these. Rows are positions in a `Cohort`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from leaklint.packing import packs
from leaklint.records import comparable, mutable, record
from leaklint.results import Basis, Kind, Location

if TYPE_CHECKING:
    import pandas as pd

    from leaklint.stats.metrics import Metric

Positions = NDArray[np.intp]
Locations = tuple[Location, ...]
T = TypeVar("T")
_kind = attrgetter("kind")
WARM_WIDTH = 200  # columns, past which even checks on known rows take a while


@mutable
class Cohort:
    """The rows that evaluations draw on, with all that is known of them. No value ever changes.

    It may hold rows that no fold uses. Several files are stacked, their columns matched by name.
    Tables have a `RangeIndex` and unique string column names; a meaningful index is a column.
    """

    table: pd.DataFrame  # the columns as they were loaded, including those dropped since
    added: pd.DataFrame | None = None  # columns made later that could hold an ID or a time
    images: NDArray[Any] | None = None  # the rows themselves, if they have more than one axis
    files: NDArray[Any] | None = None  # which file each row came from, if there are several
    folder: str = "."  # where relative paths in the table start from
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def names(self) -> list[str]:
        """Every column, loaded or added."""
        added = [] if self.added is None else self.added.columns.tolist()
        return list(dict.fromkeys(self.table.columns.tolist() + added))

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each column's kind of type, as NumPy's letter."""
        kinds: dict[str, str] = {}
        for table in (self.table, self.added):
            if table is not None:
                own = zip(table.columns.tolist(), map(_kind, table.dtypes.tolist()), strict=True)
                kinds = kinds | dict(own) | kinds if kinds else dict(own)
        return kinds

    def column(self, name: str) -> pd.Series:
        """A column as it was loaded, or failing that as it was added."""
        return (self.table if self.added is None or name in self.table else self.added)[name]

    @property
    def is_warm(self) -> bool:
        """Whether a worker has done the slow work on these rows, so that checks are now quick."""
        return "warm" in self._memory and self.table.shape[1] <= WARM_WIDTH

    def results(self) -> dict[Hashable, Any]:
        """What has been worked out, less the lists of columns, which would be a second copy."""
        return {key: value for key, value in self._memory.items() if not isinstance(value, list)}

    def learn(self, memory: Mapping[Hashable, Any], from_worker: bool = True) -> None:
        """Take over what another copy has worked out."""
        self._memory |= {**memory, "warm": True} if from_worker else memory

    def keep_only(self, names: Collection[str]) -> None:
        """Let go of the other columns and of the images. What was worked out from them stays."""
        self.table = self.table[[name for name in self.table.columns if name in names]].copy()
        self.images, self._memory = None, self.results()
        vars(self).pop("kinds", None)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work that depends on the rows alone is shared by all evaluations that use them."""
        if key not in self._memory:
            self._memory[key] = compute()
        result: T = self._memory[key]
        return result


@packs("rows", "truth", "predicted")
@record
class Scored:
    """What the metric was given. `rows` is aligned with the other two, and may repeat."""

    rows: Positions
    truth: NDArray[Any]
    predicted: NDArray[Any]


@packs("train", "test")
@record
class Fold:
    """Two sets of distinct rows with none in common.

    A held-out row that the model was itself fitted on is left out of `train`, so that the rules
    about patients and copies do not report it a second time.
    """

    train: Positions
    test: Positions
    scored: Scored | None = None  # unknown where a library kept the predictions to itself


@comparable
class Statistic:
    """Something learned from rows, on the way to a score."""

    key: int  # its step on the tape
    name: str
    locations: Locations
    rows_seen: int
    held_out_rows_seen: int
    used_labels: bool
    role: Literal["shared", "test only", "model"] = "shared"


@record
class Window:
    """An operation that brings other rows' values into a model input: a lag, window or fill."""

    key: int
    name: str  # such as "shift(-1)" or "a centred window"
    locations: Locations
    reach: Literal["back", "ahead", "whole"]  # "whole" is a summary of the row's entire group
    order: Positions  # the rows in the order that the operation saw them
    groups: Positions | None = None  # aligned with `order`, if it ran within groups


@record
class InnerSplit:
    """The folds that a search, a calibration or the like makes within its training rows."""

    name: str
    locations: Locations
    folds: tuple[Fold, ...]


@comparable
class Event:
    """Something that the code did to this evaluation, such as resampling its rows."""

    key: int
    name: str
    locations: Locations
    counts: Mapping[str, float] = field(default_factory=dict)


@packs("labels")
@record
class Evaluation:
    """One score, or a split that nothing has been scored on yet (`kind` is then "split")."""

    kind: Kind
    cohort: Cohort
    folds: tuple[Fold, ...]  # empty for a training score
    split_at: Locations = ()  # where the rows were divided, or failing that where they were scored
    score_at: Locations = ()
    basis: Basis = "observed"
    model: str | None = None
    metric: Metric | None = None
    reported: float | None = None
    labels: pd.Series | None = None  # one for each row of the cohort; missing where unknown
    label_columns: frozenset[str] = frozenset()  # the loaded columns that the labels come from
    label_is_derived: bool = False  # computed from those columns, rather than one of them recoded
    # The cohort's columns that reach the model from the same row, by whatever route. A lagged copy
    # does not count. None if no model was seen.
    inputs: frozenset[str] | None = None
    statistics: tuple[Statistic, ...] | None = None  # None if the code was not seen running
    in_both: int = 0  # held-out items that the training side of a data set's split has too
    trail_is_whole: bool = True  # False if the rows could not be followed back to their loading
    windows: tuple[Window, ...] = ()
    inner_splits: tuple[InnerSplit, ...] = ()
    resamplings: tuple[Event, ...] = ()
    choices: tuple[Event, ...] = ()  # made by looking at these held-out rows
    tunings: tuple[Event, ...] = ()  # searches that saw these held-out rows
    circular: tuple[Event, ...] = ()  # where predictions entered the reference
    standard_errors: tuple[Event, ...] = ()  # taken over the folds' scores
    looks: int = 1  # distinct candidates scored on the same held-out rows
    alone: bool = False  # no held-out score exists beside this one
