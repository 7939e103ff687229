"""Copies of the data that a replay starts from, kept within a memory budget."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.packing import unpacked


class Snapshot:
    """A copy of a table. Past the budget, only the columns that name patients or times are kept."""

    __slots__ = ("__weakref__", "_data", "_fingerprint", "keys", "original", "owner", "size")

    def __init__(self, table: Any) -> None:
        self.size = tables.size_of(table)
        self._data: Any = None
        self.keys: Any = None
        self._fingerprint: int | None = None
        self.owner: Any = None  # the copy of a frame, if `data` is a view of that
        self.original = weakref.ref(table) if type(table).__weakrefoffset__ else None

    def __reduce__(self) -> tuple[Any, ...]:
        data = self._data if self.owner is None else self.data.copy("C")  # laid out as it was
        return object.__new__, (Snapshot,), (None, {"data": data, "owner": None})

    @property
    def data(self) -> Any:
        return unpacked(self._data)

    @data.setter
    def data(self, data: Any) -> None:
        self._data = data

    @property
    def fingerprint(self) -> int:
        """Tells that a file was loaded again. It is never shown."""
        if self._fingerprint is None:
            self._fingerprint = self.size if self.data is None else content_hash(self.data)
        return self._fingerprint

    def table(self) -> Any:
        """The copy, or past the budget the original, if it is there and its rows have not moved."""
        if self.data is not None:
            return self.data
        original = self.original and self.original()
        is_same = original is not None and content_hash(original) == self.fingerprint
        return original if is_same else None

    def let_go(self, table: Any, keys: Any) -> None:
        """Keep only these columns of the table, and what it takes to know the original."""
        if self._fingerprint is None and self.original:
            self._fingerprint = content_hash(table)
        self.data, self.owner, self.keys = None, None, keys


def content_hash(table: Any) -> int:
    """Of a few rows from its whole length."""
    if tables.kind_of(table) == "sparse":
        return tables.size_of(table)
    size = tables.shape_of(table)[0]
    some = np.asarray(tables.take(table, np.arange(0, size, size // 8 + 1)))
    content = repr(some.ravel()[:512].tolist()) if some.dtype.hasobject else some.tobytes()
    return hash((tables.shape_of(table), content))


class Snapshots:
    """Makes snapshots, and empties the oldest when the budget is spent.

    Columns of IDs and times are kept whatever the budget, since findings depend on them.
    """

    def __init__(self, budget: Callable[[], float], is_key: Callable[[str], bool]) -> None:
        self._budget = budget
        self._is_key = is_key
        self._held: dict[int, tuple[weakref.ref[Snapshot], int]] = {}
        self._numbers = count()
        self._all: weakref.WeakSet[Snapshot] = weakref.WeakSet()
        self.spent = 0

    def of(self, table: Any) -> Snapshot:
        snapshot = Snapshot(table)
        self._all.add(snapshot)
        if self._is_key_column(table):
            snapshot.data = tables.copy_of(table)
            return snapshot
        if snapshot.size > self._budget():
            snapshot.let_go(table, self._keys(table))
            return snapshot
        while self._held and self.spent + snapshot.size > self._budget():
            number = next(iter(self._held))
            if oldest := self._held[number][0]():
                oldest.let_go(oldest.data, self._keys(oldest.data))
            self._release(number)
        snapshot.data = tables.copy_of(table)
        number = next(self._numbers)
        self._held[number] = weakref.ref(snapshot, lambda _: self._release(number)), snapshot.size
        self.spent += snapshot.size
        return snapshot

    def share(self, array: Snapshot, frame: Snapshot) -> None:
        """An array became a frame, so one copy will do for both."""
        own = array.data
        if type(own) is not np.ndarray or frame.data is None or own.dtype.kind not in "biuf":
            return
        view = frame.data.to_numpy()
        if (view.dtype, view.shape) == (own.dtype, own.shape) and own.flags.c_contiguous:
            array.data, array.owner = view, frame.data

    def disown(self, table: Any) -> None:
        """Drop even the weak references to a table."""
        for snapshot in self._all:
            if snapshot.original and snapshot.original() is table:
                snapshot.original = None

    def _release(self, number: int) -> None:
        self.spent -= self._held.pop(number, (None, 0))[1]

    def _is_key_column(self, table: Any) -> bool:
        labels = tables.labels_of(table)
        return labels is not None and len(labels) == 1 and self._is_key(str(labels[0]))

    def _keys(self, table: Any) -> Any:
        if tables.labels_of(table) is None or tables.is_vector(table):
            return None
        names = [name for name in table.columns if self._is_key(str(name))]
        return tables.as_frame(table[names]).copy() if names else None
