"""Put remedies in the terms of the tape, or say why one cannot be carried out.

This runs in the kernel, where the marks are. A remedy that would leave part of the leak in place,
or change nothing by accident, is refused here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leaklint.lineage import actions
from leaklint.lineage.marks import NONE, lifted, origins
from leaklint.lineage.rows import Resampling, Rows
from leaklint.lineage.values import Step, Value, values_in
from leaklint.measure.learners import learner_of
from leaklint.measure.refits import Learner, rows_in
from leaklint.measure.replay import Unmeasurable, address
from leaklint.measure.trials import Scoring, Trial, scoring_of, stored_of, trial_of
from leaklint.measure.widening import steps_since, tables_in
from leaklint.records import mutable, record
from leaklint.study import remedies
from leaklint.study.choices import LEDGER_CHOICE
from leaklint.study.evaluation import Positions, Scored
from leaklint.study.leaks import Learning, Part
from leaklint.study.taped import Taped

BLENDED = "that input is blended with the others before the model"
# Steps that leave labels' values as they are.
_CARRIES = frozenset(
    "data getitem setitem take drop pop copy astype values to_numpy to_list tolist ravel flatten "
    "reshape squeeze array asarray Series DataFrame concat concatenate hstack vstack append "
    "reset_index fit_resample get_label DMatrix Dataset".split()
)


@record
class Sampling:
    """Samplers that are undone, and applied anew to each training set."""

    samplers: list[Any]
    rows: Rows  # that went into the first
    at: Positions
    since: set[int]  # the steps from there to the model
    is_shared: bool  # it came before the split


@mutable
class Change:
    """One remedy or several."""

    methods: list[str] = field(default_factory=list)
    refit: dict[int, Learner] = field(default_factory=dict)
    reuse: dict[int, tuple[Step, Learner]] = field(default_factory=dict)
    cross_fit: set[int] = field(default_factory=set)
    silence: set[int] = field(default_factory=set)  # columns of the features
    drop_rows: tuple[Positions, ...] | None = None
    inner: remedies.Regroup | remedies.SplitForward | None = None
    groups: Positions | None = None
    forward: remedies.SplitForward | None = None
    sampling: Sampling | None = None
    has_copies: bool = False  # rows were repeated by hand, and training keeps the repeats
    copied_before: bool = False  # so that the held-out rows hold repeats too
    weights: Any = None  # how many real rows each row of the cohort stands for
    independent: bool = False
    rivals: list[Trial | tuple[Scoring, list[Scored]]] = field(default_factory=list)
    best_split: bool = False

    @property
    def splits_anew(self) -> bool:
        return self.groups is not None or self.forward is not None

    @property
    def method(self) -> str:
        return self.methods[0] if len(set(self.methods)) == 1 else "with every leak mended"

    def first_steps(self, trial: Trial) -> set[int]:
        """The steps from which on the honest version differs."""
        keys = {*self.refit, *self.reuse, *self.cross_fit}
        keys = keys.union(*(learner.since for learner in self.refit.values()))
        models = [model for fold in trial.folds for model in fold.models]
        if self.splits_anew or self.silence or self.drop_rows or self.inner:
            keys |= {model.fit.key for model in models}
        if self.independent:
            keys |= {model.predict.key for model in models}
        return keys | (self.sampling.since if self.sampling else set())


def change_of(taped: Taped, trial: Trial, wanted: Sequence[remedies.Remedy]) -> Change:
    change = Change()
    change.methods = [_add(change, taped, remedy) for remedy in wanted]
    if (change.rivals or change.best_split) and len(wanted) > 1:
        raise Unmeasurable("a choice cannot be corrected together with other leaks")
    if change.best_split or (change.rivals and trial.stored):
        return change
    if obstacle := next(
        (p.comparison.obstacle for p in taped.parts if p.comparison.obstacle), None
    ):
        raise Unmeasurable(obstacle)
    if trial.scoring.pooled:
        tested = np.concatenate([fold.within for fold in trial.folds if fold.within is not None])
        if any(f.within is None for f in trial.folds) or len(np.unique(tested)) < len(tested):
            raise Unmeasurable("each prediction blends models of different folds")
    model = trial.folds[0].models[0]
    is_frozen = model.predict.key not in trial.downstream([model.fit.key])
    if is_frozen and not (change.cross_fit and len(wanted) == 1):
        raise Unmeasurable("its model is wrapped as already fitted, so it cannot be fitted anew")
    if change.splits_anew:
        # What such code learned from the old training rows would reach the new test rows.
        if unseen := next((s for s in trial.steps if s.action is None and s.obstacle), None):
            raise Unmeasurable(unseen.obstacle)
        _prepare_split(change, taped, trial)
    scored = {fold.predicted.step.key for fold in trial.folds}
    for keys in filter(None, ({*change.refit}, {*change.reuse}, change.cross_fit)):
        if scored.isdisjoint(trial.downstream(keys)) and not change.splits_anew:
            raise Unmeasurable("the way from this step to the score cannot be run again")
    return change


def _add(change: Change, taped: Taped, remedy: remedies.Remedy) -> str:
    """Add a remedy to a change, and return the words for its method."""
    match remedy:
        case remedies.Refit(keys):
            return _refit(change, taped, keys)
        case remedies.ReuseTrainingFit(keys):
            _reuse(change, taped, [each for each in taped.learnings if each.step.key in keys])
            return "with the training fit applied"
        case remedies.Regroup(groups, unit):
            change.groups = groups if change.groups is None else _joined(change.groups, groups)
            people = unit in ("patients", "sites")
            return f"on new {unit}" if people else f"with {unit} kept together"
        case remedies.SplitForward():
            change.forward = remedy
            return "on later rows"
        case remedies.ResampleInside(key):
            return _resample_inside(change, taped, key)
        case remedies.DropInputs():
            change.silence |= _columns(taped, remedy)
            return "without that input"
        case remedies.DropTrainingRows(rows):
            change.drop_rows = rows
            return "without those training rows"
        case remedies.SplitInside(way):
            change.inner = way
            return f"with {'grouped' if type(way) is remedies.Regroup else 'forward'} inner folds"
        case remedies.ScoreIndependentRows():
            change.independent = True
            return "on rows with an independent reference"
        case remedies.ChooseElsewhere(key) if key != LEDGER_CHOICE:
            change.cross_fit.add(key)
            return "when tuned on other rows than those scored"
    if not taped.rivals:
        change.best_split = True
        return "on average over the splits"
    for rival in taped.rivals:
        stored = stored_of(rival)
        change.rivals.append((scoring_of(rival), stored) if stored else trial_of(rival, None))
    return "after correcting for the choice"


# Statistics


def _refit(change: Change, taped: Taped, keys: frozenset[int]) -> str:
    found = [each for each in taped.learnings if each.step.key in keys]
    if not found:  # the model itself, in each fold
        fits = (model.fitted.learned.step for part in taped.parts for model in part.models)
        change.refit |= {step.key: Learner() for step in fits}
    apart = [each for each in found if not (each.in_training or _saw_training(taped, each))]
    _reuse(change, taped, apart)
    refitted = [each for each in found if each not in apart]
    change.refit |= {each.step.key: learner_of(taped, each) for each in refitted}
    if not all(_saw_others(taped, each) for each in refitted):
        raise Unmeasurable("the rows that this step learned from cannot be told apart")
    if any(each.kind == "search" for each in found):
        return "in a nested search"
    if any(learner_of(taped, each).by_class for each in found):
        return "refitted on training rows, without regard to class"
    return "refitted on training rows"


def _kept(part: Part, learning: Learning) -> Any:
    keep = rows_in(part.fair_train, part.test)
    masks = [keep(value.rows) for value in tables_in(learning.step) if value.rows]
    return np.concatenate([np.empty(0, bool), *masks])


def _saw_training(taped: Taped, learning: Learning) -> bool:
    """Whether it did in the first fold that it bears on."""
    parts = (p for p in taped.parts if not learning.marks.keys().isdisjoint(lifted(p.marks)))
    kept = _kept(next(parts, taped.parts[0]), learning)
    return bool(kept.any()) or not len(kept)


def _saw_others(taped: Taped, learning: Learning) -> bool:
    """Whether refitting takes any row away from it. If not, a size of zero would be an accident."""
    return any(not _kept(part, learning).all() for part in taped.parts)


def _reuse(change: Change, taped: Taped, found: Sequence[Learning]) -> None:
    """Match each statistic of the test rows with the like one of the training rows."""

    def kind(learning: Learning) -> object:
        read = NONE.union(*(origins(value.marks) for value in learning.step.inputs))
        options = [each for each in learning.step.args[1:] if isinstance(each, str | float)]
        return learning.name, taped.pool.names(read), options

    spare = [each for each in taped.learnings if each.in_training and not each.held_out_seen]
    for each in found:
        other = next((other for other in spare if kind(other) == kind(each)), None)
        if other is None:
            raise Unmeasurable("the training rows have no matching fit to apply")
        spare.remove(other)
        learner = learner_of(taped, each)
        change.reuse[each.step.key] = other.step, learner
        if learner.by_class:
            change.refit[other.step.key] = learner_of(taped, other)


def _columns(taped: Taped, remedy: remedies.DropInputs) -> set[int]:
    columns = taped.parts[0].models[0].fitted.features.columns
    found = {at for at, marks in enumerate(columns.own) if taped.is_dropped(marks, remedy)}
    if not found or taped.is_dropped(columns.common, remedy):
        raise Unmeasurable(BLENDED)
    if len(found) == len(columns.own):
        raise Unmeasurable("the model has no other input")
    return found


# Splits


def _resample_inside(change: Change, taped: Taped, key: int) -> str:
    found = next(each for each in taped.parts[0].resamplings if each.step.key == key)
    if found.thins and found.sampler is None:
        change.weights = _weights(taped, found)
        return "with the classes weighted back to their real shares"
    if change.groups is None:
        change.groups = np.full(len(taped.pool.cohort), -1)
    return "on real rows, resampling the training rows alone"


def _weights(taped: Taped, thinning: Resampling) -> Any:
    """A row that was kept stands for those of its class that were thinned out."""
    weights = np.ones(len(taped.pool.cohort) + 1)
    for rows in (value.rows for value in thinning.step.inputs if value.rows):
        chosen = [each for each in rows.history() if thinning.by and each.chosen_by >= thinning.by]
        if not chosen:
            raise Unmeasurable("the share of each class that was thinned out is not known")
        weights[taped.pool.positions(rows)] = chosen[-1].size / max(rows.size, 1)
    return weights


def _prepare_split(change: Change, taped: Taped, trial: Trial) -> None:
    """Check that one fold's inputs can be pooled and divided again, and see to what moves along."""
    part, fold = taped.parts[0], trial.folds[0]
    model, sizes = fold.models[0], [each.train.size + each.test.size for each in trial.folds]
    inputs = {(address(each.features), address(each.test_features)) for each in fold.models}
    tested = model.test_features.rows
    aligned = {
        address(value)
        for value in values_in((model.fit.args[1:], model.fit.kwargs))
        if value.rows and value.rows.size == fold.train.size and not value.handle
    }
    if change.cross_fit or change.drop_rows or change.independent:
        problem = "another leak is mended on the present folds"
    elif len(inputs) > 1 or model.labels is None:
        problem = "its models have different inputs"
    elif tested is None or not tested.same(fold.test):
        problem = "only part of the predictions is scored"
    elif aligned - {address(model.features), address(model.labels)}:
        problem = "the fit takes weights or groups for its present rows"
    elif _recipe(model.labels) != _recipe(fold.truth):
        problem = "the training labels and the scored ones are not of one kind"
    elif min(sizes) < 0.8 * max(sizes):
        problem = "its folds cover different rows"
    elif any(
        r.thins and r.sampler is None and r not in part.resamplings for r in fold.train.resamplings
    ):
        problem = "the training rows were thinned out by hand"
    else:
        problem = None
    if problem:
        raise Unmeasurable(f"{problem}, so the rows cannot be split anew")
    # What rightly learned from the old training labels must not carry them into the new test.
    for each in taped.learnings:
        if each.uses_labels and not each.held_out_seen and each.kind == "statistic":
            change.refit.setdefault(each.step.key, learner_of(taped, each))
    by_hand = [each for each in fold.train.resamplings if each.sampler is None and not each.thins]
    change.has_copies = bool(by_hand)
    change.copied_before = any(each in part.resamplings for each in by_hand)
    change.sampling = _sampling(taped, part, [model.features, model.test_features, fold.truth])


