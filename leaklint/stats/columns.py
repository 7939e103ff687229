"""Columns as plain arrays, so that the way a value was stored does not change what it equals."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from leaklint.stats.reweighting import Array

Column: TypeAlias = pd.Series | Array  # a bare array holds numbers

# Up to here a float32 holds every whole number; beyond it, rounding would merge distinct times.
_FLOAT32_EXACT = 2**24
_WORDS_OF_PROSE = 6
BLOCK = 2**15  # rows that stay in the processor's cache
_MOST_PIECES = 16
_DECIMAL = re.compile(r"[+-]?\d{1,15}(\.\d*)?")


def each_of(table: pd.DataFrame, names: Sequence[str]) -> list[Column]:
    """A frame hands out columns slowly, so a wide one's numbers come as slices of one array."""
    plain = {}
    if len(names) > len(table):
        numbers = table.select_dtypes(["number", "bool"], exclude=["timedelta", "complex"])
        lines = numbers.to_numpy(float, na_value=np.nan).T
        plain = dict(zip(numbers.columns.tolist(), lines, strict=True))
    return [plain[name] if name in plain else table[name] for name in names]


def is_number(column: Column) -> bool:
    return column.dtype.kind in "biuf"


def take(column: pd.Series, rows: Array) -> pd.Series:
    """Arrow joins all the pieces of a column to take from it, so each is asked for its own rows."""
    pieces = column.array.__arrow_array__().chunks if _is_arrow(column) else ()
    if not 1 < len(pieces) <= _MOST_PIECES or (np.diff(rows) < 0).any():
        return column.take(rows)
    edges = np.cumsum([0, *map(len, pieces)])
    parts = zip(pieces, edges, np.split(rows, np.searchsorted(rows, edges[1:-1])), strict=False)
    taken = sys.modules["pyarrow"].chunked_array([p.take(own - start) for p, start, own in parts])
    return pd.Series(column.dtype.__from_arrow__(taken), column.index[rows], copy=False)


def sample_of(column: pd.Series, size: int = 200) -> pd.Series:
    """Known values from the whole length of a column."""
    return take(column, np.arange(0, len(column), max(1, len(column) // size))).dropna()


def _is_arrow(column: pd.Series) -> bool:
    return len(column) > BLOCK and isinstance(column.array, pd.arrays.ArrowExtensionArray)


def values(column: Column, rows: Array | None = None) -> Array:
    """Floats, NaN where missing. Anything but a number becomes a code from 1, for this call."""
    if isinstance(column, np.ndarray):
        return np.asarray(column if rows is None else column[rows], float)
    if isinstance(column.dtype, np.dtype) and is_number(column):
        return values(column.to_numpy(), rows)
    column = column if rows is None else take(column, rows)
    if is_number(column):
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    try:
        codes, levels = pd.factorize(column)
    except TypeError:  # cells that hold lists or arrays
        codes, levels = pd.factorize(column.map(lambda cell: repr(np.asarray(cell).tolist())))
    if column.dtype.kind in "mM":
        return np.where(codes < 0, np.nan, codes + 1)
    merged, _ = pd.factorize(np.array([_spelling(level) for level in levels.tolist()], object))
    return np.asarray(np.append(np.where(merged < 0, np.nan, merged + 1), np.nan)[codes])


def _spelling(level: object) -> str | float | None:
    text = " ".join(str(level).split()).casefold()
    if _DECIMAL.fullmatch(text):
        number = float(text)
        return float(np.float32(number)) if abs(number) < _FLOAT32_EXACT else number
    return text or None


def keys(numbers: Array) -> Array:
    """Integers that are equal where the numbers are, at float32 precision. Missing is 0."""
    with np.errstate(all="ignore"):
        rounded = np.where(abs(numbers) < _FLOAT32_EXACT, numbers.astype(np.float32), numbers)
    # Adding 0.0 turns -0.0 into 0.0.
    return np.where(np.isnan(rounded), np.uint64(0), ~(rounded.astype(float) + 0.0).view(np.uint64))


def mix(hashes: Array) -> Array:
    """Scramble 64-bit integers, so that sums of them do not collide."""
    mixed = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9))


def row_hashes(columns: Iterable[Array], start: Array) -> Array:
    """`start`, with each column of numbers folded in."""
    for column in columns:
        start = mix(start + keys(column))
    return start


def rough_hashes(columns: Sequence[Array], start: Array) -> Array:
    """Like `row_hashes` and far quicker, but numbers that one float32 stands for are all equal.

    They have 32 bits, so some unequal rows collide too. Only the leading bits are well mixed.
    """
    hashes = start.copy()
    with np.errstate(all="ignore"):
        for first in range(0, len(hashes), BLOCK):
            block = hashes[first : first + BLOCK]
            for column in columns:
                rounded = column[first : first + BLOCK].astype(np.float32)
                rounded += 0  # turns -0.0 into 0.0
                rounded[np.isnan(rounded)] = np.nan  # which has many spellings
                block ^= block >> np.uint32(15)
                block += rounded.view(np.uint32)
                block *= np.uint32(0x9E3779B1)
    return hashes


def codes_of(labels: Array) -> Array:
    """0, 1, 2... in the order of first appearance."""
    return np.asarray(pd.factorize(labels)[0])


def first_of_each(codes: Array) -> Array:
    """Where each code of `codes_of` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def is_prose(column: Column) -> bool:
    """Whether the cells are texts so long that two people do not write the same one by chance."""
    if isinstance(column, np.ndarray) or column.dtype.kind != "O":
        return False
    cells = take(column, np.arange(0, len(column), len(column) // 50 + 1)).tolist()
    long = {cell for cell in cells if isinstance(cell, str) and cell.count(" ") >= _WORDS_OF_PROSE}
    return len(long) > max(10, 0.7 * len(cells))


def standardised(matrix: Array) -> Array:
    """Rows × columns as float32, centred and of unit variance. A gap is put at the mean."""
    points = np.empty(matrix.shape, np.float32)
    step = max(1, 1_000_000 // len(matrix))
    for start in range(0, matrix.shape[1], step):
        block = matrix[:, start : start + step].astype(float)
        gaps = ~np.isfinite(block)
        known = np.maximum(len(block) - gaps.sum(0), 1)
        block[gaps] = 0
        block -= block.sum(0) / known
        block[gaps] = 0
        spread = np.sqrt(np.einsum("rc,rc->c", block, block) / known)
        points[:, start : start + step] = block / np.where(spread > 0, spread, 1)
    return points
