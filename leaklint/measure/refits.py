"""Run a step that learns on some rows only, and still give a result for all of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage import actions, tables
from leaklint.lineage.mends import Consult, Extend, Reapply, Stitch, Summarise
from leaklint.lineage.rows import Mask, Rows
from leaklint.lineage.values import Step, Value
from leaklint.measure.mappings import NO_MAPPING, Layout, all_groups, extended, with_gaps_filled
from leaklint.measure.replay import Replay, Resolve, Unmeasurable
from leaklint.measure.widening import tables_in, ungrouped, widened, with_arguments
from leaklint.records import comparable

Keep = Callable[[Rows], Mask]
_TALLIES = ("value_counts", "crosstab")
MOST_CLASSES = 50


@comparable
class Learner:
    """How a step that is to be refitted stands to the labels.

    A statistic of each class cannot be applied to a row whose class is unknown. So with `by_class`
    every class gets the statistic of all training rows, and however it is looked up, the label
    no longer matters.
    """

    labelled: bool = False
    by_class: bool = False
    since: frozenset[int] = frozenset()  # the steps from picking one class's rows up to this one
    group: frozenset[int] = frozenset()  # those from picking one group's, which training may lack

    @property
    def of_labels(self) -> bool:
        """Whether the labels are among its values, rather than what it groups by."""
        return self.labelled and not self.by_class


def rows_in(train: Rows, test: Rows) -> Keep:
    """Keep the training rows. A table that has nothing to do with either side stays whole."""

    def keep(rows: Rows) -> Mask:
        is_summary = rows.of.keys().isdisjoint(train.of)
        kept = rows.within(train) if is_summary else rows.among(train)
        return kept if kept.any() or rows.within(test).any() else ~kept

    return keep


def refit(keep: Keep, learner: Learner, replay: Replay, step: Step) -> Any:
    given = tables_in(step)
    if not learner.since and not any(keep(value.rows).any() for value in given if value.rows):
        if not learner.group:
            raise Unmeasurable("this step saw no training rows to learn from")
        if step.name != "sum":  # which is zero, where an average is that of all training rows
            learner = replace(learner, since=learner.group)
    restricted = partial(_restricted, keep, learner, replay)
    if learner.by_class and isinstance(step.mend, Consult | Summarise):
        restricted = partial(_classless, step.mend.keys, restricted, replay)
    if isinstance(step.mend, Consult):
        on_every_row = with_arguments(step, replay(given[0]), *step.args[1:])
        result = replay.run(on_every_row, restricted)
        return with_gaps_filled(result, replay.unmended(step), keep(given[0].known_rows))
    learned = replay.run(step, restricted)
    if isinstance(step.action, actions.Block):
        return _loop_results(keep, learner, replay, step, learned)
    if step.mend is None or given[0].rows is None:
        tally = step.name in _TALLIES and tables.kind_of(learned) == "pandas"
        return _all_values(step, learned, replay.unmended(step)) if tally else learned
    table, kept = replay(given[0]), keep(given[0].rows)
    if kept.all() and not learner.by_class:
        return learned
    if learner.since:
        raise Unmeasurable("each class is transformed apart, by a step that cannot be pooled")
    if isinstance(step.mend, Stitch):
        return _stitched(step, learned[0], learned[1], table, kept)
    if isinstance(step.mend, Reapply):
        return step.mend.apply(table, learned)
    groups = None if learner.by_class else _groups(table, step.mend)
    layout = Layout(kept, groups, step.mend.counts, learner.of_labels)
    if isinstance(step.mend, Summarise):
        return all_groups(step.mend, learned, replay.unmended(step), layout)
    return extended(ungrouped(table), learned, replay.unmended(step), layout)


def _restricted(keep: Keep, learner: Learner, replay: Replay, value: Value) -> Any:
    restricted = partial(_restricted, keep, learner, replay)
    if value.rows is None:
        return replay(value)
    if value.step.key in learner.since:
        return widened(replay, value, learner.since, restricted)
    if value.handle:
        view = replay.run(value.step, restricted)
        return _one_group(view) if learner.by_class and value.step.name == "groupby" else view
    table, kept = replay(value), keep(value.rows)
    if kept.all():
        return table
    table = table.T if value.transposed else table
    if tables.shape_of(table)[0] != len(kept):
        raise Unmeasurable("the honest version has other rows than those that were followed")
    part = tables.take(table, np.flatnonzero(kept))
    return part.T if value.transposed else part


def _classless(keys: tuple[object, ...], restricted: Resolve, replay: Replay, value: Value) -> Any:
    """The training rows once for each class, so that every class finds the same ones."""
    table = restricted(value)
    if not isinstance(table, pd.DataFrame) or not keys or not set(keys) <= set(table):
        return table
    classes = replay(value)[list(keys)].drop_duplicates().to_dict("records")
    if len(classes) > MOST_CLASSES:
        raise Unmeasurable("this step goes by too many classes to pool them")
    return pd.concat([table.assign(**each) for each in classes])


def _one_group(grouped: Any) -> Any:
    table = grouped.obj
    keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    named = [key for key in keys if table.ndim == 2 and isinstance(key, str) and key in table]
    if named:
        table = table.assign(**{key: table[key].dropna().iloc[0] for key in named})
    options = {"as_index": grouped.as_index, "group_keys": grouped.group_keys, "observed": True}
    return table.groupby(named or np.zeros(len(table), int), **options)


def _groups(table: Any, mend: Extend | Summarise) -> Any:
    """The groups as they are now, since their keys may have been mended too."""
    if hasattr(type(table), "ngroup"):
        return tables.group_codes(table)
    return mend.groups


def _all_values(step: Step, learned: Any, full: Any) -> Any:
    """A value that training lacks was counted zero times, and has the average shares."""
    absent = full.index.difference(learned.index, sort=False)
    are_shares = step.kwargs.get("normalize") == "index"
    return learned.reindex(learned.index.append(absent)).fillna(learned.mean() if are_shares else 0)


def _stitched(step: Step, estimator: Any, output: Any, given: Any, kept: Mask) -> tuple[Any, Any]:
    apply = getattr(estimator, step.name.removeprefix("fit_"), None)
    if apply is None:
        raise Unmeasurable(f"{type(estimator).__name__} cannot be applied to new rows")
    rest = apply(tables.take(given, np.flatnonzero(~kept)))
    order = np.argsort(np.r_[np.flatnonzero(kept), np.flatnonzero(~kept)])
    whole = tables.take(tables.stack([output, rest]), order)
    if tables.kind_of(whole) == "pandas":
        index = tables.index_of(given)
        whole.index = pd.RangeIndex(len(whole)) if index is None else index
    return estimator, whole


def _loop_results(keep: Keep, learner: Learner, replay: Replay, step: Step, learned: Any) -> Any:
    """A loop that ran as a whole may have changed tables, which need their other rows back."""
    variables = step.args[1]
    for name, before in variables.items() if isinstance(learned, dict) else ():
        if type(before) is not Value or before.rows is None:
            continue
        part, kept = learned.get(name), keep(before.rows)
        if not tables.is_data(part) or kept.all():
            continue
        if not kept.any():
            raise Unmeasurable(NO_MAPPING)
        table = replay(before)
        if _is_narrowed(table, part, kept):
            learned[name] = table[part.columns]
        elif learner.labelled:
            raise Unmeasurable("a long loop both learns from the labels and applies what it learns")
        else:
            learned[name] = extended(table, part, replay.unmended(step)[name], Layout(kept))
    return learned


def _is_narrowed(table: Any, part: Any, kept: Mask) -> bool:
    """Whether `part` is the training rows with some columns dropped, and nothing else done."""
    frames = all(tables.kind_of(each) == "pandas" and each.ndim == 2 for each in (table, part))
    if not frames or not part.columns.isin(table.columns).all():
        return False
    return bool(table.loc[kept, part.columns].equals(part))


def reuse(counterpart: Step, learner: Learner, replay: Replay, step: Step) -> Any:
    """Give what was learned from the training rows in place of what this step learns."""
    learned = replay.result(counterpart)
    fit = learned[0] if isinstance(counterpart.mend, Stitch) else learned
    given = replay(tables_in(step)[0])
    if isinstance(step.mend, Stitch):
        return fit, getattr(fit, step.name.removeprefix("fit_"))(given)
    if isinstance(step.mend, Reapply):
        return step.mend.apply(given, learned)
    if isinstance(step.mend, Consult):
        return replay.run(with_arguments(counterpart, given, *counterpart.args[1:]))
    if not isinstance(step.mend, Extend):
        return fit
    trained, own = replay(tables_in(counterpart)[0]), replay.unmended(step)
    both = tables.stack([ungrouped(trained), ungrouped(given)])
    kept = np.arange(tables.shape_of(both)[0]) < tables.shape_of(learned)[0]
    is_grouped = step.mend.groups is not None and not learner.by_class
    groups = _shared_groups(trained, given) if is_grouped else None
    layout = Layout(kept, groups, step.mend.counts, learner.of_labels, apart=True)
    whole = extended(both, learned, tables.stack([learned, own]), layout)
    part = tables.take(whole, np.flatnonzero(~kept))
    return part.set_axis(own.index) if tables.kind_of(own) == "pandas" else part


def _shared_groups(*grouped: Any) -> Any:
    """The groups of two groupbys' rows, numbered alike where their keys are equal."""
    numbers: dict[Any, int] = {}
    parts = []
    for each in grouped:
        parts.append(np.full(len(each.obj), -1))
        for key, rows in each.indices.items():
            parts[-1][rows] = numbers.setdefault(key, len(numbers))
    return np.concatenate(parts)
