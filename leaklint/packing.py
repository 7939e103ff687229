"""Positions and labels, kept in a fraction of their memory.

Every fold lists nearly every row, several times over. Kept as plain arrays, ten folds would take
as much memory as a table of thirty columns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
FEW = 500  # items, which take no more memory than the rest of a step
_kept: WeakValueDictionary[tuple[Any, ...], Packed] = WeakValueDictionary()


class Packed:
    """An array that never changes, as a function and the little that it takes to make it again."""

    __slots__ = ("__weakref__", "_make", "_parts")

    def __init__(self, make: Callable[..., Any], *parts: Any) -> None:
        self._make = make
        self._parts = parts

    def unpack(self) -> NDArray[Any]:
        """The array, which is only to be read."""
        array: NDArray[Any] = self._make(*self._parts)
        return array

    def equals(self, other: Packed) -> bool:
        return self is other or np.array_equal(self.unpack(), other.unpack())


def pack(array: NDArray[Any], how: Callable[[NDArray[Any]], Packed] | None = None) -> Packed:
    """A private copy. Equal arrays share one."""
    if array.size < FEW or type(array) is not np.ndarray or array.dtype.kind not in "biufOUS":
        return _copied(array)
    key = array.shape, array.dtype, array[:: len(array) // 16 + 1].tobytes()
    kept = _kept.get(key)
    if kept is None or not _are_alike(kept.unpack(), array):
        kept = _kept[key] = (how or _smallest)(array)
    return kept


def as_it_is(array: NDArray[Any]) -> Packed:
    """Neither smaller nor copied, and so as quick to read as can be."""
    return Packed(np.asanyarray, array)


def numbers(size: int) -> Packed:
    return Packed(np.arange, size)


def unpacked(thing: Any) -> Any:
    return thing.unpack() if type(thing) is Packed else thing


def packs(*names: str) -> Callable[[type[T]], type[T]]:
    """Makes a class keep these arrays packed. Each reading unpacks one anew."""

    def attribute(name: str) -> property:
        def put(owner: Any, thing: Any) -> None:
            vars(owner)[name] = pack(thing) if isinstance(thing, np.ndarray) else thing

        return property(lambda owner: unpacked(vars(owner)[name]), put)

    def decorate(cls: type[T]) -> type[T]:
        for name in names:
            setattr(cls, name, attribute(name))
        return cls

    return decorate


class Outcome:
    """A label for each row of a table, so that its folds need no copies of their own."""

    def __init__(self, size: int) -> None:
        self._size = size + 1  # the last answers for -1
        self._values: NDArray[Any] | None = None
        self._is_known = np.zeros(0, bool)

    def pack(self, labels: NDArray[Any], rows: Packed) -> Packed:
        are_classes = labels.dtype.kind in "biu" and labels.max(initial=0) < 256
        return pack(labels, None if are_classes else partial(self._part, rows))

    def _part(self, rows: Packed, labels: NDArray[Any]) -> Packed:
        at, values = rows.unpack(), self._values
        if values is None or not _are_alike(values[at[(old := self._is_known[at])]], labels[old]):
            values = self._values = np.zeros(self._size, labels.dtype)
            self._is_known = np.zeros(self._size, bool)
        values[at], self._is_known[at] = labels, True
        part = Packed(_taken, values, rows)
        # A row that is listed twice may have been given two labels.
        return part if _are_alike(part.unpack(), labels) else _copied(labels)


def _smallest(array: NDArray[Any]) -> Packed:
    if array.ndim > 1 or array.dtype.kind not in "biu":
        return _copied(array)
    low, high, size = int(array.min()), int(array.max()), len(array)
    if low >= 0 and high <= 1:
        return Packed(_bits, np.packbits(array), size, array.dtype)
    spans = array.dtype == np.intp and (array[0], array[-1]) == (low, high) and low >= 0
    if spans and high < 32 * size and (array[1:] > array[:-1]).all():
        if high - low + 1 == size:
            return Packed(np.arange, low, high + 1)
        mask = np.zeros(high + 1, bool)
        mask[array] = True
        return Packed(_set_bits, np.packbits(mask))
    if 2**16 <= high < 2**24 and low >= 0:  # as in a shuffle of most tables that are large
        return Packed(_joined, array.astype(np.uint16), (array >> 16).astype(np.uint8), array.dtype)
    narrow = np.min_scalar_type(high if low >= 0 else min(low, -high - 1))
    return Packed(np.asarray, array.astype(narrow), array.dtype)


def _copied(array: NDArray[Any]) -> Packed:
    return as_it_is(array.copy("K"))


def _bits(bits: NDArray[np.uint8], size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.unpackbits(bits, count=size).astype(dtype)


def _set_bits(bits: NDArray[np.uint8]) -> NDArray[np.intp]:
    return np.flatnonzero(np.unpackbits(bits).view(bool))


def _joined(low: NDArray[Any], high: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    array = high.astype(dtype)
    array <<= 16
    array |= low
    return array


def _taken(values: NDArray[Any], rows: Packed) -> NDArray[Any]:
    return values.take(rows.unpack())


def _are_alike(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Byte for byte, so that gaps are equal and no object of the user's is asked."""
    return one.dtype == other.dtype and one.tobytes() == other.tobytes()
