"""The common metrics under many row weightings at once, which is what a bootstrap needs.

Each builder does the work that depends on the rows alone, such as sorting, and returns a function
from weights (draws × rows) to one score per draw. It returns None for a form that it lacks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Reweigh = Callable[[Array], Array]


def row_losses(
    name: str, truth: Array, predicted: Array, options: Mapping[str, Any]
) -> Array | None:
    """The values whose mean is the metric, if it is such a mean."""
    losses = _build(_LOSSES.get(name), truth, predicted, options)
    return None if losses is None else np.asarray(losses, float)


def reweigher(
    name: str, truth: Array, predicted: Array, options: Mapping[str, Any]
) -> Reweigh | None:
    """The vectorised form of the scikit-learn function of that name."""
    losses = row_losses(name.removeprefix("root_"), truth, predicted, options)
    if losses is None:
        built: Reweigh | None = _build(_SCORES.get(name), truth, predicted, options)
        return built
    power = 0.5 if name.startswith("root_") else 1
    return lambda weights: _ratio(weights @ losses, weights.sum(1)) ** power


def _build(builder: Any, truth: Array, predicted: Array, options: Mapping[str, Any]) -> Any:
    if builder is None or truth.ndim != 1 or predicted.ndim > 2:
        return None
    if options and not set(options) <= set(signature(builder).parameters):
        return None
    if predicted.ndim == 2 and builder not in (_log_losses, _auc):
        return None
    return builder(truth, predicted, **options)


def _ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    out = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out


def _tally(codes: Array, size: int, counted: Array | None = None) -> Reweigh:
    """The function that sums weights within each code: draws × rows to draws × size."""
    values = np.ones(len(codes)) if counted is None else counted.astype(float)
    matrix = sparse.csc_array((values, codes, np.arange(len(codes) + 1)), (size, len(codes)))
    return lambda weights: (matrix @ weights.T).T


def _log_losses(truth: Array, predicted: Array) -> Array | None:
    classes, codes = np.unique(truth, return_inverse=True)
    predicted = predicted if predicted.dtype.kind == "f" else predicted.astype(float)
    if predicted.ndim == 1:
        predicted = np.column_stack([1 - predicted, predicted])
    if predicted.shape[1] != len(classes):
        return None
    tiny = np.finfo(predicted.dtype).eps
    return np.asarray(-np.log(predicted[np.arange(len(codes)), codes].clip(tiny, 1 - tiny)))


def _brier_losses(truth: Array, predicted: Array, pos_label: Any = None) -> Array:
    if pos_label is None:
        pos_label = max(np.unique(truth)[-1], 1)
    return _errors(truth == pos_label, predicted) ** 2


def _errors(truth: Array, predicted: Array) -> Array:
    return np.asarray(truth.astype(float) - predicted.astype(float))


def _r2(truth: Array, predicted: Array) -> Reweigh:
    centred = truth.astype(float) - truth.astype(float).mean()
    terms = np.column_stack([_errors(truth, predicted) ** 2, centred, centred**2])

    def scores(weights: Array) -> Array:
        residual, first, second = (weights @ terms).T
        spread = second - _ratio(first**2, weights.sum(1))
        return 1 - _ratio(residual, np.where(spread > 1e-12 * second, spread, 0))

    return scores


def _confusion(truth: Array, predicted: Array) -> tuple[Array, Callable[[Array], list[Array]]]:
    """The classes, and for each of them the weight that is right, true and predicted."""
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true, said = np.split(codes, 2)
    size = len(classes)
    tallies = _tally(true, size, true == said), _tally(true, size), _tally(said, size)
    return classes, lambda weights: [tally(weights) for tally in tallies]


def _balanced_accuracy(truth: Array, predicted: Array) -> Reweigh:
    _, count = _confusion(truth, predicted)

    def scores(weights: Array) -> Array:
        right, true, _ = count(weights)
        return _ratio(_ratio(right, true, 0).sum(1), (true > 0).sum(1))

    return scores


def _f_score(
    truth: Array,
    predicted: Array,
    beta: float,
    average: str = "binary",
    pos_label: Any = 1,
    zero_division: Any = "warn",
) -> Reweigh | None:
    """Precision is the F-score at a beta of 0, and recall is its limit at infinity."""
    if zero_division not in ("warn", 0, 1):
        return None
    empty = float(zero_division == 1)
    precision_share = 1 / (1 + beta**2)
    classes, count = _confusion(truth, predicted)
    positive = np.array([label == pos_label for label in classes])

    def scores(weights: Array) -> Array:
        right, true, said = count(weights)
        base = precision_share * said + (1 - precision_share) * true
        if average in ("binary", "micro"):
            kept = positive | (average == "micro")
            return _ratio(right @ kept, base @ kept, empty)
        shares = true if average == "weighted" else true + said > 0
        return _ratio((_ratio(right, base, empty) * shares).sum(1), shares.sum(1))

    return scores


def _agreement(truth: Array, predicted: Array, *, matthews: bool) -> Reweigh:
    _, count = _confusion(truth, predicted)

    def scores(weights: Array) -> Array:
        right, true, said = count(weights)
        total, chance = true.sum(1), (true * said).sum(1)
        excess = right.sum(1) * total - chance
        if not matthews:
            return _ratio(excess, total**2 - chance)
        spreads = (total**2 - (true**2).sum(1)) * (total**2 - (said**2).sum(1))
        return _ratio(excess, np.sqrt(spreads.clip(0)), 0)

    return scores


def _ranked(positive: Array, risk: Array) -> tuple[Reweigh, Reweigh]:
    """The weight of the positives, and of the negatives, at each risk from the highest down."""
    levels, codes = np.unique(-risk.astype(float), return_inverse=True)
    return _tally(codes, len(levels), positive), _tally(codes, len(levels), ~positive)


def _binary_auc(positive: Array, risk: Array) -> Reweigh:
    positives, negatives = _ranked(positive, risk)

    def scores(weights: Array) -> Array:
        cases, controls = positives(weights), negatives(weights)
        pairs = np.einsum("ij,ij->i", cases.cumsum(1) - cases / 2, controls)
        return _ratio(pairs, cases.sum(1) * controls.sum(1))

    return scores


def _auc(
    truth: Array, predicted: Array, multi_class: str = "raise", average: str = "macro"
) -> Reweigh | None:
    classes, codes = np.unique(truth, return_inverse=True)
    if predicted.ndim == 1:
        return _binary_auc(codes == 1, predicted)
    if multi_class != "ovr" or average == "micro" or predicted.shape[1] != len(classes):
        return None
    each = [_binary_auc(codes == code, risk) for code, risk in enumerate(predicted.T)]
    count = _tally(codes, len(classes))

    def scores(weights: Array) -> Array:
        areas = np.column_stack([area(weights) for area in each])
        shares = count(weights) if average == "weighted" else np.ones_like(areas)
        return _ratio((areas * shares).sum(1), shares.sum(1))

    return scores


def _average_precision(truth: Array, predicted: Array, pos_label: Any = 1) -> Reweigh:
    positives, negatives = _ranked(truth == pos_label, predicted)

    def scores(weights: Array) -> Array:
        cases, controls = positives(weights), negatives(weights)
        precision = _ratio(cases.cumsum(1), (cases + controls).cumsum(1), 0)
        return _ratio((cases * precision).sum(1), cases.sum(1))

    return scores


_LOSSES: Mapping[str, Callable[..., Array | None]] = {
    "accuracy_score": lambda truth, predicted: truth == predicted,
    "zero_one_loss": lambda truth, predicted: truth != predicted,
    "mean_squared_error": lambda truth, predicted: _errors(truth, predicted) ** 2,
    "mean_absolute_error": lambda truth, predicted: abs(_errors(truth, predicted)),
    "log_loss": _log_losses,
    "brier_score_loss": _brier_losses,
}
_SCORES: Mapping[str, Callable[..., Reweigh | None]] = {
    "r2_score": _r2,
    "balanced_accuracy_score": _balanced_accuracy,
    "precision_score": partial(_f_score, beta=0),
    "recall_score": partial(_f_score, beta=np.inf),
    "f1_score": partial(_f_score, beta=1),
    "fbeta_score": _f_score,
    "matthews_corrcoef": partial(_agreement, matthews=True),
    "cohen_kappa_score": partial(_agreement, matthews=False),
    "roc_auc_score": _auc,
    "average_precision_score": _average_precision,
}
