"""What the folds are made of, and what a score on such folds can speak for."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.declaration import Declaration
from leaklint.results import FoldSummary, PatientBand, Side, Unit
from leaklint.stats.columns import sample_of
from leaklint.study.boundaries import BOTH, HELD_OUT, TRAINING, overlap_of, runs_forward, sides_of
from leaklint.study.evaluation import Evaluation, Fold, Positions
from leaklint.study.keys import Grouping
from leaklint.study.units import Units

_MOST_CLASSES = 20
_MOST_BANDS = 40
_MOST_CELLS = 8000  # bands times folds


def summarise_folds(evaluation: Evaluation, units: Units) -> tuple[FoldSummary, ...]:
    """The rows, patients, sites, classes and days on each side of each fold."""
    classes, class_count = _classes(evaluation.labels)
    days, start = None, 0.0
    if evaluation.folds and units.time and not units.time.problem:
        days, start = units.time.values, np.fmin.reduce(units.time.values)

    def count(unit: Grouping | None, fold: Fold, where: int) -> int | None:
        return int(np.count_nonzero(sides_of(fold, unit.codes) & where == where)) if unit else None

    def side(fold: Fold, where: int) -> Side:
        rows = fold.train if where == TRAINING else fold.test
        sizes, span = [], None
        if class_count:
            sizes = np.bincount(classes[rows] + 1, minlength=class_count + 1)[1:].tolist()
        if (
            days is not None
            and len(rows)
            and (first := np.fmin.reduce(known := days[rows])) >= start
        ):
            span = (float(first - start), float(np.fmax.reduce(known) - start))
        patients, sites = (count(unit, fold, where) for unit in (units.patient, units.site))
        return Side(len(rows), patients, sites, tuple(sizes), span)

    return tuple(
        FoldSummary(side(fold, TRAINING), side(fold, HELD_OUT), count(units.patient, fold, BOTH))
        for fold in evaluation.folds
    )


def summarise_units(evaluation: Evaluation, units: Units) -> tuple[Unit, ...]:
    """Each known unit with its overlap, and the time."""
    summaries = [
        Unit(
            role,
            unit.column,
            unit.guessed,
            unit.count,
            overlap_of(evaluation.folds, unit.codes).most if evaluation.folds else None,
        )
        for role, unit in units.levels.items()
    ]
    if units.time:
        summaries.append(Unit("time", units.time.column, units.time.guessed))
    return tuple(summaries)


def patient_map(evaluation: Evaluation, units: Units) -> tuple[PatientBand, ...]:
    """Patients by fold, in a bounded number of bands of patients who fall alike."""
    patient, folds = units.patient, evaluation.folds
    if patient is None or not folds:
        return ()
    pattern = np.zeros(patient.count, np.uint64)
    used, shared = np.zeros(patient.count, bool), np.zeros(patient.count, bool)
    first_held_out = np.full(patient.count, len(folds))
    for number, fold in reversed(list(enumerate(folds))):
        sides = _sides(fold, patient)
        pattern = pattern * np.uint64(5) + sides  # it wraps after 27 folds, and is then a hash
        used |= sides > 0
        shared |= sides == BOTH
        np.putmask(first_held_out, sides >= HELD_OUT, number)
    order = np.lexsort((pattern, first_held_out, ~shared))
    order = order[used[order]]
    if not len(order):
        return ()
    band = np.cumsum(np.r_[0, pattern[order][1:] != pattern[order][:-1]])
    most = min(_MOST_BANDS, max(2, _MOST_CELLS // len(folds)))
    if band[-1] >= most:
        band = np.arange(len(order)) * most // len(order)
    sizes = np.bincount(band).tolist()
    cells = np.array(
        [np.bincount(4 * band + _sides(f, patient)[order], minlength=4 * len(sizes)) for f in folds]
    ).reshape(len(folds), len(sizes), 4)
    return tuple(
        PatientBand(size, tuple(map(tuple, cells[:, index, 1:].tolist())))
        for index, size in enumerate(sizes)
    )


def supports(evaluation: Evaluation, declaration: Declaration, units: Units) -> str:
    """One sentence on what this design shows and what it does not."""
    folds = evaluation.folds
    if not folds:
        return "A score on training rows shows how well the model fits, and nothing about new data."

    def apart(unit: Grouping | None) -> bool | None:
        overlap = overlap_of(folds, unit.codes) if unit else None
        return not overlap.shared if overlap and overlap.held_out else None

    times = units.time.values if units.time else None
    later = times is not None and not declaration.dates_shifted and runs_forward(folds, times)
    later_within = (
        times is not None
        and units.patient is not None
        and runs_forward(folds, times, units.patient.codes)
    )
    return design_sentence(
        patients_apart=apart(units.patient),
        sites_apart=apart(units.site),
        exams_apart=apart(units.exam),
        later=later,
        later_within=later_within,
        has_patients=declaration.patient is not False,
    )


def design_sentence(
    *,
    patients_apart: bool | None,
    sites_apart: bool | None,
    exams_apart: bool | None,
    later: bool,
    later_within: bool,
    has_patients: bool,
) -> str:
    """What a design supports, given what it keeps apart. None stands for unknown."""
    if patients_apart is False and (later or later_within):
        design = "A temporal holdout of known patients speaks for their later observations"
        limit = "new patients"
    elif exams_apart is False and not patients_apart:
        design = "A split within examinations speaks for other frames of those examinations"
        limit = "new examinations or new patients"
    elif patients_apart is False:
        design = "A split with patients on both sides speaks for other rows of known patients"
        limit = "new patients"
    elif sites_apart:
        design = f"A site holdout speaks for those held-out sites{' in that later period' * later}"
        limit = "hospitals in general"
    elif later:
        design = "A temporal holdout speaks for that later period at this source"
        limit = "other periods or other hospitals"
    elif patients_apart:
        design = "A patient holdout speaks for new patients from this source"
        limit = "other hospitals or later periods"
    else:
        design = "This holdout speaks for new rows from this source"
        design += " (for new patients only if none has two rows)" * has_patients
        limit = "other sources or later periods"
    return (
        f"{design}, not for {limit}; no retrospective split establishes how the model does in "
        "prospective silent evaluation or in comparative use."
    )


def _sides(fold: Fold, patient: Grouping) -> NDArray[np.uint8]:
    return sides_of(fold, patient.codes)[: patient.count]


def _classes(labels: pd.Series | None) -> tuple[Positions, int]:
    """Each row's class and how many there are, which is 0 for a continuous outcome."""
    if labels is not None and sample_of(labels).nunique() <= _MOST_CLASSES:
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) <= _MOST_CLASSES:
            return codes, len(classes)
    return np.empty(0, np.intp), 0
