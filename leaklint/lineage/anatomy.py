"""What an estimator learns, read from its structure without running it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from leaklint.lineage.freezing import is_estimator, parts_of
from leaklint.lineage.marks import NONE, Columns, Marks, vague
from leaklint.lineage.rows import Origin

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
# The marks of a step that learned, given its name, the columns it read and whether it read labels.
Learn = Callable[[str, frozenset[Origin], bool], Marks]
Gaps = Callable[[], list[bool] | None]  # which of the inputs have missing values, if known


def lineage_of(estimator: Any) -> frozenset[str]:
    kind: type = type(estimator)
    return _bases(kind)


@lru_cache
def _bases(kind: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in kind.__mro__)


def is_search(estimator: Any) -> bool:
    has_won = "best_params_" in getattr(estimator, "__dict__", ())
    return has_won or "BaseSearchCV" in lineage_of(estimator)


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


def through(estimator: Any, columns: Columns, learn: Learn, gaps: Gaps) -> Columns:
    """The columns that a fitted transformer gives out."""
    kinds = lineage_of(estimator)
    if isinstance(estimator, str | None):  # "passthrough"
        return columns
    if "Pipeline" in kinds:
        for _, step in estimator.steps:
            columns, gaps = through(step, columns, learn, gaps), lambda: None
        return columns
    if "ColumnTransformer" in kinds:
        return _side_by_side(estimator, columns, learn, gaps)
    if "FeatureUnion" in kinds:
        parts = (through(part, columns, learn, gaps) for _, part in estimator.transformer_list)
        return Columns(common=NONE.union(*(part.marks for part in parts)))
    if learns(estimator):
        return _shaped_by(estimator, columns, learn, gaps)
    keeps_columns = kinds & (_ONE_TO_ONE | {"FunctionTransformer"}) or len(columns.own) == 1
    return columns if keeps_columns else Columns(common=columns.marks)


def _side_by_side(transformer: Any, columns: Columns, learn: Learn, gaps: Gaps) -> Columns:
    own: list[Marks] = []
    for name, part, _ in transformer.transformers_:
        span = transformer.output_indices_[name]
        picked = transformer._transformer_to_input_indices[name]
        if width := span.stop - span.start:
            given = columns.pick(picked)
            own += through(part, given, learn, partial(_some_gaps, gaps, picked)).spread(width)
    return Columns(own)


def _shaped_by(step: Any, columns: Columns, learn: Learn, gaps: Gaps) -> Columns:
    kinds, name, supervised = lineage_of(step), type(step).__name__, is_supervised(step)
    if "SelectorMixin" in kinds:
        kept = columns.pick(np.flatnonzero(step.get_support()))
        return kept.plus(NONE, learn(name, NONE, supervised))
    marks = learn(name, NONE if kinds & _ONE_TO_ONE else columns.origins, supervised)
    if "_BaseImputer" in kinds and (missing := gaps()) and len(missing) == len(columns.own):
        own = [old | marks if gap else old for old, gap in zip(columns.own, missing, strict=True)]
        return Columns(own, columns.labels, columns.common, columns.chosen)
    if kinds & (_ONE_TO_ONE | {"_BaseImputer", "SupervisedTransformerMixin"}):
        return columns.plus(marks)
    return Columns(common=columns.marks | marks)


def _some_gaps(gaps: Callable[[], Any], picked: Any) -> Any:
    missing = gaps()
    return None if missing is None else [missing[position] for position in picked]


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
    """The positions that a ColumnTransformer reads, if its selectors are plain ones."""
    kept: set[Any] = set()
    rest = set(range(len(columns.own)))
    for _, part, keys in transformer.transformers:
        if callable(keys) or isinstance(keys, slice):
            return None
        keys = [keys] if isinstance(keys, str | int) else keys
        found = {columns.positions.get(key) if isinstance(key, str) else key for key in keys}
        if not all(type(p) is int or isinstance(p, np.integer) for p in found):
            return None
        rest -= found
        kept |= set() if _drops(part) else found
    return sorted(kept if _drops(transformer.remainder) else kept | rest)


def _drops(part: Any) -> bool:
    return isinstance(part, str) and part == "drop"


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
