"""An evaluation's inputs beside its labels, for the rules that ask what gives the label away."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from leaklint.records import record
from leaklint.stats import columns
from leaklint.stats.chance import generator, sample
from leaklint.stats.proxies import MOST_LEVELS
from leaklint.stats.reweighting import Array
from leaklint.study.boundaries import rows_used
from leaklint.study.evaluation import Cohort, Evaluation, Positions

_MOST_ROWS = 20_000  # these rules look for what holds of nearly every row
_FEW_ROWS = 5000
_GLANCE = 240
_FEWEST_ROWS = 30


@record
class Labelled:
    cohort: Cohort
    inputs: list[str]
    rows: Positions  # those in use that have a label, in table order
    label: Array  # for each of `rows`: a class code, or the number itself
    is_class: bool
    glance: Positions  # a few places in `rows`, shuffled, with rare classes well represented

    @cached_property
    def glimpse(self) -> Array:
        """Inputs × glanced rows."""
        rows, names = self.rows[self.glance], self.inputs
        if len(names) <= len(rows):
            return np.array([_values(self.cohort, name, rows) for name in names])
        every = columns.each_of(self.cohort.table.take(rows), names)
        return np.array([columns.values(column) for column in every])


def _values(cohort: Cohort, name: str, rows: Positions) -> Array:
    """Text is slow to read, so a small cohort's is read once for all its evaluations."""
    if len(cohort) > _FEW_ROWS or cohort.kinds[name] != "O":
        return columns.values(cohort.column(name), rows)
    every = cohort.once(("values", name), lambda: columns.values(cohort.column(name)))
    codes = columns.codes_of(every[rows])  # in the order of these rows, not the table's
    return np.where(codes < 0, np.nan, codes + 1)


def labelled(evaluation: Evaluation) -> Labelled | None:
    """None if there are no inputs, or too few labels to tell anything from."""
    cohort, labels = evaluation.cohort, evaluation.labels
    names = (evaluation.inputs or frozenset()) - evaluation.label_columns
    inputs = [name for name in cohort.names if name in names]
    if labels is None or not inputs:
        return None
    known = labels.notna().to_numpy()
    if evaluation.folds:
        known = known & rows_used(evaluation.folds, len(cohort))
    rows = np.flatnonzero(known)
    rows = rows[sample(len(rows), _MOST_ROWS)]
    label = columns.values(labels, rows)
    rows, label = rows[np.isfinite(label)], label[np.isfinite(label)]
    codes = columns.codes_of(label)
    if len(rows) < _FEWEST_ROWS or not codes.any():
        return None
    is_class = codes.max() < MOST_LEVELS or not columns.is_number(labels)
    rng = generator()
    priority = rng.random(len(rows)) * (np.bincount(codes)[codes] if is_class else 1)
    glance = rng.permutation(priority.argsort()[:_GLANCE])
    return Labelled(cohort, inputs, rows, codes if is_class else label, bool(is_class), glance)
