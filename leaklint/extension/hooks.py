"""Hooks into the shell. They import nothing heavy: the rest wakes once the notebook has data."""

from __future__ import annotations

import ast
import builtins
import sys
from typing import TYPE_CHECKING, Any

from leaklint.extension.history import History
from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.sites import Loop, Operation, Place, Script, Site
from leaklint.trace.syntax import HOOKS
from leaklint.trace.tracer import Tracer

if TYPE_CHECKING:
    from leaklint.extension.magics import LeakLint
    from leaklint.extension.session import Session

_DATA_LIBRARIES = ("numpy", "polars")
_TRACED_MAGICS = ("time", "capture")  # the others time, profile or debug, or run other files


class Hooks:
    """The shell's events, its AST transformer, and the tracer's listener."""

    def __init__(self, shell: Any, settings: LeakLint) -> None:
        self.shell = shell
        self.settings = settings
        self.tracer = Tracer(Asleep(self), self)
        self.script: Script | None = None
        self.paused = False
        self.failed: set[int] = set()  # the execution counts of cells that raised
        self._session: Session | None = None
        self._depth = 0  # a magic such as %%capture runs a cell within the cell
        self._transformed = False
        self._removed = False
        self._unseen = False  # whether code has run that only its variables can tell of

    @classmethod
    def of(cls, shell: Any, settings: LeakLint) -> Hooks:
        """A cell that reloads was rewritten for the old hooks, so those are taken over."""
        for callback in shell.events.callbacks["post_run_cell"]:
            if isinstance(leaving := getattr(callback, "__self__", None), cls):
                leaving.settings = settings
                return leaving
        return cls(shell, settings)

    # Loading

    def install(self) -> None:
        setattr(builtins, HOOKS, self.tracer)
        self.shell.ast_transformers.append(self)
        self.shell.events.register("pre_run_cell", self.before_cell)
        self.shell.events.register("post_run_cell", self.after_cell)
        self._removed, self.paused, self._unseen = False, False, True
        for tree, script in History(self.shell).definitions():
            self.tracer.twins.remember(tree, script, _blank(script.lines))
        self.reset()

    def remove(self) -> None:
        """The cell that unloads was rewritten, so the tracer stays until that cell has ended."""
        self._removed = True
        self.shell.ast_transformers.remove(self)
        self.shell.events.unregister("pre_run_cell", self.before_cell)
        self.reset()
        if not self._depth:
            self._finish_removal()

    def _finish_removal(self) -> None:
        self.shell.events.unregister("post_run_cell", self.after_cell)
        if getattr(builtins, HOOKS, None) is self.tracer:
            delattr(builtins, HOOKS)

    def reset(self) -> None:
        if self._session:
            self._session.close()
        self._session, self.tracer.observer = None, Asleep(None if self._removed else self)

    # The session

    @property
    def session(self) -> Session:
        if self._session is None:
            from leaklint.extension.session import Session

            self._session = Session(self.shell, self.settings)
            self.tracer.observer = self._session.tape
        return self._session

    def settled(self) -> Session:
        """The session, with what the running cell has done so far taken in."""
        session = self.session
        with OwnWarnings():
            self._inspect()
            if self.script is not None:
                self._count(self.shell.displayhook.exec_result)
                session.take_in(self.script)
        return session

    def _inspect(self) -> None:
        """Look at the variables that unseen code left, unless the tape has splits of its own."""
        unseen, self._unseen = self._unseen, False
        has_data = unseen and any(map(_is_data_like, list(self.shell.user_ns.values())))
        if has_data and not self.session.tape.splits:
            self.session.inspect()

    # Cells

    def before_cell(self, info: Any) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        # Without an id from the front end, only the same code is known to be the same cell.
        self.script = Script(info.raw_cell, info.cell_id or info.raw_cell)
        self._transformed = False
        # Other transformers must get the user's tree, so this one goes last.
        self.shell.ast_transformers.sort(key=lambda transformer: transformer is self)

    def after_cell(self, result: Any) -> None:
        if result is not None and not result.info.raw_cell.strip():
            return  # IPython announces the end of an empty cell, but not its start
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
            return
        with OwnWarnings():
            self._inspect()
            if self._session:
                self._session.end_cell(script)

    def _count(self, result: Any) -> None:
        if self.script is not None and self.script.count is None and result is not None:
            self.script.count = result.execution_count

    def visit(self, node: ast.AST) -> ast.AST:
        """IPython calls this with each tree that it is about to compile."""
        script = self.script
        if script is None or not isinstance(node, ast.Module):
            return node
        try:
            offset = self._offset(script.lines)
            if offset is None:
                return node
            if self.paused:  # its functions may be called after resuming
                self.tracer.twins.remember(node, script, offset)
                return node
            self._unseen |= any(line.lstrip().startswith("%run ") for line in script.lines)
            return self.tracer.instrument(node, script, offset)
        except Exception as error:
            self.fault(error, Place(Site("opaque", "", script, 1)))
            return node

    def _offset(self, lines: list[str]) -> int | None:
        """How many of the cell's lines lie above the tree. None if it is to be left alone."""
        first, self._transformed = not self._transformed, True
        if first:
            return _blank(lines)
        magic = self.tracer.current
        if magic is None or magic.site.name not in ("run_line_magic", "run_cell_magic"):
            return None
        if magic.operands[1] not in _TRACED_MAGICS:
            return None
        line = magic.site.line
        return line - 1 if magic.site.name == "run_line_magic" else line + _blank(lines[line:])

    # What the tracer could not follow

    def fault(self, error: Exception, place: Place) -> None:
        if not self._removed:
            self.session.fault(error, place)

    def skipped(self, place: Place, reason: str) -> None:
        if self._session:
            self._session.tape.gap(place, reason)

    def release(self, array: Any) -> None:
        if self._session:
            tape = self._session.tape
            tape.registry.forget(array)
            tape.snapshots.disown(array)
            tape.generated.pop(id(array), None)


def _is_data_like(thing: object) -> bool:
    return str(type(thing).__module__).startswith(("numpy", "pandas", "polars", "sklearn"))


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

    def is_full(self, loop: Loop) -> bool:
        return False

    def after(self, operation: Operation, result: Any) -> None: ...
    def bind(self, site: Site, value: Any) -> None: ...
    def turn(self, loop: Loop, item: Any) -> None: ...
    def branch(self, loop: Loop, place: Place, test: Any) -> None: ...
    def leave(self, loop: Loop, result: Any) -> None: ...
