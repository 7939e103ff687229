"""Hooks into the shell. They import nothing heavy: the rest wakes once the notebook has data."""

from __future__ import annotations

import ast
import builtins
import pickle
import sys
from typing import TYPE_CHECKING, Any

from leaklint.trace.rewrite import HOOKS
from leaklint.trace.sites import Loop, Operation, Place, Script, Site
from leaklint.trace.tracer import Tracer

if TYPE_CHECKING:
    from leaklint.extension.magics import LeakLint
    from leaklint.extension.session import Session

_DATA_LIBRARIES = ("numpy", "polars")
_NOT_TRACED = frozenset({"timeit", "prun", "debug"})


class Hooks(ast.NodeTransformer):
    def __init__(self, shell: Any, settings: LeakLint) -> None:
        self.shell = shell
        self.settings = settings
        self.tracer = Tracer(Asleep(self), self._fault)
        self.script: Script | None = None
        self.paused = False
        self._session: Session | None = None
        self._depth = 0  # a magic such as %%capture runs a cell within the cell
        self._transformed = False
        self._removed = False
        self.failed: set[int] = set()  # the execution counts of cells that raised

    def install(self) -> None:
        setattr(builtins, HOOKS, self.tracer)
        self.shell.ast_transformers.append(self)
        self.shell.events.register("pre_run_cell", self.before_cell)
        self.shell.events.register("post_run_cell", self.after_cell)
        if any(_is_data_like(thing) for thing in self.shell.user_ns.values()):
            self.session.inspect()

    def remove(self) -> None:
        """The cell that unloads was rewritten, so the tracer stays until that cell has ended."""
        self._removed = True
        self.shell.ast_transformers.remove(self)
        self.shell.events.unregister("pre_run_cell", self.before_cell)
        if self._session:
            self._session.close()
        self._session, self.tracer.observer = None, Asleep(None)
        if not self._depth:
            self._finish_removal()

    def _finish_removal(self) -> None:
        self.shell.events.unregister("post_run_cell", self.after_cell)
        if getattr(builtins, HOOKS, None) is self.tracer:
            delattr(builtins, HOOKS)

    @property
    def session(self) -> Session:
        if self._session is None:
            from leaklint.extension.session import Session

            self._session = Session(self.shell, self.settings)
            self.tracer.observer = self._session.tape
        return self._session

    def settled(self) -> Session:
        """The session, with what the running cell has done so far taken in."""
        if self.script is not None:
            self._count(self.shell.displayhook.exec_result)
            self.session.take_in(self.script)
        return self.session

    def reset(self) -> None:
        if self._session:
            self._session.close()
        self._session, self.tracer.observer = None, Asleep(self)

    def before_cell(self, info: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            source = info.raw_cell
            # Without an id from the front end, only the same code is known to be the same cell.
            self.script = Script(source, info.cell_id or source)
            self._transformed = False

    def after_cell(self, result: Any) -> None:
        self._depth = max(self._depth - 1, 0)
        if self._depth:
            return
        self._count(result)
        if result is not None and not result.success:
            self.failed.add(result.execution_count)
        script, self.script = self.script, None
        self.tracer.finish()
        if self._removed:
            self._finish_removal()
        elif self._session:
            self._session.end_cell(script)

    def _count(self, result: Any) -> None:
        if self.script is not None and self.script.count is None and result is not None:
            self.script.count = result.execution_count

    def visit(self, node: ast.AST) -> ast.AST:
        if self.script is None or self.paused or not isinstance(node, ast.Module):
            return node
        offset = self._offset()
        if offset is None:
            return node
        untouched = pickle.dumps(node)
        try:
            return self.tracer.instrument(node, self.script, offset)
        except Exception as error:  # such as code nested deeper than can be walked
            self._fault(error, Place(Site("opaque", "", self.script, 1)))
            original: ast.AST = pickle.loads(untouched)
            return original

    def _offset(self) -> int | None:
        """How many lines of the cell lie above the code being compiled. None if it is left alone."""
        assert self.script is not None
        lines = self.script.lines
        first, self._transformed = not self._transformed, True
        if first:
            return _blank(lines)
        magic = self.tracer.current
        if (
            magic is None
            or not magic.site.name.endswith("_magic")
            or magic.operands[1] in _NOT_TRACED
        ):
            return None
        if magic.site.name == "run_line_magic":
            return magic.site.line - 1
        return magic.site.line + _blank(lines[magic.site.line :])

    def _fault(self, error: Exception, place: Place) -> None:
        if not self._removed:
            self.session.fault(error, place)


def _is_data_like(thing: object) -> bool:
    return type(thing).__module__.startswith(("numpy", "pandas", "polars", "sklearn"))


def _blank(lines: list[str]) -> int:
    return next((number for number, line in enumerate(lines) if line.strip()), 0)


class Asleep:
    """The observer until a data library has been imported."""

    progress = 0

    def __init__(self, hooks: Hooks | None) -> None:
        self.hooks = hooks

    def _is_awake(self) -> bool:
        return self.hooks is not None and any(name in sys.modules for name in _DATA_LIBRARIES)

    def before(self, operation: Operation) -> None:
        if self.hooks and self._is_awake():
            self.hooks.session.tape.before(operation)

    def enter(self, loop: Loop) -> None:
        if self.hooks and self._is_awake():
            self.hooks.session.tape.enter(loop)

    def after(self, operation: Operation, result: Any) -> None: ...
    def bind(self, site: Site, value: Any) -> None: ...
    def turn(self, loop: Loop, item: Any) -> None: ...
    def branch(self, loop: Loop, place: Place, test: Any) -> None: ...
    def leave(self, loop: Loop, result: Any) -> None: ...
