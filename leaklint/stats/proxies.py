"""Whether one column gives the label away, in a manner that a merely strong feature does not.

Arrays are floats with NaN for a gap, and classes are codes from 0.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from leaklint.stats.chance import generator
from leaklint.stats.columns import codes_of
from leaklint.stats.reweighting import Array

MOST_LEVELS = 20
_NEARLY_ALWAYS = 0.99
_FEWEST_IN_A_CLASS = 10
# In standard deviations within a class. Toy data reaches 20, and the setosa iris lies at 7.
_CLEAR_SEPARATION, _IMPLAUSIBLE_SEPARATION = 5, 25


def might_determine(matrix: Array, label: Array, is_class: bool) -> Array:
    """A quick screen of columns × rows. The rows must be in random order."""
    if not is_class:
        label = _bands(label, 4)
    order = matrix.argsort(kind="stable")
    known = ~np.isnan(np.take_along_axis(matrix, order, 1))
    in_order = label[order]
    changes = ((in_order[:, 1:] != in_order[:, :-1]) & known[:, 1:]).sum(1)
    by_chance = (1 - ((np.bincount(label) / len(label)) ** 2).sum()) * known.sum(1)
    return np.asarray(changes < by_chance / 2)


def _bands(values: Array, bands: int) -> Array:
    """Which of several equally full bands each value is in."""
    return np.quantile(values, np.arange(1, bands) / bands).searchsorted(values)


def recodes(column: Array, classes: Array) -> bool:
    """Whether a table from value to class, made on half of the rows, is right on the other half."""
    levels = codes_of(column)
    if levels.max() >= min(MOST_LEVELS + classes.max(), len(column) // 10):
        return False
    made = generator().random(len(column)) < 0.5
    votes = np.zeros((levels.max() + 1, classes.max() + 1))
    np.add.at(votes, (levels[made], classes[made]), 1)
    right = votes.argmax(1)[levels[~made]] == classes[~made]
    counts = np.bincount(classes[~made])
    recalls = np.bincount(classes[~made], right)[counts > 0] / counts[counts > 0]
    return len(recalls) > 1 and bool(recalls.mean() >= _NEARLY_ALWAYS)


def is_cut_from(column: Array, classes: Array) -> bool:
    """Whether the classes are ranges of the column, with a border where its values are dense.

    Classes that truly differ thin out towards each other. A rule that defines them cuts through
    the thick of the data, or sets one value, such as a dose of zero, against all the others.
    """
    order = column.argsort(kind="stable")
    column, classes = column[order], classes[order]
    borders = np.flatnonzero(np.diff(classes)) + 1
    is_exact = (column[borders] > column[borders - 1]).all()
    if not len(borders) or not is_exact or len(borders) > len(np.unique(classes)):
        return False
    for before, at, after in zip([0, *borders], borders, [*borders[1:], len(column)], strict=False):
        smaller = min(at - before, after - at)
        if smaller < _FEWEST_IN_A_CLASS:
            continue
        if column[before] == column[at - 1] or column[at] == column[after - 1]:
            return True
        reach = min(smaller // 3, 50)
        below, across, above = np.diff(column[at + reach * np.array([-3, -1, 1, 3]) - [0, 0, 1, 1]])
        step = np.diff(np.unique(column)).min()  # rounding alone leaves this much
        is_void = column[at] - column[at - 1] - step > 10 * (below + above) / (4 * reach)
        if is_void or across - step > 1.5 * max(below, above):
            return False
    return bool(np.diff([0, *borders, len(column)]).min() >= _FEWEST_IN_A_CLASS)


def _separation(column: Array, classes: Array) -> tuple[Array, float]:
    """The class means in order, and the least step between them in deviations within a class."""
    known = np.isfinite(column)
    column, classes = column[known], codes_of(classes[known])
    if not classes.any():
        return np.zeros(1), 0.0
    means = np.bincount(classes, column) / np.bincount(classes)
    spread = float((column - means[classes]).std())
    return np.sort(means), float(np.diff(np.sort(means)).min()) / (spread + 1e-300)


def is_blurred_label(column: Array, classes: Array, others: Array) -> bool:
    """Whether the column is a code for the class plus noise, or alone parts it past belief."""
    means, separation = _separation(column, classes)
    is_numbering = abs(means - np.arange(len(means)) - means[0].round().clip(0, 1)).max() < 0.06
    if len(others) < 2 or separation < (
        _CLEAR_SEPARATION if is_numbering else _IMPLAUSIBLE_SEPARATION
    ):
        return False
    return bool(is_numbering or np.median([_separation(one, classes)[1] for one in others]) < 1)


def restates(column: Array, label: Array) -> bool:
    """Whether a numeric label is the column in other units. The rows must be in table order."""
    ranks = pd.DataFrame({"column": column, "label": label}).rank().to_numpy()
    # Two series with one trend agree in rank too, but not in their steps from row to row.
    return _agree(ranks, 0.9995) and _agree(np.diff(ranks, axis=0), 0.99)


def _agree(pairs: Array, least: float) -> bool:
    first, second = (pairs - pairs.mean(0)).T
    return bool(abs(first @ second) >= least * np.sqrt((first @ first) * (second @ second)))


def telling_presence(present: Array, classes: Array) -> tuple[float, float] | None:
    """How often a value is present in the class that it most gives away, and in the others."""
    counts, seen = np.bincount(classes), np.bincount(classes, present)
    usable = np.minimum(counts, len(classes) - counts) >= _FEWEST_IN_A_CLASS
    if not usable.any():
        return None
    counts, seen = counts[usable], seen[usable]
    inside, outside = seen / counts, (present.sum() - seen) / (len(classes) - counts)
    best = np.lexsort((inside, abs(inside - outside).round(9)))[-1]
    error = np.sqrt(present.var() * (1 / counts[best] + 1 / (len(classes) - counts[best])))
    # The difference is Youden's index of presence as a test for the class.
    if abs(inside[best] - outside[best]) < max(0.6, 4.5 * error):
        return None
    return float(inside[best]), float(outside[best])
