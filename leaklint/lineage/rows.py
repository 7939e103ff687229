"""Which source rows a table's rows are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaklint.lineage.tables import Positions, view_of
from leaklint.packing import Outcome, Packed, numbers, pack
from leaklint.records import record

if TYPE_CHECKING:
    from leaklint.lineage.snapshots import Snapshot
    from leaklint.lineage.values import Step
    from leaklint.trace.sites import Place

Mask = NDArray[np.bool_]
MOST_SOURCES = 12  # that one row is followed back to


class Source:
    """A table whose rows were seen for the first time."""

    def __init__(self, size: int, width: int, snapshot: Snapshot, labels: Any = None) -> None:
        self.size = size
        self.width = width
        self.snapshot = snapshot
        self.labels = view_of(labels)
        self.name = ""  # of the variable that held it
        self.column = ""  # that it first became, if it is a bare vector
        self.was_loaded = False  # it came as a frame, from a file for all that is known
        self.generated = False  # drawn at random
        self.parent: tuple[Rows, Positions] | None = None  # the rows it summarises, and into which
        self.built_from: frozenset[Source] = frozenset()  # whose columns it repeats
        self.lost_at: Place | None = None  # where rows that had been followed became these
        self.added: dict[str, Added] = {}  # later columns of IDs or times
        self.outcome = Outcome(size)  # the labels that its rows were last given

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Source,), {"size": self.size, "parent": self.parent}


class Added(NamedTuple):
    """A column that some of a source's rows were given later."""

    size: int
    positions: Packed
    snapshot: Snapshot


class Origin(NamedTuple):
    """The mark of a source column, on the columns computed from it row by row."""

    source: Source
    column: int


@record
class Resampling:
    """A step that repeated, invented or thinned out rows."""

    step: Step
    name: str
    before: int
    after: int
    thins: bool = False
    by: frozenset[Origin] | None = None  # for thinning by hand: it resamples if this is the label
    sampler: Any = None


