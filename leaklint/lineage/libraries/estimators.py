"""Anything with `fit`, and with `predict`, `transform` or `fit_resample`."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from leaklint.lineage import actions, anatomy, general, scores, selection, tables
from leaklint.lineage.call import ANY, HANDLERS, Call, handles
from leaklint.lineage.events import Comparison, Score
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
    origins,
)
from leaklint.lineage.mends import Stitch
from leaklint.lineage.rows import Origin, Resampling, Rows
from leaklint.lineage.values import Fitted, Step, Value, values_in

_VALIDATION = ("eval_set", "validation_data", "X_val", "y_val", "evals", "valid_sets")


@dataclass(frozen=True)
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
    features = call.table(1, "X") or call.table(None, "x")
    labels = call.table(2, "y")
    aligned = (
        features
        and labels
        and features.rows
        and labels.rows
        and features.rows.size == labels.rows.size
    )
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
    reads = origins(used.marks | (labels.marks if labels else NONE))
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
    fitted.inner = anatomy.inner_folds(estimator, rows.size, label_values, groups)
    return fitted


@handles(ANY, "fit partial_fit fit_transform fit_predict")
def fit(call: Call) -> None:
    if call.function is not None or not is_estimator(estimator := call.args[0]):
        return otherwise(call)
    if call.traced and not hasattr(type(estimator), "predict"):
        return None  # the user's own transformer: what it learns was seen from inside
    features, labels = data_of(call)
    if features is None:
        return (
            call.tape.registry.forget(estimator)
            if call.args[1:] or call.kwargs
            else otherwise(call)
        )
    step, earlier = call.step, call.tape.registry.get(estimator)
    call.tape.progress += call.name != "partial_fit"
    label_values = labels and tables.as_array(call.arg(2, "y")).copy()
    groups = call.kwargs.get("groups")
    fitted = fit_of(
        step,
        estimator,
        features,
        labels,
        label_values,
        None if groups is None else np.array(groups),
    )
    if call.name == "partial_fit" and earlier and earlier.fitted:
        _add_batch(fitted, earlier.fitted)
    fitted.extra |= early_stopping(call, estimator, fitted)
    fitted = _calibrated(call, estimator, fitted)
    returns = call.name in ("fit_transform", "fit_predict")
    step.action, step.changes = (
        (AndSelf(call.name), False) if returns else (step.action, not _returns_results(call))
    )
    model = call.result if _returns_results(call) else estimator
    value = call.emit(model, None, Columns(common=fitted.extra & _settings(call)), (0,) * returns)
    value.fitted = fitted
    if anatomy.is_search(estimator):
        from leaklint.lineage.libraries import sklearn

        sklearn.note_search(call, fitted)
    _refit_parts(call, estimator, value)
    if returns and tables.kind_of(call.result):
        step.mend = Stitch()
        _transformed(call, estimator, fitted, features, (1,))
    return None


def _settings(call: Call) -> Marks:
    receiver = call.value(0)
    return receiver.marks if receiver else NONE


def _returns_results(call: Call) -> bool:
    """Some libraries' `fit` gives a new object that predicts, and leaves the estimator as it is."""
    result = call.result
    return call.name == "fit" and result is not call.args[0] and hasattr(type(result), "predict")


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
    inner = settings.get("estimator")
    frozen = type(inner).__name__ == "FrozenEstimator"
    if not frozen and not (isinstance(settings.get("cv"), str) and settings["cv"] == "prefit"):
        return fitted
    value = call.tape.registry.get(inner.estimator if frozen else inner)  # type: ignore[union-attr]
    if value is None or value.fitted is None:
        return fitted
    choice = replace(fitted.learned, kind="choice")
    return replace(value.fitted, extra=value.fitted.extra | {choice}, cache={})


def _refit_parts(call: Call, estimator: Any, value: Value) -> None:
    """A pipeline fits its steps in place, so the variables that hold them change too."""
    if "Pipeline" in anatomy.lineage_of(estimator):
        for position, (_, part) in enumerate(estimator.steps):
            if is_estimator(part):
                step = Step(call.place, "getitem", actions.GetItem(), (value, position))
                call.emit(part, None, Columns(), step=step).fitted = value.fitted


