"""The few things that lineage needs of any table, whichever library it comes from."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.intp]
_KINDS = {
    ("numpy", "ndarray"): "array",
    ("pandas", "DataFrame"): "pandas",
    ("pandas", "Series"): "pandas",
    ("pandas", "Index"): "labels",
    ("pandas", "ExtensionArray"): "labels",
    ("polars", "DataFrame"): "polars",
    ("polars", "Series"): "polars",
    ("scipy", "_spbase"): "sparse",
    ("builtins", "list"): "list",
}


def library_of(thing: Any) -> str:
    """The top-level package that a class, a function or an instance's class comes from."""
    module = getattr(thing, "__module__", None) if callable(thing) and _named(thing) else None
    return (module or type(thing).__module__).partition(".")[0]


def _named(thing: Any) -> bool:
    return isinstance(thing, type) or type(thing).__module__ in ("builtins", "numpy")


@cache
def _kind(cls: type) -> str | None:
    keys = ((base.__module__.partition(".")[0], base.__name__) for base in cls.__mro__)
    return next((_KINDS[key] for key in keys if key in _KINDS), None)


def kind_of(thing: Any) -> str | None:
    """How to treat something that has rows. Lists and labels have them only if they are told to."""
    cls: type = type(thing)
    kind = _kind(cls)
    return None if kind == "array" and thing.ndim == 0 else kind


def is_data(thing: Any) -> bool:
    return kind_of(thing) in ("array", "pandas", "polars", "sparse")


def shape_of(table: Any) -> tuple[int, int]:
    """Rows and columns. A vector has one column."""
    if isinstance(table, list):
        return len(table), len(table[0]) if table and isinstance(table[0], list) else 1
    shape = table.shape
    return shape[0], shape[1] if len(shape) > 1 else 1


def is_vector(table: Any) -> bool:
    return shape_of(table)[1] == 1 if isinstance(table, list) else len(table.shape) == 1


def labels_of(table: Any) -> Any:
    """The names of the columns, or None."""
    if kind_of(table) not in ("pandas", "polars"):
        return None
    return [table.name] if is_vector(table) else table.columns


def index_of(table: Any) -> Any:
    return view_of(table.index) if kind_of(table) == "pandas" else None


def view_of(labels: Any) -> Any:
    """Labels to keep. An index is followed while it lives, so its own record must not hold it."""
    return labels.view() if hasattr(labels, "is_") else labels


def are_views(labels: Any, other: Any) -> bool:
    """Whether both are the same labels, as far as that is known without reading them."""
    return labels is other or (hasattr(labels, "is_") and labels.is_(other))


def take(table: Any, positions: Positions) -> Any:
    kind = kind_of(table)
    if kind == "pandas":
        return table.iloc[positions]
    if kind == "list" or isinstance(table, tuple):
        return [table[position] for position in positions]
    return (table.tocsr() if kind == "sparse" else table)[positions]


def stack(parts: Sequence[Any]) -> Any:
    """One table under another, as the first one's type where the types agree."""
    kinds = {kind_of(part) for part in parts}
    if kinds == {"pandas"} and len({part.ndim for part in parts}) == 1:
        return sys.modules["pandas"].concat(parts, ignore_index=True)
    if kinds == {"polars"}:
        return sys.modules["polars"].concat(parts)
    if kinds == {"sparse"}:
        return sys.modules["scipy.sparse"].vstack(parts).tocsr()
    arrays = [np.asarray(part) for part in parts]
    return np.concatenate([array.reshape(-1, *arrays[0].shape[1:]) for array in arrays])


def copy_of(table: Any) -> Any:
    """A copy that later changes do not reach. Where writes copy anyway, it shares the memory."""
    kind = kind_of(table)
    if kind == "pandas":
        return table.copy(deep=not copies_on_write())
    if kind == "polars":
        return table.clone()
    if kind == "list":
        return [list(row) for row in table] if table and type(table[0]) is list else list(table)
    return table.copy(order="K") if kind == "array" else table.copy()


def copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return (
        not pandas.__version__.startswith(("1.", "2.")) or pandas.options.mode.copy_on_write is True
    )


def size_of(table: Any) -> int:
    """Roughly how many bytes a copy takes."""
    kind = kind_of(table)
    if kind == "array":
        return int(table.nbytes)
    if kind == "sparse":
        return 12 * int(table.nnz)
    rows, width = shape_of(table)
    return 8 * rows * width


def as_array(table: Any) -> NDArray[Any]:
    """The values, with a single column flattened."""
    # NumPy would ask a series for attributes, which builds a hash table of an index of text.
    array = table.to_numpy() if kind_of(table) == "pandas" else np.asarray(table)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def as_frame(table: Any) -> Any:
    """A pandas frame of the table, sharing its memory where possible."""
    import pandas as pd

    kind = kind_of(table)
    if kind == "pandas":
        return table.to_frame() if table.ndim == 1 else table
    if kind == "polars":
        columns = [table] if is_vector(table) else table.get_columns()
        return pd.DataFrame({column.name: column.to_numpy() for column in columns}, copy=False)
    array = table.toarray() if kind == "sparse" else np.asarray(table)
    if array.dtype.names:
        return pd.DataFrame(array)
    return pd.DataFrame(array.reshape(len(array), -1), copy=False)


def group_codes(grouped: Any) -> Positions:
    """Each row's group in a pandas `groupby`, or -1 where its key is missing."""
    codes: Positions = grouped.ngroup().fillna(-1).to_numpy(np.intp)
    return codes


def has_gaps(table: Any) -> bool:
    if kind_of(table) == "sparse":
        return bool(np.isnan(table.data).any())
    return bool(as_frame(table).isna().to_numpy().any())


def match_rows(before: Any, after: Any, by_index: bool = True) -> Positions | None:
    """Where each row of `after` stood in `before`, going by index and content."""
    import pandas as pd

    old, new = as_frame(before), as_frame(after)
    if old.shape[1] != new.shape[1]:
        return None
    by_index = by_index and kind_of(before) == kind_of(after) == "pandas"
    hashes = [pd.util.hash_pandas_object(frame, index=by_index) for frame in (old, new)]
    codes, distinct = pd.factorize(hashes[0])
    wanted = distinct.get_indexer(hashes[1])
    if (wanted < 0).any():
        return None
    # Equal rows are dealt out in turn, so that a reordering stays one to one.
    counts = np.bincount(codes)
    turn = pd.Series(wanted).groupby(wanted).cumcount().to_numpy() % counts[wanted]
    found: Positions = np.argsort(codes, kind="stable")[(counts.cumsum() - counts)[wanted] + turn]
    return found
