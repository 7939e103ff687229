"""scikit-learn's cross-validation and searches.

With `n_jobs`, no fit runs in the kernel. So the folds are worked out again from the splitter and
the saved random state, and each gets the steps that a hand-written loop would have made.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, scores, tables
from leaklint.lineage.call import Call, handles
from leaklint.lineage.events import Score
from leaklint.lineage.folds import FEWEST_FOLDS, classifies, make_folds
from leaklint.lineage.libraries import estimators
from leaklint.lineage.marks import NONE, Columns
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Fitted, Search, Step, Value
from leaklint.packing import Packed, pack, packs
from leaklint.records import mutable, record

SEARCH_RESULTS = general.words("best_params_ best_estimator_ best_index_ best_score_")
ROW_BYTES = 18  # that the tape may keep for each row of each fold
_CUT = "the folds are past the memory budget (LeakLint.memory_budget)"


@packs("labels", "groups")
@record
class Splitting:
    """A splitter and what it was asked to divide: the detail of `splitter.split(...)`."""

    splitter: Any
    labels: Any
    groups: Any


@record
class Fold:
    model: Value
    features: Value  # held out, as the labels are
    labels: Value
    test: Packed


@mutable
class CrossValidation:
    call: Call
    step: Step  # of the call that ran it
    template: Any  # the estimator, as the fits of a replay get it
    estimator: Any
    features: Value
    labels: Value
    label_values: Any
    is_cut: bool = False  # its later folds were not followed

    def folds(self, splitting: Splitting, random: np.random.RandomState) -> list[Fold]:
        rows = general.joined_rows([self.features, self.labels])
        splits = make_folds(
            splitting.splitter,
            classifies(self.estimator),
            rows.size,
            splitting.labels,
            splitting.groups,
            random,
        )
        folds: list[Fold] = []
        every = np.arange(rows.size)
        most = max(FEWEST_FOLDS, self.call.tape.budget() / (ROW_BYTES * rows.size))
        for train, test in ((every[side] for side in pair) for pair in splits):
            if len(folds) >= most:
                self.is_cut = True
                self.call.gap(f"{_CUT}, so only the first {len(folds):,} were followed")
                break
            like = folds[0].model.fitted if folds else None
            model = self._model(self._side(rows, train, False), train, like)
            model.step.random = None if folds else random.get_state()
            folds.append(Fold(model, *self._side(rows, test, True), pack(test)))
        for fold in folds:
            fold.model.step.seconds = self.step.seconds / len(folds)
            if self.is_cut:
                fold.model.step.obstacle = _CUT
        return folds

    def score(self, folds: list[Fold], scoring: Any, results: Any) -> Score:
        metric, comparisons = estimators.metric_of(self.estimator, scoring), []
        for fold, result in zip(folds, results, strict=not self.is_cut):
            given = fold.model, fold.features, fold.labels
            comparison = estimators.compare_unseen(self.call, *given, scoring, float(result))
            truth = self.label_values[fold.test.unpack()]
            comparison.truth_values = fold.labels.known_rows.labelled(truth)
            comparison.obstacle = None if metric else estimators.UNKNOWN_METRIC
            comparisons.append(comparison)
        overall = float(np.mean(results)) if self.is_cut else None
        return Score(self.call.place, metric, comparisons, "cross-validation", overall=overall)

    def _side(self, rows: Rows, positions: Positions, held_out: bool) -> tuple[Value, Value]:
        place, kept = self.step.place, pack(positions)
        side = rows.take(positions, place)
        side.held_out = held_out
        features, labels = (
            Value(Step(place, "take", actions.take, (whole, kept)), side, whole.columns)
            for whole in (self.features, self.labels)
        )
        return features, labels

    def _model(self, data: tuple[Value, Value], train: Positions, like: Fitted | None) -> Value:
        options = _fit_options(self.call)
        step = Step(self.step.place, "fit", actions.Method("fit"), (self.template, *data))
        step.changes, step.trusted, step.obstacle = True, self.step.trusted, self.step.obstacle
        if options:
            step.obstacle = "fit parameters were passed to the cross-validation"
        model, (features, labels) = Value(step), data
        if like is None:
            groups = np.asarray(options["groups"])[train] if "groups" in options else None
            given = labels.known_rows.labelled(self.label_values[train])
            model.fitted = estimators.fit_of(step, self.estimator, features, labels, given, groups)
        else:
            learned = replace(like.learned, step=step, rows=features.known_rows)
            model.fitted = replace(
                like, learned=learned, features=features, labels=labels, label_values=None, inner=()
            )
        return model


def _fit_options(call: Call) -> dict[str, Any]:
    return dict(call.kwargs.get("params") or call.kwargs.get("fit_params") or {})


@handles("sklearn", "split")
def split(call: Call) -> None:
    if (features := call.table(1, "X")) is None:
        return
    size = features.known_rows.size
    call.tape.splitting = general.joined_rows([v for v in call.tables if v.known_rows.size == size])
    given = call.arg(2, "y"), call.arg(3, "groups")
    labels, groups = (None if each is None else tables.as_array(each) for each in given)
    kept = None if labels is None else call.tape.splitting.labelled(labels)
    call.emit(call.result, None, Columns()).detail = Splitting(call.frozen(0), kept, groups)


def _splitting(frozen: Any, live: Any, labels: Any, groups: Any) -> Splitting | None:
    """How the rows were divided, unless that was by a generator that is now used up."""
    if type(frozen) is Value and isinstance(frozen.detail, Splitting):
        return frozen.detail
    if hasattr(live, "__next__"):
        return None
    is_copy = not isinstance(frozen, Value | actions.Missing | list | tuple)
    return Splitting(frozen if is_copy else live, labels, groups)


def _cross_validated(call: Call) -> tuple[CrossValidation, list[Fold]] | None:
    features, labels = call.table(1, "X"), call.table(2, "y")
    if features is None or labels is None:
        call.gap("this cross-validation has no labels, or data of a kind that is not followed")
        return None
    call.tape.progress += 1
    values = tables.as_array(call.arg(2, "y"))
    groups = call.kwargs.get("groups", _fit_options(call).get("groups"))
    splitting = _splitting(call.frozen(None, "cv"), call.kwargs.get("cv"), values, groups)
    if splitting is None:
        call.gap("the folds came from a generator that was used up unseen")
        return None
    estimators_ = call.frozen(0, "estimator"), call.arg(0, "estimator")
    whole = CrossValidation(call, call.step, *estimators_, features, labels, values)
    random = call.private_random(None)
    folds = whole.folds(splitting, random)
    # A splitter that draws each fold just before its fit takes turns with an unseeded model.
    states: Any = folds[0].model.step.random, random.get_state(), np.random.get_state()
    first, ours, theirs = (state[2] for state in states)
    if first != ours != theirs and not whole.is_cut and call.kwargs.get("n_jobs") in (None, 1):
        call.gap("neither the folds nor the model is seeded, so later folds were drawn anew")
    return whole, folds


@handles("sklearn", "cross_val_score cross_validate")
def cross_validate(call: Call) -> None:
    if (found := _cross_validated(call)) is None:
        return
    whole, folds = found
    scoring = call.kwargs.get("scoring")
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    for name, how in (scoring if isinstance(scoring, dict) else {"score": scoring}).items():
        path = (f"test_{name}",) if call.name == "cross_validate" else ()
        numbers = call.result.get(path[0]) if path else call.result
        if numbers is None:
            call.gap("the scorer gives several numbers that cannot be told apart")
        else:
            scores.report(call, whole.score(folds, how, numbers), numbers, path)


def gather(positions: list[Positions], *parts: Any) -> Any:
    """Each fold's predictions, back in the order of the rows."""
    return np.concatenate(parts)[np.argsort(np.concatenate(positions))]


