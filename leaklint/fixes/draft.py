"""Edits to the user's own code, and the cell that they add up to.

Each edited cell is given whole, so that it can be pasted over the old one. Around those come the
statements that lead on to the score, and those that restore a variable which has changed since.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count, groupby
from textwrap import indent
from typing import Any, NamedTuple

from leaklint.fixes import syntax
from leaklint.fixes.history import Cell, History, Statement
from leaklint.fixes.syntax import Unsure
from leaklint.lineage.values import Value
from leaklint.trace import variables

Node = ast.expr | ast.stmt | ast.keyword
_NOT_REPEATED = re.compile(r"(?m)^(%%.*|%leaklint fix.*)\n?")
_PREDICTS = frozenset({"fit", "predict", "predict_proba", "decision_function", "score"})


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Draft:
    def __init__(
        self,
        history: History,
        namespace: Mapping[str, Any],
        value_of: Callable[[Any], Value | None],
    ) -> None:
        self.history = history
        self.namespace = namespace
        self.value_of = value_of
        self.pipelines: set[str] = set()  # variables that held a model, and now hold a Pipeline
        self.untransformed: set[Statement] = set()  # whose tables no longer hold what they did
        self._edits: dict[Statement, list[Edit]] = defaultdict(list)
        self._imports: dict[str, str] = {}  # the line that gives each name

    # Names

    def name(self, wanted: str) -> str:
        """A name for a new variable, which overwrites none of the user's."""
        names = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
        return next(name for name in names if name not in self.namespace)

    def imported(self, module: str, name: str) -> str:
        """The name to use for something from a module. It gets another if that one is taken."""
        package = module.partition(".")[0]
        owner = str(getattr(self.namespace.get(name), "__module__", package))
        is_free = owner.startswith(package) and self._imports.get(name, package).count(package)
        alias = name if is_free else f"{package}_{name}"
        self._imports[alias] = f"from {module} import {name}" + f" as {alias}" * (alias != name)
        return alias

    def module(self, module: str, alias: str) -> str:
        if getattr(self.namespace.get(alias), "__name__", None) == module:
            return alias
        self._imports[self.name(alias)] = f"import {module} as {self.name(alias)}"
        return self.name(alias)

    # Edits. Those that keep a part leave it open to edits of its own.

    def replace(self, statement: Statement, node: Node, text: str) -> None:
        self._edit(statement, *statement.cell.span(node), text)

    def wrap(self, statement: Statement, node: Node, before: str, after: str) -> None:
        start, end = statement.cell.span(node)
        self._edit(statement, start, start, before)
        self._edit(statement, end, end, after)

    def unwrap(self, statement: Statement, node: Node, kept: Node, after: str = "") -> None:
        (start, end), (first, last) = statement.cell.span(node), statement.cell.span(kept)
        self._edit(statement, start, first, "")
        self._edit(statement, last, end, after)

    def set_keyword(self, statement: Statement, call: ast.Call, name: str, text: str) -> None:
        given: list[Node] = [*call.args, *call.keywords]
        if old := syntax.argument(call, None, name):
            self.replace(statement, old, text)
        else:
            ends = (statement.cell.span(node)[1] for node in given)
            end = max(ends, default=statement.cell.span(call)[1] - 1)
            self._edit(statement, end, end, f"{', ' * bool(given)}{name}={text}")

    def rewrite(self, statement: Statement, node: ast.AST, lines: Iterable[str]) -> None:
        """Put lines in the place of the innermost statement that holds a node."""
        holder = statement.around(node)[-1]
        self.replace(statement, holder, self.margin(statement, holder).join(lines))

    def insert(self, statement: Statement, node: ast.AST, lines: Iterable[str]) -> None:
        """Put lines above the innermost statement that holds a node."""
        holder = statement.around(node)[-1]
        start, margin = statement.cell.span(holder)[0], self.margin(statement, holder)
        for line in lines:
            self._edit(statement, start, start, line + margin)

    def remove(self, statement: Statement, node: ast.AST, comment: str) -> None:
        """Leave a comment where a statement was, or the loop that did nothing else."""
        *outer, holder = statement.around(node)
        while outer and getattr(outer[-1], "body", None) == [holder]:
            holder = outer.pop()
        self.rewrite(statement, holder, [f"# {comment}"])

    def margin(self, statement: Statement, holder: ast.stmt) -> str:
        cell = statement.cell
        start, end = cell.span(holder)
        margin = cell.source[cell.offset(holder.lineno) : start]
        if margin.strip() or re.match(r"[ \t]*;[ \t]*[^\s#]", cell.source[end:]):
            raise Unsure("the statement to change shares its line with other code")
        return "\n" + margin

    def _edit(self, statement: Statement, start: int, end: int, text: str) -> None:
        if Edit(start, end, text) not in self._edits[statement]:
            self._edits[statement].append(Edit(start, end, text))

    # The cell

    @property
    def replaced(self) -> list[Cell]:
        return sorted({statement.cell for statement in self._edits}, key=lambda cell: cell.count)

    def code(self, scores: set[Statement], on_tape: set[Statement], echo: bool) -> str:
        """`on_tape` are the statements that the `scores` were seen to depend on.

        With `echo`, a score that the last line only stores is shown too.
        """
        needed = self._upstream(scores | on_tape | set(self._edits))
        whole = {statement for cell in self.replaced for statement in cell.statements}
        beside = {each for score in scores for each in score.cell.statements}
        included = whole | scores | (needed & self._downstream(self._edits))
        included |= {s for s in beside & self._downstream(scores) if isinstance(s.node, ast.Expr)}
        left_out = self._broken() - needed
        for statement in left_out & whole:
            text = statement.cell.source[slice(*statement.cell.span(statement.node))]
            note = "# Left out, since the pipeline changes what this works on:"
            self.rewrite(statement, statement.node, [note, indent(text, "# ", lambda _: True)])
        included = self._with_inputs(included - left_out)

        ordered = sorted(included, key=lambda statement: statement.order)
        parts = [self._part(cell, list(some)) for cell, some in groupby(ordered, lambda s: s.cell)]
        match ordered[-1].node:
            case ast.Assign(targets=[ast.Name(id=name)]) if echo and ordered[-1] in scores:
                parts[-1] += f"\n{name}"
        return "\n\n".join(parts)

    def _part(self, cell: Cell, statements: list[Statement]) -> str:
        if cell not in self.replaced:
            lines = [self._text(statement) for statement in statements]
            return "\n".join([f"# Repeated from In [{cell.count}]", *lines])
        edits = [edit for statement in cell.statements for edit in self._edits.get(statement, ())]
        text = _NOT_REPEATED.sub("", _applied(cell.source, edits)).strip()
        imports = self._missing_imports(cell) if cell is self.replaced[0] else []
        return "\n".join(
            [f"# In place of In [{cell.count}]", *imports, *[""] * bool(imports), text]
        )

    def _missing_imports(self, cell: Cell) -> list[str]:
        names: dict[str, list[str]] = defaultdict(list)
        for name, line in sorted(self._imports.items(), key=lambda item: item[1].split()[1::2]):
            if line not in cell.source and not self.history.makers(name, cell.statements[0]):
                module, _, item = line.partition(" import ")
                names[module].append(item)
        return [f"{m} import {', '.join(n)}" if all(n) else m for m, n in names.items()]

    def _text(self, statement: Statement) -> str:
        start, end = statement.cell.span(statement.node)
        edits = (Edit(a - start, b - start, t) for a, b, t in self._edits.get(statement, ()))
        return _applied(statement.cell.source[start:end], edits)

    def _reads(self, statement: Statement) -> set[str]:
        """What it reads before or after its edits. A line that is taken out passes those on."""
        if statement not in self._edits:
            return statement.reads
        with suppress(SyntaxError):
            return statement.reads | variables.reads(ast.parse(self._text(statement)))
        raise Unsure("the edited code would not be valid Python")

    def _upstream(self, statements: set[Statement]) -> set[Statement]:
        found = set(statements)
        for statement in reversed(self.history.statements):
            for name in self._reads(statement) if statement in found else ():
                found.update(self.history.makers(name, statement))
        return found

    def _downstream(
        self, statements: Iterable[Statement], stop: Callable[[Statement], bool] = lambda _: False
    ) -> set[Statement]:
        found = set(statements)
        changed: set[str] = set()
        for statement in self.history.statements:
            if statement in found or (statement.reads & changed and not stop(statement)):
                found.add(statement)
                changed |= statement.writes
            else:
                changed -= statement.binds
        return found

    def _broken(self) -> set[Statement]:
        """Statements that expect transformed tables, or a bare model where a Pipeline now is."""

        def uses(statement: Statement) -> set[str]:
            nodes = (node for node in ast.walk(statement.node) if isinstance(node, ast.Attribute))
            return {node.attr for node in nodes if ast.unparse(node.value) in self.pipelines}

        inspecting = {each for each in self.history.statements if uses(each) - _PREDICTS}
        return self._downstream(inspecting | self.untransformed, lambda each: bool(uses(each)))

    def _with_inputs(self, statements: set[Statement]) -> set[Statement]:
        """Add the makers of each variable that will not hold what a statement once found in it."""
        found, history = set(statements), self.history
        while True:
            rewritten: set[str] = set()
            missing: set[Statement] = set()
            for statement in sorted(found, key=lambda statement: statement.order):
                for name in self._reads(statement):
                    if name in rewritten or history.is_written_from(name, statement):
                        makers = history.makers(name, statement)
                        if not makers and name in statement.writes & self.namespace.keys():
                            raise Unsure(
                                f"{name} has changed, and the line that made it is unknown"
                            )
                        missing.update(makers)
                rewritten |= statement.writes
            if missing <= found:
                return found
            found |= missing


def _applied(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if start < position:
            raise Unsure("the same code would have to change in two ways")
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])
