"""scikit-learn's splits, metrics, cross-validation and searches."""

from __future__ import annotations

import sys
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import actions, anatomy, general, scores, selection, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.events import Comparison, Score, Split
from leaklint.lineage.freezing import thaw
from leaklint.lineage.libraries import estimators
from leaklint.lineage.marks import Columns
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Fitted, Step, Value

if TYPE_CHECKING:
    from leaklint.stats.metrics import Metric

Folds = list[tuple[Positions, Positions]]
# Tables of results, and the one number that stands for each.
_IMPLIED = {
    "confusion_matrix": "accuracy_score",
    "classification_report": "accuracy_score",
    "classification_report_imbalanced": "accuracy_score",
    "precision_recall_fscore_support": "accuracy_score",
    "from_predictions": "accuracy_score",
}
_CURVES = general.words("roc_curve precision_recall_curve det_curve")
_RESULTS = general.words("best_params_ best_estimator_ best_index_ best_score_")


@dataclass(frozen=True)
class Respond:
    """The predictions that a scorer would ask a model for."""

    scoring: Any

    def __call__(self, model: Any, features: Any) -> Any:
        from sklearn.metrics import check_scoring

        from leaklint.stats.metrics import responses

        return responses(check_scoring(model, self.scoring), model, features)


@dataclass(frozen=True, eq=False)
class Splitting:
    """The detail of the generator that `splitter.split(...)` returns."""

    splitter: Any
    labels: Any
    groups: Any


def metric_of(estimator: Any, scoring: Any) -> tuple[Metric | None, Respond]:
    if "sklearn.base" not in sys.modules:
        return None, Respond(scoring)
    from sklearn.metrics import check_scoring

    from leaklint.stats.metrics import Metric

    known = not callable(scoring) or hasattr(scoring, "_score_func")
    return Metric.of_scorer(check_scoring(estimator, scoring)) if known else None, Respond(scoring)


@handles("sklearn", ANY)
@handles("imblearn", ANY)
def anything(call: Call) -> None:
    receiver = call.value(0)
    if call.name in _RESULTS and receiver and receiver.fitted and "search" in receiver.fitted.cache:
        _search_result(call, receiver, receiver.fitted)
    elif (
        ".metrics" in (getattr(call.function, "__module__", None) or "")
        and len(call.args) + len(call.kwargs) > 1
    ):
        _metric(call)
    elif call.name.startswith("make_") and isinstance(call.result, tuple):
        for array in call.result:
            call.tape.generated[id(array)] = array
    else:
        estimators.follow_estimator(call)


def _metric(call: Call) -> None:
    from leaklint.stats.metrics import Metric

    names = [name for name in call.kwargs if name.startswith(("y_", "y1", "y2", "probas_"))]
    names.sort(key=lambda name: name not in ("y_true", "y1"))
    slots = [(position, "") for position in range(min(len(call.args), 2))] + [
        (None, n) for n in names
    ]
    scalar = isinstance(call.result, float | np.floating)
    if len(slots) != 2 or not (scalar or call.name in _IMPLIED) or call.name == "auc":
        return general.learn(call) if call.name in _CURVES and call.tables else general.follow(call)
    first, second = (call.table(*slot) for slot in slots)
    values = call.arg(*slots[0]), call.arg(*slots[1])
    if not (
        first and second and first.rows and second.rows and first.rows.size == second.rows.size
    ):
        return None
    if not scalar:
        labelled = (
            all(tables.as_array(v).ndim == 1 for v in values)
            and "Roc" not in repr(call.function)
            and "Recall" not in repr(call.function)
            and "Display" not in repr(call.function).replace("ConfusionMatrixDisplay", "")
        )
        return (
            scores.report_pair(
                call, Metric.named(_IMPLIED[call.name]), (first, second), values, None
            )
            if labelled
            else None
        )
    options = {k: deepcopy(v) for k, v in call.kwargs.items() if k not in names}
    before = len(call.tape.events)
    scores.report_pair(
        call, Metric.of(call.function, **options), (first, second), values, float(call.result)
    )
    if len(call.tape.events) == before and "cluster" not in call.function.__module__:
        general.carry(call)
    elif len(call.tape.events) == before:
        general.learn(call)
    elif (
        isinstance(score := call.tape.events[-1], Score)
        and score.comparisons[0].truth is second
        and score.metric
    ):
        score.metric = (
            Metric.of(Swapped(call.function), **options)
            if call.name
            not in (
                "accuracy_score",
                "mean_squared_error",
                "mean_absolute_error",
                "root_mean_squared_error",
            )
            else score.metric
        )
    return None


