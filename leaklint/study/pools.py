"""Gather the source rows behind an evaluation into one cohort."""

from __future__ import annotations

import os
import weakref
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.rows import Origin, Rows, Source
from leaklint.lineage.snapshots import Snapshot
from leaklint.study.evaluation import Cohort, Positions
from leaklint.study.frames import as_table, respellings, stack

DENSEST = 5 * 10**7  # cells of a sparse matrix that are spelled out to look for copies


class Pool:
    """Each row has one *home* source, and the cohort is the homes stacked.

    Other sources, such as a separate `y` or the far side of a merge, add their columns beside it.
    """

    def __init__(self, homes: Sequence[Source], beside: dict[Source, Positions]) -> None:
        self.homes = homes
        self.beside = beside
        self.starts = np.cumsum([0, *(home.size for home in homes)])
        self.incomplete = False  # some columns were past the memory budget
        self._names: dict[Source, list[str]] = {}
        self.cohort = self._cohort()
        self.fingerprint = tuple(fingerprint(home) for home in homes)

    def positions(self, rows: Rows) -> Positions:
        """Where rows stand in the cohort, or -1."""
        return _positions(self.homes, rows)

    def names(self, marks: Iterable[Origin]) -> frozenset[str]:
        known = ((self._names.get(origin.source, ()), origin.column) for origin in marks)
        return frozenset(names[column] for names, column in known if column < len(names))

    def _cohort(self) -> Cohort:
        parts = [self._table(home, "x") for home in self.homes]
        for home, part in zip(self.homes[1:], parts[1:], strict=True):
            renames = respellings(part.columns, like=parts[0].columns)
            part.columns = [renames.get(name, name) for name in part.columns]
            self._names[home] = [renames.get(name, name) for name in self._names.get(home, ())]
        table = parts[0] if len(parts) == 1 else stack(parts).table
        extra: dict[str, pd.Series] = {}
        for source, positions in self.beside.items():
            for name, column in self._table(source, "y" if source.width == 1 else "z").items():
                if name not in table:
                    _fill(extra, str(name), column, positions)
        if extra:
            table = pd.concat([table, pd.DataFrame(extra)], axis=1)
        first = _data(self.homes[0].snapshot)
        pictures = len(self.homes) == 1 and getattr(first, "ndim", 0) > 2
        files = np.repeat(np.arange(len(parts)), np.diff(self.starts)) if len(parts) > 1 else None
        return Cohort(table, self._added(), first if pictures else None, files, os.getcwd())

    def _table(self, source: Source, prefix: str) -> pd.DataFrame:
        """A source's columns. Those of a bare array are named by `prefix` and their position."""
        data, empty = _data(source.snapshot), pd.DataFrame(index=range(source.size))
        if data is None or tables.shape_of(data) != (source.size, source.width):
            self.incomplete = True
            return empty if source.snapshot.keys is None else as_table(source.snapshot.keys)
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
            frame.columns = [f"{prefix}{column}" for column in frame.columns.tolist()]
        elif frame.shape[1] == 1 and (source.labels is None or source.labels[0] is None):
            is_stacked = source in self.homes and len(self.homes) > 1
            frame.columns = [prefix if is_stacked else source.column or source.name or prefix]
        table = as_table(frame)
        self._names[source] = table.columns[table.shape[1] - frame.shape[1] :].tolist()
        return table

    def _added(self) -> pd.DataFrame | None:
        columns: dict[str, pd.Series] = {}
        size = int(self.starts[-1])
        for source in (*self.homes, *self.beside):
            for name, (positions, snapshot) in source.added.items():
                if snapshot.data is None:
                    continue
                at = np.full(source.size + 1, -1)
                at[positions] = np.arange(len(positions))
                at[-1] = -1
                within = self.beside.get(source)
                if within is None:
                    within = np.full(size, -1)
                    start = self.starts[self.homes.index(source)]
                    within[start : start + source.size] = np.arange(source.size)
                _fill(columns, name, tables.as_frame(snapshot.data).iloc[:, 0], at[within])
        return pd.DataFrame(columns) if columns else None


