"""NumPy arrays and SciPy's sparse matrices."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from leaklint.lineage import general, orientation, scores, selection, sliding, stacking, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.marks import NONE, Columns, Windowed, entered, lifted, vague
from leaklint.lineage.selection import is_everything, positions_of
from leaklint.lineage.values import Value

_MADE_UP = general.words("arange linspace logspace zeros ones empty full eye")
_SCAFFOLDS = general.words("zeros_like ones_like empty_like full_like")


@handles("numpy", ANY)
def anything(call: Call) -> None:
    if _draws(call) or call.name in _MADE_UP | _SCAFFOLDS:
        if type(call.result) is np.ndarray:
            call.tape.generated[id(call.result)] = call.result
    elif call.name in ("isnan", "isfinite", "isinf") and (value := general.line_up(call)):
        value.detail = general.GAPS
    else:
        general.follow(call)


def _draws(call: Call) -> bool:
    owner = getattr(call.function, "__self__", None) if call.function else call.args[0]
    return call.step.random is not None or isinstance(
        owner, np.random.Generator | np.random.RandomState
    )


def _keys(live: Any, frozen: Any) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The row key and the column key, live and frozen."""
    if type(live) is not tuple:
        return (live, ...), (frozen, None)
    frozen = frozen if type(frozen) is tuple else live
    if len(live) == 1:
        return (live[0], ...), (frozen[0], None)
    return (live[0], ... if live[1] is None or len(live) > 2 else live[1]), frozen[:2]


@handles("numpy", "getitem")
def getitem(call: Call) -> None:
    table, key, (owner, live) = call.value(0), call.value(1), call.args
    if owner is np.c_ or owner is np.r_:
        call.args = [live if type(live) is tuple else ()]
        concatenate(call)
    elif table and table.rows:
        _select(call, table)
    elif key and key.rows and tables.is_data(call.result):
        selection.look_up(call, key, lifted(table.marks) if table else NONE)
    else:
        general.derive(call)


def _select(call: Call, table: Value) -> None:
    (rows, columns), frozen = _keys(call.args[1], call.frozen(1))
    picks_cells = tables.kind_of(rows) and np.ndim(rows) > 1 and np.asarray(rows).dtype == bool
    if table.transposed or isinstance(rows, str | None) or picks_cells:
        if not general.line_up(call):
            general.carry(call)
        return
    size, width = tables.shape_of(call.args[0])
    positions = None if is_everything(rows) else positions_of(rows, size)
    many_axes = rows is ... and len(call.args[0].shape) > 2
    picked = None if is_everything(columns) or many_axes else positions_of(columns, width)
    selection.select(call, table, positions, picked, frozen)


@handles("numpy", "setitem")
def setitem(call: Call) -> None:
    table = call.value(0)
    if table is None or table.rows is None:
        return general.derive(call)
    (rows, columns), frozen = _keys(call.args[1], call.frozen(1))
    width = tables.shape_of(call.result)[1]
    if not call.tables[1:] and all(s.generated for s in table.rows.of) and call.statistics:
        return general.carry(call)  # an empty array is being filled with statistics
    if tables.kind_of(rows) and np.asarray(rows).dtype == bool and not np.any(rows):
        return None
    picked = range(width) if is_everything(columns) else np.atleast_1d(positions_of(columns, width))
    return selection.assign(call, table, list(picked), is_everything(rows), frozen[0])


@handles("numpy", "operator dot matmul inner")
@handles("pandas", "dot")
def operate(call: Call) -> None:
    """A product is a statistic when it sums over the rows."""
    product = call.name != "operator" or call.place.site.name == "matmul"
    left, right = call.value(0), call.value(1)
    over_rows = right is not None and right.rows is not None and not right.transposed
    if (
        product
        and over_rows
        and left is not None
        and left.rows is not None
        and (left.transposed or np.ndim(call.args[0]) == 1)
    ):
        general.learn(call)
    elif (flipped := next((v for v in call.tables if v.transposed), None)) and not product:
        marks = flipped.columns.plus(entered(call.statistics, call.step))
        call.emit(call.result, flipped.rows, marks).transposed = True
    else:
        general.follow(call)


@handles("numpy", "T transpose")
@handles("pandas", "T transpose")
def transpose(call: Call) -> None:
    table = call.value(0)
    if table is None or table.rows is None or len(call.args[0].shape) != 2:
        general.follow(call)
    else:
        if isinstance(table.detail, orientation.Turned):
            table = table.detail.before
            call.replace(0, "", table)
        call.emit(call.result, table.rows, table.columns).transposed = not table.transposed


@handles("numpy", "concatenate vstack hstack column_stack row_stack append stack")
@handles("scipy", "vstack hstack")
def concatenate(call: Call) -> None:
    live = call.args[:2] if call.name == "append" else call.args[0]
    parts = call.tables
    if not parts or not tables.is_data(call.result):
        return general.derive(call)
    if len(parts) != len(live):
        return None if general.line_up(call) else stacking.lose(call)
    size = tables.shape_of(call.result)[0]
    if len(parts) > 1 and all(part.rows and part.rows.size == size for part in parts):
        return stacking.stack_columns(call, parts, [tables.shape_of(part)[1] for part in live])
    if tables.is_vector(live[0]) and not tables.is_vector(call.result):
        return as_array(call)
    return stacking.stack_rows(call, parts)


