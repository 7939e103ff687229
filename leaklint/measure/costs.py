"""What measuring would take, going by the tape: how much time, and whose code."""

from __future__ import annotations

from leaklint.lineage.values import Step, Value, upstream
from leaklint.measure.changes import Change
from leaklint.measure.counterparts import CROSS_FITS
from leaklint.measure.replay import Unmeasurable, is_recorded, obstacle_of
from leaklint.measure.trials import Trial
from leaklint.records import record


@record
class Cost:
    seconds: float = 0.0
    fits: int = 0  # that can be made side by side
    trusted: bool = True  # it runs nothing but known numerical libraries


def cost_of(trial: Trial, change: Change | None) -> Cost:
    """Raises `Unmeasurable` if a step that must run cannot."""
    if change and (change.rivals or change.best_split):
        rivals = [rival for rival in change.rivals if isinstance(rival, Trial)]
        costs = [cost_of(rival, None) for rival in rivals]
        return Cost(sum(cost.seconds for cost in costs), 0, all(cost.trusted for cost in costs))
    changed = trial.downstream(change.first_steps(trial)) if change else set()

    def runs(step: Step) -> bool:
        return step.key in changed or not is_recorded(step)

    def steps_behind(ends: list[Value]) -> list[Step]:
        found = upstream(ends, lambda step: not runs(step))
        return [found[key] for key in sorted(found) if runs(found[key])]

    needed = steps_behind([v for fold in trial.folds for v in (fold.predicted, fold.truth)])
    if obstacle := next(filter(None, map(obstacle_of, needed)), None):
        raise Unmeasurable(obstacle)
    trusted = all(step.trusted for step in needed)
    if change is None:
        return Cost(sum(step.seconds for step in needed), 0, trusted)
    first = trial.folds[0]
    ends = [Value(m.predict) for m in first.models] if trial.row_by_row else [first.predicted]
    steps = steps_behind(ends)
    unchanged = sum(step.seconds for step in steps) + trial.fit_seconds * (len(trial.checked) - 1)
    honest = sum(step.seconds for step in steps if step.key in changed)
    fits = trial.splits if change.groups is not None else len(trial.folds)
    return Cost(unchanged + honest * fits * (CROSS_FITS if change.cross_fit else 1), fits, trusted)