def _sampling(taped: Taped, part: Part, ends: list[Value]) -> Sampling | None:
    found = [each for each in part.train.resamplings if each.sampler is not None]
    if not found:
        return None
    first, labels = found[0], part.models[0].fitted.labels
    features, classes = (value.rows for value in tables_in(first.step)[:2])
    if features is None or classes is None or labels is None:
        return None
    rows = features.beside(classes)
    since = steps_since(
        [*ends, labels], lambda v: v.rows is not None and first in v.rows.resamplings
    )
    samplers = [each.sampler for each in found]
    return Sampling(samplers, rows, taped.pool.positions(rows), since, first in part.resamplings)


def _recipe(labels: Value) -> set[str]:
    """What was done to labels as a column of their own, other than carrying them along."""
    names, seen, waiting = set(), set(), [labels]
    while waiting:
        value = waiting.pop()
        step = value.step
        if step.key not in seen and len(value.columns.own) <= 1:
            seen.add(step.key)
            waiting += tables_in(step)[: 1 if step.name == "getitem" else None]
            if step.action is not actions.take and step.place.site.kind != "attribute":
                names.add(step.name.replace("fit_transform", "transform"))
    return names - _CARRIES


def _joined(one: Positions, other: Positions) -> Positions:
    """Groups that keep both kinds together."""
    size = len(one)
    rows = np.r_[np.flatnonzero(one >= 0), np.flatnonzero(other >= 0)]
    nodes = size + np.r_[one[one >= 0], other[other >= 0] + one.max() + 1]
    total = int(nodes.max(initial=size)) + 1
    links = coo_array((np.ones(len(rows)), (rows, nodes)), (total, total))
    joined: Positions = connected_components(links, directed=False)[1][:size]
    return joined
