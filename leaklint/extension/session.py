"""One notebook's state: from the end of each cell to findings, sizes and what is shown."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from leaklint.config import Settings
from leaklint.errors import InputError, fault_in_words
from leaklint.extension.runs import Runs
from leaklint.lineage import naming
from leaklint.lineage.events import Event, Gap
from leaklint.lineage.tape import Tape
from leaklint.trace.sites import Place, Script, Site

if TYPE_CHECKING:
    from leaklint.extension.desk import Desk
    from leaklint.extension.magics import LeakLint
    from leaklint.results import Report


class Session:
    """Holds the tape. The desk, which needs pandas, opens with the first split or score."""

    def __init__(self, shell: Any, settings: LeakLint) -> None:
        self.shell = shell
        self.settings = settings
        self.declaration = settings.project.declaration
        self.tape = Tape(shell.user_ns, lambda: settings.memory_budget * 1e6, self._is_key)
        self._events: list[Event] = []  # of the running cell
        self._notices = dict.fromkeys(filter(None, [settings.problem]))
        self._inspected: Script | None = None
        self.lost_a_cell = False  # to a fault, so that `leaklint check` must not pass
        self._runs = Runs()

    @cached_property
    def desk(self) -> Desk:
        from leaklint.extension.desk import Desk
        from leaklint.rules.selection import Selection

        problem = self.settings.problem
        try:
            selection = Selection.of(self.settings.project)
        except InputError as error:
            problem = f"[tool.leaklint]: {error} (so every rule is on)"
            selection, self._notices[problem] = Selection.of(Settings()), None
        desk = Desk(self.shell, self.settings, self.declaration, selection, self._runs, self.fault)
        if problem:
            desk.note(problem)
        return desk

    def _is_key(self, name: str) -> bool:
        from leaklint.study.identifiers import could_identify

        return name in self.declaration.columns or could_identify(name)

    # Cells

    def take_in(self, script: Script) -> None:
        """Record what the running cell has done so far."""
        new = self.tape.events + naming.named_splits(self.tape)
        self.tape.events = []
        self._events += new
        if new:
            self.desk.record(script, self._events)

    def end_cell(self, script: Script | None) -> None:
        script, self._inspected = script or self._inspected, None
        try:
            if script is not None:
                self.take_in(script)
                if "desk" in vars(self) or self._notices:
                    self.desk.end_cell(script, bool(self._events), list(self._notices))
                else:
                    self._runs.begin(script)
        except Exception as error:
            self.lost_a_cell = True
            print(
                f"leaklint: a fault of its own ({type(error).__name__}); this cell was not checked",
                file=sys.stderr,
            )
            if self.settings.strict:
                raise
        finally:
            self._events, self._notices = [], {}
            self.tape.finish()

    def fault(self, error: Exception, place: Place) -> None:
        reason = f"{fault_in_words(error)}, so this line was not followed"
        self.tape.events.append(Gap(place, reason))
        self._notices[f"line {place.site.line}: {reason}"] = None
        if self.settings.strict:
            import traceback

            traceback.print_exception(error)

    def inspect(self) -> None:
        """Look at the variables that were there before the extension was."""
        from leaklint.extension.history import History
        from leaklint.lineage.inspection import inspect_variables

        history = History(self.shell)
        self._inspected = history.now
        try:
            inspect_variables(self.tape, history.place_of)
        except Exception as error:
            self.fault(error, Place(Site("opaque", "", history.now, 1)))

    def note_pause(self) -> None:
        self.desk.note("leaklint was paused, and cells that ran meanwhile were not checked")

    def close(self) -> None:
        if "desk" in vars(self):
            self.desk.close()

    # What the user and the panel ask for

    def declare(self, **keywords: Any) -> None:
        self.declaration = self.declaration.updated(**keywords)
        self.desk.declare(
            self.declaration, naming.note_declared(self.tape, self.declaration.columns)
        )

    def report(self) -> Report:
        if self.lost_a_cell:
            self.desk.note("a fault in leaklint kept a cell from being checked")
        return self.desk.report()

    def measure(self) -> None:
        self.desk.judging.measure()

    def wait(
        self,
        measure: bool = False,
        sizes: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self.desk.judging.wait(measure, sizes, progress)

    def fix(self, number: int) -> str:
        from leaklint.fixes import Workspace

        cells, failed = self.shell.history_manager.input_hist_raw, self.settings.hooks.failed
        workspace = Workspace(cells, failed, self.shell.user_ns, self.tape.registry.get)
        return self.desk.fix(number, workspace)

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        self.desk.subscribers.append(callback)
        return partial(self.desk.subscribers.remove, callback)
