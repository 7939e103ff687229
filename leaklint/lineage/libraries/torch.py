"""PyTorch data sets, and how they are split. Training is not followed, so there are no sizes.

A data set's rows are read from the tables, tensors and lists in its attributes. Its items are never
asked for: that may read files, or draw random numbers.
"""

from __future__ import annotations

import os
import sys
from dataclasses import field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from leaklint.lineage import naming, tables
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.events import Split
from leaklint.lineage.registry import Registry
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value
from leaklint.records import mutable, record

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

_MOST_PORTIONS = 10
_UNSEEN = "this data set exposes no frame, paths or tensors, so its split was not checked"


@record
class Portion:
    """Some items of a data set."""

    rows: Rows
    indices: Positions
    length: int  # of the whole data set
    held_out: bool

    def is_apart_from(self, other: Portion) -> bool:
        return self.length == other.length and not np.isin(self.indices, other.indices).any()


@mutable
class Memory:
    """Kept apart from the tape's values, so that a training loop finds nothing to follow."""

    known: Registry = field(default_factory=Registry)  # the rows of tensors and data sets
    portions: list[Portion] = field(default_factory=list)  # the latest, with no item in common


_MEMORIES: WeakKeyDictionary[Tape, Memory] = WeakKeyDictionary()


def _memory(call: Call) -> Memory:
    if call.tape not in _MEMORIES:
        _MEMORIES[call.tape] = Memory()
    return _MEMORIES[call.tape]


def _remember(call: Call, thing: Any, rows: Rows) -> None:
    _memory(call).known.add(thing, Value(call.step, rows))


def _recall(call: Call, thing: Any) -> Rows | None:
    value = _memory(call).known.get(thing)
    return value.rows if value else None


def _is_a(thing: Any, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules["torch.utils.data"], name))


def _is_tensor(thing: Any) -> bool:
    return isinstance(thing, sys.modules["torch"].Tensor)


@handles("torch", ANY)
def anything(call: Call) -> None:
    """Nothing else that PyTorch does is followed."""


@handles("torch", "tensor as_tensor from_numpy Tensor FloatTensor DoubleTensor LongTensor")
@handles("torch", "float double long to unsqueeze squeeze view reshape clone contiguous")
def convert(call: Call) -> None:
    table, result = call.value(0, "data"), call.result
    rows = table.rows if table else _recall(call, call.arg(0))
    if rows is not None and _is_tensor(result) and result.shape[:1] == (rows.size,):
        _remember(call, result, rows)


@handles("torch", "random_split")
def random_split(call: Call) -> None:
    parts = [_rows_of(call, subset) for subset in call.result]
    sides = [rows for rows in parts if rows is not None and rows.size]
    if None in parts:
        call.tape.gap(call.place, _UNSEEN)
    elif sides:
        train = max(sides, key=lambda rows: rows.size)
        for test in sides:
            _report(call, train, test)


@handles("torch", "Subset")
def subset(call: Call) -> None:
    given = call.value(1, "indices")
    held_out = bool(given and given.rows and given.rows.held_out)
    _note_portion(call, call.result.dataset, call.result.indices, held_out)


@handles("torch", "DataLoader")
def loader(call: Call) -> None:
    """A sampler may pick the items. Or the data set's name tells which other it is held out of."""
    dataset, sampler, scope = call.result.dataset, call.result.sampler, call.tape.namespace
    if _is_a(sampler, "SubsetRandomSampler"):
        _note_portion(call, dataset, sampler.indices, False)
        return
    for name in call.place.site.names:
        other = naming.partner(name, scope) if scope.get(name) is dataset else None
        if other is not None and _is_a(scope[other], "Dataset"):
            train, test = _rows_of(call, scope[other]), _rows_of(call, dataset)
            if train is None or test is None:
                call.tape.gap(call.place, _UNSEEN)
            else:
                _report(call, train, test)


def _note_portion(call: Call, dataset: Any, indices: Any, held_out: bool) -> None:
    """Portions with no item in common are a split, if one is held out or none is left over."""
    held_out |= any(map(naming.is_held_out, call.place.site.names))
    if (whole := _rows_of(call, dataset)) is None:
        call.tape.gap(call.place, _UNSEEN)
        return
    positions = _positions(indices, whole.size)
    new = Portion(whole.take(positions, call.place), positions, whole.size, held_out)
    call.tape.portions.add(call.result, Value(call.step, new.rows))
    earlier = _memory(call).portions
    earlier[:] = [*(old for old in earlier[-_MOST_PORTIONS:] if old.is_apart_from(new)), new]
    covers = sum(portion.rows.size for portion in earlier) == whole.size
    train = max(earlier, key=lambda portion: (not portion.held_out, portion.rows.size))
    for portion in earlier:
        if covers or portion.held_out:
            _report(call, train.rows, portion.rows)