class Rows:
    """For each row, its position in each source that it draws on, or -1. Shared, never copied."""

    __slots__ = (
        "assumed", "at", "chosen_by", "held_out", "of", "parent", "resamplings", "size",
        "synthetic",
    )  # fmt: skip

    def __init__(self, size: int, of: dict[Source, Packed], parent: Rows | None = None) -> None:
        self.size = size
        self.of = of
        self.parent = parent  # the rows that these were chosen from
        self.at: tuple[Place, ...] = ()  # where they were chosen
        self.synthetic: Mask | None = None  # invented rows, which stand at their parent's position
        self.held_out: bool = bool(parent and parent.held_out)  # set aside by a split, or so named
        self.chosen_by: frozenset[Origin] = parent.chosen_by if parent else frozenset()
        self.resamplings: tuple[Resampling, ...] = parent.resamplings if parent else ()
        self.assumed: Place | None = parent.assumed if parent else None  # where order is a guess

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.size, self.of), (None, {"synthetic": self.synthetic})

    @classmethod
    def whole(cls, source: Source) -> Rows:
        return cls(source.size, {source: numbers(source.size)})

    def positions(self, source: Source) -> Positions:
        return self.of[source].unpack()

    def take(self, positions: Positions, *at: Place) -> Rows:
        """Some of these rows. A position of -1 is a row from elsewhere."""
        taken, missing = Rows(len(positions), {}, self), positions < 0
        for source in self.of if self.size else ():
            within = self.positions(source)[positions]
            within[missing] = -1
            taken.of[source] = pack(within)
        taken.at = at
        if self.synthetic is not None:
            taken.synthetic = self.synthetic[positions]
        return taken

    def beside(self, *others: Rows) -> Rows:
        """These rows, now known to line up with others, as `X` with a separately loaded `y`."""
        new = {s: p for other in others for s, p in other.of.items() if s not in self.of}
        if not new or len(self.of) >= MOST_SOURCES:
            return self
        joined, every = self.alike(), (self, *others)
        joined.of = self.of | new
        joined.held_out = any(rows.held_out for rows in every)
        joined.resamplings = next((rows.resamplings for rows in every if rows.resamplings), ())
        return joined

    def alike(self) -> Rows:
        """The same rows with the same history, to be told apart in some way."""
        twin = Rows(self.size, self.of)
        for name in self.__slots__:
            setattr(twin, name, getattr(self, name))
        return twin

    @staticmethod
    def stack(parts: Sequence[Rows]) -> Rows:
        sources = dict.fromkeys(source for part in parts for source in part.of)
        of = {s: pack(np.concatenate([part._or_elsewhere(s) for part in parts])) for s in sources}
        stacked = Rows(sum(part.size for part in parts), of)
        stacked.held_out = all(part.held_out for part in parts)
        stacked.resamplings = _distinct(r for part in parts for r in part.resamplings)
        stacked.assumed = next((part.assumed for part in parts if part.assumed), None)
        if any(part.synthetic is not None for part in parts):
            stacked.synthetic = np.concatenate([part.invented() for part in parts])
        if len({id(part.parent) for part in parts}) == 1 and parts[0].parent:
            stacked.parent, stacked.at = parts[0].parent, parts[0].at
        return stacked

    def invented(self) -> Mask:
        return np.zeros(self.size, bool) if self.synthetic is None else self.synthetic

    def within(self, other: Rows) -> Mask:
        """Which of these rows the other rows draw on, directly or through a summary."""
        found = np.zeros(self.size, bool)
        for source in self.of:
            if (mask := other._mask(source)) is not None:
                found |= mask[self.positions(source)]
        return found

    def among(self, other: Rows) -> Mask:
        """Which of these rows are themselves among the others: they agree in every source."""
        common = [source for source in self.of if source in other.of]
        found, known = np.ones(self.size, bool), np.zeros(self.size, bool)
        for source in common:
            mask, positions = other._mask(source), self.positions(source)
            assert mask is not None
            found &= mask[positions] | (positions < 0)
            known |= positions >= 0
        return found & known

    def apart_from(self, other: Rows) -> Rows:
        """These rows, less their ties to source rows that the others draw on too."""
        of = dict(self.of)
        for source in self.of.keys() & other.of.keys():
            mask, positions = other._mask(source), self.positions(source)
            if mask is not None and (is_tied := mask[positions]).any():
                of[source] = pack(np.where(is_tied, -1, positions))
        return Rows(self.size, of)

    def where(self, mask: Mask) -> Rows:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def same(self, other: Rows) -> bool:
        """Whether both are the same rows in the same order."""
        common = [source for source in self.of if source in other.of]
        return self is other or (
            self.size == other.size
            and bool(common)
            and all(self.of[source].equals(other.of[source]) for source in common)
        )

    def history(self) -> list[Rows]:
        """These rows, then those that they were chosen from, and so on."""
        chain = [self]
        while chain[-1].parent is not None:
            chain.append(chain[-1].parent)
        return chain

    def labelled(self, labels: NDArray[Any]) -> Packed:
        """A copy of these rows' labels, on the same memory as those of the other folds."""
        if labels.shape != (self.size,) or not self.of:
            return pack(labels)
        source = min(self.of, key=lambda each: each.width)  # `y`, if that was loaded apart
        return source.outcome.pack(labels, self.of[source])

    def _or_elsewhere(self, source: Source) -> Positions:
        return self.positions(source) if source in self.of else np.full(self.size, -1)

    def _mask(self, source: Source) -> Mask | None:
        """Which of a source's rows these draw on. A spare False at the end answers for -1."""
        mask = np.zeros(source.size + 1, bool)
        if source in self.of:
            mask[self.positions(source)] = True
        elif source.parent and (members := source.parent[0].within(self)).any():
            mask[source.parent[1][members]] = True
        else:
            for summary in self.of:
                if summary.parent and (groups := self._mask(summary)) is not None:
                    rows, codes = summary.parent
                    if (found := rows.where(groups[codes])._mask(source)) is not None:
                        return found
            return None
        mask[-1] = False
        return mask


def _distinct(items: Iterable[Resampling]) -> tuple[Resampling, ...]:
    return tuple(dict.fromkeys(items))


def repeats(positions: Positions) -> bool:
    known = positions[positions >= 0]
    return bool(len(known)) and int(np.bincount(known).max()) > 1