@handles(ANY, "transform inverse_transform")
def transform(call: Call) -> None:
    if call.function is not None or not is_estimator(estimator := call.args[0]):
        return otherwise(call)
    if call.traced or (features := call.table(1, "X")) is None or not tables.kind_of(call.result):
        return None
    receiver = call.value(0)
    if call.name == "inverse_transform" or receiver is None or receiver.fitted is None:
        assert features.rows is not None
        if tables.shape_of(call.result)[0] == features.rows.size:
            call.emit_like(call.result, features.rows, features.columns)
        if call.name == "transform" and anatomy.learns(estimator):
            call.tape.gap(
                call.place, f"the rows that {type(estimator).__name__} was fitted on were not seen"
            )
        return None
    return _transformed(call, estimator, receiver.fitted, features, ())


def _transformed(
    call: Call, estimator: Any, fitted: Fitted, features: Value, path: tuple[int, ...]
) -> None:
    assert features.rows is not None
    if tables.shape_of(call.result)[0] != features.rows.size:
        return selection.lose(call)
    origin = fitted.learned

    def learn(name: str, reads: frozenset[Origin], supervised: bool) -> Marks:
        if supervised and fitted.labels is not None:
            reads |= origins(fitted.labels.marks)
        kind = "choice" if origin.kind == "choice" else "statistic"
        key = (name, reads)
        mark = fitted.cache.setdefault(
            key, Learned(origin.step, name, origin.rows, reads, origin.place, kind)
        )  # type: ignore[arg-type]
        upstream = (
            fitted.extra
            if fitted.features is features
            else fitted.extra | _other_statistics(fitted, features)
        )
        return entered({mark} | upstream, call.step)

    @cache
    def gaps() -> Any:
        given = call.arg(1, "X")
        return (
            None
            if tables.kind_of(given) == "sparse" or _other_gap(estimator)
            else tables.as_frame(given).isna().any().tolist()
        )

    columns = anatomy.through(estimator, features.columns, learn, gaps)
    width = tables.shape_of(call.result)[1]
    shaped = Columns(columns.own, None, columns.common, columns.chosen).shaped(
        width, tables.labels_of(call.result)
    )
    rows = features.rows.beside(origin.rows) if fitted.features is features else features.rows
    call.emit(call.result, rows, shaped, path)
    return None


def _other_statistics(fitted: Fitted, features: Value) -> Marks:
    """Statistics that shaped what the transformer was fitted on, on all its columns alike."""
    return lifted(fitted.features.columns.common) - lifted(features.marks)


def _other_gap(estimator: Any) -> bool:
    """Whether an imputer takes some other value than NaN for missing."""
    markers = (getattr(part, "missing_values", np.nan) for part in parts_of(estimator))
    return any(not (isinstance(marker, float) and np.isnan(marker)) for marker in markers)


def predicted(call: Call, step: Step, fitted: Fitted, features: Value, **how: Any) -> Columns:
    if fitted.learned.kind == "choice":  # a calibration: the model is still the one before it
        return Columns(common=features.marks | entered([fitted.learned], step))
    mark = Predicted(fitted, step, features, **how)
    call.tape.predictions = [*call.tape.predictions[-3:], mark]
    return Columns(common=frozenset({mark}))


@handles(ANY, "predict predict_proba predict_log_proba decision_function inplace_predict")
def predict(call: Call) -> None:
    if call.function is not None:
        return otherwise(call)
    inside = call.tape.registry.get(call.result) if call.traced else None
    receiver, features = call.value(0), call.table(1, "X") or next(iter(call.tables), None)
    if (inside and scores.predictions_in(inside)) or features is None or features.rows is None:
        return None
    if not tables.kind_of(call.result) or tables.shape_of(call.result)[0] != features.rows.size:
        return None
    columns = (
        predicted(call, call.step, receiver.fitted, features)
        if receiver and receiver.fitted
        else Columns()
    )
    call.emit_like(call.result, features.rows, columns)
    return None


@handles(ANY, "score evaluate")
def score(call: Call) -> None:
    if call.function is not None or not is_estimator(estimator := call.args[0]):
        return otherwise(call)
    receiver = call.value(0)
    features, labels = data_of(call)
    if features is None or labels is None or not isinstance(call.result, float | np.floating):
        return None
    if any(isinstance(event, Score) for event in call.tape.events[call.events_before :]):
        return None  # the user's own method, whose metric was seen from inside
    if receiver is None or receiver.fitted is None:
        return call.tape.gap(call.place, f"the fit of this {type(estimator).__name__} was not seen")
    from leaklint.lineage.libraries import sklearn

    metric, scorer = sklearn.metric_of(
        receiver.fitted.estimator
        if not isinstance(receiver.fitted.estimator, Value | actions.Missing)
        and type(receiver.fitted.estimator) is type(estimator)
        else estimator,
        None,
    )
    comparison = compare_unseen(call, receiver, features, labels, scorer, float(call.result))
    comparison.truth_values = tables.as_array(call.arg(2, "y")).copy()
    if metric is None or len(call.args) + len(call.kwargs) > 3:
        comparison.obstacle = "the metric behind this score is not one that leaklint can repeat"
    scores.report(call, Score(call.place, metric, [comparison]), call.result)
    return None