@handles("sklearn", "cross_val_predict")
def cross_val_predict(call: Call) -> None:
    if (found := _cross_validated(call)) is None:
        return
    whole, folds = found
    method, outputs = actions.Method(call.kwargs.get("method", "predict")), []
    for fold in folds:
        assert fold.model.fitted is not None
        step = Step(call.place, "predict", method, (fold.model, fold.features))
        columns = estimators.predicted(call, step, fold.model.fitted, fold.features, True)
        outputs.append(Value(step, fold.features.rows, columns))
    step = Step(call.place, call.name, gather, ([fold.test for fold in folds], *outputs))
    columns = Columns(common=NONE.union(*(output.marks for output in outputs)))
    rows = general.joined_rows([whole.features, whole.labels])
    call.emit_like(call.result, rows, columns, step=step)


def winner(search: Any) -> Any:
    """A search's best settings, on an estimator that is not yet fitted."""
    from sklearn.base import clone

    return clone(search.estimator).set_params(**clone(search.best_params_, safe=False))


def search_result(call: Call, value: Value, fitted: Fitted, search: Search) -> None:
    """The winner's settings are a statistic. Its score is an evaluation, once that is read."""
    settings = Columns(common=frozenset({search.tuning}) if search.candidates > 1 else NONE)
    if call.name != "best_score_":
        result = call.emit(call.result, None, settings)
        result.fitted = fitted if call.name == "best_estimator_" else None
        return
    bare = Value(value.step, None, value.columns, value.path)  # without its fit, which keeps this
    template = Value(Step(search.tuning.place, "the winner", winner, (bare,)), None, settings)
    search.score = search.score or _best_score(call, template, fitted, search)
    if search.score is None:
        call.gap("the folds of this search could not be worked out")
    else:
        scores.report(call, search.score, call.result)


def _best_score(call: Call, template: Value, fitted: Fitted, search: Search) -> Score | None:
    live, labels = call.args[0], fitted.label_values
    splitting = _splitting(getattr(fitted.estimator, "cv", live.cv), live.cv, labels, search.groups)
    if splitting is None or fitted.labels is None or "Halving" in type(live).__name__:
        return None
    data = fitted.features, fitted.labels, labels
    whole = CrossValidation(call, fitted.learned.step, template, live.estimator, *data)
    folds = whole.folds(splitting, search.random)
    for fold in folds:
        fold.model.step.seconds /= search.candidates
    name, scoring = "score", live.scoring
    if isinstance(live.refit, str) and live.multimetric_:
        name = live.refit
        scoring = scoring[name] if isinstance(scoring, dict) else name
    results = (live.cv_results_[f"split{fold}_test_{name}"] for fold in range(live.n_splits_))
    score = whole.score(folds, scoring, [result[live.best_index_] for result in results])
    score.kind = "search"
    return score
