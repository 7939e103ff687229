"""Gather the source rows behind an evaluation into one cohort."""

from __future__ import annotations

import os
import weakref
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.rows import Origin, Rows, Source
from leaklint.lineage.snapshots import Snapshot, content_hash
from leaklint.study.evaluation import Cohort, Positions
from leaklint.study.frames import as_table, header, respellings, stack, with_columns

DENSEST = 5 * 10**7  # cells of a sparse matrix that are spelled out to look for copies

Homes = dict[Source, int]  # each with the cohort's row at which it starts


class Stretch(NamedTuple):
    """A source's position, or -1, for each row of the cohort from `start` on.

    It ends with the last home that the source touches: a simulation has thousands of sources.
    """

    start: int
    positions: Positions


class Pool:
    """Each row has one *home* source, and the cohort is the homes stacked.

    Other sources, such as a separate `y` or the far side of a merge, add their columns beside it.
    """

    def __init__(self, homes: Homes, beside: dict[Source, Stretch]) -> None:
        self.homes = homes
        self.size = sum(home.size for home in homes)
        self.incomplete = False  # some columns were past the memory budget
        self.is_released = False  # its cohort has only IDs and times left
        self.read: list[Snapshot] = []  # those whose data the cohort holds
        self._names: dict[Source, list[str]] = {}
        self.cohort = self._cohort(beside)
        self.fingerprint = tuple(home.snapshot.fingerprint for home in homes)
        self._borrowed = self._content() if self.is_past_budget else None

    @property
    def is_past_budget(self) -> bool:
        """Whether its cohort holds data that the memory budget has no room for."""
        return not self.is_released and any(snapshot.data is None for snapshot in self.read)

    @property
    def was_overwritten(self) -> bool:
        """Such data may be the user's own memory, which later cells can change."""
        return self.is_past_budget and self._borrowed not in (None, self._content())

    def _content(self) -> int:
        return content_hash(self.cohort.table if self.cohort.images is None else self.cohort.images)

    def positions(self, rows: Rows) -> Positions:
        """Where rows stand in the cohort, or -1."""
        return _positions(self.homes, rows)

    def release(self, keep: Collection[str]) -> None:
        self.is_released = True
        self.cohort.keep_only(keep)

    def names(self, marks: frozenset[Origin]) -> frozenset[str]:
        if len(marks) > 1 and len(sources := set(map(itemgetter(0), marks))) == 1:
            every = self._names.get(sources.pop(), [])
            if len(every) == len(marks):  # as with thousands of genes
                return frozenset(every)
        known = ((self._names.get(origin.source, ()), origin.column) for origin in marks)
        return frozenset(names[column] for names, column in known if column < len(names))

    def _cohort(self, beside: dict[Source, Stretch]) -> Cohort:
        homes = list(self.homes)
        parts = [self._table(home, "x") for home in homes]
        for home, part in zip(homes[1:], parts[1:], strict=True):
            renames = respellings(part.columns, like=parts[0].columns)
            part.columns = [renames.get(name, name) for name in part.columns]
            self._names[home] = [renames.get(name, name) for name in self._names.get(home, ())]
        stacked = Cohort(parts[0]) if len(parts) == 1 else stack(parts)
        table = stacked.table
        extra = self._placed(
            (str(name), column, stretch)
            for source, stretch in beside.items()
            for name, column in self._table(source, "y" if source.width == 1 else "z").items()
            if name not in stacked.table
        )
        if extra is not None:
            table = with_columns(table, extra)
        first = homes[0].snapshot.table()
        pictures = first if len(homes) == 1 and getattr(first, "ndim", 0) > 2 else None
        added = self._placed(self._added(beside))
        return Cohort(table, added, pictures, stacked.files, os.getcwd())

    def _table(self, source: Source, prefix: str) -> pd.DataFrame:
        """A source's columns. Those of a bare array are named by `prefix` and their position."""
        data, empty = source.snapshot.table(), pd.DataFrame(index=range(source.size))
        if data is None or tables.shape_of(data) != (source.size, source.width):
            self.incomplete = True
            return empty if source.snapshot.keys is None else as_table(source.snapshot.keys)
        self.read.append(source.snapshot)
        too_wide = tables.kind_of(data) == "sparse" and source.size * source.width > DENSEST
        self.incomplete |= too_wide
        if too_wide or getattr(data, "ndim", 0) > 2:
            return empty
        frame = tables.as_frame(data).copy(deep=False)
        if (
            source.labels is None
            and frame.shape[1] > 1
            and isinstance(frame.columns, pd.RangeIndex)
        ):
            frame.columns = header(f"{prefix}{column}" for column in frame.columns)
        elif frame.shape[1] == 1 and (source.labels is None or source.labels[0] is None):
            is_stacked = source in self.homes and len(self.homes) > 1
            frame.columns = [prefix if is_stacked else source.column or source.name or prefix]
        table = as_table(frame)
        self._names[source] = table.columns[table.shape[1] - frame.shape[1] :].tolist()
        return table

    def _added(self, beside: dict[Source, Stretch]) -> Iterable[tuple[str, pd.Series, Stretch]]:
        """The columns that the notebook gave to its sources after loading them."""
        for source in (*self.homes, *beside):
            for name, (size, positions, snapshot) in source.added.items():
                if snapshot.data is None:
                    continue
                at = np.full(source.size + 1, -1)
                at[positions.unpack()] = np.arange(size)
                at[-1] = -1
                start, within = beside.get(source) or (self.homes[source], slice(-1))
                yield name, tables.as_frame(snapshot.data).iloc[:, 0], Stretch(start, at[within])

    def _placed(self, columns: Iterable[tuple[str, pd.Series, Stretch]]) -> pd.DataFrame | None:
        """Columns on the cohort's rows. Those of one name, from several files, become one."""
        pieces: dict[str, list[pd.Series]] = {}
        for name, values, (start, positions) in columns:
            piece = values.reset_index(drop=True)
            if not np.array_equal(positions, np.arange(len(values))):
                piece = piece.reindex(positions)
            piece.index = pd.RangeIndex(start, start + len(piece))
            pieces.setdefault(name, []).append(piece)
        joined = {name: _joined(each) for name, each in pieces.items()}
        return pd.DataFrame(joined, pd.RangeIndex(self.size), copy=False) if joined else None


