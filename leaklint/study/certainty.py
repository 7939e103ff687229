"""How an evaluation's held-out rows cluster by patient."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from leaklint.results import Clustering
from leaklint.stats.clustering import clustering_of, repetition
from leaklint.study.evaluation import Evaluation, Fold

if TYPE_CHECKING:
    from leaklint.study.keys import Grouping
    from leaklint.study.units import Units

# Not kept with the cohort, which outlives its evaluations and would keep their predictions alive.
_known: WeakKeyDictionary[Evaluation, tuple[Grouping, Clustering]] = WeakKeyDictionary()


def clustering(evaluation: Evaluation, units: Units) -> Clustering | None:
    """None without patients or held-out rows. Without predictions, only the counts are filled."""
    patient = units.patient
    if patient is None or not any(len(fold.test) for fold in evaluation.folds):
        return None
    if evaluation not in _known or _known[evaluation][0] is not patient:
        _known[evaluation] = patient, _clustering(evaluation, patient)
    return _known[evaluation][1]


def is_quick(evaluation: Evaluation, units: Units) -> bool:
    """False where resampling patients would call the user's metric hundreds of times."""
    scored = evaluation.folds[0].scored if evaluation.folds else None
    if not (scored and evaluation.metric and units.patient and units.patient.repeats):
        return True
    return evaluation.metric.reweigher(scored.truth, scored.predicted)[1]


def _clustering(evaluation: Evaluation, patient: Grouping) -> Clustering:
    folds = _first_pass(evaluation.folds, len(evaluation.cohort))
    scored = [fold.scored for fold in folds if fold.scored is not None]
    if evaluation.metric is None or len(scored) < len(folds) or not patient.repeats:
        return repetition(np.concatenate([fold.test for fold in folds]), patient.codes)
    return clustering_of(evaluation.metric, scored, patient.codes)


def _first_pass(folds: Iterable[Fold], rows: int) -> list[Fold]:
    """The folds until a row is held out again, since repeating a split adds no patients."""
    seen, kept = np.zeros(rows, bool), []
    for fold in folds:
        if seen[fold.test].any():
            break
        seen[fold.test] = True
        kept.append(fold)
    return kept


def unmeasurable(evaluation: Evaluation, units: Units) -> tuple[str, bool] | None:
    """Why no patient-level score can be had, if so, and whether that leaves something unchecked."""
    if not evaluation.folds or evaluation.kind == "split":
        return "no held-out rows were scored", False
    if units.patient is None:
        return "no patient column is known", False
    counted = clustering(evaluation, units)
    if counted is None or counted.rows == counted.patients:
        return "no patient has more than one held-out row", False
    if counted.patients < 2:
        return "the held-out rows are of one patient", True
    if counted.row_weighted is None:
        return "the predictions behind this score were not seen", True
    return None
