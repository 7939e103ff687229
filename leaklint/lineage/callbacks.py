"""Statistics that are taken inside a function which pandas calls for each value or row.

Such a function runs untraced, so its source is read: `df.age.mean()` learns from all of `df`, and
`df[df.ward == ward].age.mean()` from each ward. Any other way to pick rows is reported as a gap.
"""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from dataclasses import field
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from leaklint.lineage import general, tables
from leaklint.lineage.call import Call
from leaklint.lineage.marks import Learned, entered, origins
from leaklint.lineage.mends import Consult
from leaklint.lineage.values import Value
from leaklint.records import mutable
from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.sites import captured

_UNREAD = "a function given here takes a statistic of other rows, which could not be followed"
_KEEP_ROWS = general.words("loc values dropna astype to_numpy abs")


@mutable
class Reading:
    """The operand of one reduction, such as `df.loc[df.ward == ward, "age"]`."""

    table: str
    columns: list[Any] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)  # that must equal something of the present row
    fixed: dict[Any, Any] = field(default_factory=dict)  # that must equal a constant
    is_clear: bool = True


def follow(call: Call) -> None:
    """Add what the call's functions learned to the table that it gave."""
    result = call.tape.registry.get(call.result)
    if (
        result is None
        or result.rows is None
        or general.REDUCERS.isdisjoint(general.mentioned(call))
    ):
        return
    for function in call.callbacks:
        source = Source(function, call)
        for name, reading in source.reductions() if source.tables else ():
            if not reading.is_clear:
                call.gap(_UNREAD)
                continue
            table = source.tables[reading.table]
            mark = _learned(call, name, reading, table, source.outside[reading.table])
            result.columns = result.columns.plus(entered([mark], call.step))
            earlier = call.step.mend.keys if isinstance(call.step.mend, Consult) else ()
            call.step.mend = Consult(tuple({*earlier, *reading.keys, *reading.fixed}))


def subscripts_a_call(call: Call) -> bool:
    """Whether a function takes the first part of what another gives, as in `boxcox(x)[0]`."""
    trees = filter(None, (_syntax(function.__code__) for function in call.callbacks))
    nodes = (node for tree in trees for node in ast.walk(tree))
    return any(isinstance(n, ast.Subscript) and isinstance(n.value, ast.Call) for n in nodes)


def _learned(call: Call, name: str, reading: Reading, table: Value, frame: Any) -> Learned:
    def origins_of(labels: Any) -> Any:
        return origins(table.columns.named(labels))

    rows, groups = table.known_rows, None
    if reading.fixed:
        equal = frame[list(reading.fixed)].eq(list(reading.fixed.values())).all(axis=1)
        frame, rows = frame[equal], rows.take(np.flatnonzero(equal), call.place)
        rows.chosen_by |= origins_of(reading.fixed)
    if reading.keys:
        groups = tables.group_codes(frame.groupby(reading.keys, observed=True))
    reads = origins_of(reading.columns) if reading.columns else origins(table.marks)
    keys = origins_of(reading.keys)
    return Learned(call.step, f"{name}()", rows, reads, call.place, "statistic", groups, keys)


class Source:
    """A function's syntax, and the tables that it reads from outside."""

    def __init__(self, function: FunctionType, call: Call) -> None:
        self.code, self.outside = function.__code__, captured(function)
        self.assigned: dict[str, ast.expr] = {}
        self.tables = {
            name: value
            for name, thing in self.outside.items()
            if tables.is_data(thing) and (value := call.tape.registry.get(thing))
            if value.rows and not all(source.parent for source in value.rows.of)
        }

    def reductions(self) -> Iterator[tuple[str, Reading]]:
        if (tree := _syntax(self.code)) is None:
            yield "", Reading("", is_clear=False)
            return
        nodes = list(ast.walk(tree))
        for node in nodes:
            match node:
                case ast.Assign([ast.Name(name)], value):
                    self.assigned[name] = value
        for node in nodes:
            match node:
                case ast.Call(ast.Attribute(owner, name), args) if name in general.REDUCERS:
                    operands = [owner, *args[:1]]  # `column.mean()` or `np.mean(column)`
                case ast.Call(ast.Name(name), [operand]) if name in general.REDUCERS:
                    operands = [operand]
                case _:
                    continue
            if reading := next(filter(None, map(self._read, operands)), None):
                yield name, reading

    def _read(self, node: ast.expr, depth: int = 0) -> Reading | None:
        """What an expression takes from a table, if it begins with one."""
        match node:
            case ast.Name(name) if name in self.assigned and depth < 3:
                return self._read(self.assigned[name], depth + 1)
            case ast.Name(name) if name in self.tables and name not in self.code.co_varnames:
                return Reading(name)
            case ast.Call(owner):
                return self._read(owner, depth)
            case ast.Attribute(owner, name) if reading := self._read(owner, depth):
                if name in self.tables[reading.table].columns.positions:
                    reading.columns = [name]
                else:
                    reading.is_clear &= name in _KEEP_ROWS
                return reading
            case ast.Subscript(owner, key) if reading := self._read(owner, depth):
                for part in key.elts if isinstance(key, ast.Tuple) else [key]:
                    reading.is_clear &= self._narrow(reading, part)
                return reading
        return None

    def _narrow(self, reading: Reading, key: ast.expr) -> bool:
        """Take in a subscript. Returns whether it was understood."""
        match key:
            case ast.BinOp(left, ast.BitAnd(), right):
                return self._narrow(reading, left) and self._narrow(reading, right)
            case ast.Compare(left, [ast.Eq()], [right]):
                column, other = self._column(reading, left), right
                if column is None:
                    column, other = self._column(reading, right), left
                if column is None or self._read(other):
                    return False
                if (constant := self._constant(other)) is None:
                    reading.keys.append(column)
                else:
                    reading.fixed[column] = constant
                return True
            case ast.Call(ast.Attribute(column, "notna" | "notnull")):
                return self._column(reading, column) is not None
        label = self._constant(key)
        reading.columns = [label]
        return label is not None and label in self.tables[reading.table].columns.positions

    def _column(self, reading: Reading, node: ast.expr) -> Any:
        found = self._read(node)
        is_own = found is not None and found.is_clear and found.table == reading.table
        return found.columns[0] if found and is_own and found.columns else None

    def _constant(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if isinstance(value := self.outside.get(name), str | int):
                return None if name in self.code.co_varnames else value
        return None


def _syntax(code: CodeType) -> ast.AST | None:
    """The innermost function in the code's cell or file that holds all its instructions."""
    spans = [span for span in code.co_positions() if span[3] and span[0]]
    try:
        with OwnWarnings():
            tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return None
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda | ast.FunctionDef)
        and getattr(node, "name", "<lambda>") == code.co_name
        and all((node.lineno, node.col_offset) <= (line, start) for line, _, start, _ in spans)
        and all((line, end) <= (node.end_lineno, node.end_col_offset) for _, line, _, end in spans)
    ]
    return found[-1] if found else None
