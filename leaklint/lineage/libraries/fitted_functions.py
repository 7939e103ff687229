"""Functions that give both what they learned and their input transformed by it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from leaklint.lineage import general
from leaklint.lineage.call import Call, handles
from leaklint.lineage.mends import Reapply


@handles("scipy", "boxcox yeojohnson")
def power_transform(call: Call) -> None:
    """Without an exponent it finds one, and returns it after the values."""
    if type(call.result) is tuple and call.tables:
        _record(call, Reapply(partial(_with_exponent, call.function)))
    else:
        general.follow(call)


@handles("numpy", "svd")
@handles("scipy", "svd")
def singular_vectors(call: Call) -> None:
    """The left vectors of a thin decomposition are the rows' coordinates along the right ones."""
    is_thin = isinstance(call.result, tuple) and not call.arg(1, "full_matrices", True)
    table = call.value(0)
    if is_thin and table and table.rows and not table.transposed:
        _record(call, Reapply(_projected))
    else:
        general.follow(call)


def _record(call: Call, mend: Reapply) -> None:
    general.learn(call)
    general.learn_and_apply(call, part=0)
    call.step.mend = mend


def _with_exponent(transform: Any, values: Any, learned: Any) -> Any:
    return transform(values, lmbda=learned[1]), *learned[1:]


def _projected(table: Any, learned: Any) -> Any:
    _, sizes, axes = learned
    left = np.asarray(table) @ axes.T / np.where(sizes > 1e-12 * sizes[0], sizes, np.inf)
    return getattr(learned, "_make", tuple)((left, sizes, axes))
