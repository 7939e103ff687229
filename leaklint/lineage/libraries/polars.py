"""polars frames and series, and what becomes of their columns."""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from leaklint.lineage import general, selection, stacking, tables
from leaklint.lineage.call import ANY, Call, handles, statistics_in
from leaklint.lineage.libraries import pandas, pandas_joins, polars_groups, polars_lazy, polars_rows
from leaklint.lineage.libraries import polars_expressions as expressions
from leaklint.lineage.libraries.polars_expressions import Given, Reader, Scope
from leaklint.lineage.marks import NONE, Columns, Marks, Windowed, entered, lifted, vague
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Value

_COMPUTES = general.words("select select_seq with_columns with_columns_seq")
_DESCRIBES = general.words("schema collect_schema null_count is_empty glimpse equals flags")
_FINDS_GAPS = general.words("is_null is_not_null is_nan is_not_nan")
_NAMESPACES = general.words("str dt cat list arr struct bin")
_RESHAPES = general.words(
    "explode unpivot melt pivot unstack transpose upsample merge_sorted join_where sql update"
)


@handles("polars", ANY)
def anything(call: Call) -> None:
    expressions.read_generators(call)
    if any(expressions.calls_back(given.live) for given in expressions.arguments(call)):
        call.step.trusted = False
    with warnings.catch_warnings(action="ignore"):  # the user's own call has given them
        _follow(call, call.value(0))


def _follow(call: Call, table: Value | None) -> None:
    name, result = call.name, call.result
    if name in _DESCRIBES:
        return
    if polars_lazy.is_involved(call):
        polars_lazy.follow(call)
    elif name == "concat" and call.function is not None:
        polars_rows.concat(call)
    elif name in ("DataFrame", "from_numpy", "from_dict") and call.tables:
        pandas_joins.construct(call) if tables.is_data(result) else None
    elif table is None or table.rows is None or call.function is not None or call.traced:
        general.follow(call)
    elif isinstance(table.detail, polars_groups.Grouped):
        polars_groups.aggregate(call, table.detail)
    elif table.handle:
        general.follow(call)
    elif name in polars_rows.BY_POSITION or name in polars_rows.BY_VALUE:
        polars_rows.choose(call, table, table.rows)
    elif name in _COMPUTES:
        _compute(call, table, table.rows)
    elif name in _RESHAPES:
        stacking.lose(call)
    elif name in _METHODS:
        _METHODS[name](call, table, table.rows)
    elif name in _NAMESPACES:
        call.emit(result, table.rows, table.columns).handle = True
    else:
        _method(call, table, table.rows)


def _method(call: Call, table: Value, rows: Rows) -> None:
    """A method that works on each column as the expression of that name does."""
    options = [a for a in call.args[1:] if isinstance(a, int)], _plain(call.kwargs)
    effect = expressions.effect_of(call.name, repr(options))
    frame, result = call.args[0], call.result
    if effect in ("rescales", "back", "ahead") and tables.is_data(result):
        fills = call.name.startswith(("fill", "forward", "backward", "interpolate"))
        if fills and result.equals(frame):
            call.emit(result, rows, table.columns)
        elif effect == "rescales":
            _rescale(call, table, rows)
        else:
            name = expressions.window_name(call.name, effect)
            window = frozenset({Windowed(call.step, name, effect, rows, None)})
            columns = table.columns if fills else table.columns.mapped(vague)
            call.emit_like(result, rows, columns.plus(window))
    elif call.name in _FINDS_GAPS:
        call.emit(result, rows, table.columns).detail = general.GAPS
    elif call.name.startswith("arg_"):
        general.carry(call)
    else:
        general.follow(call)


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in options.items() if isinstance(item, int | str)}


def _rescale(call: Call, table: Value, rows: Rows) -> None:
    frame = call.args[0]
    if tables.is_vector(frame):
        general.learn_and_apply(call)
        return
    reader = Reader(call, table, frame, Scope(rows), apart=True)
    expression = getattr(sys.modules["polars"].all(), call.name)(*call.args[1:], **call.kwargs)
    _emit_computed(call, reader, [Given(expression, None)], rows)


