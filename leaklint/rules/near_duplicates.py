"""Jittered rows, overlapping windows or altered copies of an image cross the split."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from leaklint.rules.duplicate_rows import patient_checked
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.stats.reweighting import Array
from leaklint.stats.windows import Windows
from leaklint.study.boundaries import rows_used
from leaklint.study.copies import crossing, likeness, pictures
from leaklint.study.evaluation import Positions
from leaklint.study.remedies import Regroup


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, cohort = case.evaluation, case.evaluation.cohort
    if not evaluation.folds:
        yield Skipped("no rows are held out", "not applicable")
        return
    alike = likeness(cohort, case.units.identifiers)
    if alike.windows:
        yield from _windows(case, alike.windows)
        return
    if alike.twins is not None:
        yield from _twins(case, alike.twins)
    images = pictures(cohort)
    if images is None:
        if not alike.compared:
            yield Skipped("too few rows or finely graded columns to compare", "not applicable")
        return
    if unread := int((images.unread & rows_used(evaluation.folds, len(cohort))).sum()):
        files = "file is" if unread == 1 else "files are"
        yield Skipped(f"{unread:,} image {files} missing, unreadable or too large")
    if images.copies is not None:
        yield from _hit(
            case,
            crossing(images.copies, evaluation.folds, patient_checked(case)),
            Regroup(images.copies, "copies"),
            "an image that is also in training, perhaps resized, cropped, flipped or turned",
            "keep an image's copies on one side; other images of its patient need the patient ID",
            "images",
        )


def _twins(case: Case, groups: Array) -> Iterator[Hit]:
    patient = case.units.patient
    if case.declaration.claim not in ("new-frames", "known-patients"):
        patient = patient_checked(case)
    rows = crossing(groups, case.evaluation.folds, patient)
    if patient:
        # Where the twins are each one patient's similar visits, a stray pair proves nothing.
        twinned = groups >= 0
        pairs = np.unique(np.c_[groups, patient.codes][twinned & (patient.codes >= 0)], axis=0)
        of_one_patient = (np.bincount(pairs[:, 0]) == 1).sum()
        if of_one_patient > 0.9 * len(np.unique(groups[twinned])):
            return
    reported = [hit.rows for hit in case.found.get("duplicate-rows", ()) if hit.rows is not None]
    if not np.isin(rows, reported).all():
        yield from _hit(
            case,
            rows,
            Regroup(groups, "near copies"),
            "a near copy in training, far closer than chance explains",
            "split the original rows first, and keep each copy on its original's side",
        )


def _windows(case: Case, windows: Windows) -> Iterator[Hit]:
    folds = case.evaluation.folds
    # Shared patients and shuffled time explain the overlap, and their fixes remove it.
    if case.found.get("group-overlap") or case.found.get("temporal-order"):
        return
    # A cut in time leaves a few overlapping windows at its edges; shuffling leaves them everywhere.
    adjacent = sum(max(0, len(windows.overlapping(f.test, f.train, 1)) - 2) for f in folds)
    if adjacent > sum(len(fold.test) for fold in folds) / 5:
        rows = [windows.overlapping(fold.test, fold.train, windows.reach) for fold in folds]
        yield from _hit(
            case,
            np.unique(np.concatenate(rows)),
            Regroup(windows.blocks(), "stretches of the signal"),
            "samples in common with a training row: they are overlapping windows of one signal",
            "split the signal by recording or by time first, then cut each part into windows",
        )


def _hit(
    case: Case, rows: Positions, remedy: Regroup, what: str, fix: str, subject: str = ""
) -> Iterator[Hit]:
    if len(rows):
        evaluation = case.evaluation
        held_out = int(rows_used(evaluation.folds, len(evaluation.cohort), training=False).sum())
        is_few = len(rows) < held_out / 100
        yield Hit(
            "warning" if is_few else "error",
            f"{len(rows):,} of {held_out:,} test rows {'has' if len(rows) == 1 else 'have'} {what}",
            fix,
            (),
            {"test_rows_affected": len(rows)},
            remedy,
            rows,
            subject=subject,
            floor="note" if is_few else "warning",
        )


_DATA = """\
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
signal = rng.normal(size=1050).cumsum()
X = np.array([signal[start : start + 50] for start in range(1000)])
y = np.repeat(rng.integers(0, 2, 20), 50)
"""
_SCORE = "KNeighborsClassifier(1).fit(X_train, y_train).score(X_test, y_test)\n"

RULE = Rule(
    "near-duplicates",
    "Jittered rows, overlapping windows or altered copies of an image cross the split.",
    what="In tables, looks for rows that are far closer to each other than to any other row, in "
    "more cases than chance explains, and for rows that continue one another. In images, from a "
    "column of paths or an array, looks for copies that were resized, recompressed, slightly "
    "cropped, flipped or turned by right angles.",
    why="A model recognises a near copy almost as well as an exact one. A clean result does not "
    "prove independence: two slices of one scan, or two visits of one patient, need not look "
    "alike. Only the patient ID can show that.",
    bad=_DATA
    + "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
    + _SCORE,
    good=_DATA + "X_train, X_test, y_train, y_test = X[:700], X[750:], y[:700], y[750:]\n" + _SCORE,
    check=check,
    leakage_type="L1.4",
    after=("group-overlap", "duplicate-rows", "temporal-order"),
)
