"""The folds of scikit-learn's splitters, worked out without touching the global random state."""

from __future__ import annotations

import sys
from copy import deepcopy
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from leaklint.lineage.freezing import parts_of
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import InnerFolds
from leaklint.packing import unpacked

FEWEST_FOLDS = 10  # that are followed, whatever the memory budget


def classifies(estimator: Any) -> bool:
    """Whether its folds are stratified by default."""
    base = sys.modules.get("sklearn.base")
    return bool(base and hasattr(estimator, "get_params") and base.is_classifier(estimator))


def make_folds(cv: Any, classifier: bool, size: int, labels: Any, groups: Any, random: Any) -> Any:
    """A generator of a splitter's folds, drawn from `random` rather than the global state."""
    from sklearn.model_selection import check_cv

    labels = unpacked(labels)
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
                make = partial(_folds, cv, classifies(part), size, labels, groups)
                found.append(InnerFolds(name, make))
        elif "validation_fraction" in settings and _stops_early(settings, size):
            cv = sys.modules["sklearn.model_selection"].ShuffleSplit(
                1, test_size=settings["validation_fraction"]
            )
            make = partial(_folds, cv, False, size, None, None)
            found.append(InnerFolds(f"early stopping in {name}", make))
    return tuple(found)


def _stops_early(settings: dict[str, Any], size: int) -> bool:
    if not settings["validation_fraction"]:
        return False
    stopping = settings.get("early_stopping", bool(settings.get("n_iter_no_change")))
    return size > 10_000 if stopping == "auto" else bool(stopping)


def _folds(
    cv: Any, classifier: bool, size: int, labels: Any, groups: Any
) -> list[tuple[Positions, Positions]]:
    return list(
        islice(make_folds(cv, classifier, size, labels, groups, np.random.RandomState(0)), 10)
    )
