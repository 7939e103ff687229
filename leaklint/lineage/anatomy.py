"""What an estimator learns, read from its structure without running it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from leaklint.lineage.freezing import is_estimator, parts_of
from leaklint.lineage.marks import NONE, Columns, Marks, origins, vague
from leaklint.lineage.rows import Origin
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import InnerFolds

# These learn nothing, or only which categories there are.
_STATELESS = frozenset(
    "LabelEncoder LabelBinarizer MultiLabelBinarizer OneHotEncoder OrdinalEncoder BinaryEncoder "
    "BaseNEncoder HashingEncoder Normalizer Binarizer FunctionTransformer PolynomialFeatures "
    "DictVectorizer FeatureHasher HashingVectorizer CountVectorizer MissingIndicator "
    "GaussianRandomProjection SparseRandomProjection AdditiveChi2Sampler SkewedChi2Sampler "
    "RBFSampler PolynomialCountSketch DropFeatures BaseContrastEncoder RankHotEncoder".split()
)
_BY_FREQUENCY = ("min_frequency", "max_categories", "max_features")
_ONE_TO_ONE = frozenset({"OneToOneFeatureMixin", "SimpleImputer", "KBinsDiscretizer"})
_SUPERVISED = frozenset(
    "TargetEncoder SupervisedTransformerMixin ClassifierMixin RegressorMixin SelectorMixin "
    "NeighborhoodComponentsAnalysis _PLS PLSSVD BaseSearchCV".split()
)
# Makes the marks for a step that learned: from its name, the columns it read and whether from labels.
Learn = Callable[[str, frozenset[Origin], bool], Marks]


def lineage_of(estimator: Any) -> frozenset[str]:
    return frozenset(base.__name__ for base in type(estimator).__mro__)


def is_search(estimator: Any) -> bool:
    return (
        hasattr(estimator, "__dict__") and "best_params_" in vars(estimator)
    ) or "BaseSearchCV" in lineage_of(estimator)


def final(estimator: Any) -> Any:
    """The last step of a pipeline, or the estimator itself."""
    while "Pipeline" in lineage_of(estimator):
        estimator = estimator.steps[-1][1]
    return estimator


def name_of(estimator: Any) -> str:
    return type(final(estimator)).__name__


def learns(estimator: Any) -> bool:
    kinds, settings = lineage_of(estimator), getattr(estimator, "__dict__", {})
    if kinds & _STATELESS and "TfidfVectorizer" not in kinds:
        return any(settings.get(name) for name in _BY_FREQUENCY)
    if "SimpleImputer" in kinds:
        return bool(settings["strategy"] != "constant")
    if "VarianceThreshold" in kinds:
        return bool(settings["threshold"])
    if type(estimator).__module__ == "__main__" and hasattr(estimator, "get_params"):
        return bool(set(settings) - set(estimator.get_params(deep=False)))
    return True


def is_supervised(estimator: Any) -> bool:
    kinds = lineage_of(estimator)
    return bool(kinds & _SUPERVISED) and "VarianceThreshold" not in kinds


def through(estimator: Any, columns: Columns, learn: Learn, gaps: Callable[[], Any]) -> Columns:
    """The columns that a fitted transformer gives out. `gaps` tells which inputs have any."""
    kinds = lineage_of(estimator)
    if isinstance(estimator, str) or estimator is None:
        return columns
    if "Pipeline" in kinds:
        for _, step in estimator.steps:
            columns, gaps = through(step, columns, learn, gaps), lambda: None
        return columns
    if "ColumnTransformer" in kinds and hasattr(estimator, "output_indices_"):
        own: list[Marks] = []
        for name, part, _ in estimator.transformers_:
            span, picked = (
                estimator.output_indices_[name],
                estimator._transformer_to_input_indices[name],
            )
            if width := span.stop - span.start:
                inner = partial(_some_gaps, gaps, picked)
                own += through(part, columns.pick(picked), learn, inner).spread(width)
        return Columns(own)
    if "FeatureUnion" in kinds:
        parts = (
            through(part, columns, learn, gaps).marks for _, part in estimator.transformer_list
        )
        return Columns(common=NONE.union(*parts))
    name = type(estimator).__name__
    if not learns(estimator):
        keeps = (
            kinds & {"OneToOneFeatureMixin", "SimpleImputer", "LabelEncoder"}
            or len(columns.own) == 1
        )
        return (
            columns
            if keeps
            else Columns(columns.own, columns.labels, columns.common, columns.chosen)
            if "FunctionTransformer" in kinds
            else Columns(common=columns.marks)
        )
    supervised = is_supervised(estimator)
    if "SelectorMixin" in kinds and _is_fitted(estimator):
        kept = columns.pick(np.flatnonzero(estimator.get_support()))
        return kept.plus(NONE, learn(name, NONE, supervised))
    imputes = "_BaseImputer" in kinds
    alone = bool(kinds & _ONE_TO_ONE)
    marks = learn(name, NONE if alone else origins(columns.marks), supervised)
    if (
        imputes
        and columns.own
        and (missing := gaps()) is not None
        and len(missing) == len(columns.own)
    ):
        own = [old | marks if gap else old for old, gap in zip(columns.own, missing, strict=True)]
        return Columns(own, columns.labels, columns.common, columns.chosen)
    return (
        columns.plus(marks)
        if alone or imputes or (supervised and "SupervisedTransformerMixin" in kinds)
        else Columns(common=columns.marks | marks)
    )


def _some_gaps(gaps: Callable[[], Any], picked: Any) -> Any:
    missing = gaps()
    return None if missing is None else [missing[position] for position in picked]


def _is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") for name in vars(estimator))


def columns_read(estimator: Any, columns: Columns) -> Columns:
    """The columns that a model reads. A pipeline may begin by dropping some."""
    first = estimator
    while is_search(first) or "Pipeline" in lineage_of(first):
        first = first.estimator if is_search(first) else first.steps[0][1]
    if "ColumnTransformer" in lineage_of(first) and columns.own:
        picked = _columns_named(first, columns)
        return columns.pick(picked) if picked is not None else columns.mapped(vague)
    opaque = "FunctionTransformer" in lineage_of(first) or (
        first is not estimator and type(first).__module__ == "__main__"
    )
    return columns.mapped(vague) if opaque else columns


def _columns_named(transformer: Any, columns: Columns) -> list[int] | None:
    kept: set[int] = set()
    named: set[int] = set()
    for _, part, keys in transformer.transformers:
        if callable(keys) or isinstance(keys, slice):
            return None
        keys = [keys] if isinstance(keys, str | int) else list(keys)
        found = [columns.positions.get(k) if isinstance(k, str) else k for k in keys]
        if not all(type(p) is int or isinstance(p, np.integer) for p in found):
            return None
        named |= set(found)  # type: ignore[arg-type]
        kept |= set() if isinstance(part, str) and part == "drop" else set(found)  # type: ignore[arg-type]
    drops_rest = isinstance(transformer.remainder, str) and transformer.remainder == "drop"
    return sorted(kept if drops_rest else kept | set(range(len(columns.own))) - named)


def learning_steps(estimator: Any) -> tuple[tuple[str, bool], ...]:
    """The steps inside a model that learn, and whether from labels, without the model itself."""
    composite = {"Pipeline", "ColumnTransformer", "FeatureUnion"}
    return tuple(
        (type(part).__name__, is_supervised(part))
        for part in parts_of(estimator)
        if is_estimator(part) and part is not final(estimator) and not lineage_of(part) & composite
        and (hasattr(type(part), "transform") or hasattr(part, "fit_resample"))
        and not is_search(part) and (type(part).__module__ == "__main__" or learns(part))
    )  # fmt: skip


def make_folds(cv: Any, estimator: Any, size: int, labels: Any, groups: Any, random: Any) -> Any:
    """A generator of a splitter's folds, drawn from `random` rather than the global state."""
    from copy import deepcopy

    from sklearn.base import is_classifier
    from sklearn.model_selection import check_cv

    classifier = hasattr(estimator, "get_params") and is_classifier(estimator)
    splitter = check_cv(deepcopy(cv), labels, classifier=classifier)
    draws = getattr(splitter, "shuffle", True) and getattr(splitter, "random_state", 0) is None
    if draws:
        splitter.random_state = random
    grouped = "Group" in type(splitter).__name__ or not type(splitter).__module__.startswith(
        "sklearn"
    )
    return splitter.split(np.empty((size, 0)), labels, groups if grouped else None)


