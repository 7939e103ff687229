"""How a batch of rows becomes keys and times that mean the same in every other batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.stats.columns import keys, mix
from leaklint.study.dates import Times
from leaklint.study.engines import UNKNOWN, Reader
from leaklint.study.evaluation import Cohort
from leaklint.study.keys import Grouping, canonical, distinct_texts, lone_prefix

Hashes = NDArray[np.uint64]
Hasher = Callable[[pd.Series], Hashes]  # gives 0 for a blank


def unit_reader(unit: Grouping, sample: Cohort) -> Reader:
    """A key for each unit, under which its ID may be spelled in any way."""
    hashers: dict[str, Hasher] = {}
    for name in unit.columns:
        part = unit.part if name == unit.columns[-1] else None
        prefix = lone_prefix(distinct_texts(sample.column(name), part)[1])
        hashers[name] = partial(_hash_ids, part=part, prefix=prefix)
    return Reader(unit.columns, partial(_combine, hashers, np.logical_or))


def row_reader(names: Sequence[str], sides: Sequence[pd.DataFrame]) -> Reader:
    """A key for each row, under which its values may be stored in any type."""
    hashers: dict[str, Hasher] = {}
    for name in names:
        kinds = {side[name].dtype.kind for side in sides if side[name].notna().any()}
        if "M" in kinds:
            read = Times(name, True, sides[0][name][:0]).reader()
            hashers[name] = partial(_hash_times, read)
        else:
            hashers[name] = _hash_numbers if kinds & {*"biuf"} else _hash_texts
    return Reader(names, partial(_combine, hashers, np.logical_and))


def both(first: Reader, second: Reader) -> Reader:
    """A key that is equal where both of these are."""

    def read(batch: pd.DataFrame) -> NDArray[Any]:
        ours, theirs = first.read(batch), second.read(batch)
        return np.where((ours == UNKNOWN) | (theirs == UNKNOWN), UNKNOWN, ours + theirs)

    return Reader([*first.columns, *second.columns], read)


def time_reader(times: Times, sign: int = 1) -> Reader:
    """Days, or with a sign of -1 their negatives, so that the earliest is the greatest."""
    read, name = times.reader(), times.column
    return Reader([name], lambda batch: sign * read(batch[name]))


def _combine(hashers: dict[str, Hasher], blank_if: np.ufunc, batch: pd.DataFrame) -> NDArray[Any]:
    combined = np.ones(len(batch), np.uint64)
    blank = np.full(len(batch), blank_if.identity)
    for name, hasher in hashers.items():
        hashes = hasher(batch[name])
        blank = blank_if(blank, hashes == 0)
        combined = mix(combined + hashes)
    return np.where(blank, UNKNOWN, combined.view(np.int64))


def _hash_ids(column: pd.Series, part: Any, prefix: str | None) -> Hashes:
    codes, texts = distinct_texts(column, part)
    return _hash_distinct(canonical(texts, prefix))[codes]


def _hash_texts(column: pd.Series) -> Hashes:
    codes, texts = distinct_texts(column if column.dtype != object else _hashable(column), None)
    return _hash_distinct(" ".join(text.split()).casefold() for text in texts)[codes]


def _hashable(column: pd.Series) -> pd.Series:
    """Cells may hold lists."""
    is_text = pd.api.types.infer_dtype(column) == "string"
    return column if is_text else column.map(str, na_action="ignore")


def _hash_distinct(texts: Iterable[str | None]) -> Hashes:
    """With a last entry for the code -1."""
    filled = np.array([*(text or "" for text in texts), ""], dtype=object)
    return np.where(filled == "", np.uint64(0), pd.util.hash_array(filled, categorize=False))


def _hash_numbers(column: pd.Series) -> Hashes:
    return keys(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))


def _hash_times(read: Callable[[pd.Series], NDArray[np.float64]], column: pd.Series) -> Hashes:
    return keys(np.round(read(column) * 86_400_000))
