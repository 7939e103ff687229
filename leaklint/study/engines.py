"""Counting across a split on Dask or on polars' lazy engine, for tables that outgrow memory.

Each batch of rows is reduced, where it lives, to a 64-bit key and perhaps a number, by the code
that reads frames in memory. The engine then groups and joins those, and only counts come back.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.study.frames import as_table, unique_names

UNKNOWN = 0  # the key of a row that has none
_FEWEST_FROM_A_PARTITION = 1000


@dataclass(frozen=True)
class Reader:
    """One value for each row of a batch, from some of its columns. It is sent to the workers."""

    columns: Sequence[str]
    read: Callable[[pd.DataFrame], NDArray[Any]]


@dataclass(frozen=True)
class Crossing:
    """How the keys fall on the two sides."""

    count: int
    trained: int
    held_out: int
    shared: int
    rows: int  # held-out rows whose key is also in training
    unknown: int  # rows without a key


@dataclass(frozen=True)
class LazyTable:
    """A Dask DataFrame or a polars LazyFrame."""

    native: Any
    renames: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        if self._is_dask:
            return len(self.native)
        return int(_totals(nw.from_native(self.native), rows=nw.len())["rows"])

    def some_rows(self, most: int, where: Reader | None = None) -> pd.DataFrame:
        """A bounded sample: the first rows, of each partition if there are partitions."""
        renames = self.renames

        def keep(batch: Any) -> NDArray[np.bool_]:
            table = as_table(batch).rename(columns=renames)
            return where.read(table) if where and len(table) else np.ones(len(table), bool)

        if self._is_dask:
            share = max(most // self.native.npartitions, _FEWEST_FROM_A_PARTITION)
            rows = self.native.map_partitions(
                lambda batch: (batch[keep(batch)] if where else batch).head(share),
                meta=self.native._meta,
            ).compute()
        else:
            frame = self.native
            if where:
                frame = _map_polars(frame, lambda batch: batch.filter(keep(batch)), None)
            rows = frame.head(most).collect(engine="streaming")
        return as_table(rows).rename(columns=renames)

    def reduced(self, **readers: tuple[Reader, type]) -> Any:
        """A lazy narwhals frame with one column, of the given type, from each reader."""
        renames = self.renames
        wanted = {name for reader, _ in readers.values() for name in reader.columns}

        def reduce(batch: Any) -> dict[str, NDArray[Any]]:
            table = as_table(batch).rename(columns=renames)
            return {
                name: np.asarray(reader.read(table) if len(table) else (), dtype)
                for name, (reader, dtype) in readers.items()
            }

        labels = self.native.columns if self._is_dask else self.native.collect_schema().names()
        named = zip(labels, unique_names(labels), strict=True)
        needed = [label for label, name in named if renames.get(name, name) in wanted]
        needed = needed or list(labels[:1])
        empty: dict[str, NDArray[Any]] = {
            name: np.empty(0, dtype) for name, (_, dtype) in readers.items()
        }
        if self._is_dask:
            frame = self.native[needed].map_partitions(
                lambda batch: pd.DataFrame(reduce(batch)),
                meta=pd.DataFrame(empty),
                clear_divisions=True,
            )
        else:
            build = sys.modules["polars"].DataFrame
            frame = self.native.select(needed)
            frame = _map_polars(frame, lambda batch: build(reduce(batch)), build(empty).schema)
        return nw.from_native(frame)

    @property
    def _is_dask(self) -> bool:
        return bool(nw.dependencies.is_dask_dataframe(self.native))


def is_lazy(frame: object) -> bool:
    return nw.dependencies.is_dask_dataframe(frame) or nw.dependencies.is_polars_lazyframe(frame)


def crossing(train: LazyTable, test: LazyTable, key: Reader) -> Crossing:
    """How many keys there are on each side and on both."""
    known = nw.col("key") != UNKNOWN
    trained, tested = known & (nw.col("train") > 0), known & (nw.col("test") > 0)
    totals = _totals(
        _rows_by_key(train, test, key),
        count=_count(known),
        trained=_count(trained),
        held_out=_count(tested),
        shared=_count(trained & tested),
        rows=(nw.col("test") * trained.cast(nw.Int64)).sum(),
        unknown=((nw.col("train") + nw.col("test")) * (~known).cast(nw.Int64)).sum(),
    )
    return Crossing(**totals)


def earlier(
    ours: tuple[LazyTable, Reader], theirs: tuple[LazyTable, Reader], group: Reader
) -> tuple[int, int, int]:
    """Our rows that precede one of theirs in the same group, and each side's undated rows."""

    def dated(table: LazyTable, time: Reader, unknown: float) -> Any:
        # An infinity loses every comparison, and the engines treat it alike, which NaN they do not.
        filled = Reader(time.columns, lambda batch: np.nan_to_num(time.read(batch), nan=unknown))
        return table.reduced(key=(group, np.int64), time=(filled, np.float64))

    time = nw.col("time")
    last = (
        dated(*theirs, -np.inf)
        .with_columns(undated=(time == -np.inf).cast(nw.Int64))
        .group_by("key")
        .agg(last=time.max(), undated=nw.col("undated").sum())
    )
    pairs = dated(*ours, np.inf).join(last.select("key", "last"), on="key", how="left")
    is_earlier = (nw.col("key") != UNKNOWN) & (time < nw.col("last").fill_null(-np.inf))
    totals = _totals(pairs, earlier=_count(is_earlier), undated=_count(time == np.inf))
    return totals["earlier"], totals["undated"], _totals(last, n=nw.col("undated").sum())["n"]


def _rows_by_key(train: LazyTable, test: LazyTable, key: Reader) -> Any:
    sides = [
        table.reduced(key=(key, np.int64)).with_columns(
            train=nw.lit(1 - side, nw.Int64), test=nw.lit(side, nw.Int64)
        )
        for side, table in enumerate((train, test))
    ]
    return nw.concat(sides).group_by("key").agg(nw.col("train", "test").sum())


def _count(condition: nw.Expr) -> nw.Expr:
    return condition.cast(nw.Int64).sum()


def _totals(frame: Any, **totals: nw.Expr) -> dict[str, int]:
    options = {"engine": "streaming"} if frame.implementation.is_polars() else {}
    row = frame.select(**totals).collect(**options).row(0)
    return dict(zip(totals, map(int, row), strict=True))


def _map_polars(frame: Any, function: Callable[[Any], Any], schema: Any) -> Any:
    return frame.map_batches(
        function,
        schema=schema,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
