"""`check_split`: the checks on data, for scripts and test suites. It needs no IPython."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import narwhals as nw
import pandas as pd

from leaklint.declaration import ROLES, Declaration
from leaklint.errors import InputError
from leaklint.lazy_splits import check_on_engine
from leaklint.results import Report
from leaklint.rules import named
from leaklint.rules.judge import judge
from leaklint.rules.reporting import Entry, compile_report
from leaklint.study.columns import find_column
from leaklint.study.engines import lazy_table
from leaklint.study.evaluation import Cohort, Evaluation
from leaklint.study.frames import as_table, one_fold, respellings, stack
from leaklint.study.units import missing_column, units_of

_SAMPLE = 5000  # rows of a lazy table, from which the roles of its columns are guessed


def check_split(
    train: Any,
    test: Any,
    *,
    label: str | None = None,
    select: str | Iterable[str] | None = None,
    **declared: Any,
) -> Report:
    """Check two frames for shared patients, copies, and rows out of order in time.

    `train` and `test` are pandas, polars or Arrow frames. Two Dask DataFrames or two polars
    LazyFrames are checked on their own engine, without collecting their rows. `label` names the
    outcome's column, and `select` the rules to run. Other keywords are those of `declare`.

        leaklint.check_split(train, test, patient="mrn").raise_if_leaky()
    """
    declaration = Declaration().updated(**declared)
    rules = _selected(select)
    tables = [_table("train", train), _table("test", test)]
    lazy_train, lazy_test = lazy_table(train), lazy_table(test)
    if type(lazy_train) is not type(lazy_test):
        raise InputError("train and test must both be Dask DataFrames, or both polars LazyFrames")
    renames = respellings(tables[1].columns, like=tables[0].columns)
    if renames:
        tables[1].columns = [renames.get(name, name) for name in tables[1].columns]
    evaluation = _evaluation(tables[0], tables[1], label, declaration)
    if lazy_train is not None and lazy_test is not None:
        sides = lazy_train, replace(lazy_test, renames=renames)
        return check_on_engine(*sides, tables, evaluation, declaration, rules)
    return compile_report(
        [Entry(1, evaluation, judge(evaluation, declaration, rules))], declaration
    )


def _selected(select: str | Iterable[str] | None) -> frozenset[str] | None:
    if select is None:
        return None
    names = select.split(",") if isinstance(select, str) else select
    rules = (
        frozenset(named(str(name)).name for name in names) if isinstance(names, Iterable) else ()
    )
    if not rules:
        raise InputError("select takes a list of rules, such as ['group-overlap']")
    return frozenset(rules)


def _table(side: str, frame: Any) -> pd.DataFrame:
    """All of a frame that is in memory, or a sample of one that is not."""
    if (lazy := lazy_table(frame)) is not None:
        table = lazy.some_rows(_SAMPLE)
    elif isinstance(frame, pd.DataFrame) or nw.dependencies.is_into_dataframe(frame):
        table = as_table(frame)
    else:
        kinds = "a pandas, polars, Arrow or Dask data frame"
        raise InputError(f"{side} must be {kinds}, not {type(frame).__name__}")
    if table.empty:
        raise InputError(f"{side} has no {'columns' if len(table) else 'rows'}")
    return table


def _evaluation(
    train: pd.DataFrame, test: pd.DataFrame, label: object, declaration: Declaration
) -> Evaluation:
    shared = train.columns.intersection(test.columns)
    if shared.empty:
        raise InputError("train and test have no column in common")
    if label is not None and not isinstance(label, str | int):
        raise InputError(f"label takes a column's name, not a {type(label).__name__}")
    # A test file often comes without its outcome, so only the units and the time must be in both.
    for name in declaration.columns:
        _require(Cohort(train), name, "train")
    for name in (name for role in (*ROLES, "time") for name in declaration.key(role)):
        _require(Cohort(test), name, "test")
    outcome = None if label is None else _require(Cohort(train), str(label), "train")

    cohort = replace(stack([train, test]), folder=os.getcwd())
    units = units_of(cohort, declaration)
    if units.problems:
        raise InputError(units.problems[0])
    times = [declaration.time, declaration.label_time, *declaration.available.values()]
    clocks = {find_column(cohort, name) for name in times if isinstance(name, str)}
    return Evaluation(
        "split",
        cohort,
        one_fold(cohort),
        labels=None if outcome is None else cohort.column(outcome),
        label_columns=frozenset(() if outcome is None else [outcome]),
        inputs=frozenset(shared).difference(units.identifiers, clocks, [outcome]),
    )


def _require(cohort: Cohort, name: str, side: str) -> str:
    column = find_column(cohort, name)
    if column is None:
        raise InputError(missing_column(name, cohort.names, side))
    return column
