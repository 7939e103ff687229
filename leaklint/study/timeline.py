"""Whether an evaluation is about time, and in what order its rows then stand."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from leaklint.declaration import Declaration
from leaklint.records import comparable, record
from leaklint.study.boundaries import rows_used
from leaklint.study.dates import Days, Times
from leaklint.study.evaluation import Evaluation, Positions, Window
from leaklint.study.units import Units

TIME_CLAIMS = ("known-patients", "future")

_FILL = re.compile(r"fill|interpolat|\bpad\b")
_FEWEST_DATES = 30
_MOSTLY = 0.8
_AUTOCORRELATED = 0.5


@record
class Timeline:
    """The order that training and held-out rows must respect, within groups if there are any."""

    times: Days
    groups: Positions | None
    source: str  # what shows the order, for a message


@comparable
class Unordered:
    """Why there is no timeline. It is `needed` if order matters here but cannot be seen."""

    reason: str
    needed: bool = True


def timeline_of(
    evaluation: Evaluation, declaration: Declaration, units: Units
) -> Timeline | Unordered:
    """The timeline that a claim asks for or, with no claim declared, that of an evident series."""
    if declaration.claim in TIME_CLAIMS:
        return _claimed(declaration, units)
    if declaration.claim_declared:
        return Unordered(f"the claim {declaration.claim} is not about time", needed=False)
    for window in filter(is_lag, evaluation.windows):
        return along(window, evaluation, declaration, units)
    time = units.time
    if time and not declaration.dates_shifted and _has_one_row_a_date(evaluation, units, time):
        if time.problem:
            return Unordered(time.problem)
        if _is_autocorrelated(evaluation, time):
            return Timeline(time.values, None, f"one row per date in {time.source}")
    return Unordered("no claim about time, and no sign of a time series", needed=False)


def is_lag(window: Window) -> bool:
    """Whether using it says that rows are in time order. People fill gaps in any table."""
    return window.reach != "whole" and not _FILL.search(window.name)


def direction(window: Window, time: Times | None) -> int:
    """1 if a window saw its rows oldest first, -1 if newest first, 0 if the dates do not say."""
    if time is None:
        return 0
    order, groups = window.order, window.groups
    if groups is None:
        steps = np.diff(time.values[order])
    else:
        by_group = np.argsort(groups, kind="stable")
        steps = np.diff(time.values[order[by_group]])[np.diff(groups[by_group]) == 0]
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return int(up > _MOSTLY * (up + down)) - int(down > _MOSTLY * (up + down))


def along(
    window: Window, evaluation: Evaluation, declaration: Declaration, units: Units
) -> Timeline:
    """The timeline of a window: by date if that agrees with it, or else as it saw the rows."""
    length = len(evaluation.cohort)
    groups = None
    if window.groups is not None:
        groups = np.full(length, -1, np.intp)
        groups[window.order] = window.groups
    elif declaration.dates_shifted and units.patient:
        groups = units.patient.codes
    if units.time and (window.reach == "whole" or direction(window, units.time)):
        return Timeline(units.time.values, groups, f"{window.name}, ordered by {units.time.source}")
    ranks = np.full(length, np.nan)
    ranks[window.order] = np.arange(len(window.order))
    return Timeline(ranks, groups, f"{window.name}, in the order of its rows")


def _claimed(declaration: Declaration, units: Units) -> Timeline | Unordered:
    if units.time is None:
        return Unordered('no time column is known; name it with leaklint.declare(time="...")')
    if units.time.problem:
        return Unordered(units.time.problem)
    groups = None
    within_patients = declaration.claim == "known-patients" and declaration.patient is not False
    if within_patients or declaration.dates_shifted:
        if units.patient is None:
            return Unordered("time is compared within patients, and no patient column is known")
        groups = units.patient.codes
    return Timeline(units.time.values, groups, units.time.source)


def _has_one_row_a_date(evaluation: Evaluation, units: Units, time: Times) -> bool:
    if evaluation.labels is None or len(time.written) < _FEWEST_DATES:
        return False
    if units.patient and units.patient.repeats and units.patient.count > 1:
        return False  # one patient's visits follow each other, and share their outcome
    return all(
        dates.nunique() > 0.95 * dates.count()
        for dates in (time.written.iloc[:500], time.written)  # most tables fail on the first
    )


def _is_autocorrelated(evaluation: Evaluation, time: Times) -> bool:
    assert evaluation.labels is not None
    order = evaluation.cohort.once(("time order", time), lambda: np.argsort(time.values))
    known = rows_used(evaluation.folds, len(order)) & ~np.isnan(time.values)
    labels = evaluation.labels.take(order[known[order]]).dropna()
    if len(labels) < _FEWEST_DATES:
        return False
    if labels.dtype.kind in "iuf":
        # Which half a value is in, so that no outlier decides. Ties may leave one half empty.
        values = labels.to_numpy(float)
        high = values > np.median(values)
        codes = (high if high.any() else values == values.max()).astype(np.intp)
    else:
        codes = pd.factorize(labels)[0]
    by_chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    if by_chance == 1:
        return False
    persistence = (np.mean(codes[1:] == codes[:-1]) - by_chance) / (1 - by_chance)
    # For a normal outcome this is the persistence that the autocorrelation implies.
    return bool(persistence > max(np.arcsin(_AUTOCORRELATED) * 2 / np.pi, 4 / np.sqrt(len(codes))))
