"""Judges the ledger's evaluations, has their leaks sized, and keeps what is shown up to date."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from leaklint.declaration import Declaration
from leaklint.errors import InputError
from leaklint.extension import waivers
from leaklint.extension.background import Background, Budget, Job
from leaklint.extension.outlets import Outlets
from leaklint.extension.runs import Runs
from leaklint.extension.tracked import Tracked
from leaklint.lineage.events import Event
from leaklint.measure.workers import Answer
from leaklint.results import NotChecked, Report
from leaklint.rules import all_rules
from leaklint.rules.judge import Judgement, judge, judge_all
from leaklint.rules.reporting import Cause, Entry, compile_report, findings_of
from leaklint.rules.selection import Selection
from leaklint.study import copies
from leaklint.study.certainty import is_quick
from leaklint.study.columns import find_column
from leaklint.study.ledger import Ledger
from leaklint.study.locations import location
from leaklint.study.taped import Taped
from leaklint.study.units import units_of
from leaklint.trace.sites import Place, Script

if TYPE_CHECKING:
    from leaklint.extension.magics import LeakLint
    from leaklint.fixes import Workspace

FOREGROUND = 0.04  # seconds of checks that a cell may wait for
AT_ONCE = 8  # evaluations of one cell that it waits for in full
MOST_ROWS = 200_000  # over all folds, past which even the quick checks leave the foreground
SLOW_RULES = frozenset(
    {"duplicate-rows", "near-duplicates", "hidden-groups", "target-proxy", "acquisition-cue"}
)
RESAMPLING_RULES = frozenset({"clustered-test", "weighting-mismatch"})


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
        self.declaration = declaration
        self.selection = selection
        self.subscribers: list[Callable[[], None]] = []
        self.ledger = Ledger(fault)
        self.tracked: dict[Taped, Tracked] = {}
        self._lock = threading.RLock()
        self._background = Background(self._lock, self._show)
        self._outlets = Outlets(shell)
        self._numbers: dict[Cause, int] = {}
        self._runs = runs
        self._said: set[str] = set()
        self._evaluations = count(1)
        self._notes: dict[str, None] = {}
        self._budget = Budget(settings.cpu_budget)
        self._changed = False
        self._closed = False

    def record(self, script: Script, events: Sequence[Event]) -> None:
        with self._lock:
            self._begin(script)
            self._changed |= self.ledger.record(script, events)
            self._update()

    def end_cell(self, script: Script, recorded: bool, notices: list[str]) -> None:
        with self._lock:
            if not recorded:
                self._begin(script)
                self._changed |= self.ledger.record(script, ())
            notices += self._misspelt_waivers(script)
            if self._changed or notices:
                self._update()
                notices += self._new_problems()
                pending = any(
                    not t.final and t.taped.script is script for t in self.tracked.values()
                )
                self._show(script.cell_id, notices, pending or self._awaits_predictions(script))
            self._release()
            self._changed, self._budget = False, Budget(self.settings.cpu_budget)

    def _awaits_predictions(self, script: Script) -> bool:
        return any(
            t.taped.script is script and "predictions" in t.known for t in self.tracked.values()
        )

    def _begin(self, script: Script) -> None:
        """A run takes the place of its cell's last one. If the code differs, its findings go."""
        if (old := self._runs.begin(script)) is None:
            return
        self._outlets.clear(script.cell_id)
        count, same = old
        affected = {
            taped
            for taped, tracked in self.tracked.items()
            if taped.script and taped.script.cell_id != script.cell_id and count in _causes(tracked)
        }
        self._changed |= bool(affected)
        if affected and same:
            self.ledger.rebuild(affected)
        elif affected:
            self.ledger.drop(affected, "a cell above was edited after this score; run it again")

    def _new_problems(self) -> list[str]:
        """What is wrong with the declaration for all of the data, such as a misspelt column."""
        each = [set(t.entry.judgement.units.problems) for t in self.tracked.values()]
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
            self.declaration, self._changed = declaration, True
            if new_columns:
                self.ledger.rebuild()
            elif released := [taped for taped in self.tracked if taped.pool.is_released]:
                self.ledger.rebuild(released)
            for tracked in self.tracked.values():
                tracked.settled = False
            self._update(again=True)
            self._show()

    def note(self, reason: str) -> None:
        self._notes[reason] = None

    # Judging and sizing

    def _update(self, again: bool = False) -> None:
        current = set(self.ledger.current)
        for taped in [taped for taped in self.tracked if taped not in current]:
            self.tracked.pop(taped).alive = False
        slow, judged = [], 0
        for taped in self.ledger.current:
            tracked = self.tracked.get(taped)
            if again or tracked is None or tracked.entry.evaluation is not taped.evaluation:
                judged += 1
                # Where outputs cannot be updated, a late warning would have nowhere to go.
                in_full = judged <= AT_ONCE or not self._outlets.can_update
                tracked = self._judge(taped, tracked, in_full)
                slow += [] if tracked.final else [tracked]
        if slow:
            evaluations = [tracked.entry.evaluation for tracked in slow]
            orders = [(tracked.entry.evaluation, self._rules_for(tracked)) for tracked in slow]
            done = partial(self._judged, slow, evaluations, self.declaration, self._budget)
            self._background.add(
                Job(
                    judge_all,
                    (orders, self.declaration),
                    done,
                    True,
                    wanted=lambda: any(t.alive for t in slow),
                    cluster=None,
                )
            )

    def _judge(self, taped: Taped, tracked: Tracked | None, in_full: bool) -> Tracked:
        evaluation = taped.evaluation
        small = sum(len(fold.train) + len(fold.test) for fold in evaluation.folds) <= MOST_ROWS
        cohort, needed = evaluation.cohort, self._rules_for(tracked)
        in_full = in_full and small and is_quick(evaluation, units_of(cohort, self.declaration))
        is_known = needed.isdisjoint(SLOW_RULES) or cohort.is_warm
        is_cheap = in_full and (is_known or copies.cost(cohort) <= FOREGROUND)
        final = is_cheap or not evaluation.folds
        later = SLOW_RULES if in_full else SLOW_RULES | RESAMPLING_RULES
        select = needed if final else needed - later if small else ()
        judgement = self._completed(judge(evaluation, self.declaration, select), tracked)
        if tracked is None:
            tracked = self.tracked[taped] = Tracked(
                taped, Entry(next(self._evaluations), evaluation, judgement)
            )
        tracked.entry.evaluation, tracked.entry.judgement = evaluation, judgement
        tracked.entry.sizes, tracked.final = {}, final
        if final:
            tracked.settled = True
            self._size(tracked, self._budget)
        else:
            tracked.hold()
        return tracked

    def _rules_for(self, tracked: Tracked | None) -> frozenset[str]:
        """What later cells decide about an evaluation has no bearing on the slow rules."""
        needed = self.selection.needed
        return needed - SLOW_RULES if tracked and tracked.settled else needed

    def _completed(self, judgement: Judgement, tracked: Tracked | None) -> Judgement:
        if tracked and tracked.settled:
            judgement = judgement.keeping(SLOW_RULES, tracked.entry.judgement)
        return self.selection.narrowed(judgement)

    def _judged(
        self,
        slow: list[Tracked],
        evaluations: list[Any],
        declaration: Declaration,
        budget: Budget,
        answer: Answer,
    ) -> None:
        for number, (tracked, evaluation) in enumerate(zip(slow, evaluations, strict=True)):
            is_current = tracked.alive and tracked.entry.evaluation is evaluation
            if not is_current or declaration is not self.declaration:
                continue
            if answer.result is None:
                self.note(f"some checks did not run: {answer.failure}")
            else:
                judgement, memory = answer.result[number]
                tracked.entry.judgement = self._completed(judgement, tracked)
                evaluation.cohort.learn(memory)
            tracked.final, tracked.settled, tracked.entry.sizes = True, True, {}
            self._size(tracked, budget)
        self._release()

    def _release(self) -> None:
        """Data past the memory budget is held only until its checks are done."""
        for pool in self.ledger.pools.past_budget():
            users = [tracked for tracked in self.tracked.values() if tracked.taped.pool is pool]
            if all(tracked.final for tracked in users):
                declared = (find_column(pool.cohort, name) for name in self.declaration.columns)
                keys = (name for t in users for name in t.entry.judgement.units.columns)
                pool.release({*filter(None, declared), *keys})

    def _size(self, tracked: Tracked, budget: Budget | None) -> None:
        if budget is not None and not self.settings.measure:
            budget = Budget(-1)
        if self._closed:
            return
        if tracked.causes() or tracked.lacks_predictions:
            from leaklint.extension.sizing import size_up  # a sound study never needs it

            size_up(tracked, self._background, budget, lambda _: self._update())
        tracked.publish()

    def measure(self) -> None:
        with self._lock:
            for tracked in list(self.tracked.values()):
                if tracked.final:
                    self._size(tracked, None)
            self._show()

    def wait(self, measure: bool, sizes: bool, progress: Callable[[int, int], None] | None) -> None:
        try:
            self._background.wait(sizes=False)
            if measure:
                self._background.wait(sizes=True, progress=progress)
                self.measure()
            self._background.wait(sizes, progress)
        except KeyboardInterrupt:
            self._background.cancel()
            raise

    # Showing

    def _entries(self) -> list[Entry]:
        return [tracked.entry for tracked in self.tracked.values()]

    def _waiver(self) -> Callable[..., str | None]:
        return partial(waivers.reason_for, self._runs.by_count)

    def _show(
        self, running: str | None = None, notices: Sequence[str] = (), expect_more: bool = False
    ) -> None:
        entries = self._entries()
        findings, _ = findings_of(entries, self.declaration, (), self._numbers, self._waiver())
        if all(tracked.final for tracked in self.tracked.values()):  # or a finding may yet return
            live = {cause for entry in entries for cause in entry.summary.causes.values()}
            last = max(self._numbers.values(), default=0)
            self._numbers = {c: n for c, n in self._numbers.items() if c in live or n == last}
        if self.settings.inline:
            cell_of = {
                t.entry.number: t.taped.script.cell_id
                for t in self.tracked.values()
                if t.taped.script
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
            gaps = [NotChecked(reason) for reason in self._notes]
            gaps += [
                NotChecked(gap.reason, None, location(gap.place.site, "cause"))
                for gap in self.ledger.gaps
            ]
            entries = self._entries()
            return compile_report(entries, self.declaration, gaps, self._numbers, self._waiver())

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
                for t in self.tracked.values()
                for hit, cause in t.entry.summary.causes.items()
                if self._numbers.get(cause) == number
            ]
            return corrected_cell(finding, affected, workspace)

    def close(self) -> None:
        self._closed = True
        self._background.cancel(checks=True)
        with self._lock:
            self._show()  # so that no warning goes on saying that it is being measured
            self.tracked, self._outlets = {}, Outlets(self.shell)
        if panel := sys.modules.get("leaklint.display.panel"):
            panel.close_all()


def _causes(tracked: Tracked) -> set[int | None]:
    """The cells that its findings begin in. One with no line of its own begins at the split."""
    split_at = tracked.entry.evaluation.split_at
    return {at.cell for _, hit in tracked.hits() for at in (hit.locations or split_at)[:1]}
