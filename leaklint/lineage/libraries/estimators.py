"""Anything with `fit`, and with `predict`, `transform` or `fit_resample`."""

from __future__ import annotations

import sys
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import actions, anatomy, general, scores, tables, transformers
from leaklint.lineage.call import ANY, HANDLERS, Call, handles
from leaklint.lineage.events import Comparison, Score
from leaklint.lineage.folds import inner_folds
from leaklint.lineage.freezing import is_estimator, parts_of
from leaklint.lineage.marks import (
    NONE,
    Columns,
    Learned,
    Marks,
    Predicted,
    entered,
    lifted,
    only,
)
from leaklint.lineage.mends import Stitch
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Fitted, Search, Step, Value, values_in
from leaklint.records import comparable

if TYPE_CHECKING:
    from leaklint.stats.metrics import Metric

UNKNOWN_METRIC = "the metric behind this score is not one that leaklint can repeat"
_PARTS = ("named_steps", "steps", "named_transformers_", "estimators_")
_NAMES = ("get_feature_names_out", "feature_names_in_", "categories_")
_VALIDATION = (
    "eval_set",
    "validation_data",
    "X_val",
    "y_val",
    "eval_X",
    "eval_y",
    "evals",
    "valid_sets",
)


@comparable
class AndSelf:
    """A method such as `fit_transform`, of which the estimator is a result too."""

    name: str

    def __call__(self, estimator: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        estimator = deepcopy(estimator)
        return estimator, getattr(estimator, self.name)(*args, **kwargs)


def otherwise(call: Call) -> None:
    """For a method that only shares a name with the estimators' own."""
    HANDLERS.get((call.library, ANY), general.follow)(call)


def data_of(call: Call) -> tuple[Value | None, Value | None]:
    """The features and the labels that a method was given."""
    features, labels = call.table(1, "X") or call.table(None, "x"), call.table(2, "y")
    aligned = features and labels and features.known_rows.size == labels.known_rows.size
    return features, labels if aligned else None


def fit_of(
    step: Step,
    estimator: Any,
    features: Value,
    labels: Value | None,
    label_values: Any,
    groups: Any = None,
) -> Fitted:
    """What a step that fits this estimator on these tables learns."""
    rows = general.joined_rows([features, *([labels] if labels else [])])
    used = anatomy.columns_read(estimator, features.columns)
    reads = used.origins | (labels.columns.origins if labels else NONE)
    looked = (
        bool(scores.predictions_in(features))
        and labels is not None
        and features.rows is not None
        and features.rows.held_out
    )
    learned = Learned(
        step, anatomy.name_of(estimator), rows, reads, step.place, "choice" if looked else "model"
    )
    settings = step.args[0].marks if step.args and type(step.args[0]) is Value else NONE
    fitted = Fitted(
        learned, features, labels, step.args[0] if step.args else None, label_values, used, settings
    )
    fitted.searches = any(map(anatomy.is_search, parts_of(estimator)))
    fitted.parts = anatomy.learning_steps(estimator)
    fitted.inner = inner_folds(estimator, rows.size, label_values, groups)
    return fitted


@handles(ANY, "fit partial_fit fit_transform fit_predict")
def fit(call: Call) -> None:
    if not _is_method(call):
        return otherwise(call)
    estimator, step = call.args[0], call.step
    if call.traced and not hasattr(type(estimator), "predict"):
        return None  # the user's own transformer: what it learns was seen from inside
    features, labels = data_of(call)
    if features is None:
        call.tape.registry.forget(estimator)
        return None if call.args[1:] or call.kwargs else otherwise(call)
    call.tape.progress += call.name != "partial_fit"
    fitted, receiver = _fitted(call, features, labels), call.value(0)
    settings = Columns(common=receiver.marks if receiver else NONE)
    if call.name in ("fit_transform", "fit_predict"):
        step.action, step.mend = AndSelf(call.name), Stitch()
        value = call.emit(estimator, None, settings, (0,))
        if tables.kind_of(call.result):
            transformers.record(call, fitted, features, (1,))
    else:
        # Some libraries' `fit` gives a new object that predicts, and leaves the estimator alone.
        step.changes = call.result is estimator or not hasattr(type(call.result), "predict")
        value = call.emit(estimator if step.changes else call.result, None, settings)
    value.fitted = fitted
    return _refit_parts(call, estimator, value)


def _is_method(call: Call) -> bool:
    return call.function is None and is_estimator(call.args[0])


def _fitted(call: Call, features: Value, labels: Value | None) -> Fitted:
    estimator, earlier = call.args[0], call.tape.registry.get(call.args[0])
    is_search = anatomy.is_search(estimator)
    label_values = labels and labels.known_rows.labelled(tables.as_array(call.arg(2, "y")))
    groups = None if call.kwargs.get("groups") is None else np.array(call.kwargs["groups"])
    fitted = fit_of(call.step, estimator, features, labels, label_values, groups)
    if call.name == "partial_fit" and earlier and earlier.fitted:
        _add_batch(fitted, earlier.fitted)
    fitted.extra |= early_stopping(call, estimator, fitted)
    if is_search:
        tuning = replace(fitted.learned, kind="search", name=type(estimator).__name__)
        candidates = len(getattr(estimator, "cv_results_", {}).get("params", ()))
        fitted.search = Search(tuning, candidates, groups, call.private_random(None))
    return _calibrated(call, estimator, fitted)


def _add_batch(fitted: Fitted, earlier: Fitted) -> None:
    old, new = earlier.learned.rows, fitted.learned.rows
    unseen = ~new.among(old)
    fitted.learned = replace(
        fitted.learned, rows=Rows.stack([old, new.where(unseen)]) if unseen.any() else old
    )
    fitted.extra |= earlier.statistics


def early_stopping(call: Call, estimator: Any, fitted: Fitted) -> Marks:
    """The number of rounds is learned from the validation rows, if they can stop the fit."""
    watched = [v for name in _VALIDATION for v in values_in(call.step.kwargs.get(name)) if v.rows]
    if not watched:
        return NONE
    settings = getattr(estimator, "__dict__", {}) | call.kwargs
    callbacks = " ".join(type(callback).__name__ for callback in settings.get("callbacks") or ())
    stops = any(value for name, value in settings.items() if name.startswith("early_stopping"))
    if not stops and "EarlyStopping" not in callbacks:
        return NONE
    last = watched[-1].rows
    assert last is not None
    rows = general.joined_rows(
        [value for value in watched if value.rows and value.rows.size == last.size][-2:]
    )
    return frozenset(
        {Learned(call.step, "early stopping", rows, fitted.learned.reads, call.place, "choice")}
    )


def _calibrated(call: Call, estimator: Any, fitted: Fitted) -> Fitted:
    """Fitting around a model that is already fitted only calibrates it, or sets its threshold."""
    settings = getattr(estimator, "__dict__", {})
    inner, cv = settings.get("estimator"), settings.get("cv")
    if inner is not None and type(inner).__name__ == "FrozenEstimator":
        inner = inner.estimator
    elif not isinstance(cv, str):  # "prefit"
        return fitted
    value = call.tape.registry.get(inner)
    if value is None or value.fitted is None:
        return fitted
    return replace(
        value.fitted, extra=value.fitted.extra | {replace(fitted.learned, kind="choice")}
    )


def _refit_parts(call: Call, estimator: Any, value: Value) -> None:
    """A pipeline fits its steps in place, so the variables that hold them change too."""
    if "Pipeline" in anatomy.lineage_of(estimator):
        for position, (_, part) in enumerate(estimator.steps):
            if is_estimator(part):
                step = Step(call.place, "getitem", actions.GetItem(), (value, position))
                call.emit(part, None, Columns(), step=step).fitted = value.fitted


@handles(ANY, "transform inverse_transform")
def transform(call: Call) -> None:
    if not _is_method(call):
        otherwise(call)
    elif not call.traced and tables.kind_of(call.result) and (features := call.table(1, "X")):
        receiver, estimator = call.value(0), call.args[0]
        if call.name == "transform" and receiver and receiver.fitted:
            transformers.record(call, receiver.fitted, features)
        elif tables.shape_of(call.result)[0] == features.known_rows.size:
            call.emit_like(call.result, features.known_rows, features.columns)
            if call.name == "transform" and anatomy.learns(estimator):
                call.gap(f"the rows that {type(estimator).__name__} was fitted on were not seen")


def predicted(
    call: Call, step: Step, fitted: Fitted, features: Value, cross_validated: bool = False
) -> Columns:
    if fitted.learned.kind == "choice":  # a calibration: the model is still the one before it
        return Columns(common=features.marks | entered([fitted.learned], step))
    mark = Predicted(fitted, step, features, cross_validated)
    recent = (m for m in call.tape.predictions[-3:] if not m.step.place.is_replaced(call.place.run))
    call.tape.predictions = [*recent, mark]
    return Columns(common=frozenset({mark}))


@handles(ANY, "predict predict_proba predict_log_proba decision_function inplace_predict")
def predict(call: Call) -> None:
    if call.function is not None:
        return otherwise(call)
    inside = call.tape.registry.get(call.result) if call.traced else None
    if (inside and scores.predictions_in(inside)) or not tables.kind_of(call.result):
        return None
    receiver, features = call.value(0), call.table(1, "X") or next(iter(call.tables), None)
    if features and tables.shape_of(call.result)[0] == features.known_rows.size:
        fitted = receiver.fitted if receiver else None
        columns = predicted(call, call.step, fitted, features) if fitted else Columns()
        call.emit_like(call.result, features.known_rows, columns)
    return None


@handles(ANY, "score evaluate")
def score(call: Call) -> None:
    if not _is_method(call):
        return otherwise(call)
    receiver, estimator, (features, labels) = call.value(0), call.args[0], data_of(call)
    if features is None or labels is None or not isinstance(call.result, float | np.floating):
        return None
    if any(isinstance(event, Score) for event in call.tape.events[call.events_before :]):
        return None  # the user's own method, whose metric was seen from inside
    if receiver is None or receiver.fitted is None:
        return call.gap(f"the fit of this {type(estimator).__name__} was not seen")
    metric = metric_of(estimator, None)
    comparison = compare_unseen(call, receiver, features, labels, None, float(call.result))
    comparison.truth_values = labels.known_rows.labelled(tables.as_array(call.arg(2, "y")))
    comparison.predicted.step.seconds = call.step.seconds
    if metric is None or len(call.args) + len(call.kwargs) > 3:
        comparison.obstacle = UNKNOWN_METRIC
    return scores.report(call, Score(call.place, metric, [comparison]), call.result)


def metric_of(estimator: Any, scoring: Any) -> Metric | None:
    """The metric behind a scorer, or behind the estimator's own `score`, if it is a known one."""
    is_own = callable(scoring) and not hasattr(scoring, "_score_func")
    if is_own or "sklearn.base" not in sys.modules:
        return None
    from sklearn.metrics import check_scoring

    from leaklint.stats.metrics import Metric

    return Metric.of_scorer(check_scoring(estimator, scoring))


@comparable
class Respond:
    """The predictions that a scorer would ask a model for."""

    scoring: Any

    def __call__(self, model: Any, features: Any) -> Any:
        from sklearn.metrics import check_scoring

        from leaklint.stats.metrics import responses

        return responses(check_scoring(model, self.scoring), model, features)


def compare_unseen(
    call: Call, model: Value, features: Value, labels: Value, scoring: Any, reported: float
) -> Comparison:
    """A score whose predictions the library kept to itself. A replay can make them again."""
    assert model.fitted is not None
    step = Step(call.place, "predict", Respond(scoring), (model, features))
    step.trusted = call.step.trusted
    output = Value(step, features.rows, predicted(call, step, model.fitted, features))
    rows = features.known_rows.beside(labels.known_rows)
    return Comparison(labels, output, scores.predictions_in(output), rows, reported)


def follow_estimator(call: Call) -> None:
    """Building an estimator, or asking a fitted one for something."""
    receiver = call.value(0)
    fitted = receiver.fitted if receiver else None
    if call.result is None or call.traced:
        return
    if is_estimator(call.result):
        _built(call, fitted if call.function is None and call.name != "set_params" else None)
    elif fitted and call.name in _PARTS:
        call.emit(call.result, None, Columns()).fitted = fitted
    elif not (fitted and call.name in _NAMES) or _selects(call.args[0]):
        general.follow(call)


def _built(call: Call, whole: Fitted | None) -> None:
    """A new estimator keeps the statistics that set its parameters, and a part its whole's fit."""
    settings = frozenset(only(NONE.union(*(lifted(v.marks) for v in call.inputs)), Learned))
    if whole or settings:
        call.emit(call.result, None, Columns(common=settings)).fitted = whole
    elif call.step.changes:
        call.tape.registry.forget(call.result)


def _selects(estimator: Any) -> bool:
    """Whether the names that it gives out say which columns it picked."""
    return any("SelectorMixin" in anatomy.lineage_of(part) for part in parts_of(estimator))


for _library in ("category_encoders", "xgboost", "lightgbm", "catboost"):
    handles(_library, ANY)(follow_estimator)
