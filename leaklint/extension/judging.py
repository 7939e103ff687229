"""Judges the ledger's evaluations, now or in the background, and has their leaks sized."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from leaklint.declaration import Declaration
from leaklint.extension.background import Background, Budget, Job
from leaklint.extension.tracked import Tracked
from leaklint.measure.workers import Answer
from leaklint.rules.judge import Judgement, judge, judge_all
from leaklint.rules.reporting import Entry
from leaklint.rules.selection import Selection
from leaklint.study import copies
from leaklint.study.certainty import is_quick
from leaklint.study.columns import find_column
from leaklint.study.ledger import Ledger
from leaklint.study.taped import Taped
from leaklint.study.units import units_of

if TYPE_CHECKING:
    from leaklint.extension.magics import LeakLint

FOREGROUND = 0.04  # seconds of checks that a cell may wait for
AT_ONCE = 8  # evaluations of one cell that it waits for in full
MOST_ROWS = 200_000  # over all folds, past which even the quick checks leave the foreground
SLOW_RULES = frozenset(
    {"duplicate-rows", "near-duplicates", "hidden-groups", "target-proxy", "acquisition-cue"}
)
RESAMPLING_RULES = frozenset({"clustered-test", "weighting-mismatch"})
OVERWRITTEN = "data past the memory budget was changed before its values had been checked"


class Judging:
    """`declare`, `update` and `end_cell` need `lock` held. `changed` hears of each late result."""

    def __init__(
        self,
        ledger: Ledger,
        settings: LeakLint,
        declaration: Declaration,
        selection: Selection,
        changed: Callable[[], None],
        can_defer: bool,
    ) -> None:
        self.declaration = declaration
        self.tracked: dict[Taped, Tracked] = {}
        self.notes: dict[str, None] = {}  # on what was not checked
        self.lock = threading.RLock()
        self._ledger = ledger
        self._settings = settings
        self._selection = selection
        self._changed = changed
        self._can_defer = can_defer
        self._background = Background(self.lock, changed)
        self._budget = Budget(settings.cpu_budget)
        self._evaluations = count(1)
        self._closed = False

    def declare(self, declaration: Declaration) -> None:
        self.declaration = declaration
        for tracked in self.tracked.values():
            tracked.settled = False
        self.update(again=True)

    def end_cell(self) -> None:
        self._release()
        self._budget = Budget(self._settings.cpu_budget)

    def close(self) -> None:
        self._closed = True
        self._background.cancel(checks=True)

    def update(self, again: bool = False) -> None:
        """Judge what is new or revised in the ledger, or everything `again`."""
        current = set(self._ledger.current)
        for taped in [taped for taped in self.tracked if taped not in current]:
            self.tracked.pop(taped).alive = False
        slow, judged = [], 0
        for taped in self._ledger.current:
            tracked = self.tracked.get(taped)
            if again or tracked is None or tracked.entry.evaluation is not taped.evaluation:
                judged += 1
                # Where outputs cannot be updated, a late warning would have nowhere to go.
                in_full = judged <= AT_ONCE or not self._can_defer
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
        needed = self._selection.needed
        return needed - SLOW_RULES if tracked and tracked.settled else needed

    def _completed(self, judgement: Judgement, tracked: Tracked | None) -> Judgement:
        if tracked and tracked.settled:
            judgement = judgement.keeping(SLOW_RULES, tracked.entry.judgement)
        return self._selection.narrowed(judgement)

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
                self.notes[f"some checks did not run: {answer.failure}"] = None
            else:
                judgement, memory = answer.result[number]
                if tracked.taped.pool.was_overwritten:
                    self.notes[OVERWRITTEN] = None
                    judgement = judgement.keeping(SLOW_RULES, tracked.entry.judgement)
                else:
                    evaluation.cohort.learn(memory)
                tracked.entry.judgement = self._completed(judgement, tracked)
            tracked.final, tracked.settled, tracked.entry.sizes = True, True, {}
            self._size(tracked, budget)
        self._release()

    def _release(self) -> None:
        """Data past the memory budget is held only until its checks are done."""
        for pool in self._ledger.pools.past_budget():
            users = [tracked for tracked in self.tracked.values() if tracked.taped.pool is pool]
            if all(tracked.final for tracked in users):
                declared = (find_column(pool.cohort, name) for name in self.declaration.columns)
                keys = (name for t in users for name in t.entry.judgement.units.columns)
                pool.release({*filter(None, declared), *keys})

    def _size(self, tracked: Tracked, budget: Budget | None) -> None:
        if budget is not None and not self._settings.measure:
            budget = Budget(-1)
        if self._closed:
            return
        if tracked.causes() or tracked.lacks_predictions:
            from leaklint.extension.sizing import size_up  # a sound study never needs it

            size_up(tracked, self._background, budget, lambda _: self.update())
        tracked.publish()

    def measure(self) -> None:
        with self.lock:
            for tracked in list(self.tracked.values()):
                if tracked.final:
                    self._size(tracked, None)
            self._changed()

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
