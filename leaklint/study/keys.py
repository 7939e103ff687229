"""IDs as people store them, turned into one integer code for each unit."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.records import record
from leaklint.study.evaluation import Cohort, Positions

PLACEHOLDERS = (-1, -9, -99, -999, -9999)
_NO_VALUE = ",-,--,.,?,na,n/a,#n/a,<na>,nan,nat,none,null,missing,unknown"
BLANKS = frozenset(
    [*_NO_VALUE.split(","), *(str(t(n)) for n in PLACEHOLDERS for t in (int, float))]
)
_MANY_ROWS = 10_000
# A prefix, and a number without its padding.
_NUMBERED = re.compile(r"(?:([a-z]+)[-_ ]?)?0*([0-9]+)(?:\.0+)?")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")


@record
class Grouping:
    """Which unit each row of the cohort belongs to."""

    columns: tuple[str, ...]
    guessed: bool
    codes: Positions  # from 0 to `count` - 1, and -1 where unknown
    count: int
    as_written: Positions | None = None  # the codes before normalising, if that joined any IDs
    part: re.Pattern[str] | None = None  # captures the ID, if it is only a part of the last column

    @property
    def column(self) -> str:
        return " + ".join(self.columns)

    @property
    def source(self) -> str:
        """Where the IDs come from, for a message."""
        noun = "columns" if len(self.columns) > 1 else "column"
        return f"{'part of ' * bool(self.part)}{noun} {self.column}{', guessed' * self.guessed}"

    @cached_property
    def known(self) -> int:
        """How many rows have an ID."""
        return int(np.count_nonzero(self.codes >= 0))

    @property
    def repeats(self) -> bool:
        """Whether any unit has more than one row."""
        return self.known > self.count

    def within(self, outer: Grouping) -> Grouping:
        """The units of a composite key, such as patients numbered anew at each site."""
        codes, count = _pairs(outer.codes, self.codes)
        written = None
        if outer.as_written is not None or self.as_written is not None:
            written, _ = _pairs(outer._spellings, self._spellings)
        columns = tuple(dict.fromkeys(outer.columns + self.columns))
        return replace(self, columns=columns, codes=codes, count=count, as_written=written)

    def straddling(self, outer: Grouping) -> Positions:
        """The units that lie under more than one outer unit."""
        known = (self.codes >= 0) & (outer.codes >= 0)
        codes, parents = self.codes[known], outer.codes[known]
        one_parent = np.empty(self.count, np.intp)
        one_parent[codes] = parents
        return np.flatnonzero(np.bincount(codes[one_parent[codes] != parents]))

    @property
    def _spellings(self) -> Positions:
        return self.codes if self.as_written is None else self.as_written


def grouping_of(cohort: Cohort, columns: Sequence[str], guessed: bool) -> Grouping:
    """The units that one column names, or several together."""

    def read(name: str) -> Grouping:
        grouping = cohort.once(("grouping", name), lambda: encode(cohort.column(name), name))
        return replace(grouping, guessed=guessed)

    return reduce(lambda outer, inner: inner.within(outer), map(read, columns))


def encode(values: pd.Series, name: str) -> Grouping:
    """Codes under which 7, 7.0, "007" and " p007 " are one ID, and blanks are none."""
    written, distinct = _factorized(values)
    if distinct.dtype.kind in "iuf":
        blank = np.asarray(distinct < 0, bool)
        blank[blank] = distinct[blank].isin(PLACEHOLDERS)
        merged = np.where(blank, -1, np.cumsum(~blank) - 1) if blank.any() else None
    else:
        texts = list(map(str, distinct.tolist()))
        is_mixed = pd.api.types.infer_dtype(distinct).startswith("mixed")
        merged = _merge(texts) if is_mixed or not _uniform(texts) else None
    if merged is None:
        return Grouping((name,), True, written, len(distinct))
    count = int(merged.max(initial=-1)) + 1
    codes = np.append(merged, -1)[written]
    joined = count < np.count_nonzero(merged >= 0)
    return Grouping(
        (name,), True, codes, count, np.where(codes < 0, -1, written) if joined else None
    )


def _factorized(values: pd.Series) -> tuple[Positions, pd.Index]:
    """Whole numbers that lie close together are looked up in a table, which beats hashing."""
    if values.dtype == np.int64 and len(values) > _MANY_ROWS:
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 2 * len(numbers):
            offsets, present = numbers - low, np.zeros(high - low + 1, bool)
            present[offsets] = True
            return (present.cumsum() - 1).take(offsets), pd.Index(np.flatnonzero(present) + low)
    codes, distinct = pd.factorize(values)
    return codes, distinct


def _uniform(texts: list[str]) -> bool:
    """Whether all IDs are one prefix and a number, padded alike, and so need no more work."""
    if not texts:
        return True
    prefix = texts[0].rstrip("0123456789")
    lines = "\n".join(["", *texts])
    if prefix == "-" or lines.translate(_WITHOUT_DIGITS) != f"\n{prefix}" * len(texts):
        return False
    lengths = set(map(len, texts))
    return len(prefix) not in lengths and (len(lengths) == 1 or f"\n{prefix}0" not in lines)


def _merge(texts: list[str]) -> Positions:
    codes: Positions = pd.factorize(canonical(texts, lone_prefix(texts)))[0]
    return codes


def lone_prefix(texts: Iterable[str]) -> str | None:
    """A prefix tells IDs apart only if there is a second one: C7 is not P7, but 7 is."""
    numbered = (_NUMBERED.fullmatch(text.strip().casefold()) for text in texts)
    prefixes = filter(None, (match and match[1] for match in numbered))
    first = next(prefixes, None)
    return first if all(prefix == first for prefix in prefixes) else None


def canonical(texts: Iterable[str], idle_prefix: str | None) -> NDArray[np.object_]:
    """One spelling for each ID, and None for a blank."""

    def spell(text: str) -> str | None:
        if text in BLANKS:
            return None
        if match := _NUMBERED.fullmatch(text):
            return match[2] if match[1] in (None, idle_prefix) else match[1] + match[2]
        return text

    return np.array([spell(text.strip().casefold()) for text in texts], dtype=object)


def distinct_texts(values: pd.Series, part: re.Pattern[str] | None) -> tuple[Positions, list[str]]:
    """A code for each row, and each distinct value as text: all of it, or what `part` captures."""
    codes, distinct = pd.factorize(values)
    texts = list(map(str, distinct.tolist()))
    if part:
        texts = [match[1] if (match := part.search(text.strip())) else "" for text in texts]
    return codes, texts


def _pairs(outer: Positions, inner: Positions) -> tuple[Positions, int]:
    known = (outer >= 0) & (inner >= 0)
    codes = np.full(len(inner), -1, np.intp)
    codes[known], distinct = pd.factorize((outer * (inner.max(initial=0) + 1) + inner)[known])
    return codes, len(distinct)
