"""Takes each cell's events into the ledger, and keeps what is shown up to date."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from leaklint.declaration import Declaration
from leaklint.errors import InputError
from leaklint.extension import waivers
from leaklint.extension.judging import Judging
from leaklint.extension.outlets import Outlets
from leaklint.extension.runs import Runs
from leaklint.extension.tracked import Tracked
from leaklint.lineage.events import Event
from leaklint.results import NotChecked, Report
from leaklint.rules import all_rules
from leaklint.rules.reporting import Cause, Entry, compile_report, findings_of
from leaklint.rules.selection import Selection
from leaklint.study.ledger import Ledger
from leaklint.study.locations import location
from leaklint.trace.sites import Place, Script

if TYPE_CHECKING:
    from leaklint.extension.magics import LeakLint
    from leaklint.fixes import Workspace


class Desk:
    def __init__(
        self,
        shell: Any,
        settings: LeakLint,
        declaration: Declaration,
        selection: Selection,
        runs: Runs,
        fault: Callable[[Exception, Place], None],
    ) -> None:
        self.shell = shell
        self.settings = settings
        self.subscribers: list[Callable[[], None]] = []
        self.ledger = Ledger(fault)
        self._outlets = Outlets(shell)
        self.judging = Judging(
            self.ledger, settings, declaration, selection, self._show, self._outlets.can_update
        )
        self._lock = self.judging.lock
        self._numbers: dict[Cause, int] = {}
        self._runs = runs
        self._said: set[str] = set()
        self._changed = False

    @property
    def tracked(self) -> Collection[Tracked]:
        return self.judging.tracked.values()

    def record(self, script: Script, events: Sequence[Event]) -> None:
        with self._lock:
            self._begin(script)
            self._changed |= self.ledger.record(script, events)
            self.judging.update()

    def end_cell(self, script: Script, recorded: bool, notices: list[str]) -> None:
        with self._lock:
            if not recorded:
                self._begin(script)
                self._changed |= self.ledger.record(script, ())
            notices += self._misspelt_waivers(script)
            if self._changed or notices:
                self.judging.update()
                notices += self._new_problems()
                pending = any(not t.final and t.taped.script is script for t in self.tracked)
                self._show(script.cell_id, notices, pending or self._awaits_predictions(script))
            self.judging.end_cell()
            self._changed = False

    def _awaits_predictions(self, script: Script) -> bool:
        return any(t.taped.script is script and "predictions" in t.known for t in self.tracked)

    def _begin(self, script: Script) -> None:
        """A run takes the place of its cell's last one. If the code differs, its findings go."""
        if (old := self._runs.begin(script)) is None:
            return
        self._outlets.clear(script.cell_id)
        count, same = old
        affected = {
            taped
            for taped, tracked in self.judging.tracked.items()
            if taped.script and taped.script.cell_id != script.cell_id and count in _causes(tracked)
        }
        self._changed |= bool(affected)
        if affected and same:
            self.ledger.rebuild(affected)
        elif affected:
            self.ledger.drop(affected, "a cell above was edited after this score; run it again")

    def _new_problems(self) -> list[str]:
        """What is wrong with the declaration for all of the data, such as a misspelt column."""
        each = [set(t.entry.judgement.units.problems) for t in self.tracked]
        new = sorted(set.intersection(*each) - self._said) if each else []
        self._said.update(new)
        return new

    def _misspelt_waivers(self, script: Script) -> list[str]:
        matches = (waivers.WAIVER.search(line) for line in script.lines if "leaklint" in line)
        names = [name for match in matches if match for name in waivers.rules_in(match)]
        self._changed |= bool(names)
        return [
            f"a waiver names {name!r}, which is no rule"
            for name in names
            if name not in all_rules()
        ]

    def declare(self, declaration: Declaration, new_columns: bool) -> None:
        with self._lock:
            self._changed = True
            if new_columns:
                self.ledger.rebuild()
            elif released := [t.taped for t in self.tracked if t.taped.pool.is_released]:
                self.ledger.rebuild(released)
            self.judging.declare(declaration)
            self._show()

    def note(self, reason: str) -> None:
        self.judging.notes[reason] = None

    # Showing

    def _entries(self) -> list[Entry]:
        return [tracked.entry for tracked in self.tracked]

    def _waiver(self) -> Callable[..., str | None]:
        return partial(waivers.reason_for, self._runs.by_count)

    def _show(
        self, running: str | None = None, notices: Sequence[str] = (), expect_more: bool = False
    ) -> None:
        entries = self._entries()
        findings, _ = findings_of(
            entries, self.judging.declaration, (), self._numbers, self._waiver()
        )
        if all(tracked.final for tracked in self.tracked):  # or a finding may yet return
            live = {cause for entry in entries for cause in entry.summary.causes.values()}
            last = max(self._numbers.values(), default=0)
            self._numbers = {c: n for c, n in self._numbers.items() if c in live or n == last}
        if self.settings.inline:
            cell_of = {
                t.entry.number: t.taped.script.cell_id for t in self.tracked if t.taped.script
            }
            cells = {
                f.number: [cell_of[n] for n in f.evaluations if n in cell_of] for f in findings
            }
            shown = [finding for finding in findings if all_rules()[finding.rule].inline]
            self._outlets.show(shown, cells, running, notices, expect_more)
        for callback in list(self.subscribers):
            callback()

    def report(self) -> Report:
        with self._lock:
            gaps = [NotChecked(reason) for reason in self.judging.notes]
            gaps += [
                NotChecked(gap.reason, None, location(gap.place.site, "cause"))
                for gap in self.ledger.gaps
            ]
            entries = self._entries()
            return compile_report(
                entries, self.judging.declaration, gaps, self._numbers, self._waiver()
            )

    def fix(self, number: int, workspace: Workspace) -> str:
        from leaklint.fixes import corrected_cell

        findings = {finding.number: finding for finding in self.report().findings}
        if number not in findings:
            choices = ", ".join(map(str, sorted(findings)))
            raise InputError(
                f"there is no finding {number}" + (f"; choose from {choices}" if choices else "")
            )
        with self._lock:
            finding = findings[number]
            affected = [
                (t.taped, t.entry, hit)
                for t in self.tracked
                for hit, cause in t.entry.summary.causes.items()
                if self._numbers.get(cause) == number
            ]
            return corrected_cell(finding, affected, workspace)

    def close(self) -> None:
        self.judging.close()
        with self._lock:
            self._show()  # so that no warning goes on saying that it is being measured
            self.judging.tracked, self._outlets = {}, Outlets(self.shell)
        if panel := sys.modules.get("leaklint.display.panel"):
            panel.close_all()


def _causes(tracked: Tracked) -> set[int | None]:
    """The cells that its findings begin in. One with no line of its own begins at the split."""
    split_at = tracked.entry.evaluation.split_at
    return {at.cell for _, hit in tracked.hits() for at in (hit.locations or split_at)[:1]}
