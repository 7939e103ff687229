"""What operations do to rows and marks, whichever library they come from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklint.lineage import scores, tables
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.freezing import NUMERICAL
from leaklint.lineage.marks import (
    NONE,
    Columns,
    Kind,
    Learned,
    Marks,
    Scored,
    entered,
    lifted,
    only,
    origins,
    vague,
)
from leaklint.lineage.mends import Extend
from leaklint.lineage.rows import Origin, Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each gives a statistic for each column.
REDUCERS = words(
    "mean median mode std var min max sum prod quantile percentile average describe skew kurt "
    "kurtosis sem ptp amin amax nanmean nanmedian nanstd nanvar nanmin nanmax nansum nanquantile "
    "nanpercentile iqr trim_mean median_abs_deviation gmean hmean stdev pstdev variance fmean"
)
# Each gives statistics that draw on all the columns at once.
LEARNERS = words(
    "corr corrwith cov corrcoef value_counts bincount histogram histogram_bin_edges crosstab "
    "polyfit lstsq svd pinv Counter agg aggregate pivot_table"
)
# Each learns from a column and applies that to it, in one call.
RESCALERS = words(
    "zscore zmap rank rankdata qcut scale minmax_scale robust_scale maxabs_scale winsorize "
    "quantile_transform power_transform"
)
# What a table is like, as opposed to what its values amount to.
STRUCTURE = words("unique nunique n_unique any all count categories keys set frozenset")
# These change nothing in a column that has nothing to fill or cap.
FILLS = words("fillna replace where mask clip nan_to_num fill_null fill_nan combine_first")
PICKS_COLUMNS = words("drop filter reindex delete")
WIDEST = 256  # columns that get a mark each
GAPS = "gaps"  # the detail of a table that says where values are missing


def matters_untracked(call: Call) -> bool:
    """Whether a call is of interest although none of its operands is followed yet."""
    learns = call.name.startswith(("fit", "cross_val")) or call.name.endswith(("split", "score"))
    starts_query = call.library == "polars" and call.name.startswith(("scan_", "LazyFrame"))
    return learns or starts_query or call.library in ("numpy", "sklearn", "optuna", "torch")


def follow(call: Call) -> None:
    """The handler of last resort."""
    result = call.result
    if call.traced or result is None or is_operand(call):
        return
    if not call.tables or _masks_a_statistic(call):
        derive(call)
    elif call.name in STRUCTURE:
        carry(call, NONE)
    elif call.name in RESCALERS and not across(call):
        learn_and_apply(call)
    elif call.name in LEARNERS or (call.name in REDUCERS and not across(call)):
        learn(call)
    elif not line_up(call):
        if call.library in ("scipy", "sklearn", "statsmodels"):
            learn(call)
        else:
            carry(call)


def _masks_a_statistic(call: Call) -> bool:
    """As in keeping one triangle of a correlation matrix, by a mask that holds no cases."""
    first = call.value(0)
    if first is None or first.rows is not None or not tables.is_data(call.result):
        return False
    if call.result.shape != call.result.shape[:1] * 2:
        return False
    return all(source.generated for table in call.tables for source in table.known_rows.of)


def is_operand(call: Call) -> bool:
    changes = call.step.changes or call.kind == "update"
    return not changes and any(call.result is argument for argument in call.args)


def across(call: Call) -> bool:
    """Whether a reduction runs along each row, so that it learns nothing from the others."""
    first = call.tables[0]
    by_position = 1 if call.name not in ("quantile", "percentile", "qcut") else 2
    axis = call.arg(by_position, "axis")
    axes = axis if type(axis) is tuple else (axis,)
    if not all(isinstance(a, int | str) for a in axes) or first.rows is None:
        return False
    keeps_rows = tables.is_data(call.result) and tables.shape_of(call.result)[0] == first.rows.size
    return (
        keeps_rows
        and (0 in axes or "index" in axes) == first.transposed
        and len(getattr(call.args[0], "shape", "..")) > 1
    )


# Tables from tables


def line_up(
    call: Call, result: Any = None, *, by_position: bool = False, path: tuple[Any, ...] = ()
) -> Value | None:
    """Record a result whose rows are those of its operands, if they are."""
    result = call.result if result is None else result
    if not tables.kind_of(result):
        return None
    size, width = tables.shape_of(result)
    index = None if by_position else tables.index_of(result)
    lined = [v for v in call.tables if _lines_up(v, size, index)]
    if not lined:
        return None
    rows = joined_rows(lined)
    if not call.step.trusted and call.library not in NUMERICAL and index is None:
        rows = rows.alike()
        rows.assumed = call.place
    labels = tables.labels_of(result)
    columns = Columns((), labels)
    outside = call.statistics
    for value in call.inputs:
        if value.rows is None:
            continue
        if value in lined or not rows.of.keys().isdisjoint(value.rows.of):
            columns = columns.merged(_passed_on(call, value, width, labels))
        else:
            outside |= lifted(value.marks)
    if outside:
        columns = with_statistics(call, columns, outside, result)
    value = call.emit(result, rows, columns, path)
    scores.note_contrast(call, value)
    return value


def joined_rows(lined: Sequence[Value]) -> Rows:
    """The rows of tables that line up. Real data leads, rather than noise or a scaffold."""
    every = [value.rows for value in lined if value.rows is not None]
    first = min(every, key=lambda rows: all(source.generated for source in rows.of))
    return first.beside(*every)


def _lines_up(value: Value, size: int, index: Any) -> bool:
    assert value.rows is not None
    if value.rows.size != size or value.transposed:
        return False
    return index is None or value.index is None or index.equals(value.index)


def _passed_on(call: Call, value: Value, width: int, labels: Any) -> Columns:
    columns = value.columns.shaped(width, labels)
    narrowed = not columns.own and len(value.columns.own) > 1
    if narrowed and call.name != "operator" and call.name not in REDUCERS:
        read = [label for label in mentioned(call) if label in value.columns.positions]
        return Columns((), labels, value.columns.named(read) if read else vague(value.marks))
    if call.name == "apply" and width == 1 and value is call.value(0):
        read = [label for label in mentioned(call) if label in value.columns.positions]
        return columns.plus(value.columns.named(read))
    return columns


def mentioned(call: Call) -> list[Any]:
    """The names and constants in the user's functions that were passed to a call."""
    codes = [function.__code__ for function in call.callbacks]
    found: list[Any] = []
    for code in codes:
        codes += [constant for constant in code.co_consts if type(constant) is type(code)]
        found += [*code.co_names, *(c for c in code.co_consts if isinstance(c, str))]
    return found


