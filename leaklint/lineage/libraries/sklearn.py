"""scikit-learn's splits and metrics. Cross-validation and searches are in `sklearn_folds`."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from leaklint.lineage import general, scores, selection, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.events import Comparison, Score, Split
from leaklint.lineage.libraries import estimators, sklearn_folds
from leaklint.lineage.marks import Scored
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value

# Tables of results. Accuracy stands for each of them.
_TABLES = general.words(
    "confusion_matrix classification_report classification_report_imbalanced "
    "precision_recall_fscore_support"
)
_CURVES = general.words("roc_curve precision_recall_curve det_curve")
_SYMMETRIC = general.words(
    "accuracy_score mean_squared_error mean_absolute_error root_mean_squared_error"
)
_COMPARED = ("y_", "y1", "y2", "probas_")  # how the names of a metric's two arguments begin


@handles("sklearn", ANY)
@handles("imblearn", ANY)
def anything(call: Call) -> None:
    receiver = call.value(0)
    fitted = receiver.fitted if receiver else None
    if receiver and fitted and fitted.search and call.name in sklearn_folds.SEARCH_RESULTS:
        sklearn_folds.search_result(call, receiver, fitted, fitted.search)
    elif ".metrics" in (getattr(call.function, "__module__", None) or "") and call.name != "auc":
        _metric(call)
    elif call.name.startswith("make_") and isinstance(call.result, tuple):
        for array in filter(tables.is_data, call.result):
            call.tape.generated[id(array)] = array
    else:
        estimators.follow_estimator(call)


def _metric(call: Call) -> None:
    is_table = call.name in _TABLES or "ConfusionMatrixDisplay.from_pred" in repr(call.function)
    if call.name in _CURVES and call.tables:
        general.learn(call)
        if call.name == "roc_curve":
            _report_curve(call)
    elif is_table and (found := _comparison(call, 0.0)) and found.predicted_values.ndim == 1:
        found.reported = float(np.mean(found.truth_values == found.predicted_values))
        score = Score(call.place, scores.metric_named("accuracy_score"), [found], implied=True)
        scores.report(call, score, call.result)
    elif not isinstance(call.result, float | np.floating):
        general.follow(call)
    elif found := _comparison(call, float(call.result)):
        scores.report(call, Score(call.place, _metric_of(call, found), [found]), call.result)
    elif "cluster" in call.function.__module__ and call.tables:
        general.learn(call)
    else:
        general.carry(call)


def _slots(call: Call) -> list[tuple[int | None, str]]:
    """Where a metric's two arguments are: by position, or else by name with the truth first."""
    names = [name for name in call.kwargs if name.startswith(_COMPARED)]
    names.sort(key=lambda name: name not in ("y_true", "y1"))
    by_position: list[tuple[int | None, str]] = [(p, "") for p in range(min(len(call.args), 2))]
    return by_position + [(None, name) for name in names]


def _comparison(call: Call, reported: float) -> Comparison | None:
    if len(slots := _slots(call)) != 2:
        return None
    first, second = (call.table(*slot) for slot in slots)
    if first is None or second is None or first.known_rows.size != second.known_rows.size:
        return None
    values = call.arg(*slots[0]), call.arg(*slots[1])
    return scores.compare(call, (first, second), values, reported)


def _metric_of(call: Call, comparison: Comparison) -> Any:
    from leaklint.stats.metrics import Metric

    options = {k: deepcopy(v) for k, v in call.kwargs.items() if not k.startswith(_COMPARED)}
    swapped = comparison.truth is not call.value(*_slots(call)[0]) and call.name not in _SYMMETRIC
    return replace(Metric.of(call.function, **options), swapped=swapped)


def _report_curve(call: Call) -> None:
    """A curve stands for the area under it, which is often taken from it by hand."""
    false, true, _ = call.result
    area = float(np.sum(np.diff(false) * (true[1:] + true[:-1]) / 2))
    if call.kwargs.keys() - {"drop_intermediate"} or not (found := _comparison(call, area)):
        return
    score = Score(call.place, scores.metric_named("roc_auc_score"), [found], implied=True)
    scores.report(call, score)
    for rates in (false, true):
        if value := call.tape.registry.get(rates):
            value.columns = value.columns.plus(frozenset({Scored(score)}))


@handles("sklearn", "train_test_split shuffle resample")
def divide(call: Call) -> None:
    given = [table for place in range(len(call.args)) if (table := call.table(place))]
    if not given or len(given) != len(call.args):
        return
    sides = 2 if call.name == "train_test_split" else 1
    results = call.result if sides * len(given) > 1 else [call.result]
    picks = _picks(call, given, results, sides)
    whole = Value(call.step, general.joined_rows(given))
    parts = [selection.chosen_rows(call, whole, positions) for positions in picks]
    if sides == 2:
        train, test = parts
        train.held_out, test.held_out = False, True
        call.tape.events.append(Split(call.place, train, test))
    for place, result in enumerate(results):
        which, side = divmod(place, sides)
        selection.pin(call, given[which], result, parts[side], picks[side])


def _picks(call: Call, given: list[Value], results: list[Any], sides: int) -> list[Positions]:
    """The positions on each side: from an index, or by dividing row numbers in the same way."""
    for place, table in enumerate(given):
        if table.index is not None and table.index.is_unique:
            return [table.index.get_indexer(results[place * sides + s].index) for s in range(sides)]
    seed = call.kwargs.get("random_state")
    if isinstance(seed, np.random.RandomState):
        seed = deepcopy(call.frozen(None, "random_state"))  # as it was before the call
    options = call.kwargs | {"random_state": call.private_random(seed)}
    found = call.function(np.arange(given[0].known_rows.size), **options)
    return list(found) if sides == 2 else [found]
