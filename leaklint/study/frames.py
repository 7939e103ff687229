"""Users' frames, from any library, as the tables and cohorts that the rules read."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leaklint.declaration import folded
from leaklint.packing import as_it_is
from leaklint.study.evaluation import Cohort, Fold
from leaklint.trace.quiet import OwnWarnings

_FEW_COLUMNS = 8


def as_table(frame: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow frame as a `Cohort` holds it. Numbers are not copied."""
    if not isinstance(frame, pd.DataFrame):
        import narwhals as nw  # slow to import, and most notebooks never need it

        columns = nw.from_native(frame, eager_only=True).iter_columns()
        return pd.DataFrame({each.name: _series(each.to_numpy()) for each in columns}, copy=False)
    table = frame.copy(deep=False)
    table.columns = header(unique_names(frame.columns.tolist()))
    table.index = pd.RangeIndex(len(frame))
    levels = {
        name: frame.index.get_level_values(level)
        for level, given in enumerate(frame.index.names)
        if given is not None or frame.index.get_level_values(level).dtype.kind not in "iu"
        if (name := "index" if given is None else str(given)) not in table
    }
    return with_columns(table, pd.DataFrame(levels), first=True) if levels else table


def with_columns(table: pd.DataFrame, extra: pd.DataFrame, first: bool = False) -> pd.DataFrame:
    """pandas 2 copies all that it concatenates, so a few columns are inserted instead."""
    if extra.shape[1] > _FEW_COLUMNS:
        return pd.concat([extra, table] if first else [table, extra], axis=1)
    table, start = table.copy(deep=False), 0 if first else table.shape[1]
    with OwnWarnings():  # of a table that is in many pieces
        for position, (name, column) in enumerate(extra.items(), start):
            table.insert(position, name, column)
    return table


def header(names: Iterable[str]) -> pd.Index:
    """pandas 3 would keep these in Arrow, where listing them or looking one up is slow."""
    return pd.Index(list(names), dtype=object)


def unique_names(columns: Iterable[object]) -> list[str]:
    """Column labels as text. Repeats are numbered, as `read_csv` does."""
    names = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in columns]
    seen: Counter[str] = Counter()
    for position, base in enumerate(names if len(set(names)) < len(names) else ()):
        while names[position] in seen:
            names[position] = f"{base}.{seen[base]}"
            seen[base] += 1
        seen[names[position]] += 1
    return names


def respellings(names: Iterable[str], like: Iterable[str]) -> dict[str, str]:
    """The names that another file has too, but in another case or spacing."""
    ours, theirs = dict.fromkeys(names), dict.fromkeys(like)
    unmatched = {folded(name): name for name in theirs if name not in ours}
    extra = {folded(name): name for name in ours if name not in theirs}
    return {name: unmatched[key] for key, name in extra.items() if key in unmatched}


def stack(tables: Sequence[pd.DataFrame]) -> Cohort:
    """One cohort of several files, their columns matched by name."""
    with warnings.catch_warnings():  # pandas 2 announces a change to the type of empty columns
        warnings.simplefilter("ignore", FutureWarning)
        table = pd.concat(tables, ignore_index=True, sort=False)
    numbers = np.arange(len(tables), dtype=np.min_scalar_type(-len(tables) - 1))
    return Cohort(table, files=np.repeat(numbers, list(map(len, tables))))


def one_fold(cohort: Cohort) -> tuple[Fold]:
    """The first file for training, and the rest held out."""
    rows, cut = np.arange(len(cohort)), np.count_nonzero(cohort.files == 0)
    sides: Any = map(as_it_is, (rows[:cut], rows[cut:]))
    return (Fold(*sides),)


def _series(values: Any) -> pd.Series:
    if values.ndim > 1:
        return pd.Series(list(values), dtype=object)
    return pd.Series(values, dtype=object if values.dtype == object else None, copy=False)
