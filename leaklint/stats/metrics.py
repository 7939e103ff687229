"""The user's metric as a value, which can be pickled, applied anew and bootstrapped."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leaklint.records import record
from leaklint.stats.reweighting import Array, Reweigh, reweigher, row_losses

_LABELS = {
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced accuracy",
    "roc_auc_score": "AUC",
    "average_precision_score": "average precision",
    "precision_score": "precision",
    "recall_score": "recall",
    "f1_score": "F1",
    "matthews_corrcoef": "Matthews correlation",
    "cohen_kappa_score": "Cohen's kappa",
    "log_loss": "log loss",
    "brier_score_loss": "Brier score",
    "r2_score": "R²",
    "mean_absolute_error": "mean absolute error",
    "mean_squared_error": "mean squared error",
    "root_mean_squared_error": "root mean squared error",
}
_PROPORTIONS = ("accuracy", "auc", "precision", "recall", "f1", "fbeta", "jaccard", "brier")
# The `score` methods that are known to be one metric of `predict`, by the class that defines them.
_OWN_SCORES = {
    "ClassifierMixin": "accuracy_score",
    "KNeighborsClassifier": "accuracy_score",
    "RadiusNeighborsClassifier": "accuracy_score",
    "DummyClassifier": "accuracy_score",
    "RegressorMixin": "r2_score",
    "DummyRegressor": "r2_score",
}


@record
class Metric:
    """A scalar function of truth and predictions, with the options that it was given."""

    function: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    sign: int = 1  # -1 for scikit-learn's "neg_" scorers
    swapped: bool = False  # the user gave it the predictions first

    @classmethod
    def of(cls, function: Callable[..., Any], /, **options: Any) -> Metric:
        if options.get("sample_weight") is None:
            options.pop("sample_weight", None)
        return cls(function, options)

    @classmethod
    def named(cls, name: str, /, **options: Any) -> Metric:
        """The function of that name in `sklearn.metrics`."""
        from sklearn import metrics

        return cls.of(getattr(metrics, name), **options)

    @classmethod
    def of_scorer(cls, scorer: Any) -> Metric | None:
        """The metric behind what `check_scoring` returned. None if that is the user's own code."""
        scorer = _explicit(scorer)
        if scorer is None or not _is_sklearn(scorer._score_func):
            return None
        return cls(scorer._score_func, dict(scorer._kwargs), scorer._sign)

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "score")

    @property
    def label(self) -> str:
        name = self.name if self.options.get("squared", True) else f"root_{self.name}"
        return "negative " * (self.sign < 0) + _LABELS.get(name, name)

    @property
    def is_loss(self) -> bool:
        return self.name.endswith(("_loss", "_error", "_deviance"))

    @property
    def greater_is_better(self) -> bool:
        return self.is_loss == (self.sign < 0)

    @property
    def is_proportion(self) -> bool:
        """Whether the score always lies between 0 and 1."""
        return any(word in self._known_name for word in _PROPORTIONS)

    def score(self, truth: ArrayLike, predicted: ArrayLike) -> float:
        """Exactly the number that the user's call gives."""
        with warnings.catch_warnings(action="ignore"):
            return self.sign * float(self.function(*self._pair(truth, predicted), **self.options))

    def losses(self, truth: ArrayLike, predicted: ArrayLike) -> Array | None:
        """The values, one for each row, whose mean is the score. None if it is no such mean."""
        losses = row_losses(
            self._known_name, *self._pair(_flat(truth), _flat(predicted)), self.options
        )
        return None if losses is None else self.sign * losses

    def reweigher(self, truth: ArrayLike, predicted: ArrayLike) -> tuple[Reweigh, bool]:
        """A function that scores each line of row counts, and whether it is vectorised.

        It gives NaN where the score is undefined.
        """
        truth, predicted = _flat(truth), _flat(predicted)
        options = dict(self.options)
        own_weights = np.asarray(options.pop("sample_weight", 1), float)
        fast = reweigher(self._known_name, *self._pair(truth, predicted), options)

        def reweigh(weights: Array) -> Array:
            scores = self.sign * fast(weights * own_weights) if fast else [*map(redrawn, weights)]
            return np.where(weights.any(1), scores, np.nan)

        def redrawn(counts: Array) -> float:
            rows = np.repeat(np.arange(len(truth)), counts.astype(int))
            drawn = {**options, "sample_weight": own_weights[rows]} if own_weights.ndim else options
            try:
                return replace(self, options=drawn).score(truth[rows], predicted[rows])
            except ValueError:  # the draw has no rows, or lacks a class
                return np.nan

        return reweigh, fast is not None

    def _pair(self, truth: Any, predicted: Any) -> tuple[Any, Any]:
        return (predicted, truth) if self.swapped else (truth, predicted)

    @property
    def _known_name(self) -> str:
        return self.name if _is_sklearn(self.function) else ""


def responses(scorer: Any, estimator: Any, X: Any) -> Array:
    """The predictions that a scorer, which `Metric.of_scorer` understood, hands its metric."""
    from sklearn.base import is_regressor
    from sklearn.utils._response import _get_response_values

    scorer = _explicit(scorer)
    if scorer._response_method == "predict":
        return np.asarray(estimator.predict(X))
    positive = None if is_regressor(estimator) else scorer._get_pos_label()
    return np.asarray(_get_response_values(estimator, X, scorer._response_method, positive)[0])


def _explicit(scorer: Any) -> Any:
    """The scorer as `make_scorer` would make it, even if it defers to the estimator's `score`."""
    from sklearn.metrics import check_scoring, make_scorer

    if hasattr(scorer, "_score_func"):
        return scorer
    estimator = getattr(scorer, "_estimator", None)
    owner = next((base for base in type(estimator).__mro__ if "score" in vars(base)), None)
    if estimator is None or not owner or not owner.__module__.startswith(("sklearn.", "imblearn.")):
        return None
    if name := _OWN_SCORES.get(owner.__name__):
        return make_scorer(Metric.named(name).function)
    if owner.__name__ == "Pipeline":
        return _explicit(check_scoring(estimator.steps[-1][1]))
    if owner.__name__ == "RFE":
        return _explicit(check_scoring(estimator.estimator))
    if owner.__name__ in ("BaseSearchCV", "RFECV") and isinstance(estimator.scoring, str | None):
        return _explicit(check_scoring(estimator.estimator, estimator.scoring))
    return None


def _is_sklearn(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("sklearn.")


def _flat(values: ArrayLike) -> Array:
    """A single column counts as a vector, as it does in scikit-learn."""
    array = np.asarray(values)
    return array[:, 0] if array.shape[1:] == (1,) else array
