"""Times as people store them, turned into days on one axis."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.errors import InputError
from leaklint.records import record
from leaklint.stats.columns import sample_of

Days = NDArray[np.float64]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = r"^(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4}|\d{2})(?!\d)"
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?!\d)"
_DATE = re.compile(
    rf"(?:{_YEAR_FIRST}|{_DAY_AND_MONTH}|(?:19|20)\d\d-[01]\d$|(?:[a-z]+,? )?"
    rf"(?:\d\d?(?:st|nd|rd|th)?[-/ ]?)?{_MONTH}[-/ ]?(?:\d\d?(?:st|nd|rd|th)?,? )?\d{{2,4}})"
    r"(?:,?[ t]+\d\d?:\d\d[\d:.]* ?(?:[ap]m)? ?(?:z|utc|gmt)?(?:[+-]\d\d:?(?:\d\d)?)?)?$",
    re.IGNORECASE,
)


@record
class Times:
    """A column of times. It is read on first use, since most studies never need theirs."""

    column: str
    guessed: bool
    written: pd.Series
    dayfirst: bool | None = None

    @property
    def values(self) -> Days:
        """Days since 1970, or plain numbers as they are; NaN where unknown."""
        return self._read[0]

    @property
    def problem(self) -> str | None:
        """Why none of the times could be read."""
        return self._read[1]

    @property
    def source(self) -> str:
        """Where the times come from, for a message."""
        return f"column {self.column}{', guessed' * self.guessed}"

    def reader(self) -> Callable[[pd.Series], Days]:
        """Reads further rows of the column, with day and month in the order that these show."""
        dayfirst = self.dayfirst
        if dayfirst is None and self.written.dtype.kind == "O":
            dayfirst = _is_dayfirst(self.written.dropna().astype(str).str.strip())
        return partial(_read_more, self.column, dayfirst)

    def incomparable(self, other: Times) -> str | None:
        """Why these times cannot be set against those of another column."""
        if problem := self.problem or other.problem:
            return problem
        if self._is_calendar != other._is_calendar:
            return f"of columns {self.column} and {other.column}, one holds dates and one numbers"
        return None

    @cached_property
    def _is_calendar(self) -> bool:
        """Whether these are dates, as opposed to numbers from an origin that nobody stated."""
        return are_dates(self.written) or _are_compact_dates(self.written)

    @cached_property
    def _read(self) -> tuple[Days, str | None]:
        try:
            days = _days(self.written, self.dayfirst)
        except _Unclear as unclear:
            return np.full(len(self.written), np.nan), f"column {self.column} {unclear}"
        if np.isnan(days).all():
            return days, f"column {self.column} holds nothing that reads as a time"
        return days, None


class _Unclear(Exception):
    """Dates that can be read in two ways."""


def _read_more(name: str, dayfirst: bool | None, column: pd.Series) -> Days:
    try:
        return _days(column, dayfirst)
    except _Unclear as unclear:
        raise InputError(f"column {name} {unclear}") from None


def are_dates(column: pd.Series) -> bool:
    """Whether a column holds dates, typed as such or spelled out."""
    if column.dtype.kind != "O":
        return bool(column.dtype.kind == "M")
    texts = [text for value in sample_of(column, 30) if (text := str(value).strip())]
    return sum(bool(_DATE.match(text)) for text in texts) > 0.8 * len(texts)


def _are_compact_dates(column: pd.Series) -> bool:
    """Such as 20240131."""
    sample = pd.to_numeric(sample_of(column, 30), errors="coerce").dropna()
    return len(sample) > 0 and bool(sample.between(18000101, 22991231).all())


def _days(column: pd.Series, dayfirst: bool | None) -> Days:
    days: Days
    if column.dtype.kind == "M":
        return _since_1970(column)
    if column.dtype.kind == "m":
        days = (column / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    elif column.dtype.kind in "iuf" and not _are_compact_dates(column):
        days = column.to_numpy(float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(column)
        texts = pd.Series([str(value).strip() for value in distinct.tolist()], dtype=object)
        days = np.append(_parse(texts, dayfirst), np.nan)[codes]
    return np.where(np.isfinite(days), days, np.nan)


def _parse(texts: pd.Series, dayfirst: bool | None) -> Days:
    if _are_compact_dates(texts):
        return _since_1970(pd.to_datetime(texts.str[:8], format="%Y%m%d", errors="coerce"))
    numbers: Days = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isfinite(numbers).sum() > len(texts) / 2:
        return numbers
    # The quick reader takes ISO dates, so other numeric spellings are rewritten for it. The slow
    # reader, which guesses at each value alone, is never left to tell a day from a month.
    days = _iso(texts)
    if (rest := np.isnan(days)).any():
        texts = _year_first(texts[rest], dayfirst)
        days[rest] = _iso(texts)
        texts = texts[np.isnan(days[rest]) & texts.str.match(_DATE.pattern, case=False).to_numpy()]
        texts = texts[~texts.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")]
        read = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
        days[texts.index] = _since_1970(read)
    return days


def _iso(texts: pd.Series) -> Days:
    dated = texts.where(texts.str.match(r"\d{4}[-/.]"))
    return _since_1970(pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce"))


def _is_dayfirst(texts: pd.Series) -> bool | None:
    """What the dates themselves show; None if it makes no difference to them."""
    parts = texts.str.extract(_DAY_AND_MONTH).dropna().astype(int)
    dayfirst, monthfirst = bool((parts[0] > 12).any()), bool((parts[1] > 12).any())
    if dayfirst and monthfirst:
        raise _Unclear("has the day first in some dates and the month first in others")
    if not dayfirst and not monthfirst and (parts[0] != parts[1]).any():
        raise _Unclear("has an ambiguous day and month; declare dayfirst=True or False")
    return dayfirst if dayfirst or monthfirst else None


def _year_first(texts: pd.Series, dayfirst: bool | None) -> pd.Series:
    dayfirst = _is_dayfirst(texts) if dayfirst is None else dayfirst

    def rewrite(match: re.Match[str]) -> str:
        day, month = (match[1], match[2]) if dayfirst else (match[2], match[1])
        century = "" if len(match[3]) == 4 else "19" if match[3] >= "69" else "20"  # as in POSIX
        return f"{century}{match[3]}-{month:0>2}-{day:0>2}"

    return texts.str.replace(_DAY_AND_MONTH, rewrite, regex=True)


def _since_1970(dates: pd.Series) -> Days:
    """Times without a zone are taken as UTC."""
    moments = pd.DatetimeIndex(dates).to_numpy("datetime64[us]")
    days: Days = moments.view(np.int64) / 86_400e6
    days[np.isnat(moments)] = np.nan
    return days