class Pools:
    """Evaluations on the same rows share a pool, and with it the work on its cohort."""

    def __init__(self) -> None:
        self._pools: weakref.WeakValueDictionary[Hashable, Pool] = weakref.WeakValueDictionary()

    def of(self, every: Sequence[Rows]) -> Pool:
        homes = _homes(every)
        superseded = _superseded(every)
        size = sum(home.size for home in homes)
        beside: dict[Source, Positions] = {}
        for rows in every:
            others = [s for s in rows.of if s not in homes and s not in superseded]
            if others:
                at = _positions(homes, rows)
                for source in others:
                    known = (at >= 0) & (rows.of[source] >= 0)
                    beside.setdefault(source, np.full(size, -1))[at[known]] = rows.of[source][known]
        layout: list[Hashable] = []
        for source, positions in beside.items():
            in_step = source.size == size and bool(
                ((positions == np.arange(size)) | (positions < 0)).all()
            )
            beside[source] = np.arange(size) if in_step else positions
            layout.append((source, in_step or hash(positions.tobytes())))
        added = [(name, id(entry[1])) for s in (*homes, *beside) for name, entry in s.added.items()]
        key = (tuple(homes), frozenset(layout), tuple(added))
        if (pool := self._pools.get(key)) is None:
            pool = self._pools[key] = Pool(homes, beside)
        return pool


def _homes(every: Sequence[Rows]) -> list[Source]:
    """The fewest sources that give each row a home, taking the best first."""
    superseded = _superseded(every)
    sources = list({s: None for rows in every for s in rows.of if s not in superseded})
    homes: list[Source] = []
    for source in (
        sorted(sources, key=partial(_merit, every), reverse=True) if sources[1:] else sources
    ):
        having = (rows for rows in every if source in rows.of)
        if any(((_positions(homes, rows) < 0) & (rows.of[source] >= 0)).any() for rows in having):
            homes.append(source)
    return sorted(homes, key=sources.index)


def _superseded(every: Sequence[Rows]) -> set[Source]:
    return {part for rows in every for source in rows.of for part in source.built_from}


def _merit(every: Sequence[Rows], source: Source) -> tuple[bool, float, bool, bool, int]:
    """First how well a source tells rows apart, and then how much it says about them.

    Labels that were made anew for resampled rows tell the copies apart, which is no merit.
    """
    having = [rows for rows in every if source in rows.of]
    hides_copies = source.width == 1 and any(rows.resamplings for rows in having)
    repeated = max(_repeated(rows.of[source]) for rows in having)
    is_frame = source.labels is not None and source.width > 1
    return not hides_copies, -repeated, is_frame, not source.generated, source.width


def _repeated(positions: Positions) -> float:
    known = positions[positions >= 0]
    return round(1 - np.count_nonzero(np.bincount(known)) / max(len(known), 1), 6)


def _positions(homes: Sequence[Source], rows: Rows) -> Positions:
    if len(homes) == 1 and homes[0] in rows.of:
        return rows.of[homes[0]]
    found, start = np.full(rows.size, -1), 0
    for home in homes:
        if (within := rows.of.get(home)) is not None:
            found = np.where((found < 0) & (within >= 0), within + start, found)
        start += home.size
    return found


def _data(snapshot: Snapshot) -> Any:
    """The copy, or past the budget the original if it is still there."""
    return snapshot.data if snapshot.data is not None else snapshot.original and snapshot.original()


def _fill(
    columns: dict[str, pd.Series], name: str, values: pd.Series, positions: Positions
) -> None:
    """Add a column, or fill the gaps of the one that another file gave under that name."""
    if len(values) == len(positions) and np.array_equal(positions, np.arange(len(values))):
        placed = values.reset_index(drop=True)
    else:
        placed = values.reset_index(drop=True).reindex(positions).reset_index(drop=True)
    columns[name] = (
        columns[name].where(columns[name].notna(), placed) if name in columns else placed
    )


def fingerprint(source: Source) -> int:
    """Tells that a file was loaded again. It is never shown."""
    if source.fingerprint is None:
        source.fingerprint = content_hash(source.snapshot)
    return source.fingerprint


def content_hash(snapshot: Snapshot) -> int:
    data = _data(snapshot)
    if data is None or tables.kind_of(data) == "sparse":
        return snapshot.size
    size = tables.shape_of(data)[0]
    some = np.asarray(tables.take(data, np.arange(0, size, size // 8 + 1)))
    content = repr(some.ravel()[:512].tolist()) if some.dtype.hasobject else some.tobytes()
    return hash((tables.shape_of(data), content))
