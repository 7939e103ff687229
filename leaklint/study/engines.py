"""Counting across a split on Dask or on polars' lazy engine, for tables that outgrow memory.

Each batch of rows is reduced, where it lives, to a 64-bit key and perhaps a number, by the code
that reads frames in memory. The engine then groups and joins those, and only counts come back.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leaklint.records import comparable, record
from leaklint.study.frames import as_table, unique_names

UNKNOWN = 0  # the key of a row that has none
_FEWEST_FROM_A_PARTITION = 1000

Arrays = Mapping[str, NDArray[Any]]
Totals = Mapping[str, Literal["sum", "max"]]


@comparable
class Reader:
    """One value for each row of a batch, from some of its columns. It is sent to the workers."""

    columns: Sequence[str]
    read: Callable[[pd.DataFrame], NDArray[Any]]


@comparable
class Crossing:
    """How the keys fall on the two sides."""

    count: int
    trained: int
    held_out: int
    shared: int
    rows: int  # held-out rows whose key is also in training
    unknown: int  # rows without a key


@record
class LazyTable(ABC):
    """A table on an engine. Each engine supplies the few operations that the counts need."""

    native: Any
    renames: Mapping[str, str] = field(default_factory=dict)

    def some_rows(self, most: int, where: Reader | None = None) -> pd.DataFrame:
        """A bounded sample: the first rows, of each partition if there are partitions."""
        renames = self.renames

        def keep(batch: Any) -> NDArray[np.bool_]:
            assert where is not None
            table = as_table(batch).rename(columns=renames)
            return where.read(table) if len(table) else np.zeros(0, bool)

        return as_table(self._head(most, keep if where else None)).rename(columns=renames)

    def reduced(self, **readers: tuple[Reader, type]) -> Self:
        """One column, of the given type, from each reader."""
        renames = self.renames
        wanted = {name for reader, _ in readers.values() for name in reader.columns}

        def reduce(batch: Any) -> Arrays:
            table = as_table(batch).rename(columns=renames)
            return {
                name: np.asarray(reader.read(table) if len(table) else (), dtype)
                for name, (reader, dtype) in readers.items()
            }

        labels = self._labels()
        named = zip(labels, unique_names(labels), strict=True)
        needed = [label for label, name in named if renames.get(name, name) in wanted]
        empty: Arrays = {name: np.empty(0, dtype) for name, (_, dtype) in readers.items()}
        return replace(self, native=self._map(needed or labels[:1], reduce, empty), renames={})

    def totals(self, **amounts: Callable[[pd.DataFrame], Any]) -> dict[str, int]:
        """The sum over all rows of each amount, which for a condition is a count."""

        def add_up(batch: Any) -> Arrays:
            table = as_table(batch)
            return {name: np.array([of(table).sum()], np.int64) for name, of in amounts.items()}

        empty: Arrays = {name: np.empty(0, np.int64) for name in amounts}
        by_batch = as_table(self._collect(self._map(self._labels(), add_up, empty)))
        return {name: int(by_batch[name].sum()) for name in amounts}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def by_key(self, totals: Totals, *more: Self) -> Self:
        """One row for each key in this table and the others."""

    @abstractmethod
    def joined(self, other: Self) -> Self:
        """Each row, with the other table's row of the same key if it has one."""

    @abstractmethod
    def _labels(self) -> list[Any]: ...

    @abstractmethod
    def _head(self, most: int, keep: Callable[[Any], NDArray[np.bool_]] | None) -> Any: ...

    @abstractmethod
    def _map(self, labels: list[Any], function: Callable[[Any], Arrays], empty: Arrays) -> Any: ...

    @abstractmethod
    def _collect(self, native: Any) -> Any: ...


