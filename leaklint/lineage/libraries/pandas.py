"""pandas frames and series. Subscripts, joins, groups and windows have modules of their own."""

from __future__ import annotations

import weakref
from copy import deepcopy
from typing import Any

import numpy as np

from leaklint.lineage import actions, callbacks, general, selection, stacking, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.libraries import pandas_groups
from leaklint.lineage.marks import NONE, Columns, Marks, lifted, origins, vague
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value
from leaklint.records import comparable

_CHOOSES_ROWS = general.words(
    "sample head tail dropna drop drop_duplicates query sort_values sort_index nlargest nsmallest "
    "take reindex filter truncate explode xs between_time at_time asfreq"
)
_IGNORES_LABELS = general.words("sample head tail take drop_duplicates sort_values")
_RELABELS = general.words(
    "reset_index set_index set_axis rename add_prefix add_suffix droplevel rename_axis"
)
_ACCESSORS = general.words("str dt cat sparse")


@comparable
class ColumnOf:
    """The detail of a column that may be a view of its frame, as it is before pandas 3."""

    frame: weakref.ref[Any]
    label: Any


@handles("pandas", ANY)
def anything(call: Call) -> None:
    table = call.value(0)
    if call.name == "pivot_table" and table and table.rows:
        return pandas_groups.pivot(call, table)
    if table is None or table.rows is None or call.function is not None:
        return general.follow(call)
    if call.traced and call.name == "pipe":
        return None
    if isinstance(table.detail, pandas_groups.View) or call.name in pandas_groups.STARTS:
        pandas_groups.follow(call, table)
    elif call.kind == "attribute":
        _attribute(call, table)
    elif call.name in _CHOOSES_ROWS:
        _choose_rows(call, table)
    elif call.name in _RELABELS:
        _relabel(call, table)
    elif call.name in ("isna", "isnull", "notna", "notnull") and (value := general.line_up(call)):
        value.detail = general.GAPS
    elif call.name in ("apply", "transform", "pipe") and _learns_by_column(call):
        general.learn_and_apply(call)
    else:
        general.follow(call)
        callbacks.follow(call)
    if call.step.changes:
        write_through(call, table)
    return None


def _learns_by_column(call: Call) -> bool:
    """Whether a function that is given whole columns takes statistics of them."""
    frame = call.args[0]
    whole = (frame.ndim == 2 and call.arg(2, "axis", 0) in (0, "index")) or call.name == "pipe"
    names = {*general.mentioned(call), getattr(call.arg(1, "func"), "__name__", None)}
    # Only without an exponent does a power transform give a tuple, to be subscripted.
    finds_exponent = names & {"boxcox", "yeojohnson"} and callbacks.subscripts_a_call(call)
    return bool(whole and (finds_exponent or names & (general.REDUCERS | general.RESCALERS)))


def _attribute(call: Call, table: Value) -> None:
    assert table.rows is not None
    result = call.result
    if call.name == "columns":
        call.tape.registry.forget(result)  # a statistic for each column shares this very index
        general.carry(call, lifted(table.columns.chosen))
    elif call.name == "index":
        summary = any(source.parent for source in table.rows.of)
        if summary:
            general.carry(call)
        else:
            call.emit(result, table.rows, Columns())
    elif call.name in _ACCESSORS:
        value = call.emit(result, table.rows, table.columns)
        value.handle, value.index = True, table.index
    elif call.name in table.columns.positions and tables.kind_of(result) == "pandas":
        record_column(call, table, call.name, table.columns.positions[call.name])
    else:
        general.follow(call)


def record_column(call: Call, table: Value, label: Any, position: int) -> None:
    assert table.rows is not None
    value = call.emit(call.result, table.rows, table.columns.pick([position], [label]))
    value.detail = (
        table.detail if table.detail is general.GAPS else ColumnOf(weakref.ref(call.args[0]), label)
    )


def write_through(call: Call, before: Value) -> None:
    """`frame["a"].fillna(0, inplace=True)` changes the frame too, where writes do not copy."""
    if not isinstance(view := before.detail, ColumnOf) or tables.copies_on_write():
        return
    frame: Any = view.frame()
    column = call.tape.registry.get(call.result)
    old = None if frame is None else call.tape.registry.get(frame)
    if old is None or column is None or view.label not in old.columns.positions:
        return
    if frame[view.label].equals(call.result):
        step = Step(call.place, "setitem", actions.SetItem(), (old, view.label, column))
        step.changes, column.detail = True, view
        own = old.columns.spread(len(old.columns.own))
        own[old.columns.positions[view.label]] = column.marks
        call.emit(frame, old.rows, Columns(own, old.columns.labels), step=step)


