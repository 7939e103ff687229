"""More equal rows cross the split than chance explains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import rows_used
from leaklint.study.copies import crossing, equal_rows, measurements
from leaklint.study.keys import Grouping
from leaklint.study.remedies import Regroup

_FEW = 0.01  # of the held-out rows, which is about as far as they can move the score


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, cohort, ignored = case.evaluation, case.evaluation.cohort, case.units.identifiers
    if not evaluation.folds:
        yield Skipped("no rows are held out", "not applicable")
        return
    if not measurements(cohort, ignored):
        yield Skipped("the table has no measured columns", "not applicable")
        return
    patient = patient_checked(case)
    groups = equal_rows(cohort, ignored, patient)
    if groups is None or not len(rows := crossing(groups, evaluation.folds, patient)):
        return
    held_out = int(rows_used(evaluation.folds, len(cohort), training=False).sum())
    found = hit(len(rows), held_out)
    evidence = {**found.evidence, "copied_rows": len(np.unique(groups[rows]))}
    yield replace(found, evidence=evidence, remedy=Regroup(groups, "copies"), rows=rows)


def hit(rows: int, held_out: int) -> Hit:
    """The finding, from how many held-out rows have a copy."""
    is_few = rows < _FEW * held_out
    return Hit(
        "warning" if is_few else "error",
        f"{rows:,} of {held_out:,} test rows {'has' if rows == 1 else 'have'} an exact copy in "
        "training, more than chance explains",
        "drop the copies before splitting, with drop_duplicates on the measured columns",
        (),
        {"test_rows_affected": rows},
        floor="note" if is_few else "warning",
    )


def patient_checked(case: Case) -> Grouping | None:
    """The patients, if one of them on both sides is group-overlap's to report."""
    patient = case.units.patient
    kept_apart = case.declaration.claim not in ("new-frames", "known-patients")
    is_checked = kept_apart and "group-overlap" in case.found
    return patient if is_checked and patient and patient.repeats else None


_DATA = """\
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

table = load_breast_cancer(as_frame=True).frame
export = pd.DataFrame(table.to_numpy().tolist() * 2, columns=table.columns)  # every row twice
"""
_SCORE = """\
X, y = export.drop(columns="target"), export.target
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
KNeighborsClassifier(1).fit(X_train, y_train).score(X_test, y_test)
"""

RULE = Rule(
    "duplicate-rows",
    "More equal rows cross the split than chance explains.",
    what="Compares rows on their measured columns, leaving out IDs and row counters, and "
    "disregarding number types, letter case and spaces. Equal rows count as copies only when "
    "there are far more of them than the columns' frequencies and the near misses predict.",
    why="A model can recall a row that it was fitted on, so a copy in the test set measures "
    "memory. In a table of a few coarse columns different people have equal rows all the time. "
    "That is no leak, and a true copy among them cannot be told apart.",
    bad=_DATA + _SCORE,
    good=_DATA + "export = export.drop_duplicates()\n" + _SCORE,
    check=check,
    leakage_type="L1.4",
    after=("group-overlap",),
)