def inner_folds(estimator: Any, size: int, labels: Any, groups: Any) -> tuple[InnerFolds, ...]:
    """The splits that an estimator makes of its own training rows, to be worked out on demand."""
    found = []
    for part in parts_of(estimator):
        settings, name = getattr(part, "__dict__", {}), type(part).__name__
        if "cv" in settings and "TargetEncoder" not in name:
            cv = settings["cv"]
            frozen = type(settings.get("estimator")).__name__ == "FrozenEstimator"
            if frozen or isinstance(cv, str) or hasattr(cv, "__next__"):
                continue
            if groups is not None or "Group" not in type(cv).__name__:
                found.append(InnerFolds(name, partial(_folds, cv, part, size, labels, groups)))
        elif "validation_fraction" in settings and _stops_early(settings, size):
            cv = sys.modules["sklearn.model_selection"].ShuffleSplit(
                1, test_size=settings["validation_fraction"]
            )
            found.append(
                InnerFolds(f"early stopping in {name}", partial(_folds, cv, None, size, None, None))
            )
    return tuple(found)


def _stops_early(settings: dict[str, Any], size: int) -> bool:
    if not settings["validation_fraction"]:
        return False
    stopping = settings.get("early_stopping", bool(settings.get("n_iter_no_change")))
    return size > 10_000 if stopping == "auto" else bool(stopping)


def _folds(
    cv: Any, estimator: Any, size: int, labels: Any, groups: Any
) -> list[tuple[Positions, Positions]]:
    from itertools import islice

    return list(
        islice(make_folds(cv, estimator, size, labels, groups, np.random.RandomState(0)), 10)
    )
