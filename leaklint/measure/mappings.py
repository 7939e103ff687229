"""Carry what a step did to the training rows over to the held-out ones.

A rank or a group's mean has no `transform` for new rows, so its mapping is read off its output.
Only shapes that can be verified are carried over: a fill, a constant for each group, or a monotone
function of one column.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.mends import Summarise
from leaklint.lineage.rows import Mask
from leaklint.lineage.tables import Positions
from leaklint.measure.replay import Unmeasurable
from leaklint.records import record

NO_MAPPING = "this step cannot be applied to new rows"
MOST_SOURCES = 100  # columns that are tried as the one that a new column was computed from


@record
class Layout:
    """How the rows of a step's input stand to each other."""

    kept: Mask  # the training rows
    groups: Positions | None = None
    counts: bool = False  # a group that training lacks gets zero
    labelled: bool = False  # the values may be labels, which a held-out row must not look up
    apart: bool = False  # the step ran on each side by itself, rather than on all rows


def like(frame: Any, original: Any) -> Any:
    """A pandas frame as the kind of table that the original is."""
    kind = tables.kind_of(original)
    if kind == "pandas":
        return frame.iloc[:, 0].rename(original.name) if original.ndim == 1 else frame
    if kind == "polars" and tables.is_vector(original):
        return type(original)(original.name, frame.iloc[:, 0].to_numpy(), nan_to_null=True)
    if kind == "polars":
        return type(original)({name: frame[name].to_numpy() for name in frame}, nan_to_null=True)
    if kind == "sparse":
        return type(original)(frame.to_numpy())
    return frame.to_numpy(copy=True).reshape(np.shape(original))


def all_groups(mend: Summarise, learned: Any, full: Any, layout: Layout) -> Any:
    """A summary of the training rows that has a row for every group, as the full one has."""
    result, part = tables.as_frame(full).copy(), tables.as_frame(learned)
    weights: Any
    if layout.groups is None:  # one summary stands for all
        present, weights = np.arange(len(result)), np.ones(len(result))
        part = part.iloc[np.zeros(len(result), int)]
    else:
        codes = layout.groups[layout.kept & (layout.groups >= 0)]
        present = np.unique(codes) if mend.in_order else pd.unique(codes)
        weights = np.bincount(codes)[present]
        if len(part) == len(result) != len(present):  # empty categories were listed too
            part = part.iloc[present]
    if len(part) != len(present) or part.shape[1] != result.shape[1]:
        raise Unmeasurable(NO_MAPPING)
    for position, label in enumerate(result.columns):
        if label in mend.keys and not tables.is_vector(full):
            continue
        values = part.iloc[:, position].set_axis(present)
        counts = mend.counts or (label[-1] if type(label) is tuple else label) in ("count", "size")
        default = 0 if counts else _typical(values, weights)
        values = values.astype(float) if _is_numeric(values) else values
        column = values.reindex(range(len(result)), fill_value=default)
        result.isetitem(position, column.array)
    return like(result, full)


def extended(given: Any, learned: Any, full: Any, layout: Layout) -> Any:
    """The table `full`, as it would be if only the training rows had been learned from."""
    inputs, part, whole = map(tables.as_frame, (given, learned, full))
    index, order = whole.index, None
    if tables.kind_of(given) == tables.kind_of(full) == "pandas" and not index.equals(inputs.index):
        order = _positions(inputs.index, index)  # it came out group by group
        whole = whole.iloc[np.argsort(order)]
        part = part.iloc[np.argsort(_positions(inputs.index, part.index))]
    if part.shape != (layout.kept.sum(), whole.shape[1]) or len(whole) != len(inputs):
        raise Unmeasurable(NO_MAPPING)
    by_name = tables.labels_of(given) is not None and tables.labels_of(full) is not None
    columns = {}
    for position, label in enumerate(whole.columns):
        own = int(position) if inputs.shape[1] == whole.shape[1] else None
        own = inputs.columns.get_loc(label) if by_name and label in inputs else own
        column = _column(inputs, own, part.iloc[:, position], whole.iloc[:, position], layout)
        columns[position] = column
    result = pd.DataFrame(columns).set_axis(whole.columns, axis=1)
    return like((result if order is None else result.iloc[order]).set_axis(index), full)


def with_gaps_filled(result: Any, full: Any, kept: Mask) -> Any:
    """A held-out row whose group training lacks has found nothing. It gets the typical value."""
    frame, whole = tables.as_frame(result).copy(), tables.as_frame(full)
    if frame.shape != whole.shape:
        raise Unmeasurable(NO_MAPPING)
    lost = frame.isna().to_numpy() & whole.notna().to_numpy()
    for position in np.flatnonzero(lost.any(axis=0)):
        frame.iloc[lost[:, position], position] = _typical(frame.iloc[kept, position])
    return like(frame, result)


def _positions(before: Any, after: Any) -> Positions:
    if not before.is_unique or after.nlevels < before.nlevels:
        raise Unmeasurable(NO_MAPPING)
    found: Positions = before.get_indexer(after.droplevel([*range(after.nlevels - before.nlevels)]))
    if (found < 0).any():
        raise Unmeasurable(NO_MAPPING)
    return found