class Swapped:
    """A metric that the user gave the predictions first."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.__name__ = function.__name__

    def __call__(self, truth: Any, predicted: Any, **options: Any) -> Any:
        return self.function(predicted, truth, **options)


@handles("sklearn", "train_test_split shuffle resample")
def divide(call: Call) -> None:
    given = [call.table(position) for position in range(len(call.args))]
    lined = [value for value in given if value is not None]
    if not lined or len(lined) != len(given):
        return
    rows = general.joined_rows(lined)
    splits = call.name == "train_test_split"
    results = call.result if splits or len(given) > 1 else [call.result]
    sides = 1 + splits
    picks = _picks(call, lined, results, sides)
    whole = Value(call.step, rows)
    parts = [selection.chosen_rows(call, whole, positions) for positions in picks]
    if splits:
        parts[0].held_out, parts[1].held_out = False, True
        call.tape.events.append(Split(call.place, *parts))
    for place, result in enumerate(results):
        selection.pin(
            call, lined[place // sides], result, parts[place % sides], picks[place % sides]
        )


def _picks(call: Call, given: list[Value], results: list[Any], sides: int) -> list[Positions]:
    """The positions on each side: from an index, or by dividing row numbers in the same way."""
    for place, value in enumerate(given):
        if value.index is not None and value.index.is_unique:
            return [value.index.get_indexer(results[place * sides + s].index) for s in range(sides)]
    assert given[0].rows is not None
    options = call.kwargs | {
        "random_state": call.private_random(
            deepcopy(call.frozen(None, "random_state"))
            if call.value(None, "random_state") is None
            else call.kwargs["random_state"]
        )
    }
    found = call.function(np.arange(given[0].rows.size), **options)
    return found if sides == 2 else [found]


@handles("sklearn", "split")
def split(call: Call) -> None:
    features = call.table(1, "X")
    if features is None:
        return
    labels, groups = call.arg(2, "y"), call.arg(3, "groups")
    sides = [
        v for v in call.tables if v.rows and features.rows and v.rows.size == features.rows.size
    ]
    call.tape.splitting = general.joined_rows(sides)
    arrays = (None if given is None else np.array(given) for given in (labels, groups))
    call.emit(call.result, None, Columns()).detail = Splitting(call.frozen(0), *arrays)


def folds_of(
    call: Call, cv: Any, estimator: Any, size: int, labels: Any, groups: Any
) -> tuple[Folds, Any]:
    """The folds that a call used, and the global random state at its first fit."""
    if type(cv) is Value and isinstance(cv.detail, Splitting):
        cv, labels, groups = cv.detail.splitter, cv.detail.labels, cv.detail.groups
    elif isinstance(cv, Value | actions.Missing):
        return [], None
    cv = thaw(cv, lambda value: value.step.recorded.data) if isinstance(cv, list | tuple) else cv
    random = call.private_random(None)
    folds, state = [], None
    for train, test in anatomy.make_folds(cv, estimator, size, labels, groups, random):
        folds.append((np.arange(size)[train], np.arange(size)[test]))
        state = state or random.get_state()
    drew_between = random.get_state()[2] != state[2] if state else False
    if (
        drew_between
        and call.name.startswith("cross")
        and random.get_state()[2] != np.random.get_state()[2]
        and call.kwargs.get("n_jobs") in (None, 1)
    ):
        call.tape.gap(
            call.place,
            "neither the folds nor the model is seeded, so folds after the first were drawn anew",
        )
    return folds, state


def fold_models(
    call: Call,
    template: Any,
    estimator: Any,
    data: tuple[Value, Value],
    label_values: Any,
    folds: Folds,
    random: Any = None,
) -> list[tuple[Value, Value, Value]]:
    """For each fold: the fitted model, and the held-out features and labels."""
    rows = general.joined_rows(data)
    options = call.kwargs.get("params") or call.kwargs.get("fit_params") or {}
    made, first = [], None
    for train, test in folds:
        sides = []
        for positions, held_out in ((train, False), (test, True)):
            side = rows.take(positions, call.place)
            side.held_out = held_out
            sides += [
                Value(Step(call.place, "take", actions.take, (v, positions)), side, v.columns)
                for v in data
            ]
        step = Step(call.place, "fit", actions.Method("fit"), (template, *sides[:2]))
        step.changes, step.trusted, step.seconds = (
            True,
            call.step.trusted,
            call.step.seconds / len(folds),
        )
        step.obstacle = (
            "fit parameters were passed to the cross-validation" if options else call.step.obstacle
        )
        model = Value(step)
        if first is None:
            step.random = random
            groups = options.get("groups")
            first = model.fitted = estimators.fit_of(
                step,
                estimator,
                *sides[:2],
                label_values[train],
                None if groups is None else np.asarray(groups)[train],
            )
        else:
            learned = replace(first.learned, step=step, rows=sides[0].rows)  # type: ignore[arg-type]
            model.fitted = replace(
                first,
                learned=learned,
                features=sides[0],
                labels=sides[1],
                label_values=None,
                inner=(),
                cache={},
            )
        made.append((model, sides[2], sides[3]))
    return made


def _cross_validated(call: Call) -> tuple[list[tuple[Value, Value, Value]], Folds, Any]:
    estimator = call.arg(0, "estimator")
    features, labels = call.table(1, "X"), call.table(2, "y")
    if features is None or labels is None or features.rows is None:
        call.tape.gap(
            call.place,
            "this cross-validation has no labels, or data of a kind that is not followed",
        )
        return [], [], None
    call.tape.progress += 1
    label_values = tables.as_array(call.arg(2, "y")).copy()
    groups = call.kwargs.get("groups", (call.kwargs.get("params") or {}).get("groups"))
    folds, random = folds_of(
        call, call.frozen(None, "cv"), estimator, features.rows.size, label_values, groups
    )
    if not folds:
        call.tape.gap(call.place, "the folds came from a generator that was used up unseen")
    models = fold_models(
        call,
        call.frozen(0, "estimator"),
        estimator,
        (features, labels),
        label_values,
        folds,
        random,
    )
    return models, folds, label_values


def _scored_folds(
    call: Call,
    models: list[tuple[Value, Value, Value]],
    folds: Folds,
    labels: Any,
    estimator: Any,
    scoring: Any,
    results: Any,
) -> Score:
    metric, respond = metric_of(estimator, scoring)
    comparisons: list[Comparison] = []
    for model, (_, test), result in zip(models, folds, results, strict=True):
        comparisons.append(estimators.compare_unseen(call, *model, respond, float(result)))
        comparisons[-1].truth_values = labels[test]
        if metric is None:
            comparisons[-1].obstacle = "the scorer is not one that leaklint can repeat"
    return Score(call.place, metric, comparisons, "cross-validation")


@handles("sklearn", "cross_val_score cross_validate")
def cross_validate(call: Call) -> None:
    models, folds, labels = _cross_validated(call)
    if not folds:
        return None
    scoring, result = call.kwargs.get("scoring"), call.result
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    for name, how in (scoring if isinstance(scoring, dict) else {"score": scoring}).items():
        path = (f"test_{name}",) if call.name == "cross_validate" else ()
        if path and path[0] not in result:
            return call.tape.gap(
                call.place, "the scorer gives several numbers that cannot be told apart"
            )
        numbers = result[path[0]] if path else result
        score = _scored_folds(call, models, folds, labels, call.arg(0, "estimator"), how, numbers)
        scores.report(call, score, numbers, path)
    return None


def gather(positions: list[Positions], *parts: Any) -> Any:
    """Each fold's predictions, back in the order of the rows."""
    return np.concatenate(parts)[np.argsort(np.concatenate(positions))]


