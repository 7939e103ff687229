"""The statements that have run, in order, and which of them made each variable what it was."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import field
from functools import cached_property

from leaklint.fixes import syntax
from leaklint.fixes.syntax import Unsure
from leaklint.records import mutable
from leaklint.trace import variables
from leaklint.trace.sites import Place, Site

# Comments of the same length stand in for magics, so that every position stays as it is.
_TIMED = re.compile(r"(?m)^%time (?=\w)")
_MAGIC = re.compile(r"(?m)^([ \t]*)[%!](?=[%\w])")


@mutable
class Cell:
    count: int
    source: str
    statements: list[Statement] = field(default_factory=list)

    @cached_property
    def _lines(self) -> list[str]:
        return re.split(r"(?<=\n)", self.source)

    def offset(self, line: int, column: int = 0) -> int:
        """Where a line and a column, which Python counts in bytes, lie in the source."""
        above = sum(map(len, self._lines[: line - 1]))
        return above + len("".join(self._lines[line - 1 : line]).encode()[:column].decode())

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        end = self.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        if decorators := getattr(node, "decorator_list", None):
            return self.offset(decorators[0].lineno), end
        return self.offset(node.lineno, node.col_offset), end


@mutable
class Statement:
    """A statement at the top level of a cell."""

    order: int
    cell: Cell
    node: ast.stmt
    reads: set[str]
    binds: set[str]
    changes: set[str]

    @property
    def writes(self) -> set[str]:
        return self.binds | self.changes

    def text(self, node: ast.expr) -> str:
        """A part of this statement, as the user wrote it."""
        return self.cell.source[slice(*self.cell.span(node))]

    def operand(self, node: ast.expr) -> str:
        """The same, such that a method or a subscript can follow."""
        is_tight = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return self.text(node) if is_tight else f"({self.text(node)})"

    def around(self, node: ast.AST) -> list[ast.stmt]:
        """The statements that hold a node, the innermost last."""
        holders = (each for each in ast.walk(self.node) if isinstance(each, ast.stmt))
        return [holder for holder in holders if any(each is node for each in ast.walk(holder))]


class History:
    def __init__(self, cells: Sequence[str], failed: Collection[int], seen: Iterable[Site]) -> None:
        """`cells` go by execution count. One that `failed` counts as far as it was `seen`."""
        self.statements: list[Statement] = []
        self._cells = [Cell(count, source) for count, source in enumerate(cells)]
        self._functions: dict[str, ast.FunctionDef] = {}
        reached = {site.script.count: site.line for site in sorted(seen, key=lambda s: s.line)}
        for cell in self._cells:
            for node in _parsed(cell.source):
                if cell.count not in failed or node.lineno <= reached.get(cell.count, 0):
                    self._add(cell, node)

    def _add(self, cell: Cell, node: ast.stmt) -> None:
        reads, changes = variables.reads(node), syntax.changes(node)
        for call in syntax.in_scope(node):
            match call:
                case ast.Call(func=ast.Name(id=name)) if function := self._functions.get(name):
                    reads |= variables.reads(function)
                    if syntax.changes_arguments(function):
                        changes |= {given.id for given in call.args if isinstance(given, ast.Name)}
        if isinstance(node, ast.FunctionDef):
            self._functions[node.name] = node
        statement = Statement(
            len(self.statements), cell, node, reads, variables.binds(node), changes
        )
        self.statements.append(statement)
        cell.statements.append(statement)

    def at(self, place: Place) -> Statement:
        """The statement that was running, if need be through the functions that it called."""
        site = place.sites[-1]
        script = site.script
        for cell in self._cells[script.count or 0 :][:1]:
            if cell.source.splitlines() == "\n".join(script.lines).rstrip("\n").splitlines():
                for statement in reversed(cell.statements):
                    if statement.node.lineno <= site.line <= (statement.node.end_lineno or 0):
                        return statement
        raise Unsure("part of the code is not in the notebook's history as plain Python")

    def editable(self, place: Place) -> Statement:
        if place.callers:
            raise Unsure("the line to change is inside a function, which other code may call too")
        return self.at(place)

    def calls(self, place: Place, *names: str) -> tuple[Statement, list[ast.Call]]:
        """The calls with one of these names that begin on a place's line."""
        statement = self.editable(place)
        nodes = (node for node in syntax.in_scope(statement.node) if isinstance(node, ast.Call))
        on_line = (node for node in nodes if node.lineno == place.site.line)
        return statement, [node for node in on_line if syntax.callee(node) in names]

    def call(self, place: Place, *names: str) -> tuple[Statement, ast.Call]:
        statement, calls = self.calls(place, *names)
        if len(calls) != 1:
            raise Unsure(f"line {place.site.line} does not have exactly one call of {names[0]}")
        return statement, calls[0]

    def makers(self, name: str, before: Statement) -> list[Statement]:
        """What last assigned a variable before a statement, and what changed it after that."""
        found = []
        for statement in reversed(self.statements[: before.order]):
            if name in statement.writes:
                found.append(statement)
                if name in statement.binds:
                    break
        return found[::-1]

    def definition(self, node: ast.expr, before: Statement) -> tuple[Statement, ast.expr]:
        """The expression that a variable stands for. Anything else stands for itself."""
        if isinstance(node, ast.Name) and node.id not in before.binds - before.reads:
            for statement in self.makers(node.id, before)[:1]:
                match statement.node:
                    case ast.Assign(targets=[ast.Name(id=node.id)], value=value):
                        return statement, value
        return before, node

    def is_written_from(self, name: str, first: Statement) -> bool:
        return any(name in statement.writes for statement in self.statements[first.order :])


def _parsed(source: str) -> list[ast.stmt]:
    for text in (source, _MAGIC.sub(r"\1#", _TIMED.sub("pass; ", source))):
        with suppress(SyntaxError, ValueError, RecursionError):
            return [node for node in ast.parse(text).body if not isinstance(node, ast.Pass)]
    return []
