"""`%leaklint`, and the settings that `%config LeakLint` lists."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, line_magic, magics_class
from traitlets import Bool, Float, default

from leaklint.errors import InputError, unknown
from leaklint.extension.hooks import Hooks

if TYPE_CHECKING:
    from leaklint.config import Settings

# Each command, and what it takes.
COMMANDS = {
    "measure": "", "explain": "RULE", "fix": "N", "widget": "", "export": "FILE",
    "pause": "", "resume": "", "reset": "",
}  # fmt: skip
_COMMENT = re.compile(r"(^|\s)#\s.*")  # but `fix #2` has none


@magics_class
class LeakLint(Magics):
    """Settings of leaklint."""

    measure = Bool(True, help="Measure leaks in the background, without being asked.").tag(
        config=True
    )
    cpu_budget = Float(
        10.0, min=0, help="CPU seconds that unasked measuring may take for each cell."
    ).tag(config=True)
    memory_budget = Float(
        2000.0, min=0, help="Megabytes of data that may be kept for replays."
    ).tag(config=True)
    inline = Bool(True, help="Show findings under the cell.").tag(config=True)
    strict = Bool(
        False, help="Print tracebacks of leaklint's own faults. They may quote data."
    ).tag(config=True)

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.hooks = Hooks.of(shell, self)
        self.problem: str | None = None  # with the project's settings
        self._folder = Path.cwd()

    @cached_property
    def project(self) -> Settings:
        """`[tool.leaklint]`. It is read once there is data, to keep loading quick."""
        from leaklint import config

        try:
            return config.in_kernel(self._folder)
        except InputError as error:
            self.problem = f"{error} (so no setting in that file is used)"
            return config.Settings()

    @default("measure")
    def _measure_by_default(self) -> bool:
        return self.project.measure

    @line_magic
    def leaklint(self, line: str) -> None:
        """Show what leaks, and how much of each score it is.

        %leaklint               the panel: findings, folds, clustering and leak sizes
        %leaklint measure       size the leaks that wait because they are costly
        %leaklint explain RULE  what a rule means, with a bad and a good example
        %leaklint fix N         put a corrected cell for finding N below, without running it
        %leaklint widget        the panel as an ordinary widget
        %leaklint export FILE   write the audit sheet as .md, .html or .json
        %leaklint pause         stop watching cells; resume starts again
        %leaklint reset         forget all findings, declarations and data

        To waive a finding, write on its line:  # leaklint: ignore[rule] reason
        For the settings, see %config LeakLint.
        """
        word, argument, *_ = [*_COMMENT.sub("", line).strip().split(maxsplit=1), "", ""]
        command = word.lower()
        if command and command not in COMMANDS:
            raise unknown(
                "command", word, (f"{n} {takes}".strip() for n, takes in COMMANDS.items())
            )
        if command and bool(argument) != bool(COMMANDS[command]):
            raise InputError(f"write %leaklint {command} {COMMANDS[command]}".strip())
        getattr(self, f"_{command or 'panel'}")(*([argument] if argument else []))

    def _panel(self) -> None:
        from leaklint.display import panel

        session = self.hooks.settled()
        session.wait(sizes=True)
        panel.show(session)

    def _widget(self) -> None:
        from leaklint.display import panel

        panel.widget(self.hooks.settled())

    def _measure(self) -> None:
        from leaklint.extension.progress import measure_with_progress

        measure_with_progress(self.hooks.settled())

    def _explain(self, name: str) -> None:
        from leaklint.display import text
        from leaklint.rules import named

        print(text.explanation(named(name)))

    def _fix(self, number: str) -> None:
        if not number.lstrip("#").isdecimal():
            raise InputError(f"fix takes a finding's number, not {number!r}")
        assert self.shell is not None
        self.shell.set_next_input(self.hooks.settled().fix(int(number.lstrip("#"))), replace=False)

    def _export(self, path: str) -> None:
        from leaklint.display import sheet

        session = self.hooks.settled()
        session.wait(sizes=True)
        path = path.strip("\"'")
        print(f"Wrote {sheet.export(session.report(), path)}")

    def _pause(self) -> None:
        self.hooks.paused = True
        self.hooks.session.note_pause()

    def _resume(self) -> None:
        self.hooks.paused = False

    def _reset(self) -> None:
        self.hooks.reset()