@handles("sklearn", "cross_val_predict")
def cross_val_predict(call: Call) -> None:
    models, folds, _ = _cross_validated(call)
    if not folds:
        return
    outputs = []
    for model, features, _labels in models:
        assert model.fitted is not None
        step = Step(
            call.place,
            "predict",
            actions.Method(call.kwargs.get("method", "predict")),
            (model, features),
        )
        outputs.append(
            Value(
                step,
                features.rows,
                estimators.predicted(call, step, model.fitted, features, cross_validated=True),
            )
        )
    step = Step(call.place, call.name, gather, ([test for _, test in folds], *outputs))
    marks = frozenset().union(*(output.marks for output in outputs))
    call.emit_like(
        call.result, general.joined_rows(call.tables[:2]), Columns(common=marks), step=step
    )


def note_search(call: Call, fitted: Fitted) -> None:
    """Keep what is needed to judge a search's best score, in case that is read."""
    fitted.cache["groups"] = (
        None if "groups" not in call.kwargs else np.array(call.kwargs["groups"])
    )
    fitted.cache["tuning"] = replace(
        fitted.learned, kind="search", name=type(call.args[0]).__name__
    )
    fitted.cache["random"] = call.random
    fitted.cache["search"] = len(getattr(call.args[0], "cv_results_", {}).get("params", ()))


