"""No ID is known, but the rows come in tight clusters that cross the split."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.stats.columns import values
from leaklint.stats.proxies import MOST_LEVELS
from leaklint.stats.reweighting import Array
from leaklint.study.boundaries import rows_used
from leaklint.study.columns import survey_of
from leaklint.study.copies import crossing, likeness, pictures
from leaklint.study.remedies import Regroup

_EXPLANATIONS = (
    "group-overlap",
    "duplicate-rows",
    "near-duplicates",
    "resample-before-split",
    "temporal-order",
)


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, cohort = case.evaluation, case.evaluation.cohort
    if reason := _beside_the_point(case):
        yield Skipped(reason, "not applicable")
        return
    if pictures(cohort):
        yield Skipped(
            "images were compared for copies only, which does not prove independence: "
            "different images of one patient show only by an ID"
        )
    alike = likeness(cohort, case.units.identifiers)
    if not alike.compared:
        yield Skipped("too few rows or finely graded columns to compare", "not applicable")
    groups = alike.clusters
    named = [cohort.column(each.name) for each in survey_of(cohort).columns if each.is_label]
    if groups is None or any(_are_the_classes(c, groups) for c in (evaluation.labels, *named)):
        return
    rows = crossing(groups, evaluation.folds)
    held_out = rows_used(evaluation.folds, len(cohort), training=False)
    # A split by the true patients is crossed by the odd cluster that joins two of them.
    if len(rows) <= 0.3 * (groups[held_out] >= 0).sum():
        return
    sizes = np.unique(groups[groups >= 0], return_counts=True)[1]
    yield Hit(
        "warning",
        f"the rows form {len(sizes):,} tight clusters of about {np.median(sizes):.0f}, as repeated "
        f"patients do, and {len(rows):,} of {held_out.sum():,} test rows have theirs in training",
        "is there a patient ID? Keep it in the table, name it with leaklint.declare(patient=...), "
        "and split by it",
        (),
        {
            "test_rows_affected": len(rows),
            "clusters": len(sizes),
            "clustered_share": alike.clustered_share,
        },
        Regroup(groups, "clusters"),
        rows,
        basis="suspected",
    )


def _beside_the_point(case: Case) -> str | None:
    if not case.evaluation.folds:
        return "no rows are held out"
    if case.units.patient:
        return "the patient column is known"
    if case.declaration.claim in ("new-frames", "known-patients"):
        return "the claim allows a patient on both sides"
    found = (rule for rule in _EXPLANATIONS if case.found.get(rule))
    return next((f"{rule} already explains why rows are alike" for rule in found), None)


def _are_the_classes(column: pd.Series | None, groups: Array) -> bool:
    """Whether there are too few clusters in each class for them to be its patients."""
    if column is None:
        return False
    labels = values(column)
    classes = np.unique(labels[~np.isnan(labels)])
    is_number = len(classes) > MOST_LEVELS and (classes % 1).any()
    return not is_number and len(np.unique(groups)) <= 4 * len(classes) < len(groups)


_DATA = """\
import numpy as np
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
people = rng.normal(size=(100, 12))
X = np.array([rng.normal(person, 0.3) for person in people for visit in range(5)])
y = np.repeat(rng.integers(0, 2, 100), 5)
"""

RULE = Rule(
    "hidden-groups",
    "No patient ID is known, but rows come in tight clusters that cross the split.",
    what="Looks for many small sets of rows that are each other's nearest neighbours and lie "
    "well apart from the rest. This is a suspicion: only the ID can settle it.",
    why="Repeated measurements of one person resemble each other, and an export often drops the "
    "column that says so. A model can then recognise the person in place of the condition. "
    "Patients whose rows vary as much as different people do cannot be found this way.",
    bad=_DATA
    + "cross_val_score(KNeighborsClassifier(), X, y, cv=KFold(shuffle=True, random_state=0))\n",
    good=_DATA
    + "patient = np.repeat(np.arange(100), 5)\n"
    + "cross_val_score(KNeighborsClassifier(), X, y, groups=patient, cv=GroupKFold())\n",
    check=check,
    leakage_type="L3.2",
    after=_EXPLANATIONS,
)
