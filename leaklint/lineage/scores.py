"""Scores and what is done with them: comparing with the truth, and picking the best."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.events import Choice, Comparison, Score, StandardError
from leaklint.lineage.marks import Columns, Cutoff, Predicted, Scored, only, origins
from leaklint.lineage.values import Value
from leaklint.packing import Packed, pack
from leaklint.records import record

if TYPE_CHECKING:
    from leaklint.lineage.call import Call
    from leaklint.stats.metrics import Metric

_PICKS = frozenset("argmax argmin idxmax idxmin nanargmax nanargmin arg_max arg_min index".split())
_EXTREMES = frozenset("max min amax amin nanmax nanmin".split())
_SORTS = frozenset("sorted sort sort_values argsort nlargest nsmallest".split())
_KEEPS = frozenset("astype values to_numpy ravel flatten array asarray iloc index tolist".split())
_ORDERS = frozenset({"lt", "le", "gt", "ge"})
_CONTRASTS = {"eq": "eq", "equal": "eq", "ne": "ne", "sub": "sub", "subtract": "sub"}
# The metric that the mean of each contrast is.
_MEANS = {
    "eq": "accuracy_score",
    "ne": "zero_one_loss",
    "absolute": "mean_absolute_error",
    "squared": "mean_squared_error",
}
MANY = 5  # the best of fewer scores than this may be wanted for an axis, so it proves no choice
SPREAD = "spread"


@record
class Contrast:
    """The detail of a table such as `predicted == y` or `abs(predicted - y)`."""

    kind: str
    pair: tuple[Value, Value]
    values: tuple[Packed, Packed]


@record
class Ranking:
    """The detail of scores that were sorted. Taking the first of them is a choice."""

    scores: list[Score]


def predictions_in(value: Value) -> list[Predicted]:
    return sorted(only(value.columns.history, Predicted), key=lambda mark: mark.step.key)


def compare(
    call: Call, pair: tuple[Value, Value], values: tuple[Any, Any], reported: float
) -> Comparison | None:
    """Tell the truth from the predictions, whichever way round they were passed."""

    def weight(value: Value) -> tuple[bool, bool]:
        return bool(predictions_in(value)), not origins(value.marks)

    swapped = weight(pair[0]) > weight(pair[1]) and bool(predictions_in(pair[0]))
    (truth, predicted), (expected, given) = (
        (pair[::-1], values[::-1]) if swapped else (pair, values)
    )
    assert truth.rows is not None and predicted.rows is not None
    models, obstacle = predictions_in(predicted), None
    if predictions_in(truth) and not origins(truth.marks):
        return None  # two models are being compared with each other
    rows = truth.rows.beside(predicted.rows)
    if not models:
        recent = reversed(call.tape.predictions)
        models = next(([m] for m in recent if m.rows.size == rows.size and m.rows.same(rows)), [])
        obstacle = "the way from the model to these predictions was not seen"
        if not models:
            if rows.held_out:
                call.tape.gap(call.place, "the model behind these predictions was not seen")
            return None
    if len(models) == 1 and models[0].rows.size == rows.size:
        rows = models[0].rows.beside(rows)
        rows.held_out |= truth.rows.held_out
    expected, given = truth.rows.labelled(tables.as_array(expected)), tables.as_array(given)
    return Comparison(truth, predicted, models, rows, reported, expected, given, obstacle)


def report(call: Call, score: Score, result: Any = None, path: tuple[Any, ...] = ()) -> None:
    """Pass a score on to the study, and mark the number that the user got."""
    call.tape.events.append(score)
    if result is not None:
        call.emit(result, None, Columns(common=frozenset({Scored(score)})), path)


def metric_named(name: str) -> Metric:
    from leaklint.stats.metrics import Metric

    return Metric.named(name)


def note_contrast(call: Call, value: Value) -> None:
    """Follow a metric that is being written by hand, and the thresholds that predictions meet."""
    operator = call.place.site.name if call.name == "operator" else call.name
    first, *others = call.tables
    if isinstance(first.detail, Contrast):
        value.detail = _continued(call, operator, first.detail)
    elif not predictions_in(value):
        return
    elif operator in _ORDERS and not others:
        cutoffs = (Cutoff(float(a)) for a in call.args if isinstance(a, int | float | np.number))
        value.columns = value.columns.plus(frozenset(cutoffs))
    elif operator in _CONTRASTS and len(others) == 1 and tables.shape_of(call.result)[1] == 1:
        pair = first, others[0]
        one, other = map(_kept, pair, call.args[:2])
        value.detail = Contrast(_CONTRASTS[operator], pair, (one, other))


def _kept(value: Value, table: Any) -> Packed:
    array = tables.as_array(table)
    return pack(array) if predictions_in(value) else value.known_rows.labelled(array)


def _continued(call: Call, operator: str, contrast: Contrast) -> Contrast | None:
    if operator in _KEEPS:
        return contrast
    if contrast.kind == "sub" and operator in ("abs", "absolute", "fabs"):
        return replace(contrast, kind="absolute")
    power = call.arg(1) if operator in ("pow", "power") else None
    is_square = operator == "square" or (np.isscalar(power) and power == 2)
    return replace(contrast, kind="squared") if contrast.kind == "sub" and is_square else None


def reduce_contrast(call: Call) -> bool:
    """Report the mean or the sum of a contrast as the score that it is."""
    contrast = call.tables[0].detail
    if not isinstance(contrast, Contrast) or contrast.kind not in _MEANS:
        return False
    if call.name not in ("mean", "sum", "average", "count_nonzero") or np.ndim(call.result):
        return False
    one, other = (each.unpack() for each in contrast.values)
    mean = float(call.result) / (1 if call.name in ("mean", "average") else len(one))
    if comparison := compare(call, contrast.pair, (one, other), mean):
        score = Score(call.place, metric_named(_MEANS[contrast.kind]), [comparison])
        report(call, score, call.result)
    return True


def scores_in(values: list[Value]) -> list[Score]:
    marks = (mark for value in values for mark in only(value.marks, Scored))
    return list(dict.fromkeys(mark.score for mark in marks))


def note_use(call: Call) -> None:
    """Notice when scores are used to pick a winner, or to make a standard error."""
    first = call.inputs[0]
    if isinstance(first.detail, Ranking) and _takes_one(call):
        call.tape.events.append(Choice(call.place, first.detail.scores))
    scores = scores_in(call.inputs)
    if not scores:
        return
    if call.name == "sem" or (first.detail is SPREAD and _divides_by_root(call, scores)):
        call.tape.events.append(StandardError(call.place, scores))
    elif len(scores) > 1 and (call.name in _PICKS or call.name in _EXTREMES):
        certain = call.name in _PICKS or "key" in call.kwargs or _are_pairs(call.args[0])
        ranked = _ranked(call, scores)
        if certain or not _is_the_worst(call.result, ranked):
            call.tape.events.append(Choice(call.place, ranked, 2 if certain else MANY))


def note_ranking(call: Call) -> None:
    """Give the result the details that `note_use` looks for."""
    value, first = call.tape.registry.get(call.result), call.inputs[0]
    if value is None or value.step is not call.step:
        return
    if call.name in ("std", "nanstd", "stdev") or (
        call.name == "operator"
        and call.place.site.name == "mul"
        and any(v.detail is SPREAD for v in call.inputs)
    ):
        value.detail = SPREAD
    elif call.name in _SORTS and len(scores := scores_in(call.inputs)) > 1:
        value.detail = Ranking(_ranked(call, scores))
        if call.name.startswith("n") and call.arg(1, "n") == 1:
            call.tape.events.append(Choice(call.place, value.detail.scores))
    elif isinstance(first.detail, Ranking) and not _takes_one(call):
        value.detail = first.detail


def _takes_one(call: Call) -> bool:
    key = call.arg(1)
    key = key[0] if type(key) is tuple and key else key
    return (call.name == "head" and key == 1) or (
        call.kind == "getitem" and type(key) is int and key in (0, -1)
    )


def _is_the_worst(result: Any, scores: list[Score]) -> bool:
    """The worst score, as for the end of an axis, flatters nothing."""
    values, metric = [score.reported for score in scores], scores[0].metric
    worst = min if metric is None or metric.greater_is_better else max
    return isinstance(result, float) and result == worst(values)


def _are_pairs(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and isinstance(items[0], tuple | list)


def _divides_by_root(call: Call, scores: list[Score]) -> bool:
    folds = sum(len(score.comparisons) for score in scores)
    divisor = call.arg(1)
    if (
        call.name != "operator"
        or call.place.site.name != "truediv"
        or not isinstance(divisor, int | float)
    ):
        return False
    return folds > 2 and bool(np.isclose(divisor**2, [folds, folds - 1], rtol=0.01).any())


def _ranked(call: Call, scores: list[Score]) -> list[Score]:
    """Of the scores in a table of several metrics, those that are being ranked."""
    ranked, by = call.args[0], call.arg(1, "by")
    by = by[0] if type(by) is list and by else by
    if tables.kind_of(ranked) == "pandas" and ranked.ndim == 2 and isinstance(by, str):
        ranked = ranked[by]
    if not tables.is_data(ranked) or tables.as_array(ranked).dtype.kind != "f":
        return scores
    numbers = set(tables.as_array(ranked).round(9).ravel().tolist())
    by_metric: dict[str | None, list[Score]] = {}
    for score in scores:
        if round(score.reported, 9) in numbers:
            by_metric.setdefault(score.metric.label if score.metric else None, []).append(score)
    # Other metrics take some of the same values, above all 0 and 1.
    return max(by_metric.values(), key=_variety, default=scores)


def _variety(scores: list[Score]) -> tuple[int, int]:
    return len({round(score.reported, 9) for score in scores}), len(scores)