def _column(inputs: Any, own: int | None, learned: Any, full: Any, layout: Layout) -> Any:
    kept = layout.kept
    if own is not None and _is_fill(source := inputs.iloc[:, own], full):
        return _filled(source, learned, full, layout)
    if layout.groups is None and not layout.apart and _same(learned, full[kept]):
        return full.array  # the held-out rows had no say
    if isinstance(learned.dtype, pd.CategoricalDtype):
        numbers = learned.cat.codes.astype(float).replace(-1, np.nan), full.cat.codes
        codes = _numbers(inputs, own, *numbers, layout).round()
        alike = len(learned.cat.categories) == len(full.cat.categories)
        codes = np.nan_to_num(codes.clip(0, len(learned.cat.categories) - 1), nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, dtype=full.dtype if alike else learned.dtype)
    if not _is_numeric(learned):
        raise Unmeasurable(NO_MAPPING)
    column = _numbers(inputs, own, learned, full, layout)
    if learned.dtype.kind == "f" or np.isnan(column).any():
        return column
    lowest = 0 if layout.counts else learned.min()
    return column.round().clip(lowest, learned.max()).astype(np.asarray(learned).dtype)


def _is_fill(source: Any, full: Any) -> bool:
    known = source.notna().to_numpy()
    return _same(source[known], full[known])


def _same(one: Any, other: Any) -> bool:
    if _is_numeric(one) and _is_numeric(other):
        return np.array_equal(_floats(one), _floats(other), equal_nan=True)
    return bool(pd.Series(one.to_numpy(object)).equals(pd.Series(other.to_numpy(object))))


def _filled(source: Any, learned: Any, full: Any, layout: Layout) -> Any:
    """Held-out gaps get what the training gaps of their group got."""
    kept, gaps = layout.kept, source.isna().to_numpy()
    if not gaps.any():
        return full.array
    column = full.reset_index(drop=True).copy()
    column[kept & gaps] = learned.to_numpy()[gaps[kept]]
    groups = np.zeros(len(kept), int) if layout.groups is None else layout.groups
    asked = gaps & ~kept & column.notna().to_numpy()
    for group in np.unique(groups[asked]):
        members = groups == group
        choices = (column[rows].dropna() for rows in (members & kept & gaps, members & kept, kept))
        known = next((values for values in choices if len(values)), None)
        column[asked & members] = np.nan if known is None else _typical(known)
    return column.array


def _numbers(inputs: Any, own: int | None, learned: Any, full: Any, layout: Layout) -> Any:
    kept, values = layout.kept, _floats(learned)
    column = np.full(len(kept), np.nan)
    column[kept] = values
    members = [np.arange(len(kept))]
    if layout.groups is not None:
        by_group = pd.Series(values).groupby(layout.groups[kept])
        if (by_group.nunique() <= 1).all():
            default = 0 if layout.counts else np.nanmean(values)
            column[~kept] = by_group.first().reindex(layout.groups[~kept], fill_value=default)
            return column
        members = list(pd.Series(column).groupby(layout.groups).indices.values())
    elif np.ptp(values) == 0:
        return np.full(len(kept), values[0])
    if layout.labelled:
        raise Unmeasurable("each held-out row's input is computed from its own label")
    for x in _sources(inputs, own):
        if all(_is_monotone(x[rows], column[rows]) for rows in members):
            for rows in members:
                known, asked = rows[kept[rows]], rows[~kept[rows]]
                # A group with no training rows learns from its own, as it would in use.
                column[asked] = (
                    _along(x[known], column[known], x[asked])
                    if len(known)
                    else _floats(full.iloc[asked])
                )
            return column
    raise Unmeasurable(NO_MAPPING)


def _sources(inputs: Any, own: int | None) -> Iterator[Any]:
    for position in [own] * (own is not None) + [*range(min(inputs.shape[1], MOST_SOURCES))]:
        if _is_numeric(column := inputs.iloc[:, position]):
            yield _floats(column)


def _is_monotone(x: Any, y: Any) -> bool:
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    rises = (np.diff(y[np.lexsort((y, x))]) >= 0).all()
    falls = (np.diff(y[np.lexsort((-y, x))]) <= 0).all()
    return bool(rises or falls) and (len(x) < 2 or np.ptp(x) > 0 or np.ptp(y) == 0)


def _along(x: Any, y: Any, asked: Any) -> Any:
    """Interpolate. A straight line carries on past its ends, and anything else levels off."""
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return np.full(len(asked), np.nan)
    xs, codes = np.unique(x[known], return_inverse=True)
    ys = np.bincount(codes, y[known]) / np.bincount(codes)
    found = np.interp(asked, xs, ys)
    if len(xs) > 1:
        slope = (ys[-1] - ys[0]) / (xs[-1] - xs[0])
        if np.allclose(ys, ys[0] + slope * (xs - xs[0]), atol=1e-6 * np.ptp(ys)):
            found = ys[0] + slope * (asked - xs[0])
    filled = y[np.isnan(x) & np.isfinite(y)]
    return np.where(np.isnan(asked), filled.mean() if len(filled) else np.nan, found)


def _typical(values: Any, weights: Any = None) -> Any:
    known = values.notna().to_numpy()
    if not known.any():
        return np.nan
    if not _is_numeric(values) or values.nunique() == 1:
        return values.mode().iloc[0]
    return np.average(_floats(values)[known], weights=None if weights is None else weights[known])


def _is_numeric(column: Any) -> bool:
    return column.dtype.kind in "biuf"


def _floats(column: Any) -> Any:
    return column.to_numpy(float, na_value=np.nan)
