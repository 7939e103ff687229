"""An input of the model did not exist yet when the prediction would have been made."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import latest, rows_used, runs_forward
from leaklint.study.columns import find_column
from leaklint.study.evaluation import Locations, Window
from leaklint.study.remedies import DropInputs
from leaklint.study.timeline import Timeline, along, direction, is_lag, timeline_of
from leaklint.study.units import times_of

_FITTED_STEP_RULES = ("full-data-fit", "label-informed-fit")
_BOTH_WAYS = re.compile(r"cent(?:re|er)|interpolat")


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, available = case.evaluation, case.declaration.available
    if not evaluation.folds or evaluation.inputs is None:
        yield Skipped("no model was seen with held-out rows", "not applicable")
        return
    for feature, when in available.items():
        yield from _declared(case, feature, when)
    for window in evaluation.windows:
        yield from _looking_ahead(case, window)
    if not available and not evaluation.windows:
        yield Skipped("nothing says when inputs become available", "not applicable")


def _declared(case: Case, feature: str, when: str | float) -> Iterator[Hit | Skipped]:
    evaluation, cohort, time = case.evaluation, case.evaluation.cohort, case.units.time
    column = find_column(cohort, feature)
    if column is None:
        yield Skipped(f"the declared feature {feature!r} is not in the data")
        return
    if column not in (evaluation.inputs or ()):
        return
    late = rows_used(evaluation.folds, len(cohort)) & cohort.column(column).notna().to_numpy()
    total = int(np.count_nonzero(late))
    if isinstance(when, str):
        known = times_of(cohort, when, case.declaration)
        if known is None or time is None:
            lacking = f"column {when!r}" if known is None else "time column"
            yield Skipped(f"{column} cannot be placed in time: no {lacking} is known")
            return
        if problem := time.incomparable(known):
            yield Skipped(problem)
            return
        wait = known.values - time.values
        if undated := np.count_nonzero(late & np.isnan(wait)):
            yield Skipped(f"{undated:,} values of {column} cannot be placed in time")
        late &= wait > 0
        source = f"{known.source}, against {time.source}"
    else:
        late &= when > 0
        source = "its declared delay"
    if late.any():
        yield Hit(
            "error",
            f"{column} became known after the prediction in {late.sum():,} of {total:,} rows "
            f"({source})",
            f"leave out {column} and all that is computed from it, or blank its late values",
            _model_at(case),
            {"rows_affected": int(late.sum()), "column": column},
            DropInputs(columns=frozenset([column])),
            np.flatnonzero(late),
            subject=column,
            in_data=True,
            floor="warning",
        )


def _looking_ahead(case: Case, window: Window) -> Iterator[Hit | Skipped]:
    evaluation, time = case.evaluation, case.units.time
    heading = direction(window, time)
    is_one_way = window.reach != "whole" and not _BOTH_WAYS.search(window.name)
    # In a file that has its newest row first, shift(1) reads the future and shift(-1) the past.
    if is_one_way and (window.reach == "ahead") == (heading < 0):
        return
    if _is_reported(case, window) or not _is_in_time(case, window, heading):
        return
    timeline = along(window, evaluation, case.declaration, case.units)
    used = np.flatnonzero(rows_used(evaluation.folds, len(evaluation.cohort)))
    rows = used[timeline.times[used] < latest(timeline.times, window.order, used, timeline.groups)]
    if not len(rows):
        return
    if window.reach == "whole":
        fix = "summarise earlier rows only: sort by time, then use expanding()"
    elif heading < 0:
        fix = "sort oldest first, then use earlier rows only: shift(1), a trailing window, ffill()"
    else:
        fix = "use earlier rows only: shift(1), a trailing window, ffill()"
    # A fill touches only the gaps, and which rows those were is not recorded.
    is_exact = is_lag(window) or window.reach == "whole"
    yield Hit(
        "error" if is_lag(window) else "warning",
        f"{window.name} brings values from later rows into the model's inputs"
        + (" (the rows are sorted newest first)" if heading < 0 else ""),
        fix,
        window.locations,
        {"rows_affected": len(rows)} if is_exact else {},
        DropInputs(windows=frozenset([window.key])),
        rows if is_exact else None,
        floor="warning" if is_lag(window) else "note",
    )


def _is_in_time(case: Case, window: Window, heading: int) -> bool:
    """A shift or a rolling window says so itself. Fills and group means occur in any table."""
    evaluation, declaration, time = case.evaluation, case.declaration, case.units.time
    if is_lag(window) or (heading and window.reach != "whole" and window.groups is not None):
        return True
    if isinstance(timeline_of(evaluation, declaration, case.units), Timeline):
        return True
    if time is None:
        return False
    is_sorted = window.reach == "whole" or heading != 0
    return is_sorted and (not time.guessed or runs_forward(evaluation.folds, time.values))


def _is_reported(case: Case, window: Window) -> bool:
    hits = (hit for rule in _FITTED_STEP_RULES for hit in case.found.get(rule, ()))
    return window.reach == "whole" and any(
        hit.locations[:1] == window.locations[:1] for hit in hits
    )


def _model_at(case: Case) -> Locations:
    models = (step for step in case.evaluation.statistics or () if step.role == "model")
    return next((model.locations for model in models), case.evaluation.score_at)


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

rng = np.random.default_rng(0)
df = pd.DataFrame({{"date": pd.date_range("2022-01-01", periods=500)}})
df["referrals"] = 40 + rng.normal(size=500).cumsum()
df["admissions"] = 3 * df["referrals"] + rng.normal(0, 2, 500)
df["trend"] = df["referrals"].{window}.mean()
df = df.dropna()
cross_val_score(Ridge(), df[["trend"]], df["admissions"], cv=TimeSeriesSplit(4))
"""

RULE = Rule(
    name="future-feature",
    summary="An input did not exist yet at the moment of prediction.",
    what=(
        "An input comes from a column that was declared, with `available`, to be known only after "
        "the time of its row. Undeclared, it comes from later rows of time-ordered data: through a "
        "negative shift, a centred window, a backfill, or a summary of a whole history. A future "
        "outcome is fine as the label."
    ),
    why=(
        "In use the value is not there, so the score describes a model that cannot be run. No "
        "split mends this: keeping patients apart does not repair a feature from the future."
    ),
    bad=_STUDY.format(window="rolling(7, center=True)"),
    good=_STUDY.format(window="rolling(7)"),
    check=check,
    needs_trail=True,
    section="prediction time",
    leakage_type="L2",
    after=_FITTED_STEP_RULES,
)