def with_statistics(call: Call, columns: Columns, marks: Marks, result: Any) -> Columns:
    """Bring statistics into a table, each into the columns that it bears on."""
    step, width = call.step, tables.shape_of(result)[1]
    if call.name in PICKS_COLUMNS:
        return columns.plus(NONE, entered(marks, step))
    each = _for_each_column(call, columns.labels, width, marks)
    if call.name in FILLS:
        changed = _changed_columns(call, result)
        each = [m if c else NONE for m, c in zip(each or [marks] * width, changed, strict=True)]
    if each is None:
        return columns.plus(entered(marks, step))
    known = {marks: entered(marks, step) for marks in set(each)}
    own = [old | known[new] for old, new in zip(columns.spread(width), each, strict=True)]
    return Columns(own, columns.labels, NONE, columns.chosen)


def _for_each_column(call: Call, labels: Any, width: int, marks: Marks) -> list[Marks] | None:
    """The statistics that go with each column, if they come in a dict or one to a column."""
    options = (*call.step.args[1:], *call.step.kwargs.values())
    keyed = next((option for option in options if type(option) is dict), None)
    if keyed and labels is not None and width > 1 and set(keyed) <= set(labels):
        return [statistics_in([keyed.get(label)]) for label in labels]
    statistics = [value.columns for value in call.inputs if value.rows is None]
    if len(statistics) != 1 or not (given := statistics[0]).own or marks != given.marks:
        return None
    if labels is not None and not given.positions.keys().isdisjoint(labels):
        return [given.named([label]) if label in given.positions else NONE for label in labels]
    return given.spread(width) if len(given.own) == width else None


def _changed_columns(call: Call, result: Any) -> Any:
    width = tables.shape_of(result)[1]
    before = call.before if call.step.changes else call.args[0]
    if call.name == "where" and call.function is not None:
        before = next((a for a in call.args[:0:-1] if tables.is_data(a)), None)
    if not tables.is_data(before) or tables.shape_of(before) != tables.shape_of(result):
        return [True] * width
    old, new = (tables.as_frame(table) for table in (before, result))
    if call.name == "fillna":
        return old.isna().any().tolist()
    return [not old.iloc[:, i].equals(new.iloc[:, i]) for i in range(width)]


def before_change(table: Any, call: Call) -> Any:
    """A copy of a table about to be changed in place, if its handler will need one."""
    if not tables.is_data(table):
        return None
    if call.name in FILLS:
        return tables.copy_of(table) if call.statistics else None
    return table.copy(deep=False) if tables.kind_of(table) == "pandas" else None


def by_index(before: Any, after: Any) -> Positions | None:
    """Where each label stood, if labels tell rows apart."""
    if before is None or before.nlevels != after.nlevels or not before.is_unique:
        return None
    found: Positions = before.get_indexer(after)
    return found if len(found) == 0 or found.max() >= 0 else None


# Statistics from tables


def learned_from(
    call: Call,
    reads: frozenset[Origin],
    rows: Rows,
    groups: Positions | None = None,
    keys: frozenset[Origin] = NONE,
) -> Learned:
    looked = any(scores.predictions_in(value) for value in call.tables)
    name = "a product over rows" if call.name == "operator" else f"{call.name}()"
    kind: Kind = "choice" if looked else "statistic"
    return Learned(call.step, name, rows, reads, call.place, kind, groups, keys)