def _positions(indices: Any, size: int) -> Positions:
    """PyTorch takes indices past the end, and fails only if those items are asked for."""
    given = np.array(indices.tolist() if _is_tensor(indices) else indices, np.intp).ravel()
    return np.arange(size)[given[(given >= -size) & (given < size)]]


def _report(call: Call, train: Rows, test: Rows) -> None:
    """Report a split once. An earlier run of this cell does not count, since this replaces it."""
    known = [event for event in call.tape.events if isinstance(event, Split)]
    known += [split for split in call.tape.splits if not split.place.is_replaced(call.place.run)]
    if train is not test and test.size and not any(split.test.same(test) for split in known):
        call.tape.events.append(split := Split(call.place, train, test))
        call.tape.splits.append(split)


def _rows_of(call: Call, dataset: Any) -> Rows | None:
    rows: Rows | None
    if _is_a(dataset, "Subset"):
        if known := call.tape.portions.get(dataset):
            return known.rows
        whole = _rows_of(call, dataset.dataset)
        return whole and whole.take(_positions(dataset.indices, whole.size), call.place)
    if _is_a(dataset, "ConcatDataset"):
        parts = [found for part in dataset.datasets if (found := _rows_of(call, part))]
        return Rows.stack(parts) if len(parts) == len(dataset.datasets) else None
    if not hasattr(type(dataset), "__len__"):
        return None
    if (rows := _recall(call, dataset)) is None or rows.size != len(dataset):
        rows = _exposed(call, dataset, len(dataset))
        if rows is not None and not tables.kind_of(dataset):
            _remember(call, dataset, rows)
    return rows


def _exposed(call: Call, dataset: Any, size: int) -> Rows | None:
    """The rows of all the attributes that have an entry for each item."""
    import pandas as pd

    fields = {"data": dataset} if tables.kind_of(dataset) else getattr(dataset, "__dict__", {})
    if _is_a(dataset, "TensorDataset"):
        fields = {f"tensor {place}": tensor for place, tensor in enumerate(dataset.tensors)}
    found: list[Rows] = []
    columns: dict[str, Any] = {}
    # The same list often goes by two names.
    for name, held in {id(item): (name, item) for name, item in fields.items()}.values():
        if _is_a(held, "Dataset") and held is not dataset:  # this one only adds a transform
            found += filter(None, [_rows_of(call, held)])
        elif not _has_length(held, size):
            continue
        elif rows := _recall(call, held) or getattr(call.tape.value_of(held), "rows", None):
            found.append(rows)
        elif tables.kind_of(table := _as_table(held)) == "list" or np.ndim(table) == 1:
            columns |= _columns(name, table)
        elif table is not None:
            found += filter(None, [call.tape.adopt(table).rows])
    found = [rows for rows in found if rows.size == size]
    if columns and (found or any(isinstance(column[0], str) for column in columns.values())):
        found += filter(None, [call.tape.adopt(pd.DataFrame(columns)).rows])
    return found[0].beside(*found) if found else None


def _has_length(held: Any, size: int) -> bool:
    if _is_tensor(held):
        return bool(held.shape[:1] == (size,))
    return bool(tables.kind_of(held)) and tables.shape_of(held)[0] == size > 0


def _as_table(held: Any) -> Any:
    """A tensor as an array. A picture's one channel is dropped, or it would count as one column."""
    if _is_tensor(held):
        torch = sys.modules["torch"]
        if held.layout != torch.strided or held.is_meta:
            return None
        held = (held.float() if held.dtype == torch.bfloat16 else held).numpy(force=True)
    is_padded = tables.kind_of(held) == "array" and held.ndim > 1 and held.shape[1] == 1
    return held[:, 0] if is_padded else held


def _columns(name: str, items: Any) -> dict[str, list[Any]]:
    """The plain values in a list, whose items may be records such as `(path, label)`."""
    items = list(items)
    first = items[0]
    if not isinstance(first, tuple | list | dict):
        columns = {name: items}
    elif all(type(item) is type(first) and len(item) == len(first) for item in items):
        keys = first if isinstance(first, dict) else range(len(first))
        columns = {
            key if isinstance(key, str) else f"{name} {key}": [
                item.get(key) if isinstance(item, dict) else item[key] for item in items
            ]
            for key in keys
        }
    else:
        return {}
    return {
        label: [str(item) if isinstance(item, os.PathLike) else item for item in column]
        for label, column in columns.items()
        if isinstance(column[0], str | os.PathLike | int | float | np.generic)
    }
