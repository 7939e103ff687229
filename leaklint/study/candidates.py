"""Tell candidates apart: the same code on the same data is the same look, however often it runs."""

from __future__ import annotations

from collections.abc import Hashable
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.events import Score
from leaklint.lineage.marks import Cutoff, only
from leaklint.lineage.values import Holder, Step, Value, ancestry
from leaklint.packing import Packed

_SILENT = frozenset({"n_jobs", "verbose", "verbosity"})  # settings that change no prediction
_BY_VALUE = str | int | type | ModuleType | CodeType | None
_BY_TEXT = float | np.generic | range | slice


def candidate(score: Score) -> Hashable:
    """The models, their inputs and any threshold. The metric is no part of it."""
    first = score.comparisons[0]
    fits = frozenset(_of_step(model.fitted.learned.step) for model in first.models[:8])
    return fits, cutoffs(score)


def cutoffs(score: Score) -> frozenset[Cutoff]:
    return frozenset(only(score.comparisons[0].predicted.marks, Cutoff)) - {Cutoff(0.5)}


def settings(score: Score) -> Hashable:
    """What stays the same from fold to fold of a loop."""
    fitted = score.comparisons[0].models[0].fitted
    return (
        fitted.learned.name,
        None if type(fitted.estimator) is Value else _of(fitted.estimator),
        cutoffs(score),
    )


def _of_step(step: Step) -> int:
    for earlier in ancestry([Value(step)], stop=lambda each: each.signature is not None):
        if earlier.signature is None:
            data = earlier.action is None and earlier.recorded and earlier.recorded.fingerprint
            name = earlier.place.site.name if earlier.name == "operator" else earlier.name
            earlier.signature = hash((name, data, _of(earlier.args), _of(earlier.kwargs)))
    assert step.signature is not None
    return step.signature


def _of(thing: Any, depth: int = 0) -> Hashable:
    if type(thing) is Value:
        return thing.step.signature, thing.path
    if type(thing) is Packed:
        return _of(thing.unpack(), depth)
    if isinstance(thing, _BY_VALUE):
        return thing
    if isinstance(thing, _BY_TEXT):
        return repr(thing)
    if depth > 8:
        return None
    if isinstance(thing, list | tuple):
        return tuple(_of(item, depth + 1) for item in thing[:1000])
    if isinstance(thing, dict):
        return tuple((str(k), _of(v, depth + 1)) for k, v in thing.items() if k not in _SILENT)
    if tables.kind_of(thing) in ("array", "pandas", "labels"):
        return len(thing), repr(
            np.asarray(tables.take(thing, np.arange(min(len(thing), 64)))).tolist()
        )
    if isinstance(thing, Holder):
        return getattr(thing, "code", None), _of(thing.held, depth + 1)
    fields = {k: v for k, v in getattr(thing, "__dict__", {}).items() if "_" not in (k[0], k[-1])}
    return type(thing).__name__, getattr(thing, "__name__", None), _of(fields, depth + 1)
