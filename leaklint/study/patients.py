"""Guess the patient column. The less its name says, the more its values must show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from leaklint.stats.columns import sample_of
from leaklint.study.columns import Column, survey_of
from leaklint.study.evaluation import Cohort
from leaklint.study.identifiers import words_of
from leaklint.study.keys import Grouping, distinct_texts, encode, grouping_of
from leaklint.study.resemblance import resemblance

_SOMEWHAT_ALIKE = 0.05
_ALIKE = 0.15
_MUCH_ALIKE = 0.3
_MANY = 15  # fewer values than this are a category, unless the name says otherwise
_FEW = 5
_MOST_TRIED = 8
_MOST_SERIALS = 3  # more such columns are counts or pixels
_TRIAL_ROWS = 20_000

_SPELLED_OUT = r"sub(?:j|ject)?|pat(?:ient)?|participant|person|pt|case"
# The subject within a name or a path, and whether that spelling can mean nothing else.
_MARKERS = (
    (re.compile(r"(?<![a-z])sub-([a-z]*\d[a-z0-9]*)", re.IGNORECASE), True),
    (re.compile(rf"(?<![a-z])(?:{_SPELLED_OUT})[-_ ]?(\d+)", re.IGNORECASE), True),
    (re.compile(r"(?!^p[-_]?\d+$)(?<![a-z0-9])p[-_]?(\d+)", re.IGNORECASE), False),
    (re.compile(r"(?!^s[-_]?\d+$)(?<![a-z0-9])s[-_]?(\d+)", re.IGNORECASE), False),
)
# With no marker: the file's name up to its first number, the name less its last part, the folder.
_STEMS = (
    re.compile(r"(?:^|[/\\])([^/\\\d]*\d[^\W_]*)[-_. ][^/\\]*$"),
    re.compile(r"(?:^|[/\\])([^/\\]*\d[^/\\]*)[-_][^-_/\\]+$"),
    re.compile(r"([^/\\]*\d[^/\\]*)[/\\][^/\\]+$"),
)


def guess_patient(cohort: Cohort) -> Grouping | None:
    """The patients, if any column shows them."""
    named = [
        found
        for column in survey_of(cohort).meaning("patient")
        if (found := _named(cohort, column))
    ]
    if not named:
        return next(_unnamed(cohort), None)
    # Of two IDs, the one that more rows have, and then the coarser: it keeps the other apart too.
    patient = min(named, key=lambda each: (-round(each.known / len(cohort), 1), each.count))
    if not patient.repeats:
        return _marked(cohort, patient.column) or patient
    return patient


def numbered_within(cohort: Cohort, patient: Grouping, site: Grouping) -> bool:
    """Whether each site numbers its patients anew, so that one number means several people."""
    if len(patient.straddling(site)) < patient.count / 2:
        return False
    both = patient.within(site)
    one_row_each = np.full(len(cohort), -1, np.intp)
    rows = np.unique(both.codes, return_index=True)[1]
    one_row_each[rows] = patient.codes[rows]
    across_sites = _alike(cohort, replace(patient, codes=one_row_each), apart=site.columns)
    return across_sites < _SOMEWHAT_ALIKE and _alike(cohort, both) > _ALIKE


def names_units(cohort: Cohort, key: Grouping) -> bool:
    """Whether a column that is named like an ID has the values of one."""
    return key.count >= _MANY and _alike(cohort, key) > _ALIKE


def _named(cohort: Cohort, column: Column) -> Grouping | None:
    words = words_of(column.name)
    patient = grouping_of(cohort, [column.name], guessed=True)
    if column.is_number and not column.is_code:
        return None
    # A bare "subject" may be a topic, a bare "patient" a yes or no, and "pid" a political party.
    if " " not in words and (len(words) < 4 or not words.endswith("id")):
        is_numbered = column.is_code and (len(words) > 4 or words == "subj") and patient.count > 2
        is_many = patient.count >= min(_MANY, len(cohort) / 4) and patient.count > 2
        is_plain = is_numbered or (is_many and (column.is_code or words != "subject"))
        if not is_plain and (patient.count < 2 * _FEW or _alike(cohort, patient) <= _ALIKE):
            return None
    if _restarts_in_each_file(cohort, patient) and _alike(cohort, patient) <= _ALIKE:
        return None
    return patient if patient.count else None


def _restarts_in_each_file(cohort: Cohort, key: Grouping) -> bool:
    """Whether every file numbers its rows from 0 or 1, in whatever order they now are."""
    if (
        cohort.files is None
        or not key.repeats
        or key.count * (int(cohort.files.max()) + 1) < key.known
    ):
        return False
    numbers = pd.to_numeric(cohort.column(key.column), errors="coerce")
    return all(
        part.min() in (0, 1) and part.max() - part.min() + 1 == len(part) and part.is_unique
        for _, part in numbers.dropna().groupby(cohort.files[numbers.notna().to_numpy()])
    ) and bool(numbers.notna().any())


def _unnamed(cohort: Cohort) -> Iterator[Grouping]:
    """Keys that behave like patients, the likeliest first."""
    survey = survey_of(cohort)
    texts = [each for each in survey.columns if each.is_code and not each.is_number][:_MOST_TRIED]
    yield from filter(None, (_marked(cohort, column.name) for column in texts))
    yield from _full_names(cohort)
    for _, key in _repeating(cohort, survey.meaning("being")):
        if key.count >= _FEW and (_comes_in_runs(key) or _alike(cohort, key) > _SOMEWHAT_ALIKE):
            yield key
    for column, key in _repeating(cohort, survey.meaning("key", "counter")):
        is_id = column.is_code and words_of(column.name).endswith("id")
        if names_units(cohort, key) if is_id else _is_evident(cohort, key):
            yield key
    yield from (key for _, key in _repeating(cohort, _silent(cohort)) if _is_evident(cohort, key))
    for column in texts:
        if column.identifies:
            yield from _stems(cohort, column.name)


def _repeating(cohort: Cohort, columns: list[Column]) -> Iterator[tuple[Column, Grouping]]:
    for column in columns[:_MOST_TRIED]:
        if not column.is_counter and (column.is_code or not column.is_number):
            key = grouping_of(cohort, [column.name], guessed=True)
            if key.repeats:
                yield column, key


def _silent(cohort: Cohort) -> list[Column]:
    """Columns whose name says nothing, and whose values could have been handed out as IDs."""
    codes = [
        each
        for each in survey_of(cohort).meaning(None)
        if each.is_code and each.distinct >= _MANY and not each.is_label
    ]
    serials = (each for each in codes if each.is_number and _is_serial(cohort, each.name))
    numbers = list(islice(serials, _MOST_SERIALS + 1))
    texts = [each for each in codes if not each.is_number]
    return texts if len(numbers) > _MOST_SERIALS else texts + numbers


def _stems(cohort: Cohort, name: str) -> Iterator[Grouping]:
    for stem in _STEMS:
        # Reading a million names is slow, and the first of them show whether it would pay.
        trial = _part(cohort, name, stem, _TRIAL_ROWS)
        if trial and _alike(cohort, trial, copies=False) > _ALIKE:
            part = _part(cohort, name, stem)
            if part and _is_evident(cohort, part):
                yield part


def _full_names(cohort: Cohort) -> Iterator[Grouping]:
    by_words = {
        words_of(each.name).replace(" ", ""): each.name for each in survey_of(cohort).columns
    }
    spellings = (
        "firstname forename givenname",
        "lastname surname familyname",
        "dob birthdate dateofbirth",
    )
    first, last, born = (
        next((by_words[word] for word in words.split() if word in by_words), None)
        for words in spellings
    )
    if first and last:
        key = grouping_of(cohort, [first, last, *([born] if born else [])], guessed=True)
        if key.repeats and (born or names_units(cohort, key)):  # namesakes are common
            yield key


def _marked(cohort: Cohort, name: str) -> Grouping | None:
    """The subject inside names such as "rec_S007_3" and "data/sub-03/ses-1/x.png"."""
    if cohort.column(name).dtype.kind in "iuf":
        return None
    for marker, is_certain in _MARKERS:
        part = _part(cohort, name, marker)
        if not part or not part.repeats or part.count < 2:
            continue
        if is_certain or (part.count >= _FEW and _alike(cohort, part) > _ALIKE):
            return part
    return None


def _part(
    cohort: Cohort, name: str, pattern: re.Pattern[str], rows: int | None = None
) -> Grouping | None:
    """Group all rows, or the first so many, by the part of their values that a pattern captures."""
    column = cohort.column(name).iloc[:rows]
    sample = [str(value).strip() for value in sample_of(column, 40).tolist()]
    if sum(bool(pattern.search(text)) for text in sample) < 0.8 * len(sample):
        return None
    codes, texts = distinct_texts(column, pattern)
    parts = encode(pd.Series(texts, dtype=object), name)
    return Grouping((name,), True, np.append(parts.codes, -1)[codes], parts.count, part=pattern)


def _comes_in_runs(key: Grouping) -> bool:
    """Whether each of many units has its rows together, as in a file of repeated measures."""
    runs = np.count_nonzero(np.diff(key.codes[key.codes >= 0])) + 1
    return key.count >= _MANY and key.known >= 1.5 * key.count and bool(runs == key.count)


def _is_serial(cohort: Cohort, name: str) -> bool:
    """Whether numbers look handed out, not measured: 1, 2, 3, or long and of one width."""
    column = cohort.column(name)
    low, high = int(column.min()), int(column.max())
    if low >= 10_000:
        return len(str(low)) == len(str(high))
    is_first = str(low).rstrip("01") == "" and low % 100 in (0, 1)
    return is_first and high - low < min(len(column), 1.2 * column.nunique())


def _is_evident(cohort: Cohort, key: Grouping) -> bool:
    """Whether the values alone make the case: many units, mostly repeated, each much alike."""
    if key.count < _MANY or not key.repeats or len(survey_of(cohort).measurements) < 3:
        return False
    sizes = np.bincount(key.codes[key.codes >= 0])
    if sizes[sizes > 1].sum() < 0.6 * len(cohort) or sizes.max() > 0.15 * len(cohort):
        return False
    return _alike(cohort, key, copies=False) > _MUCH_ALIKE


def _alike(
    cohort: Cohort, key: Grouping, apart: tuple[str, ...] = (), copies: bool = True
) -> float:
    others = [name for name in survey_of(cohort).measurements if name not in key.columns + apart]
    column = cohort.column(key.columns[0])
    is_number = len(key.columns) == 1 and column.dtype.kind in "iuf"
    order = column.to_numpy(float, na_value=np.nan) if is_number else None
    return resemblance(cohort, key.codes, others, order=order, copies=copies)