def _compute(call: Call, table: Value, rows: Rows) -> None:
    frame, result, given = call.args[0], call.result, expressions.arguments(call)
    read = [(each, *expressions.outputs(each, frame)) for each in given]
    nodes = [node for _, node, _ in read if node.expression is not None]
    narrows = call.name.startswith("select") and len(nodes) == len(given) > 0
    moved = {name for _, node, names in read if node.moves for name in names}
    if narrows and all(node.is_statistic for node in nodes):
        reader = Reader(call, table, frame, Scope(rows), apart=False)
        marks = {name: m for each in read for name, m in reader.marks(*each).items()}
        own = [lifted(marks.get(name, NONE)) for name in result.columns]
        general.emit_statistic(call, result, Columns(own, result.columns))
    elif len(result) != rows.size or moved.issuperset(result.columns):
        general.carry(call) if result.width == 1 else stacking.lose(call)
    else:
        _emit_computed(call, Reader(call, table, frame, Scope(rows), apart=True), given, rows)


def _emit_computed(call: Call, reader: Reader, given: list[Given], rows: Rows) -> None:
    table, frame, result = reader.table, reader.frame, call.result
    old, chosen = table.columns, NONE
    marks: dict[str, Marks] = {}
    for each in given:
        node, names = expressions.outputs(each, frame)
        if isinstance(each.live, str) or node.columns:  # names that a statistic may have picked
            chosen |= entered(statistics_in([each.frozen]), call.step)
            each = replace(each, frozen=None)
        marks |= reader.marks(each, node, names)
    new = []
    for name in result.columns:
        # A fill with nothing to fill changes nothing.
        if name in frame.schema and (name not in marks or result[name].equals(frame[name])):
            marks[name] = old.named([name]) - old.chosen
            for lesson in reader.lessons.values():
                lesson.sources.pop(name, None)
        else:
            new.append(name)
    own = [marks.get(name, vague(old.marks)) for name in result.columns]
    rows = general.joined_rows([v for v in call.tables if v.rows and v.rows.size == rows.size])
    reader.set_apart(result)
    call.emit(result, rows, Columns(own, result.columns, NONE, old.chosen | chosen))
    call.tape.note_columns(result, rows, new if len(new) <= 8 else ())


def _names(call: Call, table: Value, rows: Rows) -> None:
    general.carry(call, lifted(table.columns.chosen))


def _rename(call: Call, table: Value, rows: Rows) -> None:
    old, labels = table.columns, tables.labels_of(call.result)
    call.emit(call.result, rows, Columns(old.own, labels, old.common, old.chosen))
    if not tables.is_vector(call.result):
        call.tape.note_columns(call.result, rows, [n for n in labels if n not in old.positions])


def _dummies(call: Call, table: Value, rows: Rows) -> None:
    pandas.dummies(call)


def _getitem(call: Call, table: Value, rows: Rows) -> None:
    frame, key, frozen = call.args[0], call.args[1], call.frozen(1)
    if type(key) is tuple and len(key) == 2 and not isinstance(key[0], str):
        (by_row, by_column), frozen = key, frozen if type(frozen) is tuple else key
    elif not tables.is_vector(frame) and (_are_names(key) or _is_mask(key)):
        (by_row, by_column), frozen = (..., key), (None, frozen)
    else:
        (by_row, by_column), frozen = (key, ...), (frozen, None)
    positions = picked = None
    if not selection.is_everything(by_row):
        positions = selection.positions_of(by_row, rows.size)
    if not selection.is_everything(by_column) and tables.is_data(call.result):
        names = tables.labels_of(call.result)
        picked = [frame.get_column_index(name) for name in names]
    if isinstance(positions, int) and tables.is_data(call.result):
        positions = np.array([positions % rows.size])  # one row of a frame is still a frame
    selection.select(call, table, positions, picked, frozen)


def _are_names(key: Any) -> bool:
    if type(key) is slice:
        return isinstance(key.start or key.stop, str)
    is_sequence = isinstance(key, tuple) or bool(tables.kind_of(key))
    return isinstance(key[0] if is_sequence and len(key) else key, str)


def _is_mask(key: Any) -> bool:
    return type(key) is not slice and np.asarray(key).dtype == bool


_METHODS = {
    "getitem": _getitem,
    "columns": _names,
    "rename": _rename,
    "alias": _rename,
    "to_dummies": _dummies,
    "partition_by": polars_rows.partition,
    "vstack": polars_rows.stack,
    "extend": polars_rows.stack,
    "append": polars_rows.stack,
    "join": polars_groups.join,
    "join_asof": polars_groups.join,
    "group_by": polars_groups.group,
}
