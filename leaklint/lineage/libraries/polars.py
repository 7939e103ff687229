"""polars frames and series. Expressions are read in `polars_expressions`.

polars has no index, and leaves the order of many results open. So rows are found by making the
call again with row numbers, checked against the result, and pinned for the replay.
"""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leaklint.lineage import general, selection, stacking, tables
from leaklint.lineage.call import ANY, Call, handles, statistics_in
from leaklint.lineage.libraries import pandas, pandas_joins, polars_lazy
from leaklint.lineage.libraries import polars_expressions as expressions
from leaklint.lineage.libraries.polars_expressions import Given, Reader, Scope
from leaklint.lineage.marks import NONE, Columns, Marks, Windowed, entered, lifted, origins, vague
from leaklint.lineage.mends import Summarise
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value

_BY_POSITION = general.words("head tail limit slice gather gather_every reverse sample shuffle")
_BY_VALUE = general.words("filter remove sort unique drop_nulls drop_nans top_k bottom_k")
_COMPUTES = general.words("select select_seq with_columns with_columns_seq")
_DESCRIBES = general.words("schema collect_schema null_count is_empty glimpse equals flags")
_FINDS_GAPS = general.words("is_null is_not_null is_nan is_not_nan")
_NAMESPACES = general.words("str dt cat list arr struct bin")
_RESHAPES = general.words(
    "explode unpivot melt pivot unstack transpose upsample merge_sorted join_where sql update"
)
_NUMBERS = "<row 0>", "<row 1>"


@dataclass(frozen=True, eq=False)
class Grouped:
    """The detail of a `group_by`, before anything is computed from it."""

    table: Value
    keys: Any  # their values in each row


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
        _concat(call)
    elif name in ("DataFrame", "from_numpy", "from_dict") and call.tables:
        pandas_joins.construct(call) if tables.is_data(result) else None
    elif table is None or table.rows is None or call.function is not None or call.traced:
        general.follow(call)
    elif isinstance(table.detail, Grouped):
        _aggregate(call, table.detail)
    elif table.handle:
        general.follow(call)
    elif name in _BY_POSITION or name in _BY_VALUE:
        _choose_rows(call, table, table.rows)
    elif name in _COMPUTES:
        _compute(call, table, table.rows)
    elif name in _RESHAPES:
        polars_lazy.start_anew(call)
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


# Columns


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
        general.carry(call) if result.width == 1 else polars_lazy.start_anew(call)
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


# Rows


def _choose_rows(call: Call, table: Value, rows: Rows) -> None:
    frame, result = call.args[0], call.result
    if tables.is_vector(frame) and call.name == "unique":
        general.carry(call, NONE)
    elif result is frame and call.kwargs.get("in_place"):
        call.tape.registry.forget(result)
    elif (positions := _row_positions(call, frame, result)) is None:
        polars_lazy.start_anew(call)
    else:
        taken = selection.chosen_rows(call, table, positions, call.step.args[1:])
        if taken is not rows and call.name in ("filter", "remove"):
            taken.chosen_by |= origins(table.columns.named(_read(call)))
        selection.pin(call, table, result, taken, positions)


def _read(call: Call) -> list[str]:
    """The columns that a call's conditions read."""
    given = expressions.arguments(call)
    conditions = (each.live for each in given if expressions.is_expression(each.live))
    return [*call.kwargs, *(name for each in conditions for name in each.meta.root_names())]


def _row_positions(call: Call, before: Any, after: Any) -> Positions | None:
    old, new = (t.to_frame() if tables.is_vector(t) else t for t in (before, after))
    found = _by_numbers(call, before)
    if found is not None and (among := _places(old[found], new)) is not None:
        return found[among]
    if (found := _places(old, new)) is None:
        return None
    unsure = old.hash_rows().is_duplicated().to_numpy()[found]
    if unsure.sum() > len(found) / 2:
        return None
    if unsure.any():
        call.tape.gap(call.place, "equal rows could not be told apart here")
    return found


def _by_numbers(call: Call, before: Any) -> Positions | None:
    """Make the call again on row numbers, unless it draws at random or calls the user's code."""
    polars, args, kwargs = sys.modules["polars"], call.args[1:], call.kwargs
    draws = call.name in ("sample", "shuffle") and kwargs.get("seed") is None
    if draws or not all(expressions.is_repeatable(g.live) for g in expressions.arguments(call)):
        return None
    numbers = polars.Series(_NUMBERS[0], np.arange(len(before)))
    if call.name in _BY_POSITION or (tables.is_vector(before) and call.name == "filter"):
        probe = numbers if tables.is_vector(before) else numbers.to_frame()
    elif tables.is_vector(before):
        return None
    else:
        probe = before.with_columns(numbers)
        if call.name == "unique" and call.arg(1, "subset") is None:
            args, kwargs = [], kwargs | {"subset": before.columns}
    try:
        moved = getattr(probe, call.name)(*args, **kwargs)
    except polars.exceptions.PolarsError:  # a condition on all columns met the numbers
        return None
    return np.array(moved if tables.is_vector(moved) else moved[_NUMBERS[0]], np.intp)


def _places(before: Any, after: Any) -> Positions | None:
    """Where each row of `after` stands in `before`, going by content."""
    if before.equals(after):
        return np.arange(len(after))
    return tables.match_rows(before.hash_rows().to_numpy(), after.hash_rows().to_numpy())