def winner(search: Any) -> Any:
    """A search's best settings, on an estimator that is not yet fitted."""
    from sklearn.base import clone

    return clone(search.estimator).set_params(**clone(search.best_params_, safe=False))


def _search_result(call: Call, value: Value, fitted: Fitted) -> None:
    search, tuning = call.args[0], frozenset({fitted.cache["tuning"]})
    if fitted.cache["search"] < 2:
        tuning = frozenset()
    if call.name != "best_score_":
        result = call.emit(call.result, None, Columns(common=tuning))
        result.fitted = fitted if call.name == "best_estimator_" else None
        return None
    if "score" not in fitted.cache and fitted.labels is not None:
        place = fitted.learned.place
        template = Value(Step(place, "the winner", winner, (value,)), None, Columns(common=tuning))
        as_fit = Call(call.tape, call.library, None, fitted.learned.step, call.freezer)
        as_fit.random = fitted.cache["random"]
        unfit = fitted.estimator if not isinstance(fitted.estimator, Value) else search
        folds, _ = folds_of(
            as_fit,
            unfit.cv if not hasattr(search.cv, "__next__") else actions.Missing("generator"),
            search.estimator,
            fitted.learned.rows.size,
            fitted.label_values,
            fitted.cache["groups"],
        )
        name = search.refit if isinstance(search.refit, str) else "score"
        keys = [f"split{fold}_test_{name}" for fold in range(len(folds))]
        if not folds or "Halving" in type(search).__name__:
            return call.tape.gap(place, "the folds of this search could not be worked out")
        models = fold_models(
            as_fit,
            template,
            search.estimator,
            (fitted.features, fitted.labels),
            fitted.label_values,
            folds,
        )
        for model, *_ in models:
            model.step.seconds /= fitted.cache["search"]
        scoring = (
            search.scoring[name]
            if isinstance(search.scoring, dict)
            else name
            if name != "score"
            else search.scoring
        )
        results = [search.cv_results_[key][search.best_index_] for key in keys]
        score = _scored_folds(
            as_fit, models, folds, fitted.label_values, search.estimator, scoring, results
        )
        score.kind, score.place = "search", call.place
        fitted.cache["score"] = score
    if "score" in fitted.cache:
        scores.report(call, fitted.cache["score"], call.result)
    return None
