"""statsmodels, whose models take their data when they are built, and whose results predict."""

from __future__ import annotations

import re
from typing import Any

from leaklint.lineage import actions, general, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.libraries import estimators
from leaklint.lineage.marks import NONE, Columns, entered
from leaklint.lineage.values import Step, Value
from leaklint.records import record


@record
class Design:
    """The detail of a model that is not fitted yet."""

    features: Value
    labels: Value
    label_values: Any
    read: Value  # the features, less the columns that a formula does not name


@handles("statsmodels", ANY)
def anything(call: Call) -> None:
    is_model = call.function is not None and "exog" in getattr(call.result, "__dict__", ())
    formula = call.arg(0, "formula")
    design = None
    if is_model and hasattr(type(call.result), "fit"):
        design = _by_formula(call, formula) if isinstance(formula, str) else _by_arrays(call)
    if design is None:
        general.follow(call)
        return
    rows = general.joined_rows([design.features, design.labels])
    value = call.emit(call.result, rows, Columns(common=design.read.marks | design.labels.marks))
    value.handle, value.detail = True, design


def _by_arrays(call: Call) -> Design | None:
    labels, features = call.table(0, "endog"), call.table(1, "exog")
    if labels is None or features is None:
        return None
    return Design(features, labels, tables.as_array(call.arg(0, "endog")).copy(), features)


def _by_formula(call: Call, formula: str) -> Design | None:
    data, frame = call.table(1, "data"), call.arg(1, "data")
    if data is None or not data.columns.positions:
        return None
    outcome, terms = (_named(side, data.columns) for side in formula.partition("~")[::2])
    if not outcome:
        return None
    positions = data.columns.positions
    step = Step(call.place, "getitem", actions.GetItem(), (data, outcome[0]))
    labels = Value(step, data.rows, data.columns.pick([positions[outcome[0]]], outcome[:1]))
    # A formula that was put together from selected names carries the selection.
    columns = data.columns.pick([positions[name] for name in terms], terms)
    read = Value(data.step, data.rows, columns.plus(NONE, entered(call.statistics, call.step)))
    return Design(data, labels, tables.as_array(frame[outcome[0]]).copy(), read)


def _named(terms: str, columns: Columns) -> list[Any]:
    """The columns that one side of a formula names, bare or in quotes."""
    found = re.findall(r""""([^"]+)"|'([^']+)'|`([^`]+)`|(\w+)""", terms)
    return [name for name in dict.fromkeys(map("".join, found)) if name in columns.positions]


@handles("statsmodels", "fit fit_regularized")
def fit(call: Call) -> None:
    model = call.value(0)
    if model is None or not isinstance(design := model.detail, Design):
        general.follow(call)
        return
    call.tape.progress += 1
    fitted = estimators.fit_of(
        call.step, call.args[0], design.read, design.labels, design.label_values
    )
    fitted.features, fitted.extra = design.features, NONE
    fitted.estimator = type(call.args[0]).__name__, getattr(call.args[0], "formula", None)
    call.emit(call.result, None, Columns()).fitted = fitted
