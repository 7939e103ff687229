"""Fits that this worker has already made, found by their content.

Several metrics of one model ask for the same honest fits, and so does a cell that is run again.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.values import Step

CAPACITY = 500e6  # bytes
QUICK = 0.01  # seconds, below which fitting again is cheaper than looking up
HASHED_IN_A_SECOND = 100e6  # bytes

# By the fit's inputs, and the random state if it drew from that: its result, and the state after.
_kept: dict[tuple[bytes, bytes | None], tuple[bytes, Any]] = {}


def result(step: Step, args: Any, kwargs: Any, compute: Callable[[], Any]) -> Any:
    if not step.name.startswith(("fit", "train")):
        return compute()
    size = sum(tables.size_of(each) for each in args if tables.is_data(each))
    if step.seconds < QUICK + size / HASHED_IN_A_SECOND:
        return compute()
    if (inputs := _pickled((step.action, args, kwargs))) is None:
        return compute()
    key, before = hashlib.sha256(inputs).digest(), _state()
    del inputs
    if found := _kept.get((key, None)) or _kept.get((key, before)):
        if found[1] is not None:
            np.random.set_state(found[1])
        return pickle.loads(found[0])
    fitted = compute()
    drew = _state() != before
    if pickled := _pickled(fitted):
        _kept[key, before if drew else None] = pickled, np.random.get_state() if drew else None
    while sum(len(each) for each, _ in _kept.values()) > CAPACITY:
        del _kept[next(iter(_kept))]
    return fitted


def _state() -> bytes:
    return pickle.dumps(np.random.get_state())


def _pickled(thing: Any) -> bytes | None:
    try:
        return bytes(cloudpickle.dumps(thing, 5))
    except Exception:  # such as a booster's own matrix, which holds a pointer
        return None
