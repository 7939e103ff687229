"""pandas frames and series. Groups and windows are in `pandas_groups`."""

from __future__ import annotations

import sys
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, selection, tables
from leaklint.lineage.call import ANY, Call, handles, statistics_in
from leaklint.lineage.libraries import pandas_groups
from leaklint.lineage.marks import NONE, Columns, Marks, entered, lifted, origins, vague
from leaklint.lineage.rows import Rows, repeats
from leaklint.lineage.selection import is_everything, positions_of
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value, values_in

_CHOOSES_ROWS = general.words(
    "sample head tail dropna drop drop_duplicates query sort_values sort_index nlargest nsmallest "
    "take reindex filter truncate explode xs between_time at_time asfreq"
)
_RELABELS = general.words(
    "reset_index set_index set_axis rename add_prefix add_suffix droplevel rename_axis"
)
_ACCESSORS = general.words("str dt cat sparse")


@dataclass(frozen=True)
class ColumnOf:
    """The detail of a column that may be a view of its frame, as it is before pandas 3."""

    frame: weakref.ref[Any]
    label: Any


@handles("pandas", ANY)
def anything(call: Call) -> None:
    table = call.value(0)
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
    elif (
        call.name in ("apply", "transform", "pipe")
        and _by_column(call)
        and general.REDUCERS.intersection(_applied(call))
        | general.RESCALERS.intersection(_applied(call))
    ):
        general.learn_and_apply(call)
    else:
        general.follow(call)
    if call.step.changes:
        _write_through(call, table)
    return None


def _by_column(call: Call) -> bool:
    return (
        tables.kind_of(call.args[0]) == "pandas"
        and call.args[0].ndim == 2
        and call.arg(2, "axis", 0) in (0, "index")
    )


def _applied(call: Call) -> list[Any]:
    return [*general.mentioned(call), getattr(call.arg(1, "func"), "__name__", None)]


def _attribute(call: Call, table: Value) -> None:
    assert table.rows is not None
    result = call.result
    if call.name == "columns":
        call.tape.registry.forget(result)  # a statistic for each column shares this very index
        general.carry(call, lifted(table.columns.chosen))
    elif call.name == "index":
        summary = any(source.parent for source in table.rows.of)
        general.carry(call) if summary else call.emit(result, table.rows, Columns())
    elif call.name in _ACCESSORS:
        value = call.emit(result, table.rows, table.columns)
        value.handle, value.index = True, table.index
    elif call.name in table.columns.positions and tables.kind_of(result) == "pandas":
        _column(call, table, call.name, table.columns.positions[call.name])
    else:
        general.follow(call)


def _column(call: Call, table: Value, label: Any, position: int) -> None:
    assert table.rows is not None
    value = call.emit(call.result, table.rows, table.columns.pick([position], [label]))
    value.detail = (
        table.detail if table.detail is general.GAPS else ColumnOf(weakref.ref(call.args[0]), label)
    )


def _write_through(call: Call, before: Value) -> None:
    """`frame["a"].fillna(0, inplace=True)` changes the frame too, where writes do not copy."""
    if not isinstance(view := before.detail, ColumnOf) or tables.copies_on_write():
        return
    frame, column = view.frame(), call.tape.registry.get(call.result)
    old = None if frame is None else call.tape.registry.get(frame)
    if old is None or column is None or view.label not in old.columns.positions:
        return
    if frame[view.label].equals(call.result):  # type: ignore[index]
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
        if before.ndim == result.ndim == 2 and before.shape[1] != result.shape[1]:
            before = before[result.columns]
        found = tables.match_rows(before, result, by_index=not relabelled)
    return found