def compare_unseen(
    call: Call, model: Value, features: Value, labels: Value, scorer: Any, reported: float
) -> Comparison:
    """A score whose predictions the library kept to itself. A replay can make them again."""
    assert model.fitted is not None and features.rows is not None and labels.rows is not None
    step = Step(call.place, "predict", scorer, (model, features))
    step.trusted, step.seconds = (
        call.step.trusted,
        call.step.seconds if call.name == "score" else 0.0,
    )
    rows = features.rows.beside(labels.rows)
    output = Value(step, features.rows, predicted(call, step, model.fitted, features))
    return Comparison(labels, output, scores.predictions_in(output), rows, reported)


@handles(ANY, "fit_resample")
def resample(call: Call) -> None:
    """Copies keep their rows. An invented row stands at the nearest real one of its class."""
    features, labels = data_of(call)
    if features is None or labels is None or features.rows is None:
        return
    sampler, (new, new_labels) = call.args[0], call.result[:2]
    rows = general.joined_rows([features, labels])
    size = tables.shape_of(new)[0]
    positions = getattr(sampler, "sample_indices_", None)
    invented = np.zeros(size, bool)
    if positions is None or len(positions) != size:
        positions, invented = _parents(call.arg(1, "X"), call.arg(2, "y"), new, new_labels)
    made = rows.take(np.asarray(positions), call.place)
    made.synthetic = made.invented() | invented
    made.resamplings += (
        Resampling(
            call.step,
            type(sampler).__name__,
            rows.size,
            size,
            size < rows.size,
            None,
            call.frozen(0),
        ),
    )
    call.emit_like(new, made, features.columns, path=(0,))
    call.emit_like(new_labels, made, labels.columns, path=(1,))
    return


def _parents(old: Any, old_labels: Any, new: Any, new_labels: Any) -> tuple[Any, Any]:
    from scipy.spatial import KDTree

    before, after = (
        tables.as_frame(table).select_dtypes(["number", "bool"]).to_numpy(float)
        for table in (old, new)
    )
    classes, new_classes = (
        np.asarray(labels).reshape(len(labels), -1).argmax(1)
        if tables.shape_of(labels)[1] > 1
        else tables.as_array(labels)
        for labels in (old_labels, new_labels)
    )
    positions, distances = np.arange(len(after)), np.zeros(len(after))
    kept = (
        len(before)
        if len(after) >= len(before) and np.array_equal(before, after[: len(before)], True)
        else 0
    )
    for label in np.unique(new_classes[kept:]):
        real, asked = (
            np.flatnonzero(classes == label),
            kept + np.flatnonzero(new_classes[kept:] == label),
        )
        if before.shape[1]:
            distances[asked], nearest = KDTree(before[real]).query(after[asked], eps=1.0)
        positions[asked] = real[nearest if before.shape[1] else asked % len(real)]
    return positions, np.arange(len(after)) >= kept if kept else distances > 0


def follow_estimator(call: Call) -> None:
    """Building an estimator, or asking a fitted one for something."""
    receiver, result = call.value(0), call.result
    if result is None or call.traced:
        return
    if is_estimator(result):
        # A new estimator keeps the statistics that set its parameters. Its parts get fitted anew.
        settings = NONE.union(*(lifted(value.marks) for value in call.inputs))
        is_part = receiver is not None and call.function is None and call.name != "set_params"
        if is_part or only(settings, Learned):
            value = call.emit(result, None, Columns(common=frozenset(only(settings, Learned))))
            value.fitted = receiver.fitted if receiver and is_part else None
        elif call.step.changes:
            call.tape.registry.forget(result)
    elif (
        receiver is not None
        and receiver.fitted is not None
        and call.name in ("named_steps", "steps", "named_transformers_", "estimators_")
    ):
        call.emit(result, None, Columns()).fitted = receiver.fitted
    elif (
        receiver is not None
        and receiver.fitted is not None
        and call.name in ("get_feature_names_out", "feature_names_in_", "categories_")
        and not any(
            supervised
            for _, supervised in (*receiver.fitted.parts, ("", anatomy.is_supervised(call.args[0])))
        )
    ):
        return
    else:
        general.follow(call)


for _library in ("category_encoders", "xgboost", "lightgbm", "catboost"):
    handles(_library, ANY)(follow_estimator)
