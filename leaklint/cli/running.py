"""Runs one file cell by cell, and keeps what was found however the run ends."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from leaklint.cli import kernel as kernels
from leaklint.cli.kernel import Died, Failed, Kernel
from leaklint.cli.outcome import InFile, Outcome, restored
from leaklint.cli.sources import is_script
from leaklint.errors import InputError
from leaklint.results import SCHEMA, Location, Report

PATIENCE = 60.0  # seconds that leaklint's own checks and sizes get, however short the time-out
GRACE = 10.0  # seconds for an interrupted kernel to answer again


class Run:
    def __init__(
        self, outcome: Outcome, notebook: NotebookNode, progress: Callable[[str], None]
    ) -> None:
        self.outcome = outcome
        self.notebook = notebook
        self.progress = progress
        self.path, self.settings = outcome.path, outcome.settings
        self.script = is_script(self.path)
        self.limit = self.settings.timeout and max(self.settings.timeout, PATIENCE)
        self.place = "while leaklint was loading"

    async def complete(self, declared: Mapping[str, Any]) -> None:
        cells = enumerate(self.notebook.cells)
        indices = [i for i, cell in cells if cell.cell_type == "code" and cell.source.strip()]
        saved = self.notebook.metadata.get("kernelspec", {}).get("name")
        name = kernels.choose(self.settings.kernel, saved)
        if saved and not self.settings.kernel and name != saved.lower():
            self.outcome.remarks.append(f"its kernel {saved!r} is not installed, so {name} ran it")
        self.outcome.notebook = self.notebook
        if not indices:
            return
        self.progress("starting a kernel")
        # A notebook runs in its own folder as under Jupyter, and a script here as under Python.
        folder = Path.cwd() if self.script else self.path.absolute().parent
        async with kernels.started(name, self.notebook, folder, self.settings) as kernel:
            try:
                await self._load(kernel, name)
                await self._cells(kernel, indices)
                await self._finish(kernel, declared)
            except Died:
                self._stopped(f"the kernel died {self.place}; it crashed, or ran out of memory")
            except TimeoutError:
                self._stopped(f"the kernel stopped answering {self.place}")
            except Failed as error:
                self._stopped(f"a fault in leaklint ({error}) {self.place}")

    async def _load(self, kernel: Kernel, name: str) -> None:
        script = str(self.path.absolute()) if self.script else None
        try:
            await kernel.ask("start", script, limit=kernels.STARTUP)
        except Failed as error:
            if str(error) != "ModuleNotFoundError":
                raise
            advice = "install it there, or choose another with --kernel"
            raise InputError(f"the kernel {name!r} has no leaklint; {advice}") from None

    async def _cells(self, kernel: Kernel, indices: list[int]) -> None:
        for index in indices:
            cell = "the script" if self.script else f"cell {index + 1}"
            self.place = f"in {cell}"
            self.progress("running" if self.script else f"{cell} of {len(self.notebook.cells)}")
            try:
                succeeded = await kernel.run(index)
            except TimeoutError:
                self._stopped(f"{cell} timed out after {self.settings.timeout:g} s")
                await kernel.interrupt()
                await kernel.ask("failure", limit=GRACE)
                return
            if not succeeded and not await self._carries_on(kernel, index, cell):
                return
            if index != indices[-1]:
                self._take(await kernel.ask("snapshot", limit=self.limit))

    async def _carries_on(self, kernel: Kernel, index: int, cell: str) -> bool:
        """Note why a cell failed, and say whether the next one runs."""
        failure = (await kernel.ask("failure", limit=self.limit))["failure"]
        if "raises-exception" in self.notebook.cells[index].metadata.get("tags", ()):
            return True
        if failure is None and self.script:  # it ended with sys.exit(0)
            return False
        failure = failure or {"line": None, "cause": "SystemExit"}
        line = f" at line {failure['line']}" if failure["line"] else ""
        error = f"{cell} raised {failure['cause']}{line}"
        if self.settings.allow_errors:
            self.outcome.errors.append(error)
        else:
            self._stopped(f"{error}, and the rest was not checked")
        return self.settings.allow_errors

    async def _finish(self, kernel: Kernel, declared: Mapping[str, Any]) -> None:
        self.place = "during the last checks"
        self._take(await kernel.ask("snapshot", limit=self.limit))
        self.progress("measuring" if self.settings.measure else "checking")
        try:
            answer = await kernel.ask("finish", declared, self.settings.measure, limit=self.limit)
        except TimeoutError:
            self._stopped(f"measuring timed out after {self.limit:g} s")
            await kernel.interrupt()
            answer = await kernel.ask("finish", declared, False, limit=GRACE)
        self._take(answer)
        if problem := answer.get("problem"):
            self._stopped(problem)

    def _stopped(self, problem: str) -> None:
        self.outcome.problems.append(problem)

    def _take(self, answer: Mapping[str, Any]) -> None:
        if "report" not in answer:
            return
        if answer["report"]["schema"] != SCHEMA:
            raise InputError("the kernel has another version of leaklint than this command")
        cells = enumerate(self.notebook.cells, 1)
        numbers = {cell.get("execution_count"): number for number, cell in cells}

        def locate(place: Location) -> InFile:
            file, cell = self.path, None
            if place.file:
                file = _nearby(answer["modules"].get(place.file, place.file))
            elif not self.script:
                cell = numbers.get(place.cell) if place.cell else None
            return InFile(cell, place.line, place.code, place.role, file.as_posix())

        self.outcome.report = self._settled(restored(Report, answer["report"], locate))

    def _settled(self, report: Report) -> Report:
        """Nobody can wait for a size or ask for one once the kernel has gone."""
        reason = "the run ended first" if self.settings.measure else "measuring is turned off"
        findings = tuple(
            replace(found, measurement="none", not_measured=reason)
            if found.size is None and found.measurement in ("running", "waiting")
            else found
            for found in report.findings
        )
        return replace(report, findings=findings)


def _nearby(file: str) -> Path:
    with suppress(ValueError):  # on Windows, another drive has no relative path
        return Path(os.path.relpath(file))
    return Path(file)