class Pools:
    """Evaluations on the same rows share a pool, and with it the work on its cohort."""

    def __init__(self) -> None:
        self._pools: weakref.WeakValueDictionary[Hashable, Pool] = weakref.WeakValueDictionary()

    def of(self, every: Sequence[Rows]) -> Pool:
        having = _having(every)
        homes = _homes(having)
        beside = {s: _stretch(homes, s, rows) for s, rows in having.items() if s not in homes}
        layout = ((s, start, hash(at.tobytes())) for s, (start, at) in beside.items())
        added = [(name, id(a.snapshot)) for s in (*homes, *beside) for name, a in s.added.items()]
        key = (tuple(homes), frozenset(layout), tuple(added))
        if (known := self._pools.get(key)) and not known.is_released:
            return known
        pool = self._pools[key] = Pool(homes, beside)
        if known and known.read == pool.read:
            pool.cohort.learn(known.cohort.results(), from_worker=False)
        return pool

    def past_budget(self) -> list[Pool]:
        return [pool for pool in self._pools.values() if pool.is_past_budget]


def _having(every: Sequence[Rows]) -> dict[Source, list[Rows]]:
    """The rows that each source is part of, unless a later source was built from it."""
    having: dict[Source, list[Rows]] = {}
    for rows in every:
        for source in rows.of:
            having.setdefault(source, []).append(rows)
    superseded = {part for source in having for part in source.built_from}
    return {source: rows for source, rows in having.items() if source not in superseded}


def _homes(having: dict[Source, list[Rows]]) -> Homes:
    """The fewest sources that give each row a home, taking the best first."""
    ranked = list(having)
    if len(ranked) > 1:
        ranked.sort(key=lambda source: _merit(source, having[source]), reverse=True)
    chosen: Homes = {}
    for source in ranked:
        homeless = (rows.positions(source)[_positions(chosen, rows) < 0] for rows in having[source])
        if any((positions >= 0).any() for positions in homeless):
            chosen[source] = 0
    homes = [source for source in having if source in chosen]
    return dict(zip(homes, accumulate((home.size for home in homes), initial=0), strict=False))


def _stretch(homes: Homes, source: Source, having: Sequence[Rows]) -> Stretch:
    touched = {home for rows in having for home in rows.of if home in homes}
    start = min((homes[home] for home in touched), default=0)
    size = max((homes[home] + home.size for home in touched), default=0) - start
    positions = np.full(size, -1)
    for rows in having:
        at, within = _positions(homes, rows), rows.positions(source)
        known = (at >= 0) & (within >= 0)
        positions[at[known] - start] = within[known]
    in_step = source.size == size and ((positions == np.arange(size)) | (positions < 0)).all()
    return Stretch(start, np.arange(size) if in_step else positions)


def _merit(source: Source, having: Sequence[Rows]) -> tuple[bool, float, bool, bool, int]:
    """First how well a source tells rows apart, and then how much it says about them.

    Labels that were made anew for resampled rows tell the copies apart, which is no merit.
    """
    hides_copies = source.width == 1 and any(rows.resamplings for rows in having)
    repeated = max(_repeated(rows.positions(source)) for rows in having)
    is_frame = source.labels is not None and source.width > 1
    return not hides_copies, -repeated, is_frame, not source.generated, source.width


def _repeated(positions: Positions) -> float:
    known = positions[positions >= 0]
    return round(1 - np.count_nonzero(np.bincount(known)) / max(len(known), 1), 6)


def _positions(homes: Homes, rows: Rows) -> Positions:
    own = sorted((source for source in rows.of if source in homes), key=homes.__getitem__)
    if own and len(homes) == 1:
        return rows.positions(own[0])
    found = np.full(rows.size, -1)
    for home in own:
        within = rows.positions(home)
        found = np.where((found < 0) & (within >= 0), within + homes[home], found)
    return found


def _joined(pieces: Sequence[pd.Series]) -> pd.Series:
    """Each row's first known value."""
    if len(pieces) == 1:
        return pieces[0]
    known = [kept for piece in pieces if len(kept := piece.dropna())]
    joined = pd.concat(known or pieces[:1])
    return joined[~joined.index.duplicated()]
