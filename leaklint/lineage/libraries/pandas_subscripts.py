"""Reading from and writing into pandas frames by key."""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, selection, tables
from leaklint.lineage.call import Call, handles
from leaklint.lineage.libraries import pandas_groups
from leaklint.lineage.libraries.pandas import record_column, row_positions, write_through
from leaklint.lineage.marks import NONE, Columns, Marks, entered, origins
from leaklint.lineage.mends import Extend
from leaklint.lineage.selection import is_everything, marks_in, positions_of
from leaklint.lineage.values import Step, Value, values_in

_BY_POSITION = ("iloc", "iat")
_NOT_OVER_ALL_ROWS = {("axis",), "rolling", "expanding", "ewm", "groupby"}


def _split_key(call: Call, frame: Any) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The row key and the column key of a subscript, live and frozen."""
    live, frozen, accessor = call.args[1], call.frozen(1), call.place.site.name
    if accessor and type(live) is tuple and len(live) == 2 and frame.ndim == 2:
        return live, frozen if type(frozen) is tuple else live
    if accessor or frame.ndim == 1 or type(live) is slice or _is_mask(live) or callable(live):
        return (live, ...), (frozen, None)
    return (..., live), (None, frozen)


def _is_mask(key: Any) -> bool:
    if type(key) is list:
        return bool(key) and isinstance(key[0], bool | np.bool_)
    dtype = getattr(key, "dtype", None)
    return bool(tables.kind_of(key)) and getattr(dtype, "kind", "") == "b"


def _picked(labels: Any, key: Any, by_position: bool) -> Any:
    """The positions along an axis that a key picks."""
    if by_position or (_is_mask(key) and tables.kind_of(key) != "pandas"):
        return positions_of(key, len(labels))
    if _is_mask(key) and (key.index is labels or key.index.equals(labels)):
        return np.flatnonzero(key.to_numpy(bool, na_value=False))
    if isinstance(key, str) and type(found := labels.get_loc(key)) is int:
        return found
    found = sys.modules["pandas"].Series(np.arange(len(labels)), labels).loc[key]
    return found.to_numpy() if np.ndim(found) else int(found)


@handles("pandas", "getitem")
def getitem(call: Call) -> None:
    table, key, (owner, live) = call.value(0), call.value(1), call.args
    if table is None or table.rows is None:
        if key and key.rows and tables.kind_of(owner) == "pandas" and not _is_mask(live):
            selection.look_up(call, key, call.statistics)
        else:
            (general.carry if call.tables else general.derive)(call)
    elif tables.kind_of(owner) == "labels":
        selection.select(call, table, positions_of(live, len(owner)), None, (call.frozen(1), None))
    elif isinstance(table.detail, pandas_groups.View):
        pandas_groups.follow(call, table)
    elif table.handle or table.transposed or getattr(live, "ndim", 0) == 2:
        general.follow(call)
    else:
        _select(call, table, owner)


def _select(call: Call, table: Value, frame: Any) -> None:
    (rows, columns), frozen = _split_key(call, frame)
    picked = positions = None
    if not is_everything(columns):
        labels = call.result.columns if callable(columns) else columns
        picked = _picked(frame.columns, labels, call.place.site.name in _BY_POSITION)
    if rows is ... and type(picked) is int and table.columns.own and not any(values_in(frozen)):
        record_column(call, table, columns, picked)
        return
    if callable(rows):
        positions = row_positions(call, table, call.result)
    elif not is_everything(rows):
        positions = _picked(frame.index, rows, _counts(call.place.site.name, frame.index, rows))
    selection.select(call, table, positions, picked, frozen)


def _counts(accessor: str, index: Any, key: Any) -> bool:
    """Whether a row key goes by position, as slices and numbers among names do in brackets."""
    if accessor:
        return accessor in _BY_POSITION
    if type(key) is slice:
        return not isinstance(key.start or key.stop, str)
    return bool(index.dtype.kind not in "iuf" and np.asarray(key).dtype.kind == "i")


@handles("pandas", "setitem")
def setitem(call: Call) -> None:
    table, frame = call.value(0), call.result
    if table is None or table.rows is None:
        return general.carry(call) if call.tables else general.derive(call)
    if not table.rows.size and not call.tables[1:]:
        return general.carry(call)  # an empty frame is being filled with results
    (rows, columns), frozen = _split_key(call, frame)
    if getattr(call.args[1], "ndim", 0) == 2:
        (rows, columns), frozen = (call.args[1], ...), (None, None)
    if _is_mask(rows) and not _any(rows) and table.shape == tables.shape_of(frame):
        return None
    by_position = call.place.site.name in _BY_POSITION
    width = tables.shape_of(frame)[1]
    picked = (
        range(width)
        if is_everything(columns)
        else np.atleast_1d(_picked(frame.columns, columns, by_position))
    )
    selection.assign(call, table, list(picked), is_everything(rows), frozen[0])
    if frame.ndim == 2 and len(picked) <= 8:
        _note_new(call, frame.columns[list(picked)])
    return write_through(call, table)


def _any(mask: Any) -> bool:
    return bool(any(mask) if type(mask) is list else mask.any())


def _note_new(call: Call, labels: Any) -> None:
    """Keep columns that may be IDs, and let a bare array go by the name of the column it became."""
    value = call.tape.registry.get(call.result)
    if value is None or value.rows is None:
        return
    call.tape.note_columns(call.result, value.rows, labels)
    bare = [given for given in call.tables if given.step.action is None and given.index is None]
    for given, label in itertools.product(bare, labels):
        if len(given.marks) == 1 and value.columns.named([label]) == given.marks:
            for source in given.known_rows.of:
                source.column = source.column or str(label)


@handles("pandas", "setattr")
def set_attribute(call: Call) -> None:
    table, frame, name = call.value(0), call.result, call.args[1]
    if table is None or table.rows is None:
        return general.derive(call)
    if name in table.columns.positions:
        return selection.assign(call, table, [table.columns.positions[name]], True)
    old = table.columns
    call.emit(frame, table.rows, old.relabelled(tables.labels_of(frame)))
    return _note_new(call, frame.columns) if name == "columns" else None


@handles("pandas", "delitem pop")
def remove_column(call: Call) -> None:
    table, frame = call.value(0), call.args[0]
    if table is None or table.rows is None or frame.ndim != 2:
        return general.derive(call)
    call.emit_like(frame, table.rows, table.columns.plus(NONE, entered(call.statistics, call.step)))
    if call.name == "pop" and (position := table.columns.positions.get(call.args[1])) is not None:
        step = Step(call.place, "getitem", actions.GetItem(), call.step.args)
        call.emit(
            call.returned, table.rows, table.columns.pick([position], [call.args[1]]), step=step
        )
    return None


@handles("pandas", "assign insert")
def add_columns(call: Call) -> None:
    table, frame = call.value(0), call.result
    if table is None or table.rows is None or tables.kind_of(frame) != "pandas":
        general.derive(call)
        return
    given = call.step.kwargs
    if call.name == "insert":
        given = {call.arg(2, "column"): call.frozen(3, "value")}
    old = table.columns
    own = {name: old.named([name]) if name in old.positions else NONE for name in frame.columns}
    for label, frozen in given.items():
        if isinstance(frozen, actions.Callback):
            own[label] = _computed(call, table, frozen, own) | marks_in(call, frozen)
        else:
            own[label] = marks_in(call, frozen)
    arrays = [v for v in call.tables if v.index is None and v.known_rows.size == len(frame)]
    columns = Columns([own[name] for name in frame.columns], frame.columns)
    call.emit(frame, general.joined_rows([table, *arrays]), columns)
    _note_new(call, list(given))


def _computed(call: Call, table: Value, callback: actions.Callback, own: dict[Any, Marks]) -> Marks:
    """The marks of a column that a lambda computes from the frame, going by the names in it."""
    code = callback.code
    names = {*code.co_names, *(c for c in code.co_consts if isinstance(c, str | tuple))}
    marks = NONE.union(*(marks for label, marks in own.items() if label in names))
    if names & (general.REDUCERS | general.RESCALERS) and not names & _NOT_OVER_ALL_ROWS:
        marks |= entered([general.learned_from(call, origins(marks), table.known_rows)], call.step)
        call.step.mend = Extend()
    return marks
