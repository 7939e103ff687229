"""The table that a fitted transformer gives out, and which of its columns it shaped."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import numpy as np

from leaklint.lineage import anatomy, stacking, tables
from leaklint.lineage.call import Call
from leaklint.lineage.freezing import parts_of
from leaklint.lineage.marks import Learned, Marks, entered, lifted, origins
from leaklint.lineage.rows import Origin
from leaklint.lineage.values import Fitted, Value


def record(call: Call, fitted: Fitted, features: Value, path: tuple[int, ...] = ()) -> None:
    rows, estimator = features.known_rows, call.args[0]
    if tables.shape_of(call.result)[0] != rows.size:
        stacking.lose(call)
        return
    gaps = cache(partial(_gaps, estimator, call.arg(1, "X")))
    learn = partial(_learned, call, fitted, features)
    columns = anatomy.through(estimator, features.columns, learn, gaps)
    rows = rows.beside(fitted.learned.rows) if fitted.features is features else rows
    call.emit_like(call.result, rows, columns.relabelled(None), path=path)


def _learned(
    call: Call,
    fitted: Fitted,
    features: Value,
    name: str,
    reads: frozenset[Origin],
    supervised: bool,
) -> Marks:
    """The marks of one step of the transformer, with those of what it was fitted on."""
    fit = fitted.learned
    if supervised and fitted.labels is not None:
        reads |= origins(fitted.labels.marks)
    mark = Learned(
        fit.step,
        name,
        fit.rows,
        reads,
        fit.place,
        "choice" if fit.kind == "choice" else "statistic",
    )
    marks = fitted.extra | {fitted.marks.setdefault((name, reads), mark)}
    if fitted.features is not features:
        marks |= lifted(fitted.features.columns.common) - lifted(features.marks)
    return entered(marks, call.step)


def _gaps(estimator: Any, given: Any) -> list[bool] | None:
    """Which columns an imputer has something to fill in, if that can be told."""
    markers = (getattr(part, "missing_values", np.nan) for part in parts_of(estimator))
    only_nan = all(isinstance(marker, float) and np.isnan(marker) for marker in markers)
    if not only_nan or tables.kind_of(given) == "sparse":
        return None
    return list(tables.as_frame(given).isna().any())
