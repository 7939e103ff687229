"""The model is trained on labels that were not known yet when its test period began."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import latest, runs_forward
from leaklint.study.dates import Times
from leaklint.study.evaluation import Positions
from leaklint.study.remedies import DropTrainingRows
from leaklint.study.timeline import TIME_CLAIMS, Timeline, Unordered, timeline_of
from leaklint.study.units import times_of


def check(case: Case) -> Iterator[Hit | Skipped]:
    folds = case.evaluation.folds
    clocks = clocks_of(case)
    if isinstance(clocks, Skipped):
        yield clocks
        return
    timeline, known = clocks
    late: list[Positions] = []
    undated = np.zeros(len(known.values), bool)
    for fold in folds:
        cutoff = -latest(-timeline.times, fold.test, fold.train, timeline.groups)
        late.append(fold.train[known.values[fold.train] > cutoff])
        undated[fold.train] = np.isnan(known.values[fold.train])
    yield from unseen(case, known, int(undated.sum()))
    rows = np.unique(np.concatenate(late))
    if len(rows):
        yield replace(
            hit(known, len(rows)),
            locations=case.evaluation.split_at,
            remedy=DropTrainingRows(tuple(late)),
            rows=rows,
        )


def clocks_of(case: Case) -> tuple[Timeline, Times] | Skipped:
    """When rows were seen and when their labels were known, or why these cannot be compared."""
    evaluation, declaration, time = case.evaluation, case.declaration, case.units.time
    if not evaluation.folds:
        return Skipped("no rows are held out", "not applicable")
    if declaration.label_time is None:
        reason = 'nothing says when labels became known; use leaklint.declare(label_time="...")'
        return Skipped(reason, "not checked" if declaration.claim == "future" else "not applicable")
    known = times_of(evaluation.cohort, declaration.label_time, declaration)
    if known is None or time is None:
        return Skipped(f"no {'label_time' if known is None else 'time'} column is known")
    if problem := time.incomparable(known):
        return Skipped(problem)
    if case.found.get("temporal-order"):
        return Skipped("there is no cutoff until the split runs forward in time")
    if declaration.claim in TIME_CLAIMS:
        timeline = timeline_of(evaluation, declaration, case.units)
        return Skipped(timeline.reason) if isinstance(timeline, Unordered) else (timeline, known)
    if declaration.dates_shifted or not runs_forward(evaluation.folds, time.values):
        return Skipped("neither the claim nor the split has a cutoff", "not applicable")
    return Timeline(time.values, None, time.source), known


def unseen(case: Case, known: Times, undated: int) -> Iterator[Skipped]:
    """The labels that cannot be placed against the cutoff."""
    if case.declaration.dates_shifted and case.declaration.claim == "future":
        yield Skipped("dates were shifted per patient, so there is no common cutoff")
    if undated:
        yield Skipped(f"{undated:,} of the training labels lack a readable time ({known.source})")


def hit(known: Times, rows: int) -> Hit:
    """The finding, from the count of training labels that came after the cutoff."""
    return Hit(
        "error",
        f"{rows:,} training label{'s' * (rows != 1)} became known only after the test period began "
        f"({known.source})",
        f"train only on rows whose {known.column} is no later than the first test row",
        (),
        {"rows_affected": rows},
        floor="warning",
    )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

import leaklint

leaklint.declare(claim="future", patient=False, time="seen", label_time="confirmed")
rng = np.random.default_rng(0)
df = pd.DataFrame({{"seen": pd.date_range("2023-01-01", periods=600)}})
df["confirmed"] = df["seen"] + pd.Timedelta(days=90)
df["age"], df["sbp"] = rng.normal(60, 10, 600), rng.normal(130, 15, 600)
df["stroke"] = (df["age"] + rng.normal(0, 15, 600) > 70).astype(int)
train, test = df[df["{column}"] < "2024-03-01"], df[df["seen"] >= "2024-03-01"]
model = GaussianNB().fit(train[["age", "sbp"]], train["stroke"])
model.score(test[["age", "sbp"]], test["stroke"])
"""

RULE = Rule(
    name="label-availability",
    summary="A training label became known only after the cutoff.",
    what=(
        "By the declared `label_time`, a training row's outcome was established after the first "
        "held-out row was seen. Under the claim known-patients, the cutoff is each patient's own "
        "first held-out row."
    ),
    why=(
        "An outcome at 90 days is known 90 days late. A model that went into use at the cutoff "
        "could not have learned from the last months before it, which are those most like the "
        "test period."
    ),
    bad=_STUDY.format(column="seen"),
    good=_STUDY.format(column="confirmed"),
    check=check,
    section="prediction time",
    leakage_type="L3.1",
    after=("temporal-order",),
)