class _Dask(LazyTable):
    def __len__(self) -> int:
        return len(self.native)

    def by_key(self, totals: Totals, *more: Self) -> Self:
        frame = sys.modules["dask.dataframe"].concat([each.native for each in (self, *more)])
        grouped = frame.groupby("key").agg(dict(totals), split_out=frame.npartitions)
        return replace(self, native=grouped.reset_index())

    def joined(self, other: Self) -> Self:
        return replace(self, native=self.native.merge(other.native, on="key", how="left"))

    def _labels(self) -> list[Any]:
        return list(self.native.columns)

    def _head(self, most: int, keep: Callable[[Any], NDArray[np.bool_]] | None) -> Any:
        share = max(most // self.native.npartitions, _FEWEST_FROM_A_PARTITION)
        return self.native.map_partitions(
            lambda batch: (batch[keep(batch)] if keep else batch).head(share),
            meta=self.native._meta,
        ).compute()

    def _map(self, labels: list[Any], function: Callable[[Any], Arrays], empty: Arrays) -> Any:
        return self.native[labels].map_partitions(
            lambda batch: pd.DataFrame(function(batch)),
            meta=pd.DataFrame(empty),
            clear_divisions=True,
        )

    def _collect(self, native: Any) -> Any:
        return native.compute()


class _Polars(LazyTable):
    def __len__(self) -> int:
        return int(self._collect(self.native.select(sys.modules["polars"].len())).item())

    def by_key(self, totals: Totals, *more: Self) -> Self:
        pl = sys.modules["polars"]
        groups = pl.concat([each.native for each in (self, *more)]).group_by("key")
        return replace(self, native=groups.agg(getattr(pl, how)(n) for n, how in totals.items()))

    def joined(self, other: Self) -> Self:
        return replace(self, native=self.native.join(other.native, on="key", how="left"))

    def _labels(self) -> list[Any]:
        return list(self.native.collect_schema().names())

    def _head(self, most: int, keep: Callable[[Any], NDArray[np.bool_]] | None) -> Any:
        frame = self.native
        if keep:
            frame = self._in_batches(frame, lambda batch: batch.filter(keep(batch)), None)
        return self._collect(frame.head(most))

    def _map(self, labels: list[Any], function: Callable[[Any], Arrays], empty: Arrays) -> Any:
        build, frame = sys.modules["polars"].DataFrame, self.native.select(labels)
        return self._in_batches(frame, lambda batch: build(function(batch)), build(empty).schema)

    def _collect(self, native: Any) -> Any:
        return native.collect(engine="streaming")

    @staticmethod
    def _in_batches(frame: Any, function: Callable[[Any], Any], schema: Any) -> Any:
        return frame.map_batches(
            function,
            schema=schema,
            streamable=True,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )


def lazy_table(frame: object) -> LazyTable | None:
    """A Dask DataFrame or a polars LazyFrame, and None for anything else."""
    if isinstance(frame, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())):
        return _Dask(frame)
    return _Polars(frame) if nw.dependencies.is_polars_lazyframe(frame) else None


def constant(value: int) -> Reader:
    return Reader((), lambda batch: np.full(len(batch), value))


def crossing(train: LazyTable, test: LazyTable, key: Reader) -> Crossing:
    """How many keys there are on each side and on both."""
    one, none = (constant(1), np.int64), (constant(0), np.int64)
    keys = train.reduced(key=(key, np.int64), train=one, test=none).by_key(
        {"train": "sum", "test": "sum"}, test.reduced(key=(key, np.int64), train=none, test=one)
    )
    totals = keys.totals(
        count=lambda t: t.key != UNKNOWN,
        trained=lambda t: (t.key != UNKNOWN) & (t.train > 0),
        held_out=lambda t: (t.key != UNKNOWN) & (t.test > 0),
        shared=lambda t: (t.key != UNKNOWN) & (t.train > 0) & (t.test > 0),
        rows=lambda t: t.test[(t.key != UNKNOWN) & (t.train > 0)],
        unknown=lambda t: (t.train + t.test)[t.key == UNKNOWN],
    )
    return Crossing(**totals)


def earlier(
    ours: tuple[LazyTable, Reader], theirs: tuple[LazyTable, Reader], group: Reader
) -> tuple[int, int, int]:
    """Our rows that precede one of theirs in the same group, and each side's undated rows."""
    (our_table, our_time), (their_table, their_time) = ours, theirs
    # The engines differ on the maximum of NaN, but not on that of minus infinity.
    filled = Reader(their_time.columns, lambda batch: np.fmax(their_time.read(batch), -np.inf))
    dated = their_table.reduced(key=(group, np.int64), latest=(filled, np.float64))
    pairs = our_table.reduced(key=(group, np.int64), time=(our_time, np.float64))
    totals = pairs.joined(dated.by_key({"latest": "max"})).totals(
        earlier=lambda t: (t.key != UNKNOWN) & (t.time < t.latest),
        undated=lambda t: t.time.isna(),
    )
    their_undated = dated.totals(undated=lambda t: t.latest == -np.inf)["undated"]
    return totals["earlier"], totals["undated"], their_undated