def row_positions(call: Call, table: Value, result: Any) -> Positions | None:
    """Where a result's rows stood in the receiver: by their labels, or failing that by content."""
    relabelled = call.kwargs.get("ignore_index") is True
    found = None if relabelled else general.by_index(table.index, result.index)
    before = call.before if call.step.changes else call.args[0]
    if found is None and tables.kind_of(before) == "pandas":
        if (found := _by_numbers(call, before)) is not None:
            return found
        if before.ndim == result.ndim == 2 and before.shape[1] != result.shape[1]:
            before = before[result.columns]
        found = tables.match_rows(before, result, by_index=not relabelled)
    return found


def _by_numbers(call: Call, before: Any) -> Positions | None:
    """Make the call again with row numbers for labels, which tell equal rows apart too."""
    options = {k: v for k, v in call.kwargs.items() if k not in ("inplace", "ignore_index")}
    reads_labels = len(call.tables) > 1 or (call.name == "sort_values" and any(before.index.names))
    is_plain = len(call.args) < 3 and not call.callbacks and options.get("axis") in (None, 0)
    if call.name not in _IGNORES_LABELS or reads_labels or not is_plain:
        return None
    if call.name == "sample" and not isinstance(options.get("random_state"), int | np.integer):
        seed = call.frozen(None, "random_state")
        if not isinstance(seed, np.random.Generator | np.random.RandomState | None):
            return None
        options["random_state"] = call.private_random(deepcopy(seed))
    numbered = before.reset_index(drop=True)
    return np.asarray(getattr(numbered, call.name)(*call.args[1:], **options).index, np.intp)


def _choose_rows(call: Call, table: Value) -> None:
    assert table.rows is not None
    result = call.result
    if tables.kind_of(result) != "pandas":
        return general.carry(call)
    if any(source.parent for source in table.rows.of) and call.name in ("nlargest", "nsmallest"):
        return general.carry(call)
    same_width = table.shape is not None and tables.shape_of(result)[1] == table.shape[1]
    moved = call.name.startswith(("sample", "sort")) and same_width
    if not moved and len(result) == table.rows.size and result.index.equals(table.index):
        general.line_up(call)
    elif (positions := row_positions(call, table, result)) is None:
        stacking.lose(call)
    elif same_width and call.name != "explode" and (positions >= 0).all():
        value = selection.choose(call, table, positions)
        if call.name == "query" and value.rows is not table.rows and value.rows is not None:
            text = str(call.arg(1, "expr"))
            read = [label for label in table.columns.positions if str(label) in text]
            value.rows.chosen_by |= origins(table.columns.named(read))
    else:
        call.emit_like(result, table.rows.take(positions, call.place), table.columns)
    return None


def _relabel(call: Call, table: Value) -> None:
    assert table.rows is not None
    result, old = call.result, table.columns
    if tables.kind_of(result) != "pandas":
        return general.carry(call)
    width, labels = tables.shape_of(result)[1], tables.labels_of(result)
    own = list(old.own)
    if call.name == "reset_index" and own:
        own = [NONE] * (width - len(own)) + own
    if len(own) == width:
        call.emit(result, table.rows, Columns(own, labels, old.common, old.chosen))
    else:
        call.emit_like(result, table.rows, old)
    if call.name == "rename" and result.ndim == 2:
        call.tape.note_columns(result, table.rows, [n for n in labels if n not in old.positions])
    return None


@handles("pandas", "get_dummies")
def dummies(call: Call) -> None:
    table = call.value(0, "data")
    if table is None or table.rows is None:
        return general.derive(call)
    old = table.columns
    encoded = sorted(
        (n for n in old.positions if n not in call.result.columns), key=lambda n: -len(str(n))
    )

    def marks(label: Any) -> Marks:
        named = (n for n in encoded if len(encoded) == 1 or str(label).startswith(str(n)))
        source = label if label in old.positions else next(named, None)
        return (
            old.own[old.positions[source]]
            if source in old.positions
            else vague(old.named(encoded) if old.positions else old.marks)
        )

    own = [marks(label) for label in call.result.columns]
    call.emit(call.result, table.rows, Columns(own, call.result.columns, old.common, old.chosen))
    return None


@handles("pandas", "cut")
def cut(call: Call) -> None:
    """A number of bins is spread over the column's range. Given edges learn nothing."""
    if call.tables and isinstance(call.arg(1, "bins"), int) and not isinstance(call.result, tuple):
        general.learn_and_apply(call)
    else:
        general.follow(call)


@handles("pandas", "factorize")
def factorize(call: Call) -> None:
    general.line_up(call, call.result[0], path=(0,))
