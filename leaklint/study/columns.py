"""A first look at a cohort's columns, at a cost that does not grow with its measurements."""

from __future__ import annotations

import pandas as pd

from leaklint.declaration import folded
from leaklint.records import comparable, record
from leaklint.stats.columns import sample_of
from leaklint.study.dates import are_dates
from leaklint.study.evaluation import Cohort
from leaklint.study.identifiers import (
    Meaning,
    are_codes,
    counts_rows,
    meaning_of,
    telling,
    words_of,
)

# A key whose name says nothing is looked for among this many columns at each end of the table.
_EDGE = 25
_COMPARED = 24
_FEW_VALUES = 30  # no more than this many make a category
_LABEL_WORDS = frozenset("y label labels target targets class classes outcome".split())


@comparable
class Column:
    """A column that may be something other than a measurement."""

    name: str
    meaning: Meaning | None
    is_number: bool
    is_date: bool
    is_code: bool  # whole numbers, or text such as "P0071" or a path
    is_counter: bool
    sampled: int
    distinct: int  # among those sampled

    @property
    def is_label(self) -> bool:
        """Whether its name says that it holds the classes. Rows of one class are alike too."""
        return self.meaning in (None, "other") and not _LABEL_WORDS.isdisjoint(
            words_of(self.name).split()
        )

    @property
    def identifies(self) -> bool:
        """Whether it is an ID, a row counter, a name or a path."""
        if self.is_date or self.is_counter:
            return not self.is_date
        varied = self.distinct > min(_FEW_VALUES, self.sampled / 2)
        if self.meaning in ("patient", "being", "key", "exam", "series", "counter", "path"):
            is_id = self.is_code or words_of(self.name).endswith(("name", "id"))
            return is_id and (varied or self.meaning == "patient")
        return self.is_code and not self.is_number and self.distinct > 0.9 * self.sampled


@record
class Survey:
    columns: tuple[Column, ...]
    measurements: tuple[str, ...]  # some of them, by which rows can be compared

    def meaning(self, *meanings: Meaning | None) -> list[Column]:
        """The columns, other than dates, whose names suggest one of these."""
        return [each for each in self.columns if each.meaning in meanings and not each.is_date]


def survey_of(cohort: Cohort) -> Survey:
    return cohort.once("survey", lambda: _survey(cohort))


def find_column(cohort: Cohort, name: str) -> str | None:
    """The column of that name, or else the only one that differs from it in case and spacing."""
    if name in cohort.table or (cohort.added is not None and name in cohort.added):
        return name
    matches = [other for other in cohort.names if folded(other) == folded(name)]
    return matches[0] if len(matches) == 1 else None


def _survey(cohort: Cohort) -> Survey:
    kinds = cohort.kinds
    discrete = [name for name, kind in kinds.items() if kind in "iuOSUM"]
    named = (name for name in telling(kinds) if kinds[name] in "iufOSUM")
    chosen = {*discrete[:_EDGE], *discrete[-_EDGE:], *named}
    looked_at = (_look(cohort, name) for name in filter(chosen.__contains__, kinds))
    columns = tuple(column for column in looked_at if column)
    apart = {each.name for each in columns if each.identifies or each.is_date}
    measurements = [name for name in cohort.table.columns.tolist() if name not in apart]
    return Survey(columns, tuple(measurements[:: max(1, len(measurements) // _COMPARED)]))


def _look(cohort: Cohort, name: str) -> Column | None:
    values = cohort.column(name)
    drawn = sample_of(values)
    sample = drawn.tolist()
    if not sample or not all(map(pd.api.types.is_scalar, sample)):
        return None
    is_number = values.dtype.kind in "iuf"
    is_date = are_dates(drawn)
    if is_number:
        is_code = values.dtype.kind != "f" or all(value.is_integer() for value in sample)
    else:
        is_code = not is_date and are_codes(sample[:: max(1, len(sample) // 40)])
    return Column(
        name,
        meaning_of(name),
        is_number,
        is_date,
        is_code,
        counts_rows(cohort, name),
        len(sample),
        len(set(sample)),
    )