def _partition(call: Call, table: Value, rows: Rows) -> None:
    frame, result = call.args[0], call.result
    options = call.kwargs | {"as_dict": False, "maintain_order": True}
    if not call.kwargs.get("maintain_order", True):
        return
    numbered = frame.with_row_index(_NUMBERS[0]).partition_by(*call.args[1:], **options)
    parts = result.items() if isinstance(result, dict) else enumerate(result)
    for (key, part), numbers in zip(parts, numbered, strict=True):
        positions = np.array(numbers[_NUMBERS[0]], np.intp)
        call.emit_like(part, rows.take(positions, call.place), table.columns, path=(key,))


def _concat(call: Call) -> None:
    live, parts = call.arg(0, "items"), call.tables
    how = call.kwargs.get("how", "vertical")
    if not parts:
        general.derive(call)
    elif not isinstance(live, list | tuple) or len(parts) != len(live):
        general.carry(call)
    elif how.startswith(("vertical", "diagonal")):
        stacking.stack_rows(call, parts)
    elif how.startswith("horizontal") and len(set(map(len, live))) == 1:
        stacking.stack_columns(call, parts, [part.width for part in live])
    else:
        polars_lazy.start_anew(call)


def _stack(call: Call, table: Value, rows: Rows) -> None:
    call.step.changes = call.result is call.args[0]
    stacking.stack_rows(call, call.tables)


# Joins and groups


@dataclass(frozen=True, eq=False)
class Join:
    """A join, with its rows in the order that they had the first time."""

    method: str
    order: Any = None

    def numbered(self, left: Any, right: Any, /, *args: Any, **kwargs: Any) -> Any:
        sides = (side.with_row_index(n) for side, n in zip((left, right), _NUMBERS, strict=True))
        return getattr(type(left), self.method)(*sides, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _in_order(self.numbered(*args, **kwargs), self.order).drop(self.order.columns)


def _in_order(frame: Any, keys: Any) -> Any:
    ordered = keys.join(frame, on=keys.columns, nulls_equal=True, maintain_order="left")
    return ordered.select(frame.columns)


def _join(call: Call, table: Value, rows: Rows) -> None:
    result, join = call.result, Join(call.name)
    if len(call.args) < 2 or not all(expressions.is_repeatable(v) for v in call.kwargs.values()):
        polars_lazy.start_anew(call)
        return
    joined = join.numbered(*call.args, **call.kwargs)
    numbers = joined.select(name for name in _NUMBERS if name in joined.columns)
    if (places := _places(joined.drop(numbers.columns), result)) is None:
        polars_lazy.start_anew(call)
        return
    order = numbers[places]
    found = [np.array(side.cast(int).fill_null(-1), np.intp) for side in order.get_columns()]
    if len(found) == 1:  # a semi or an anti join only chooses rows
        selection.choose(call, table, found[0])
    else:
        call.step.action = replace(join, order=order)
        stacking.join_rows(call, [table, call.value(1)], found, call.args[:2])


def _group(call: Call, table: Value, rows: Rows) -> None:
    named = {name: key for name, key in call.kwargs.items() if name != "maintain_order"}
    if all(expressions.is_repeatable(each.live) for each in expressions.arguments(call)):
        value = call.emit(call.result, rows, table.columns)
        value.handle = True
        value.detail = Grouped(table, call.args[0].select(*call.args[1:], **named))
    else:
        call.tape.gap(call.place, "the groups that these keys make were not seen")


@dataclass(frozen=True, eq=False)
class Aggregate:
    """An aggregation, with its groups in the order that they had the first time."""

    method: str
    order: Any

    def __call__(self, grouped: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _in_order(getattr(grouped, self.method)(*args, **kwargs), self.order)


def _aggregate(call: Call, grouped: Grouped) -> None:
    """One row for each group is a new table, and also a statistic of the rows in each."""
    table, result, names = grouped.table, call.result, grouped.keys.columns
    if not tables.is_data(result) or table.rows is None:
        return
    frame, order = call.args[0].df, result.select(names)
    if call.name in ("head", "tail", "map_groups"):
        same = set(result.columns) == set(frame.columns) and not frame.is_duplicated().any()
        if same and (found := _places(frame, result.select(frame.columns))) is not None:
            call.emit_like(result, table.rows.take(found, call.place), table.columns)
        else:
            polars_lazy.start_anew(call)
        return
    if (groups := _places(order, grouped.keys)) is None:
        general.learn(call)
        return
    scope = Scope(table.rows, groups, origins(table.columns.named(names)))
    reader = Reader(call, table, frame, scope, apart=False)
    marks: dict[str, Marks] = {}
    for each in expressions.arguments(call) if call.name == "agg" else _shorthand(call, names):
        marks |= reader.marks(each, *expressions.outputs(each, frame))
    own = [NONE if n in names else lifted(marks.get(n, table.marks)) for n in result.columns]
    source = call.tape.source(result, call.step)
    source.parent = table.rows, groups
    call.emit(result, Rows.whole(source), call.tape.columns_of(source).merged(Columns(own)))
    counts = all(lesson.counts for lesson in reader.lessons.values())
    call.step.action = Aggregate(call.name, order)
    call.step.mend = Summarise(groups, counts, keys=tuple(names))


def _shorthand(call: Call, keys: list[str]) -> list[Given]:
    """The expression that `group_by(...).mean()` and its like stand for."""
    polars = sys.modules["polars"]
    if call.name in ("len", "count"):
        return [Given(polars.len(), None, call.result.columns[-1])]
    if call.name == "all":
        return []
    return [Given(getattr(polars.exclude(keys), call.name)(*call.args[1:], **call.kwargs), None)]


_METHODS = {
    "getitem": _getitem,
    "columns": _names,
    "rename": _rename,
    "alias": _rename,
    "to_dummies": _dummies,
    "partition_by": _partition,
    "vstack": _stack,
    "extend": _stack,
    "append": _stack,
    "join": _join,
    "join_asof": _join,
    "group_by": _group,
}
