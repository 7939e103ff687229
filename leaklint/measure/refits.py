"""Run a step that learns on some rows only, and still give a result for all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import tables
from leaklint.lineage.mends import Extend, Stitch, Summarise
from leaklint.lineage.rows import Mask, Rows
from leaklint.lineage.values import Step, Value
from leaklint.measure.replay import Replay, Unmeasurable

Keep = Callable[[Rows], Mask]


def refit(keep: Keep, by_class: bool, replay: Replay, step: Step) -> Any:
    """`by_class` says that its groups are the labels, which held-out rows must not be sorted by."""
    given = [value for value in step.inputs if value.rows is not None]
    if not any(keep(value.rows).any() for value in given if value.rows):
        raise Unmeasurable("this step saw no training rows to learn from")
    learned = replay.run(step, lambda value: _restricted(replay, value, keep))
    mend = step.mend
    if mend is None:
        return learned
    assert given[0].rows is not None and replay.base is not None
    kept = keep(given[0].rows)
    if kept.all():
        return learned
    if isinstance(mend, Stitch):
        estimator, output = learned
        rest = tables.take(replay(given[0]), np.flatnonzero(~kept))
        apply = (
            estimator.predict
            if step.name == "fit_predict"
            else getattr(estimator, "transform", None)
        )
        if apply is None:
            raise Unmeasurable(f"{type(estimator).__name__} cannot be applied to new rows")
        return estimator, _interleaved(output, apply(rest), kept, replay(given[0]))
    if isinstance(mend, Summarise):
        return _all_groups(mend, learned, replay.base.result(step), kept)
    return _extended(
        mend, by_class, _table(replay(given[0])), learned, replay.base.result(step), kept
    )


def _restricted(replay: Replay, value: Value, keep: Keep) -> Any:
    if value.rows is None or not (kept := keep(value.rows)).any() or kept.all():
        return replay(value)
    if value.handle:
        return replay.run(value.step, lambda inner: _restricted(replay, inner, keep))
    table = replay(value)
    positions = np.flatnonzero(kept)
    return tables.take(table.T, positions).T if value.transposed else tables.take(table, positions)


def _table(given: Any) -> Any:
    """The table behind a groupby."""
    return given if tables.kind_of(given) else given.obj


def _interleaved(kept_rows: Any, other_rows: Any, kept: Mask, given: Any) -> Any:
    order = np.argsort(np.r_[np.flatnonzero(kept), np.flatnonzero(~kept)])
    whole = tables.take(tables.stack([kept_rows, other_rows]), order)
    if tables.kind_of(whole) == "pandas":
        whole.index = (
            given.index if tables.kind_of(given) == "pandas" else pd.RangeIndex(len(whole))
        )
    return whole


def _all_groups(mend: Summarise, learned: Any, full: Any, kept: Mask) -> Any:
    """A group with no training row gets what the training rows give on average."""
    codes = mend.groups[kept & (mend.groups >= 0)]
    present = np.unique(codes) if mend.in_order else pd.unique(codes)
    weights = np.bincount(codes)[present]
    result, part = tables.as_frame(full).copy(), tables.as_frame(learned)
    for position, label in enumerate(result.columns):
        values = part.iloc[:, position].to_numpy()
        if (label not in mend.keys or full.ndim == 1) and values.dtype.kind in "biuf":
            known = np.isfinite(values)
            default = (
                0
                if mend.counts
                else np.average(values[known], weights=weights[known])
                if known.any()
                else np.nan
            )
            column = np.full(len(result), default, float)
            column[present] = values
            result.isetitem(position, column)
    return result.iloc[:, 0].rename(full.name) if full.ndim == 1 else result


def _extended(mend: Extend, by_class: bool, given: Any, learned: Any, full: Any, kept: Mask) -> Any:
    """Read each column's mapping off the training rows, and apply it to the others."""
    inputs, outputs, result = (
        tables.as_frame(given),
        tables.as_frame(learned),
        tables.as_frame(full).copy(),
    )
    if len(outputs) != kept.sum():
        raise Unmeasurable("this step cannot be applied to new rows")
    groups = np.zeros(len(kept), int) if mend.groups is None else mend.groups
    if by_class:
        groups = np.where(kept, groups, -1)
    for position, label in enumerate(result.columns):
        output = outputs.iloc[:, position]
        named = tables.labels_of(given) is not None and label in inputs
        if named and output.equals(inputs[label][kept]):
            continue
        source = (
            inputs[label]
            if named
            else inputs.iloc[:, position]
            if inputs.shape[1] == result.shape[1]
            else None
        )
        categorical = isinstance(output.dtype, pd.CategoricalDtype)
        values = output.cat.codes.replace(-1, np.nan) if categorical else output
        numeric = source is not None and source.dtype.kind in "biuf"
        x = source.to_numpy(float, na_value=np.nan) if source is not None and numeric else None
        column = _mapped(x, values.to_numpy(float, na_value=np.nan), kept, groups, mend.counts)
        if categorical:
            categories = result.iloc[:, position].cat.categories
            codes = np.nan_to_num(column.round().clip(0, len(categories) - 1), nan=-1).astype(int)
            result.isetitem(
                position, pd.Categorical.from_codes(codes, dtype=result.dtypes.iloc[position])
            )
        elif output.dtype.kind in "iu":
            result.isetitem(
                position,
                column.round().clip(output.min(), output.max()) if not mend.counts else column,
            )
        else:
            result.isetitem(position, column)
    return like(result, full)


