"""The model is trained on rows that come after the ones it is scored on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leaklint.declaration import Declaration
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import overtaken, rows_used
from leaklint.study.remedies import SplitForward
from leaklint.study.timeline import TIME_CLAIMS, Timeline, Unordered, timeline_of


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, declaration = case.evaluation, case.declaration
    if not evaluation.folds:
        yield Skipped("no rows are held out", "not applicable")
        return
    timeline = timeline_of(evaluation, declaration, case.units)
    if isinstance(timeline, Unordered):
        yield skipped(timeline)
        return
    is_claimed = declaration.claim in TIME_CLAIMS
    if not is_claimed and timeline.groups is not None and case.found.get("group-overlap"):
        yield Skipped("splitting by patient will also keep each history whole", "not applicable")
        return
    length = len(evaluation.cohort)
    undated = np.count_nonzero(rows_used(evaluation.folds, length) & np.isnan(timeline.times))
    yield from unseen(declaration, timeline, int(undated))
    rows = overtaken(evaluation.folds, timeline.times, timeline.groups)
    if len(rows):
        held_out = np.count_nonzero(rows_used(evaluation.folds, length, training=False))
        yield replace(
            hit(declaration, timeline, len(rows), int(held_out)),
            locations=evaluation.split_at,
            remedy=SplitForward(timeline.times, timeline.groups),
            rows=rows,
        )


def skipped(unordered: Unordered) -> Skipped:
    return Skipped(unordered.reason, "not checked" if unordered.needed else "not applicable")


def unseen(declaration: Declaration, timeline: Timeline, undated: int) -> Iterator[Skipped]:
    """The order that the times cannot show."""
    if declaration.dates_shifted and declaration.claim == "future":
        yield Skipped("dates were shifted per patient, so order between patients is unknown")
    if undated:
        have = "row has" if undated == 1 else "rows have"
        yield Skipped(f"{undated:,} {have} no readable time ({timeline.source})")


def hit(declaration: Declaration, timeline: Timeline, rows: int, held_out: int) -> Hit:
    """The finding, from the count of held-out rows that are earlier than a training row."""
    is_claimed = declaration.claim in TIME_CLAIMS
    whose = (
        "" if timeline.groups is None else f" of the same {'patient' if is_claimed else 'group'}"
    )
    source = timeline.source if is_claimed else f"a time series: {timeline.source}"
    fix = (
        "train on earlier rows and score later ones: cut at a date, or sort and use TimeSeriesSplit"
    )
    return Hit(
        "error" if is_claimed else "warning",
        f"{rows:,} of {held_out:,} test rows {'is' if rows == 1 else 'are'} earlier than "
        f"training rows{whose} ({source})",
        fix if is_claimed else f"{fix}; if this is no forecast, declare the claim",
        (),
        {"test_rows_affected": rows, "rows_affected": rows},
        floor="warning" if is_claimed else "note",
    )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

rng = np.random.default_rng(0)
df = pd.DataFrame({"date": pd.date_range("2022-01-01", periods=500)})
df["temperature"] = 12 + rng.normal(size=500).cumsum() / 3
df["admissions"] = 120 + rng.normal(size=500).cumsum() + rng.normal(0, 2, 500)
df["yesterday"] = df["admissions"].shift(1)
df = df.dropna()
X, y = df[["yesterday", "temperature"]], df["admissions"]
"""

RULE = Rule(
    name="temporal-order",
    summary="Training rows come after test rows, under a time claim or in an evident time series.",
    what=(
        "A held-out row is earlier than a training row: of anyone under the claim future, and of "
        "the same patient under known-patients. With no claim declared, it is checked in an "
        "evident series: one with lags or rolling windows among its inputs, or with one row per "
        "date and an autocorrelated label. A date column alone is no reason."
    ),
    why=(
        "A model that has seen the days on both sides of a test day interpolates, where in use it "
        "must extrapolate. It has also met drifts and changes of practice that were yet to come."
    ),
    bad=_STUDY
    + "cross_val_score(KNeighborsRegressor(), X, y, cv=KFold(5, shuffle=True, random_state=0))\n",
    good=_STUDY + "cross_val_score(KNeighborsRegressor(), X, y, cv=TimeSeriesSplit(5))\n",
    check=check,
    section="prediction time",
    leakage_type="L3.1",
    after=("group-overlap",),
)