def learned_by_column(
    call: Call, table: Value, groups: Positions | None = None, keys: frozenset[Origin] = NONE
) -> Columns:
    """A statistic for each column of a table."""
    assert table.rows is not None
    rows, columns = table.rows, table.columns
    if not 1 < len(columns.own) <= WIDEST:
        reads = origins(table.marks) if len(columns.own) <= 1 else NONE
        mark = learned_from(call, reads, rows, groups, keys)
        return Columns([NONE] * len(columns.own), columns.labels, frozenset({mark}))
    own = [frozenset({learned_from(call, origins(m), rows, groups, keys)}) for m in columns.own]
    return Columns(own, columns.labels)


def learn(call: Call) -> None:
    """Record a statistic of the tables among the operands."""
    if scores.reduce_contrast(call):
        return
    first, *others = call.tables
    # Counting from the first date only moves the origin of time.
    if first.detail is GAPS or (call.name in ("min", "max") and hasattr(call.result, "isoformat")):
        carry(call, NONE)
    elif call.name in REDUCERS and not others:
        columns = learned_by_column(call, first).merged(first.columns.mapped(lifted))
        emit_statistic(call, call.result, columns.plus(call.statistics))
    else:
        reads = origins(NONE.union(*(value.marks for value in call.tables)))
        new = {learned_from(call, reads, v.rows) for v in call.tables if v.rows is not None}
        carry(call, carried(call) | new)


def learn_and_apply(call: Call, part: int | None = None) -> None:
    """Record a table that was rescaled by statistics of its own columns. It may be in a tuple."""
    result, path = (call.result, ()) if part is None else (call.result[part], (part,))
    if (value := line_up(call, result, by_position=True, path=path)) is None:
        return learn(call)
    new = learned_by_column(call, call.tables[0]).mapped(lambda m: entered(m, call.step))
    width = tables.shape_of(result)[1]
    value.columns = value.columns.merged(new.shaped(width, value.columns.labels))
    call.step.mend = Extend()
    return None


# Statistics from statistics


def carried(call: Call) -> Marks:
    return call.statistics.union(*(lifted(value.marks) for value in call.tables))


def carry(call: Call, marks: Marks | None = None) -> None:
    """Record a result that learns nothing new, if any statistic shaped it."""
    emit_statistic(call, call.result, Columns(common=carried(call) if marks is None else marks))


def derive(call: Call) -> None:
    """Record what was computed from statistics alone."""
    if not call.inputs:
        return
    scores.note_use(call)
    first = call.inputs[0]
    is_labels = tables.are_views(first.columns.labels, call.result)
    if is_labels and any(value.rows for value in first.step.inputs):
        return  # the names of all the columns, which the statistic had no say in
    emit_statistic(call, call.result, _by_column(call) or Columns(common=call.statistics))
    scores.note_ranking(call)


def _by_column(call: Call) -> Columns | None:
    """Statistics stay apart, one for each column, for as long as their entries can be matched."""
    first = next((value.columns for value in call.inputs if value.columns.own), None)
    if first is None or any(value.fitted for value in call.inputs):
        return None
    key = {"getitem": call.arg(1), "attribute": call.name}.get(call.kind)
    if isinstance(key, str) and key in first.positions:
        return Columns(common=first.named([key]))
    width, labels = _extent(call.result, first)
    if not width or (labels is None and call.name not in ("operator", "values", "to_numpy")):
        return None
    columns = Columns((), labels)
    for value in call.inputs:
        columns = columns.merged(value.columns.shaped(width, labels))
    return columns


def emit_statistic(call: Call, result: Any, columns: Columns, path: tuple[Any, ...] = ()) -> None:
    if result is None or not columns.marks:
        if call.step.changes:
            call.tape.registry.forget(result)
        return
    if (
        call.kind == "getitem"
        and not path
        and call.tape.registry.get(result)
        and not tables.kind_of(result)
        and only(columns.marks, Scored)
    ):
        return  # a score taken out of a list is still that score
    if columns.own and (extent := _extent(result, columns))[0]:
        columns = columns.shaped(*extent)
    elif columns.own:
        columns = Columns(common=columns.marks)
    call.emit(result, None, columns, path)
    if isinstance(result, tuple) and len(result) <= 16:
        for position, part in enumerate(result):
            emit_statistic(call, part, columns, (*path, position))


def _extent(statistic: Any, columns: Columns) -> tuple[int, Any]:
    """How many columns a statistic has an entry for, and their names."""
    kind = tables.kind_of(statistic)
    if kind == "pandas":
        named = columns.positions.keys()
        is_turned = statistic.ndim == 1 or (
            named.isdisjoint(statistic.columns) and not named.isdisjoint(statistic.index)
        )
        labels = statistic.index if is_turned else statistic.columns
        return len(labels), labels
    if kind == "polars" and not tables.is_vector(statistic):
        return statistic.width, statistic.columns
    return (np.shape(statistic)[-1] if kind == "array" else 0), None
