"""pandas operations that look at other rows: groups, windows, shifts and fills."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from leaklint.lineage import general, selection, stacking, tables
from leaklint.lineage.call import Call
from leaklint.lineage.marks import NONE, Columns, Windowed, entered, lifted, origins, vague
from leaklint.lineage.mends import Extend, Summarise
from leaklint.lineage.rows import Origin, Resampling, Rows, repeats
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value, values_in
from leaklint.records import record

Reach = Literal["back", "ahead", "whole"]
_WINDOWS = general.words("rolling expanding ewm")
_SHIFTS = general.words("shift diff pct_change ffill pad bfill backfill interpolate")
_PICKS = general.words("head tail sample filter nth get_group")
_BY_ROW = general.words("cumsum cumcount cummax cummin cumprod ngroup fillna")
_COUNTS = general.words("size count sum nunique")
STARTS = _WINDOWS | _SHIFTS | {"groupby"}


@record
class View:
    """The detail of a `groupby` or a `rolling`, before anything is computed from it."""

    groups: Positions | None = None
    keys: frozenset[Origin] = NONE
    labels: tuple[Any, ...] = ()
    in_order: bool = True
    window: tuple[str, Reach] | None = None
    has_own_row: bool = False  # whether each row's window includes that row


def follow(call: Call, table: Value) -> None:
    view = table.detail if isinstance(table.detail, View) else View()
    result, name = call.result, call.name
    if name == "groupby":
        _hold(call, table, table.columns, _grouping(call, table))
    elif name in _WINDOWS:
        centred = call.arg(3, "center") is True
        window: tuple[str, Reach] = (
            ("a centred window", "ahead") if centred else (f"{name}()", "back")
        )
        has_own_row = not centred and call.kwargs.get("closed") not in ("left", "neither")
        _hold(call, table, table.columns, replace(view, window=window, has_own_row=has_own_row))
    elif type(result).__name__.endswith(("GroupBy", "Groupby", "Rolling", "Expanding", "Window")):
        key = call.arg(1, default=name)
        labels = (
            key if isinstance(key, list) else [key] if isinstance(key, str | int) else list(key)
        )
        columns = Columns([table.columns.named([label]) for label in labels], labels)
        _hold(call, table, columns, view)
    elif tables.kind_of(result) != "pandas":
        return
    elif window_ := view.window or _shift(call):
        _windowed(call, table, view, *window_)
    elif name in _PICKS or (name == "apply" and _PICKS.intersection(general.mentioned(call))):
        _pick(call, table, view)
    elif view.groups is not None:
        _within_groups(call, table, view)


def pivot(call: Call, table: Value) -> None:
    """A pivot table is a summary for each group of its index."""
    frame, positions = call.args[0], table.columns.positions
    values, index, across = (
        _listed(call.arg(*at)) for at in ((1, "values"), (2, "index"), (3, "columns"))
    )
    if not index or not all(isinstance(label, str) and label in positions for label in index):
        return general.follow(call)
    groups = tables.group_codes(frame.groupby(index, observed=True))
    keys = origins(table.columns.named([*index, *(c for c in across if isinstance(c, str))]))
    read = [label for label in positions if label in values or (values == [None])]
    read = [label for label in read if label not in index]
    columns = table.columns.pick([positions[label] for label in read], read)
    counts = isinstance(how := call.arg(4, "aggfunc"), str) and how in _COUNTS
    view = View(groups, keys, tuple(index))
    return _summarise(call, Value(table.step, table.rows, columns), view, counts)


def _listed(given: Any) -> list[Any]:
    is_several = type(given) is tuple or tables.kind_of(given) in ("list", "labels", "array")
    return list(given) if is_several else [given]


def _pick(call: Call, table: Value, view: View) -> None:
    """Some rows of each group. Sampling the groups at unequal rates changes their mix."""
    if (found := _by_label(table, call.result)) is None:
        return stacking.lose(call)
    rows = selection.chosen_rows(call, table, found)
    samples = "sample" in (call.name, *general.mentioned(call))
    if samples and view.groups is not None and table.rows and not repeats(found):
        sizes = np.bincount(view.groups + 1)
        kept = np.bincount(view.groups[found] + 1, minlength=len(sizes))[1:] / sizes[1:]
        if stacking.are_unequal(kept):
            thinning = Resampling(
                call.step, "undersampling", table.rows.size, len(found), True, view.keys
            )
            rows.resamplings += (thinning,)
    call.emit_like(call.result, rows, table.columns)
    return None


def _hold(call: Call, table: Value, columns: Columns, view: View) -> None:
    value = call.emit(call.result, table.rows, columns)
    value.handle, value.detail, value.index = True, view, table.index


def _grouping(call: Call, table: Value) -> View:
    by = call.arg(1, "by")
    labels = tuple(k for k in (by if isinstance(by, list) else [by]) if isinstance(k, str | int))
    given = NONE.union(*(value.marks for value in values_in(call.frozen(1, "by"))))
    keys = origins(table.columns.named(labels) | given)
    # Asked of a twin, since the user's object keeps what it works out, and is pickled with it.
    twin = call.result  # but a twin would call the user's key function a second time
    if not any(callable(key) for key in (by if isinstance(by, list) else [by])):
        twin = call.args[0].groupby(*call.args[1:], **(call.kwargs | {"observed": True}))
    groups = tables.group_codes(twin)
    return View(groups, keys, labels, call.kwargs.get("sort", True))


def _shift(call: Call) -> tuple[str, Reach] | None:
    """Which way a shift or a fill looks, also when it is inside a function given to a group."""
    if call.name in ("transform", "apply"):
        names = general.mentioned(call)
        name = next((name for name in names if name in _SHIFTS | _WINDOWS | {"cumsum"}), None)
        constants = [c for function in call.callbacks for c in function.__code__.co_consts]
        negative = name in ("shift", "diff") and any(type(c) is int and c < 0 for c in constants)
        centred = any(type(c) is tuple and "center" in c for c in constants) and True in constants
        ahead = negative or centred or name in ("bfill", "backfill", "interpolate")
        return (f"{name}()", "ahead" if ahead else "back") if name else None
    if call.name in ("shift", "diff", "pct_change"):
        periods = call.arg(1, "periods", 1)
        ahead = isinstance(periods, int | np.integer) and int(periods) < 0
        return (
            f"{call.name}({periods if type(periods) is int else ''})",
            "ahead" if ahead else "back",
        )
    if call.name in _SHIFTS:
        return f"{call.name}()", "back" if call.name in ("ffill", "pad") else "ahead"
    return None


def _by_label(table: Value, result: Any) -> Positions | None:
    index = result.index
    if table.index is not None and (extra := index.nlevels - table.index.nlevels) > 0:
        index = index.droplevel(list(range(extra)))
    if table.index is not None and index.equals(table.index):
        return np.arange(len(index))
    return general.by_index(table.index, index)


def _windowed(call: Call, table: Value, view: View, name: str, reach: Reach) -> None:
    assert table.rows is not None
    result = call.result
    if (found := _by_label(table, result)) is None:
        return stacking.lose(call)
    mark = Windowed(call.step, name, reach, table.rows, view.groups)
    width, labels = tables.shape_of(result)[1], tables.labels_of(result)
    columns = table.columns.shaped(width, labels)
    if name.startswith(("ffill", "pad", "bfill", "backfill", "interpolate")):
        before = call.before if call.step.changes else call.args[0]
        gaps = (
            [True] * width
            if table.handle or (not tables.copies_on_write() and call.step.changes)
            else tables.as_frame(before).isna().any().tolist()
        )
        own = [
            marks | {mark} if gap else marks
            for marks, gap in zip(columns.spread(width), gaps, strict=True)
        ]
        columns = Columns(own, labels)
    else:
        columns = (columns if view.has_own_row else columns.mapped(vague)).plus(frozenset({mark}))
    call.emit(result, selection.chosen_rows(call, table, found), columns)
    return None


def _within_groups(call: Call, table: Value, view: View) -> None:
    assert table.rows is not None and view.groups is not None
    result, name = call.result, call.name
    function = call.arg(1, "func")
    counts = name in _COUNTS or (isinstance(function, str) and function in _COUNTS)
    names = general.mentioned(call)
    by_row = name in ("transform", "rank") or (name == "apply" and len(result) == table.rows.size)
    if name in _BY_ROW or (
        by_row and call.callbacks and not (general.REDUCERS | general.RESCALERS).intersection(names)
    ):
        if (found := _by_label(table, result)) is None:
            return stacking.lose(call)
        columns = Columns() if name in ("cumcount", "ngroup") else table.columns
        call.emit_like(result, selection.chosen_rows(call, table, found), columns)
    elif by_row and (found := _by_label(table, result)) is not None:
        width, labels = tables.shape_of(result)[1], tables.labels_of(result)
        new = _learned(call, table, view).mapped(lambda marks: entered(marks, call.step))
        kept = table.columns if call.callbacks or name == "rank" else table.columns.mapped(vague)
        columns = kept.shaped(width, labels).merged(new.shaped(width, labels))
        if "fillna" not in names or tables.has_gaps(call.args[0].obj):
            whole = Windowed(
                call.step, "a summary of the whole group", "whole", table.rows, view.groups
            )
            columns = columns.plus(frozenset({whole}))
        else:
            columns = table.columns
        call.emit_like(result, selection.chosen_rows(call, table, found), columns)
        call.step.mend = Extend(view.groups, counts)
    else:
        _summarise(call, table, view, counts)
    return None


def _learned(call: Call, table: Value, view: View) -> Columns:
    """A count reads no column's values, and so no label."""
    how = call.arg(1) if isinstance(call.arg(1), str) else call.name
    if how in ("size", "count"):
        mark = general.learned_from(call, NONE, table.known_rows, view.groups, view.keys)
        return Columns(common=frozenset({mark}))
    return general.learned_by_column(call, table, view.groups, view.keys)


def _summarise(call: Call, table: Value, view: View, counts: bool) -> None:
    """One row for each group is a new table, and also a statistic of the rows in each."""
    assert table.rows is not None and view.groups is not None
    result = call.result
    learned = _learned(call, table, view).merged(table.columns.mapped(lifted))
    labels = tables.labels_of(result)
    named = {new: old[0] for new, old in call.kwargs.items() if isinstance(old, tuple)}
    first = [named.get(label, label[0] if isinstance(label, tuple) else label) for label in labels]
    own = [
        NONE
        if label in view.labels and result.ndim == 2
        else learned.of(learned.positions[label])
        if label in learned.positions
        else learned.marks
        for label in first
    ]
    if len(result) != view.groups.max() + 1:
        return general.emit_statistic(call, result, Columns(common=NONE.union(*own)))
    source = call.tape.source(result, call.step)
    source.parent = table.rows.where(view.groups >= 0), view.groups[view.groups >= 0]
    call.emit(result, Rows.whole(source), call.tape.columns_of(source).merged(Columns(own)))
    call.step.mend = Summarise(view.groups, counts, view.in_order, view.labels)
    return None
