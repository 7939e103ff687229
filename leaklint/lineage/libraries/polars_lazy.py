"""polars lazy queries. What one collects is a new source, since its rows are never seen to move.

One thing is sure without running a query again: a statistic that is followed by no change to the
set of rows has seen all the rows that are collected. Whatever else may hide a leak is declared.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from leaklint.lineage import general, tables
from leaklint.lineage.call import Call
from leaklint.lineage.libraries import polars_expressions as expressions
from leaklint.lineage.marks import NONE, Columns, Learned, entered, origins, vague
from leaklint.lineage.values import Step
from leaklint.records import comparable
from leaklint.trace.sites import Place

_KEEPS_ROWS = general.words("with_columns select drop sort cast fill_null fill_nan lazy cache")


@comparable
class Pending:
    """A statistic that a query will compute over all its rows, and put into some columns."""

    place: Place
    name: str
    columns: tuple[str, ...]


@comparable
class Plan:
    """The detail of a lazy frame."""

    pending: tuple[Pending, ...] = ()
    hides: bool = False  # whether it holds rows that were followed, or steps that are not


def _is_lazy(thing: Any) -> bool:
    return type(thing).__name__ in ("LazyFrame", "LazyGroupBy")


def is_involved(call: Call) -> bool:
    return _is_lazy(call.result) or (bool(call.args) and _is_lazy(call.args[0]))


def follow(call: Call) -> None:
    plans = [value.detail for value in call.inputs if isinstance(value.detail, Plan)]
    plan = plans[0] if plans else Plan()
    hides = bool(call.tables) or any(each.hides for each in plans)
    if _is_lazy(call.result):
        if len(plans) > 1 or call.name not in _KEEPS_ROWS:
            plan, hides = Plan(), hides or any(each.pending for each in plans)
        plan = _extended(call, replace(plan, hides=hides))
        call.emit(call.result, None, Columns(common=general.carried(call))).detail = plan
    elif tables.is_data(call.result):
        _collect(call, plan)


def _extended(call: Call, plan: Plan) -> Plan:
    frame = call.arg(0)
    if call.name not in ("with_columns", "select") or call.function is not None:
        reads_others = expressions.effect_of(call.name, repr(call.kwargs.get("strategy")))
        summarises = call.name == "agg" or "strategy" in call.kwargs
        return replace(plan, hides=plan.hides or summarises or reads_others not in (None, "moves"))
    given = expressions.arguments(call)
    if not all(expressions.is_repeatable(each.live) for each in given) or plan.hides:
        return replace(plan, hides=True)
    pending, hides = list(plan.pending), False
    for each in given:
        node, names = expressions.outputs(each, frame)
        nodes = list(node.walk())
        read = {name for part in nodes for name in part.columns}
        effects = {part.effect for part in nodes} - {None}
        if node.columns and each.alias is None:
            continue
        for earlier in plan.pending:  # a column that is computed anew may have lost its statistic
            hides |= not read.union(names).isdisjoint(earlier.columns)
        pending = [
            replace(p, columns=tuple(n for n in p.columns if n not in names)) for p in pending
        ]
        learning = next((p for p in nodes if p.effect in ("reduces", "rescales")), None)
        # Groups may lie on one side, and a fill may have had nothing to fill.
        is_sure = not any(p.name.startswith(("over", "fill", "clip")) for p in nodes)
        if learning and is_sure and read == set(names):
            pending.append(Pending(call.place, f"{learning.name}()", tuple(names)))
        else:
            hides |= bool(effects)
    return Plan(tuple(pending), hides)


def _collect(call: Call, plan: Plan) -> None:
    result, tape = call.result, call.tape
    value = tape.adopt(result, lost=vague(call.statistics))
    if value.rows is None:
        return
    if plan.hides:
        next(iter(value.rows.of)).lost_at = call.place
    if not plan.pending:
        return
    step = Step(call.place, call.name, None, (value,))
    step.recorded, step.obstacle = value.step.recorded, "a lazy query is not run again"
    own = value.columns.spread(result.width)
    for pending in plan.pending:
        for position in (value.columns.positions.get(name) for name in pending.columns):
            if position is not None:
                reads = origins(own[position])
                learned = Learned(step, pending.name, value.rows, reads, pending.place)
                own[position] |= entered([learned], step)
    call.emit(result, value.rows, Columns(own, result.columns, NONE), step=step)
