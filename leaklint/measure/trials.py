"""A job for a worker: an evaluation's folds, and the changes to try. It holds no marks or code."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leaklint.lineage.libraries.boosters import Matrix
from leaklint.lineage.marks import NONE, Entered, Windowed, only, origins
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.measure.replay import Unmeasurable
from leaklint.stats.metrics import Metric
from leaklint.study import remedies
from leaklint.study.evaluation import Positions
from leaklint.study.leaks import Part
from leaklint.study.ledger import LEDGER_CHOICE
from leaklint.study.taped import Taped

QUICK = 0.25  # seconds for a fit, below which splits are repeated more often
SLOW = 2.0  # seconds for all folds, above which only the first is replayed unchanged
CROSS_FITS = 5


@dataclass(frozen=True, eq=False)
class Model:
    fit: Step
    predict: Step
    features: Value
    labels: Value | None
    test_features: Value
    test_labels: Value | None  # where a library keeps them inside its own matrix


@dataclass(frozen=True, eq=False)
class FoldPlan:
    models: tuple[Model, ...]
    truth: Value
    predicted: Value
    within: Positions | None
    train: Rows
    fair_train: Rows
    test: Rows
    train_at: Positions  # in the cohort
    test_at: Positions
    reported: float
    truth_values: Any
    predicted_values: Any


@dataclass(eq=False)
class Change:
    """One remedy or several, in the terms of the tape."""

    methods: list[str] = field(default_factory=list)
    refit: dict[int, bool] = field(default_factory=dict)  # step, and whether it goes by class
    blind: set[int] = field(default_factory=set)
    reuse: dict[int, Value] = field(default_factory=dict)
    cross_fit: set[int] = field(default_factory=set)
    silence: set[int] = field(default_factory=set)  # columns of the features
    drop_rows: tuple[Positions, ...] | None = None
    inner_groups: Positions | None = None
    groups: Positions | None = None
    forward: remedies.SplitForward | None = None
    resamples: bool = False
    samplers: list[Any] = field(default_factory=list)
    independent: bool = False
    rivals: list[Trial] = field(default_factory=list)
    best_split: bool = False

    @property
    def splits_anew(self) -> bool:
        return self.groups is not None or self.forward is not None


@dataclass(eq=False)
class Trial:
    metric: Metric
    reported: float
    folds: list[FoldPlan]
    pooled: bool  # one score over all folds' rows, rather than the mean of a score for each
    patients: Positions | None
    changes: list[Change] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def fit_seconds(self) -> float:
        return sum(model.fit.seconds + model.predict.seconds for model in self.folds[0].models)

    @property
    def replays_all(self) -> bool:
        return self.pooled or self.fit_seconds * len(self.folds) < SLOW

    @property
    def repeats(self) -> int:
        """How often a split is made anew."""
        return max((20 if self.fit_seconds < QUICK else 5) // len(self.folds), 1)

    def seconds(self) -> float:
        """About how much CPU time it takes, going by how long its steps took."""
        fits = self.fit_seconds * len(self.folds)
        total = sum(step.seconds for step in self.steps if not step.recorded)
        total -= 0 if self.replays_all else fits - self.fit_seconds
        for change in self.changes:
            keys = {*change.refit, *change.cross_fit, *change.reuse}
            upstream = sum(
                step.seconds
                for step in self._downstream(keys)
                if step.name != "fit" or step.key in keys
            )
            times = (
                self.repeats if change.groups is not None else CROSS_FITS if change.cross_fit else 1
            )
            total += (
                times
                * (fits + upstream * len(self.folds))
                * (not change.rivals and not change.best_split)
            )
            total += sum(
                rival.seconds()
                for rival in change.rivals
                if rival.folds[0].predicted_values is None
            )
        return total

    def is_trusted(self) -> bool:
        """Whether it runs known numerical libraries only. Recorded results run nothing."""
        changed = {
            step.key
            for change in self.changes
            for step in self._downstream({*change.refit, *change.cross_fit, *change.reuse})
        }
        needed = ancestry(
            self.ends(), lambda step: step.recorded is not None and step.key not in changed
        )
        own = all(step.trusted or (step.recorded and step.key not in changed) for step in needed)
        return own and all(
            r.is_trusted()
            for change in self.changes
            for r in change.rivals
            if r.folds[0].predicted_values is None
        )

    def ends(self) -> list[Value]:
        return [value for fold in self.folds for value in (fold.predicted, fold.truth)]

    def _downstream(self, keys: set[int]) -> list[Step]:
        keys, found = set(keys), []
        for step in self.steps if keys else ():
            if step.key in keys or any(value.step.key in keys for value in step.inputs):
                keys.add(step.key)
                found.append(step)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            **vars(self),
        }  # in order first, so that pickle does not recurse


def trial_of(taped: Taped, patients: Positions | None) -> Trial:
    score = taped.score
    if score is None:
        raise Unmeasurable("nothing has been scored on this split yet")
    if obstacle := next((c.obstacle for c in score.comparisons if c.obstacle), None):
        raise Unmeasurable(obstacle)
    assert score.metric is not None
    folds = [_plan(taped, part) for part in taped.parts]
    trial = Trial(
        score.metric, score.reported, folds, len(folds) > len(score.comparisons), patients
    )
    trial.steps = ancestry([*trial.ends(), *(Value(m.fit) for f in folds for m in f.models)])
    return trial


def _plan(taped: Taped, part: Part) -> FoldPlan:
    models = []
    for mark in part.models:
        inside = mark.features.detail if isinstance(mark.features.detail, Matrix) else None
        test = (inside.features, inside.labels) if inside else (mark.features, None)
        models.append(
            Model(
                mark.fitted.learned.step, mark.step, mark.fitted.features, mark.fitted.labels, *test
            )
        )
    comparison = part.comparison
    return FoldPlan(
        tuple(models), comparison.truth, comparison.predicted, part.within,
        part.train, part.fair_train, part.test,
        taped.pool.positions(part.train), taped.pool.positions(part.test),
        comparison.reported, comparison.truth_values, comparison.predicted_values,
    )  # fmt: skip


def change_of(taped: Taped, wanted: Iterable[remedies.Remedy]) -> Change:
    change = Change()
    for remedy in wanted:
        change.methods.append(_add(change, taped, remedy))
    if change.splits_anew:
        part = taped.parts[0]
        # What rightly learned from the old training labels must not carry them into the new test.
        change.refit |= {
            e.step.key: e.by_class
            for e in taped.learnings
            if e.uses_labels and not e.held_out_seen and e.kind == "statistic"
        }
        change.resamples |= bool(part.train.resamplings)
        change.samplers = [r.sampler for r in part.train.resamplings if r.sampler is not None]
        labels = part.models[0].fitted.labels
        if labels is None or bool(only(labels.marks, Entered)) != bool(
            only(part.comparison.truth.marks, Entered)
        ):
            raise Unmeasurable(
                "the training labels and the scored ones are not of one kind, so they cannot be split anew"
            )
    return change


def _add(change: Change, taped: Taped, remedy: remedies.Remedy) -> str:
    """Add a remedy to a change, and return the words for its method."""
    match remedy:
        case remedies.Refit(keys):
            return _refit(change, taped, keys)
        case remedies.ReuseTrainingFit(keys):
            change.reuse |= _counterparts(taped, keys)
            return "with the training fit applied"
        case remedies.Regroup(groups, unit):
            change.groups = groups if change.groups is None else _joined(change.groups, groups)
            return (
                f"on new {unit}" if unit in ("patients", "sites") else f"with {unit} kept together"
            )
        case remedies.SplitForward():
            change.forward = remedy
            return "on later rows"
        case remedies.ResampleInside(key):
            if any(r.thins for r in taped.parts[0].resamplings if r.step.key == key):
                raise Unmeasurable(
                    "the rows that were thinned out never reached the model, so they cannot be scored"
                )
            change.resamples = True
            change.groups = (
                np.full(len(taped.pool.cohort), -1) if change.groups is None else change.groups
            )
            return "on real rows, resampling the training rows alone"
        case remedies.DropInputs(columns, windows):
            change.silence |= _columns(taped, columns, windows)
            return "without that input"
        case remedies.DropTrainingRows(rows):
            change.drop_rows = rows
            return "without those training rows"
        case remedies.RegroupInside(groups):
            change.inner_groups = groups
            return "with grouped inner folds"
        case remedies.ScoreIndependentRows():
            change.independent = True
            return "on rows with an independent reference"
        case remedies.ChooseElsewhere(key) if key != LEDGER_CHOICE:
            change.cross_fit.add(key)
            return "when tuned on other rows than those scored"
    if not taped.rivals:
        change.best_split = True
        return "on the other splits"
    change.rivals = [trial_of(rival, None) for rival in taped.rivals]
    for rival in change.rivals:
        if rival.folds[0].predicted_values is not None:
            rival.steps, rival.folds = [], [_stored(fold) for fold in rival.folds]
    return "after correcting for the choice"


def _stored(fold: FoldPlan) -> FoldPlan:
    """A fold whose predictions are known needs nothing else."""
    from dataclasses import replace

    return replace(fold, models=(), truth=None, predicted=None)  # type: ignore[arg-type]


def _refit(change: Change, taped: Taped, keys: frozenset[int]) -> str:
    found = [each for each in taped.learnings if each.step.key in keys]
    change.refit |= dict.fromkeys(keys, False) | {each.step.key: each.by_class for each in found}
    if not found:  # the model itself, in each fold
        change.refit |= {
            model.fitted.learned.step.key: False for part in taped.parts for model in part.models
        }
    part = taped.parts[0]
    tested = NONE.union(*(model.features.marks for model in part.models))
    if part.label_origins & origins(tested):
        change.blind |= {
            step.key
            for each in found
            if each.by_class and each.step.mend is None
            for step in each.entries
        }
    return (
        "in a nested search"
        if any(e.kind == "search" for e in found)
        else "refitted on training rows"
    )


def _counterparts(taped: Taped, keys: frozenset[int]) -> dict[int, Value]:
    """For each statistic of the test rows, the like one of the training rows."""
    found = {}
    spare = [each for each in taped.learnings if each.in_training and not each.held_out_seen]
    for each in (each for each in taped.learnings if each.step.key in keys):

        def read(learning: Any) -> frozenset[str]:
            return taped.pool.names(NONE.union(*(origins(v.marks) for v in learning.step.inputs)))

        alike = [other for other in spare if other.name == each.name]
        other = next((o for o in alike if read(o) == read(each)), None)
        if other is None:
            raise Unmeasurable("the training rows have no matching fit to apply")
        spare.remove(other)
        found[each.step.key] = Value(other.step)
    return found


def _columns(taped: Taped, names: frozenset[str], windows: frozenset[int]) -> set[int]:
    features = taped.parts[0].models[0].fitted.features
    if not features.columns.own:
        raise Unmeasurable("that input is blended with the others before the model")
    every = features.columns.spread(len(features.columns.own))
    found = {
        position
        for position, marks in enumerate(every)
        if taped.pool.names(origins(marks)) & names
        or any(m.step.key in windows for m in only(marks, Windowed))
    }
    if not found:
        raise Unmeasurable("that input is blended with the others before the model")
    return found


def _joined(one: Positions, other: Positions) -> Positions:
    """Groups that keep both kinds together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(one)
    rows = np.r_[np.flatnonzero(one >= 0), np.flatnonzero(other >= 0)]
    nodes = size + np.r_[one[one >= 0], other[other >= 0] + one.max() + 1]
    total = int(nodes.max(initial=size)) + 1
    joined: Positions = connected_components(
        coo_array((np.ones(len(rows)), (rows, nodes)), (total, total)), directed=False
    )[1][:size]
    return joined