def _choose_rows(call: Call, table: Value) -> None:
    assert table.rows is not None
    result = call.result
    if tables.kind_of(result) != "pandas":
        return general.carry(call)
    if any(source.parent for source in table.rows.of) and call.name in ("nlargest", "nsmallest"):
        return general.carry(call)
    same_width = table.shape is not None and tables.shape_of(result)[1] == table.shape[1]
    moved = call.name.startswith(("sample", "sort")) and same_width
    if (
        not moved
        and len(result) == table.rows.size
        and (result.index is table.index or result.index.equals(table.index))
    ):
        general.line_up(call)
    elif (positions := row_positions(call, table, result)) is None:
        selection.lose(call)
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
    table, frame, result = call.value(0), call.args[0], call.result
    if table is None or table.rows is None or tables.kind_of(frame) == "labels":
        key = call.value(1)
        if (
            key is not None
            and key.rows is not None
            and tables.kind_of(frame) == "pandas"
            and not _is_mask(call.args[1])
        ):
            return selection.look_up(call, key, call.statistics)
        if table is not None and table.rows is not None:
            return selection.select(
                call, table, positions_of(call.args[1], len(frame)), None, (call.frozen(1), None)
            )
        return general.carry(call) if call.tables else general.derive(call)
    if isinstance(table.detail, pandas_groups.View):
        return pandas_groups.follow(call, table)
    if table.handle or table.transposed or getattr(call.args[1], "ndim", 0) == 2:
        return general.follow(call)
    (rows, columns), frozen = _split_key(call, frame)
    by_position = call.place.site.name in ("iloc", "iat")
    picked = positions = None
    if not is_everything(columns):
        picked = _picked(
            frame.columns, result.columns if callable(columns) else columns, by_position
        )
        if (
            rows is ...
            and type(picked) is int
            and not any(values_in(frozen[1]))
            and table.columns.own
        ):
            return _column(call, table, columns, picked)
    if callable(rows):
        positions = row_positions(call, table, result)
    elif not is_everything(rows):
        counts = (
            type(rows) is slice
            and not call.place.site.name
            and not isinstance(rows.start or rows.stop, str)
        )
        falls_back = (
            not call.place.site.name
            and frame.index.dtype.kind not in "iuf"
            and np.asarray(rows).dtype.kind == "i"
        )
        positions = _picked(frame.index, rows, by_position or counts or falls_back)
    return selection.select(call, table, positions, picked, frozen)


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
    if _is_mask(rows) and not rows_any(rows) and table.shape == tables.shape_of(frame):
        return None
    by_position = call.place.site.name in ("iloc", "iat")
    width = tables.shape_of(frame)[1]
    picked = (
        range(width)
        if is_everything(columns)
        else np.atleast_1d(_picked(frame.columns, columns, by_position))
    )
    selection.assign(call, table, list(picked), is_everything(rows), frozen[0])
    if frame.ndim == 2 and len(picked) <= 8:
        _note_new(call, frame.columns[list(picked)])
    return _write_through(call, table)


def rows_any(mask: Any) -> bool:
    return bool(any(mask) if type(mask) is list else mask.any())


def _note_new(call: Call, labels: Any) -> None:
    value = call.tape.registry.get(call.result)
    if value is not None and value.rows is not None:
        call.tape.note_columns(call.result, value.rows, labels)


@handles("pandas", "setattr")
def set_attribute(call: Call) -> None:
    table, frame, name = call.value(0), call.result, call.args[1]
    if table is None or table.rows is None:
        return general.derive(call)
    if name in table.columns.positions:
        return selection.assign(call, table, [table.columns.positions[name]], True)
    old = table.columns
    call.emit(frame, table.rows, Columns(old.own, tables.labels_of(frame), old.common, old.chosen))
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
        return general.derive(call)
    given = (
        call.step.kwargs
        if call.name == "assign"
        else {call.arg(2, "column"): call.frozen(3, "value")}
    )
    old, lined = table.columns, [table]
    own = [
        old.of(old.positions[n]) if n in old.positions else vague(old.common) for n in frame.columns
    ]
    for label, frozen in given.items():
        marks: Marks = entered(
            statistics_in(v for v in values_in(frozen) if v.rows is None), call.step
        )
        for value in values_in(frozen):
            marks |= value.marks if value.rows is not None else NONE
            lined += [value] * (
                value.rows is not None and value.rows.size == len(frame) and value.index is None
            )
        if isinstance(frozen, actions.Callback):
            marks |= _computed(call, table, frozen, own, frame)
        own[frame.columns.get_loc(label)] = marks
    call.emit(frame, general.joined_rows(lined), Columns(own, frame.columns))
    return _note_new(call, list(given))


def _computed(
    call: Call, table: Value, callback: actions.Callback, own: list[Marks], frame: Any
) -> Marks:
    """The marks of a column that a lambda computes from the frame, going by the names in it."""
    assert table.rows is not None
    code = callback.code
    names = {
        *code.co_names,
        *(constant for constant in code.co_consts if isinstance(constant, str)),
    }
    marks = NONE.union(*(m for m, label in zip(own, frame.columns, strict=True) if label in names))
    if (
        (general.REDUCERS | general.RESCALERS) & names
        and not names & {"axis", "rolling", "expanding", "ewm", "groupby"}
        and ("axis",) not in code.co_consts
    ):
        marks |= entered([general.learned_from(call, origins(marks), table.rows)], call.step)
        call.step.mend = general.Extend()
    return marks


@handles("pandas", "DataFrame Series")
def construct(call: Call) -> None:
    result, data = call.result, call.frozen(0, "data")
    parts = [value for value in values_in(data) if value.rows is not None]
    if not parts:
        return general.carry(call, statistics_in([data]))
    if not all(
        part.rows and part.rows.size == len(result) and not part.transposed for part in parts
    ):
        return selection.lose(call)
    if type(data) is dict:
        if any(v.rows is None for v in values_in(data)) and all(
            s.generated or (s.width == 1 and s.labels is None) for p in parts for s in p.rows.of
        ):  # type: ignore[union-attr]
            return general.carry(call)  # a table of results, with an array of names or settings
        own = [
            NONE.union(
                *(v.marks if v.rows else entered(v.marks, call.step) for v in values_in(item))
            )
            for item in data.values()
        ]
        columns = Columns(own)
    else:
        old = parts[0].columns
        columns = (
            old if parts[0].index is not None else Columns(old.own, None, old.common, old.chosen)
        )
    value = call.emit_like(result, general.joined_rows(parts), columns)
    if not tables.is_vector(result):
        selection.build(call, value)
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