def _mapped(x: Any, learned: Any, kept: Mask, groups: Any, counts: bool) -> Any:
    column = np.full(len(kept), np.nan)
    column[kept] = learned
    by_group = pd.Series(learned).groupby(groups[kept])
    if (by_group.nunique() <= 1).all() and (x is None or groups.any()):
        rest = by_group.first().reindex(groups[~kept]).to_numpy()
        column[~kept] = np.where(np.isnan(rest), 0 if counts else np.nanmean(learned), rest)
        return column
    if x is None:
        raise Unmeasurable("this step cannot be applied to new rows")
    members = pd.Series(np.arange(len(kept))).groupby(groups).indices
    for rows in members.values():
        known, asked = rows[kept[rows]], rows[~kept[rows]]
        known = known if len(known) > 1 else np.flatnonzero(kept)
        column[asked] = _along(x[known], column[known], x[asked])
    return column


def _along(x: Any, y: Any, asked: Any) -> Any:
    """Interpolate. A straight line carries on past its ends, and anything else levels off."""
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return asked
    xs, first = np.unique(x[known], return_index=True)
    ys = y[known][first]
    found = np.interp(asked, xs, ys)
    if len(xs) > 1:
        slope = (ys[-1] - ys[0]) / (xs[-1] - xs[0])
        if np.allclose(ys, ys[0] + slope * (xs - xs[0])):
            found = ys[0] + slope * (asked - xs[0])
    filled = y[np.isnan(x) & np.isfinite(y)]
    unfilled = np.median(ys) if np.array_equal(xs, ys) else np.nan
    return np.where(np.isnan(asked), filled.mean() if len(filled) else unfilled, found)


def like(frame: Any, original: Any) -> Any:
    kind = tables.kind_of(original)
    if kind == "pandas":
        return frame.iloc[:, 0].rename(original.name) if original.ndim == 1 else frame
    if kind == "polars":
        return (
            type(original)({name: frame[name].to_numpy() for name in frame})
            if frame.shape[1] > 1 or not tables.is_vector(original)
            else type(original)(original.name, frame.iloc[:, 0].to_numpy())
        )
    return frame.to_numpy().reshape(np.shape(original))


def blind(keep: Keep, replay: Replay, step: Step) -> Any:
    """A fill that goes by each row's label: held-out rows get the training median instead."""
    result = replay.run(step)
    table = (
        next(
            (
                v
                for v in step.inputs
                if v.rows
                and tables.shape_of(replay(v)) == tables.shape_of(result)
                and tables.has_gaps(replay(v))
            ),
            None,
        )
        if tables.is_data(result)
        else None
    )
    if table is None or table.rows is None:
        raise Unmeasurable("held-out rows are changed by their own labels, and not by a fill")
    before, after, kept = (
        tables.as_frame(replay(table)),
        tables.as_frame(result).copy(),
        keep(table.rows),
    )
    for position in range(after.shape[1]):
        old, new = before.iloc[:, position], after.iloc[:, position]
        filled = old.isna().to_numpy() & new.notna().to_numpy() & ~kept
        if filled.any():
            known = old[kept].dropna()
            after.isetitem(
                position,
                new.mask(filled, known.median() if old.dtype.kind == "f" else known.mode()[0]),
            )
    return like(after, result)


def reuse(counterpart: Value, replay: Replay, step: Step) -> Any:
    """Give what was learned from the training rows in place of what this step learns."""
    learned = replay.result(counterpart.step)
    if isinstance(counterpart.step.mend, Stitch):
        learned = learned[0]
    given = next(value for value in step.inputs if value.rows is not None)
    if isinstance(step.mend, Stitch):
        return learned, learned.transform(replay(given))
    if isinstance(step.mend, Extend):
        if step.mend.groups is not None:
            raise Unmeasurable("the groups of the training fit cannot be matched to these")
        trained = next(value for value in counterpart.step.inputs if value.rows is not None)
        both = tables.stack([replay(trained), replay(given)])
        kept = np.arange(tables.shape_of(both)[0]) < tables.shape_of(learned)[0]
        assert replay.base is not None
        own = replay.base.result(step)
        whole = _extended(step.mend, False, both, learned, tables.stack([learned, own]), kept)
        part = tables.take(whole, np.flatnonzero(~kept))
        return part.set_axis(own.index) if tables.kind_of(own) == "pandas" else part
    return learned
