"""Live variables as a second source of evidence, for work that ran before the tape did.

Variables are paired by name, and traced to the table that they were cut from by index and content.
What follows from them is marked as inferred.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import anatomy, naming, tables
from leaklint.lineage.events import Split
from leaklint.lineage.freezing import is_estimator, parts_of
from leaklint.lineage.marks import NONE, Learned
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value
from leaklint.trace.sites import Place

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

_COUNTS = ("n_samples_seen_", "n_samples_", "n_samples_fit_")


def inspect_variables(tape: Tape, place_of: Callable[[str], Place]) -> None:
    variables = {name: thing for name, thing in tape.namespace.items() if not name.startswith("_")}
    data = {name: thing for name, thing in variables.items() if tables.is_data(thing)}
    estimators = {
        n: thing for n, thing in variables.items() if is_estimator(thing) and _fitted_parts(thing)
    }
    splits: list[Split] = []
    for name in sorted(data, key=lambda name: tables.is_vector(data[name])):
        if (other := naming.partner(name, data)) is None:
            continue
        tape.place = place = place_of(name)
        train, test = (_trace(tape, data[side], data, place) for side in (other, name))
        test.held_out = True
        if not tables.is_vector(data[name]) and not any(split.test.same(test) for split in splits):
            sides = train, test, data[other], data[name]
            statistics = [
                mark
                for variable, estimator in estimators.items()
                for mark in _fitted_on_all(estimator, place_of(variable), *sides)
            ]
            splits.append(Split(place, train, test, True, tuple(statistics)))
    tape.events += splits
    tape.splits += splits
    if splits or estimators:
        place = splits[0].place if splits else place_of(next(iter(estimators)))
        tape.gap(
            place,
            "code ran under %run or before leaklint was loaded; only variables were seen",
        )


def _trace(tape: Tape, part: Any, data: dict[str, Any], place: Place) -> Rows:
    """A table's rows, as those of the widest table that it was cut from, if one is still there."""
    size = tables.shape_of(part)[0]
    wholes = [whole for whole in data.values() if tables.shape_of(whole)[0] > size]
    wholes.sort(
        key=lambda whole: (tables.labels_of(whole) is not None, *tables.shape_of(whole)[::-1]),
        reverse=True,
    )
    for whole in wholes:
        if (positions := _cut_from(whole, part)) is not None:
            parent = tape.value_of(whole) or tape.adopt(whole, tuple(data))
            assert parent.rows is not None
            rows = parent.rows.take(positions, place)
            columns = parent.columns.shaped(tables.shape_of(part)[1], tables.labels_of(part))
            tape.remember(part, Value(tape.recording(part), rows, columns))
            return rows
    own = tape.adopt(part).rows
    assert own is not None
    return own


def _cut_from(whole: Any, part: Any) -> Positions | None:
    if "sparse" in (tables.kind_of(whole), tables.kind_of(part)) or len(whole.shape) > 2:
        return None
    old, new = tables.as_frame(whole), tables.as_frame(part)
    if tables.labels_of(whole) is not None and tables.labels_of(part) is not None:
        shared = [label for label in new.columns if label in old.columns]
        if not shared or not old.columns.is_unique:
            return None
        old, new = old[shared], new[shared]
        if old.index.is_unique and (found := old.index.get_indexer(new.index)).min(initial=0) >= 0:
            agree = [old[label].iloc[found].equals(new[label]) for label in shared[:32]]
            if 2 * sum(agree) >= len(agree) and any(agree):
                return np.asarray(found)
    elif old.shape[1] != new.shape[1] and tables.labels_of(whole) is not None:
        old = _columns_like(old, new)
    if (
        old is None
        or old.shape[1] != new.shape[1]
        or old.shape[1] < 2
        or old.duplicated().mean() > 0.05
    ):
        return None
    return tables.match_rows(
        old,
        new.astype(dict(zip(new.columns, old.dtypes, strict=True)), errors="ignore"),
        by_index=False,
    )


def _columns_like(frame: Any, array: Any) -> Any:
    """The frame's columns that a bare array was made of, going by their values."""
    picked: list[Any] = []
    for _, column in array.head(50).items():
        holds = (n for n in frame if n not in picked and column.isin(frame[n]).all())
        if (label := next(holds, None)) is None or len(picked) > 200:
            return None
        picked.append(label)
    return frame[picked]


def _fitted_parts(estimator: Any) -> list[Any]:
    inner = (
        [part for _, part, _ in vars(estimator).get("transformers_", ())]
        if hasattr(estimator, "__dict__")
        else []
    )
    parts = [part for each in (estimator, *inner) for part in parts_of(each)]
    return [
        part for part in parts if any(name.endswith("_") for name in getattr(part, "__dict__", ()))
    ]


def _fitted_on_all(
    estimator: Any, place: Place, train: Rows, test: Rows, train_data: Any, test_data: Any
) -> list[Learned]:
    """The transformers in a variable that have seen as many rows as both sides have together."""
    found = []
    for part in _fitted_parts(estimator):
        fields = vars(part)
        counted = next((int(np.max(fields[name])) for name in _COUNTS if name in fields), None)
        saw_all = (
            counted == train.size + test.size
            if counted
            else _fills_from_all(part, train_data, test_data)
        )
        narrow = fields.get("n_features_in_", 0) <= max(source.width for source in train.of)
        if saw_all and narrow and hasattr(part, "transform") and anatomy.learns(part):
            rows = Rows.stack([train, test])
            found.append(
                Learned(Step(place, "inferred", None), type(part).__name__, rows, NONE, place)
            )
    return found


def _fills_from_all(imputer: Any, train: Any, test: Any) -> bool:
    """An imputer keeps no count, but its means or medians show which rows they came from."""
    if getattr(imputer, "strategy", None) not in ("mean", "median"):
        return False
    sides = [tables.as_frame(side) for side in (train, test)]
    names = list(getattr(imputer, "feature_names_in_", ()))
    sides = [side[names] if names and set(names) <= set(side.columns) else side for side in sides]
    if sides[0].shape[1] != len(imputer.statistics_) or any(
        d.kind not in "biuf" for d in sides[0].dtypes
    ):
        return False
    own, both = (frame.agg(imputer.strategy) for frame in (sides[0], tables.stack(sides)))
    return bool(
        np.allclose(both, imputer.statistics_, rtol=1e-9)
        and not np.allclose(own, imputer.statistics_, rtol=1e-9)
    )
