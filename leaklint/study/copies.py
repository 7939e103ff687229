"""The copies, near copies and clusters among a cohort's rows, each worked out once."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from leaklint.records import record
from leaklint.stats import columns
from leaklint.stats.bootstrap import unit_keys
from leaklint.stats.chance import generator, sample
from leaklint.stats.columns import Column
from leaklint.stats.equal_rows import find_copies
from leaklint.stats.images import SIDE, find_image_copies, read_thumbnail, thumbnail_of
from leaklint.stats.neighbours import nearest
from leaklint.stats.reweighting import Array
from leaklint.stats.twins import find_clusters, find_twins
from leaklint.stats.windows import Windows, find_windows
from leaklint.study.evaluation import Cohort, Fold, Positions
from leaklint.study.keys import Grouping

T = TypeVar("T")
Ignored = frozenset[str]  # columns that name a row rather than measure it

_IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".jp2"),
    *(".dcm", ".nii", ".nii.gz", ".svs"),  # unreadable, which the user should hear of
)
_FEW_LEVELS = 10  # a column with no more is a category, and closeness in it means nothing
_FEWEST_ROWS = 12
_FEWEST_CONTINUOUS = 4  # in fewer columns, chance and rounding make clusters of their own


def _once(compute: Callable[[Cohort, Ignored], T]) -> Callable[[Cohort, Ignored], T]:
    @wraps(compute)
    def cached(cohort: Cohort, ignored: Ignored) -> T:
        return cohort.once((compute.__name__, ignored), lambda: compute(cohort, ignored))

    return cached


def cost(cohort: Cohort) -> float:
    """Roughly how many seconds these checks take on a cohort that they have not seen yet."""
    rows, width = cohort.table.shape
    if cohort.images is not None:
        width += math.prod(cohort.images.shape[1:])
    pictures = rows if _has_pictures(cohort) or _path_column(cohort) else 0
    search = min(rows, 3000) ** 2 * 3e-9 + rows * 4e-6
    return float(search + width * (2e-4 + rows * 3e-8) + pictures * 2e-3)


def crossing(groups: Array, folds: Iterable[Fold], patient: Grouping | None = None) -> Positions:
    """The held-out rows whose group has a training row; of another patient, if that is given."""
    codes = patient.codes if patient else None
    affected, grouped = np.zeros(len(groups), bool), groups >= 0
    for fold in folds:
        train, test = (rows[grouped[rows]] for rows in (fold.train, fold.test))
        trained, tested = (unit_keys(rows, codes) for rows in (train, test))
        lowest, highest = np.full((2, groups.max() + 1), [[np.inf], [-np.inf]])
        np.minimum.at(lowest, groups[train], trained.astype(float))
        np.maximum.at(highest, groups[train], trained.astype(float))
        other = (lowest[groups[test]] < tested) | (highest[groups[test]] > tested)
        affected[test[other]] = True
    return np.flatnonzero(affected)


def measured_names(cohort: Cohort, ignored: Ignored) -> list[str]:
    """The columns that rows are compared on."""
    table = cohort.table
    kept = [n for n in table.columns.tolist() if n not in ignored or columns.is_prose(table[n])]
    if cohort.files is None:
        return kept
    # A column that one file lacks would set its rows apart from their copies in the others.
    edges = [0, *np.flatnonzero(cohort.files[1:] != cohort.files[:-1]) + 1, len(cohort)]
    files = list(starmap(slice, pairwise(edges)))
    return [name for name in kept if _is_in_each(table[name].array, files)] or kept


@_once
def measurements(cohort: Cohort, ignored: Ignored) -> Sequence[Column]:
    """Those columns, and the numbers in each row of an array that holds no pictures."""
    kept = columns.each_of(cohort.table, measured_names(cohort, ignored))
    if cohort.images is not None and not _has_pictures(cohort):
        kept += map(pd.Series, cohort.images.reshape(len(cohort.images), -1).T)
    return kept


def _is_in_each(cells: ExtensionArray, files: Iterable[slice]) -> bool:
    return all(pd.notna(cells[f.start]) is True or not cells[f].isna().all() for f in files)


def equal_rows(cohort: Cohort, ignored: Ignored, patient: Grouping | None = None) -> Array | None:
    """For each row, a code shared with its exact copies, or -1. A patient may repeat themselves."""

    def find() -> Array | None:
        return find_copies(measurements(cohort, ignored), patient.codes if patient else None)

    return cohort.once(("equal rows", ignored, patient), find)


@record
class Likeness:
    """How rows resemble each other in their finely graded columns. Groups are codes, or -1."""

    twins: Array | None = None
    windows: Windows | None = None
    clusters: Array | None = None
    clustered_share: float = 0
    compared: bool = True  # False where the table has too little to tell rows apart by


@_once
def likeness(cohort: Cohort, ignored: Ignored) -> Likeness:
    """One search serves near copies and clusters. Only their codes are kept."""
    if len(cohort) < _FEWEST_ROWS:
        return Likeness(compared=False)
    if cohort.images is not None and _has_pictures(cohort):
        # A window of many channels has the shape of a picture.
        return Likeness(
            windows=find_windows(cohort.images.reshape(len(cohort), -1)), compared=False
        )
    graded, continuous = _graded(measurements(cohort, ignored))
    if len(graded) < 3:
        return Likeness(compared=False)
    matrix = np.stack([columns.values(column) for column in graded]).T
    if windows := find_windows(matrix):
        return Likeness(windows=windows)

    points = columns.standardised(matrix)
    del matrix
    # Rows that are equal here are searched once, and judged against chance as exact copies are.
    same = _distinct(points)
    firsts = columns.first_of_each(same)
    if len(firsts) < _FEWEST_ROWS:
        return Likeness(compared=False)
    edited = None
    if len(firsts) < len(points):
        points = points[firsts]
        edited = _edited_copies(graded, equal_rows(cohort, ignored))
    near = nearest(points)
    if (twins := find_twins(points, near)) is not None:
        twins = twins[same]
        if edited is not None:
            twins = np.where((twins < 0) & (edited >= 0), len(firsts) + same, twins)
        return Likeness(twins)
    if continuous >= _FEWEST_CONTINUOUS and (clusters := find_clusters(near)):
        return Likeness(edited, clusters=clusters[0][same], clustered_share=clusters[1])
    return Likeness(edited)


def _graded(candidates: Sequence[Column]) -> tuple[list[Column], int]:
    """The numeric columns with many levels, and how many of them have no dominant value."""
    numeric = [column for column in candidates if columns.is_number(column)]
    if not numeric:
        return [], 0
    some = sample(len(numeric[0]), 500)
    ordered = np.sort([columns.values(column, some) for column in numeric])
    rises = ordered[:, 1:] > ordered[:, :-1]
    graded = rises.sum(1) >= _FEW_LEVELS
    third = len(some) // 3
    dominated = (ordered[:, third:] == ordered[:, :-third]).any(1) | np.isnan(ordered[:, -third])
    continuous = graded & ~dominated
    return [numeric[index] for index in np.flatnonzero(graded)], int(continuous.sum())


def _distinct(points: Array) -> Array:
    """Codes that are equal where rows are."""
    factors = generator().integers(2**63, size=points.shape[1], dtype=np.uint64)
    return columns.codes_of(np.einsum("rc,c->r", points.view(np.uint32), factors))


def _edited_copies(graded: Sequence[Column], exact: Array | None) -> Array | None:
    """Rows with the same measurements that differ in something else, such as the label."""
    groups = find_copies(graded)
    if groups is None:
        return None
    if exact is not None:
        unexplained = np.unique(groups[(groups >= 0) & (exact < 0)])
        groups = np.where(np.isin(groups, unexplained), groups, -1)
    # Measurements that many rows share belong to something larger, such as their hospital.
    copied = groups[groups >= 0]
    return groups if 0 < len(copied) <= 3 * len(np.unique(copied)) else None


@record
class Pictures:
    copies: Array | None
    unread: Array  # for each row, whether it names an image that could not be compared


def pictures(cohort: Cohort) -> Pictures | None:
    """The copies among the cohort's images, if it has any images."""

    def compare() -> Pictures | None:
        if cohort.images is not None and _has_pictures(cohort):
            copies = find_image_copies(map(thumbnail_of, cohort.images))
            return Pictures(copies, np.zeros(len(cohort), bool))
        if not (name := _path_column(cohort)):
            return None
        paths = [_path(cohort, cell) for cell in cohort.column(name).tolist()]
        thumbnails = [read_thumbnail(path) if path else None for path in paths]
        unread = [bool(path) and one is None for path, one in zip(paths, thumbnails, strict=True)]
        return Pictures(find_image_copies(thumbnails), np.array(unread))

    return cohort.once("pictures", compare)


def _has_pictures(cohort: Cohort) -> bool:
    shape = () if cohort.images is None else cohort.images.shape[1:]
    return sum(length >= SIDE for length in shape) >= 2


def _path(cohort: Cohort, cell: object) -> str:
    text = str(cell).strip() if isinstance(cell, str | os.PathLike) else ""
    if not text.lower().endswith(_IMAGE_ENDINGS):
        return ""
    return os.path.abspath(os.path.join(cohort.folder, os.path.expanduser(text)))


def _path_column(cohort: Cohort) -> str | None:
    """The column that names images. Of several, the first whose files exist."""

    def find() -> str | None:
        texts = [name for name, kind in cohort.kinds.items() if kind == "O"]
        if not texts:
            return None
        some, found = sample(len(cohort), 8), {}
        for name in texts:
            paths = [_path(cohort, cell) for cell in columns.take(cohort.column(name), some)]
            if any(paths):
                found[name] = any(map(os.path.isfile, paths))
        return max(found, key=found.__getitem__, default=None)

    return cohort.once("path column", find)