@handles("pandas", "concat")
def concat(call: Call) -> None:
    live, parts, result = call.arg(0, "objs"), call.tables, call.result
    if not parts:
        return general.derive(call)
    live = list(live.values()) if isinstance(live, dict) else live
    if not isinstance(live, list | tuple) or len(parts) != len(live):
        return general.carry(call)
    if call.arg(1, "axis", 0) in (0, "index"):
        return selection.stack_rows(call, parts)
    widths = [tables.shape_of(part)[1] for part in live]
    moved = []
    for part in parts:
        assert part.rows is not None
        if not result.index.equals(part.index):
            if (found := general.by_index(part.index, result.index)) is None:
                return selection.lose(call)
            part = Value(part.step, part.rows.take(found, call.place), part.columns)
        moved.append(part)
    return selection.stack_columns(call, moved, widths)


@handles("pandas", "merge join merge_asof")
def merge(call: Call) -> None:
    """Find each side's rows by joining again, on the keys and the row numbers alone."""
    if call.name == "join" and (tables.kind_of(call.args[0]) != "pandas" or call.args[0].ndim == 1):
        return anything(call)
    second = "other" if call.name == "join" else "right"
    sides = [call.value(0, "left"), call.value(1, second)]
    frames = [call.arg(0, "left"), call.arg(1, second)]
    if not call.tables or not all(tables.kind_of(frame) == "pandas" for frame in frames):
        return selection.lose(call) if call.tables else general.derive(call)
    frames = [tables.as_frame(frame) for frame in frames]
    options = {k: v for k, v in call.kwargs.items() if k not in ("left", second)}
    given = [
        item
        for option in (*call.args[2:], *options.values())
        for item in (option if isinstance(option, list | tuple) else [option])
        if isinstance(item, str | int)
    ]
    named = (
        any(key in options for key in ("on", "left_on", "right_on", "left_index"))
        or call.name == "join"
        or len(call.args) > 3
    )
    shared = [] if named else list(frames[0].columns.intersection(frames[1].columns))
    numbered = [
        frame.loc[:, frame.columns.isin([*given, *shared])].assign(
            **{f"<row {side}>": np.arange(len(frame))}
        )
        for side, frame in enumerate(frames)
    ]
    joined = call.step.action(*numbered, *call.args[2:], **options)  # type: ignore[misc]
    found = [joined[f"<row {side}>"].fillna(-1).to_numpy(np.intp) for side in (0, 1)]
    return join_rows(call, sides, found, frames)


def join_rows(
    call: Call, sides: list[Value | None], found: list[Positions], frames: list[Any]
) -> None:
    """Record a join, given where each of its rows stood on either side."""
    result = call.result
    taken: list[Rows] = []
    by_label: list[dict[Any, Marks]] = []
    for side, positions, frame in zip(sides, found, frames, strict=True):
        labels = list(tables.labels_of(frame))
        own = side.columns.spread(len(labels)) if side else [NONE] * len(labels)
        summary = (
            side is None
            or side.rows is None
            or (
                all(s.parent for s in side.rows.of)
                and any(
                    other and other.rows and not all(s.parent for s in other.rows.of)
                    for other in sides
                )
            )
        )
        if summary:
            own = [entered(marks, call.step) for marks in own]
        elif side is not None and side.rows is not None:
            same = np.array_equal(positions, np.arange(side.rows.size))
            taken.append(side.rows if same else side.rows.take(positions, call.place))
        by_label.append(dict(zip(labels, own, strict=True)))
    if not taken or len(found[0]) != len(result):
        return selection.lose(call)
    rows = taken[0].beside(*taken)
    if len(taken) == 2 and all(map(repeats, found)):  # no side tells the joined rows apart
        source = call.tape.source(result, call.step)
        source.built_from = frozenset(rows.of)
        rows = Rows.whole(source).beside(rows)

    def marks(label: Any) -> Marks:
        exact = [side[label] for side in by_label if label in side]
        suffixed = (
            m for side in by_label for n, m in side.items() if str(label).startswith(str(n))
        )
        return exact[0] if exact else vague(NONE.union(*suffixed))

    labels = tables.labels_of(result)
    call.emit(result, rows, Columns([marks(label) for label in labels], labels))
    return None


@handles("pandas", "melt pivot stack unstack wide_to_long")
def reshape(call: Call) -> None:
    selection.lose(call) if call.tables else general.derive(call)
