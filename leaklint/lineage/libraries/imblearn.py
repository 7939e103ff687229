"""imbalanced-learn's samplers, and anything else with `fit_resample`."""

from __future__ import annotations

from typing import Any

import numpy as np

from leaklint.lineage import general, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.libraries import estimators
from leaklint.lineage.rows import Mask, Resampling
from leaklint.lineage.tables import Positions


@handles(ANY, "fit_resample")
def resample(call: Call) -> None:
    """Copies keep their rows. An invented row stands at the nearest real one of its class."""
    features, labels = estimators.data_of(call)
    if features is None or labels is None:
        return
    sampler, (new, new_labels) = call.args[0], call.result[:2]
    rows, size = general.joined_rows([features, labels]), tables.shape_of(new)[0]
    positions, invented = getattr(sampler, "sample_indices_", None), np.zeros(size, bool)
    if positions is None or len(positions) != size:
        positions, invented = _parents(call.arg(1, "X"), call.arg(2, "y"), new, new_labels)
    made = rows.take(np.asarray(positions), call.place)
    made.synthetic = made.invented() | invented
    name, thins = type(sampler).__name__, size < rows.size
    made.resamplings += (Resampling(call.step, name, rows.size, size, thins, None, call.frozen(0)),)
    call.emit_like(new, made, features.columns, path=(0,))
    call.emit_like(new_labels, made, labels.columns, path=(1,))


def _parents(old: Any, old_labels: Any, new: Any, new_labels: Any) -> tuple[Positions, Mask]:
    """The real row that each new one is or lies near, and whether it is invented."""
    from scipy.spatial import KDTree

    before, after = _numbers(old), _numbers(new)
    classes, new_classes = _classes(old_labels), _classes(new_labels)
    # Oversamplers give the real rows first.
    kept = len(before) if np.array_equal(before, after[: len(before)], equal_nan=True) else 0
    positions, invented = np.arange(len(after)), np.arange(len(after)) >= kept
    for label in np.unique(new_classes[kept:]):
        real = np.flatnonzero(classes == label)
        asked = kept + np.flatnonzero(new_classes[kept:] == label)
        nearest = asked % len(real)
        if before.shape[1]:
            distances, nearest = KDTree(before[real]).query(after[asked], eps=1.0)
            invented[asked] = bool(kept) | (distances > 0)
        positions[asked] = real[nearest]
    return positions, invented


def _numbers(table: Any) -> Any:
    return tables.as_frame(table).select_dtypes(["number", "bool"]).to_numpy(float)


def _classes(labels: Any) -> Any:
    array = tables.as_array(labels)
    return array.argmax(1) if array.ndim > 1 else array
