"""The native interfaces of XGBoost and LightGBM."""

from __future__ import annotations

from typing import Any

from leaklint.lineage import general, tables
from leaklint.lineage.call import Call, handles
from leaklint.lineage.libraries import estimators
from leaklint.lineage.marks import Columns
from leaklint.lineage.values import Value
from leaklint.records import record


@record
class Matrix:
    """The detail of a `DMatrix` or a `Dataset`: the tables inside it."""

    features: Value
    labels: Value | None
    label_values: Any


@handles("xgboost", "DMatrix QuantileDMatrix")
@handles("lightgbm", "Dataset")
def matrix(call: Call) -> None:
    features, labels = call.table(0, "data"), call.table(1, "label")
    if features is not None:
        rows = general.joined_rows([features, *([labels] if labels else [])])
        value = call.emit(call.result, rows, features.columns)
        value.handle = True
        value.detail = Matrix(
            features, labels, labels and tables.as_array(call.arg(1, "label")).copy()
        )


@handles("xgboost", "train")
@handles("lightgbm", "train")
def train(call: Call) -> None:
    data = call.value(1, "dtrain") or call.value(None, "train_set")
    if data is None or not isinstance(inside := data.detail, Matrix):
        return
    call.tape.progress += 1
    if len(call.args) > 3:
        call.replace(None, "evals" if call.library == "xgboost" else "valid_sets", call.frozen(3))
        call.step.args, call.step.obstacle = (
            call.step.args[:3],
            call.step.obstacle
            or ("its options were passed by position" if call.args[4:] else None),
        )
    fitted = estimators.fit_of(
        call.step, call.result, inside.features, inside.labels, inside.label_values
    )
    settings = call.arg(0, "params")
    call.kwargs |= (
        {k: v for k, v in settings.items() if k.startswith("early_stopping")}
        if isinstance(settings, dict)
        else {}
    )
    fitted.extra |= estimators.early_stopping(call, None, fitted)
    call.emit(call.result, None, Columns()).fitted = fitted


@handles("xgboost", "cv")
@handles("lightgbm", "cv")
def cross_validate(call: Call) -> None:
    call.tape.gap(call.place, f"the folds inside {call.library}.cv are not seen")


@handles("xgboost", "get_label")
@handles("lightgbm", "get_label")
def labels(call: Call) -> None:
    data = call.value(0)
    if data and data.rows and isinstance(data.detail, Matrix) and data.detail.labels:
        call.emit_like(call.result, data.rows, data.detail.labels.columns)