@handles("numpy", "array asarray")
def as_array(call: Call) -> None:
    """Vectors in a list become the lines of an array, so their rows run along its second axis."""
    parts = call.tables
    if not parts or call.value(0) is not None:
        return general.follow(call)
    rows = parts[0].known_rows
    alike = len(parts) == len(call.args[0]) and all(part.known_rows.same(rows) for part in parts)
    if not alike or call.result.ndim != 2:
        return stacking.lose(call)
    call.emit(call.result, rows, Columns([part.marks for part in parts])).transposed = True
    return None


@handles("numpy", "delete take repeat tile flip flipud compress split array_split vsplit")
def rearrange(call: Call) -> None:
    """Find the rows by doing the same to their numbers."""
    table = call.value(0)
    if table is None or table.rows is None or table.transposed or call.name == "compress":
        return general.carry(call) if call.tables else general.derive(call)
    size, width = tables.shape_of(call.args[0])
    results = call.result if isinstance(call.result, list) else [call.result]
    if not tables.is_data(results[0]):
        return general.carry(call)
    along_rows = tables.shape_of(results[0])[1] == width and call.arg(2, "axis") not in (1, -1)
    numbers = np.arange(size)[:, None] if along_rows else np.arange(width)[None, :]
    probe = numbers[:, 0] if tables.is_vector(call.args[0]) else numbers
    if len(call.args[0].shape) > 2 and call.name == "tile":
        return stacking.lose(call)
    moved = call.repeat(probe, *call.args[1:], **call.kwargs)
    many = isinstance(moved, list)
    for place, (result, found) in enumerate(zip(results, moved if many else [moved], strict=True)):
        if not along_rows:
            picked = table.columns.pick(found.ravel()).plus(
                NONE, entered(call.statistics, call.step)
            )
            call.emit_like(result, table.rows, picked, path=(place,) * many)
        elif found.size != tables.shape_of(result)[0]:
            stacking.lose(call)
        elif found.size > size and all(source.generated for source in table.rows.of):
            call.tape.generated[id(result)] = result
        else:
            selection.choose(call, table, found.ravel(), result)
    return None


@handles("numpy", "unique")
def unique(call: Call) -> None:
    """The distinct rows of a matrix are some of its rows. The values of a vector are categories."""
    table, given = call.value(0), call.args[0]
    by_row = table and table.rows and call.kwargs.get("axis") == 0 and tables.is_data(call.result)
    if table and by_row and (found := tables.match_rows(given, call.result, False)) is not None:
        selection.choose(call, table, found)
    else:
        general.follow(call)


@handles("numpy", "roll")
def roll(call: Call) -> None:
    """Rolling a vector is a shift that wraps around."""
    steps = call.arg(1, "shift")
    if not call.tables or type(steps) is not int or not tables.is_vector(call.result):
        rearrange(call)
    elif (value := general.line_up(call)) and value.rows:
        mark = Windowed(
            call.step, f"roll({steps})", "ahead" if steps < 0 else "back", value.rows, None
        )
        value.columns = value.columns.mapped(vague).plus(frozenset({mark}))


@handles("numpy", "sliding_window_view")
def slide(call: Call) -> None:
    table, size = call.value(0, "x"), len(call.result)
    if table is None or table.rows is None or table.transposed or not 1 < size < table.rows.size:
        return general.follow(call)
    ends = np.arange(size) + table.rows.size - size + 1
    value = sliding.windows(call.tape, call.result, call.step, table.rows, ends, table.marks)
    return call.tape.remember(call.result, value)


@handles("numpy", "permutation shuffle")
def shuffle(call: Call) -> None:
    """Find the order by drawing it again, from a private copy of the generator."""
    position = 0 if call.function else 1
    table = call.value(position, "x")
    if table is None or table.rows is None or "axis" in call.kwargs:
        return anything(call)
    generator = call.private_random(None) if call.function else copy.deepcopy(call.frozen(0))
    result = call.args[position] if call.name == "shuffle" else call.result
    selection.choose(call, table, generator.permutation(table.rows.size), result)
    return None


@handles("numpy", "sort argsort partition argpartition where nonzero flatnonzero argwhere")
def reorder(call: Call) -> None:
    """Sorted values and lists of positions are no longer the table's rows."""
    by_row = call.tables and call.name != "where" and len(getattr(call.args[0], "shape", ())) > 1
    if (call.name == "where" and len(call.args) == 3) or (
        by_row and call.arg(1, "axis") != 0 and tables.is_data(call.result)
    ):
        general.follow(call)
    elif not call.tables:
        general.derive(call)
    elif call.name == "sort":
        call.tape.registry.forget(call.result)
        general.learn(call)
    elif call.name != "argsort":
        _positions_by(call, call.tables[0])


def _positions_by(call: Call, mask: Value) -> None:
    """Rows picked by these positions were picked by the mask's columns."""
    found = call.result[0] if isinstance(call.result, tuple) else call.result
    if (
        mask.rows is not None
        and found.ndim == 1
        and len(mask.columns.own) <= 1
        and found is not mask
    ):
        rows = mask.rows.take(found)
        rows.at, rows.held_out = (), False
        call.emit(found, rows, mask.columns, (0,) * isinstance(call.result, tuple))


@handles("numpy", "count_nonzero")
def count(call: Call) -> None:
    if not call.tables or not scores.reduce_contrast(call):
        general.follow(call)
