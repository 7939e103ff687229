"""The transformers between a leaking step and the model, read backwards off the tape.

They can move into a Pipeline only if nothing else on the way depends on what they did. So each
step on the way must be one of them, or one that merely passes values on.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import field
from functools import partial
from typing import Any

from leaklint.fixes import syntax
from leaklint.fixes.draft import Draft
from leaklint.fixes.history import Statement
from leaklint.fixes.idioms import Idiom, idioms_in
from leaklint.fixes.syntax import Unsure
from leaklint.lineage.freezing import parts_of
from leaklint.lineage.marks import Learned, Marks, lifted, only
from leaklint.lineage.values import Step, Value
from leaklint.records import mutable
from leaklint.trace import variables

_APPLIES = ("fit_transform", "transform", "fit_resample")
_PASSES = frozenset({
    "DataFrame", "array", "asarray", "copy", "drop", "filter", "get_dummies", "getitem", "head",
    "ravel", "reset_index", "sample", "setitem", "shuffle", "tail", "take", "to_numpy",
    "train_test_split", "values",
})  # fmt: skip
_BY_COLUMN = frozenset({
    "MaxAbsScaler", "MinMaxScaler", "PowerTransformer", "QuantileTransformer", "RobustScaler",
    "SimpleImputer", "StandardScaler",
})  # fmt: skip


@mutable
class Stage:
    """A step of the Pipeline to be."""

    kind: str  # the transformer's class
    code: Callable[[Statement], str]  # that gives the transformer, when written in a statement
    input: Value
    resamples: bool = False
    all_columns: bool = True
    selects: bool = False  # whether it picks columns of its own accord
    keys: set[int] = field(default_factory=set)  # of the statistics that it learned
    assigned: list[Any] | None = None  # the columns that its result was stored in
    columns: list[Any] | None = None  # of the Pipeline's input that it is for, if not all

    @property
    def is_by_column(self) -> bool:
        """Whether it treats each column on its own, and so can be given any of them."""
        return self.kind in _BY_COLUMN


def stages_of(draft: Draft, features: Value, keys: frozenset[int]) -> list[Stage]:
    """The stages from the steps with these keys to the features. Their old code is taken out."""
    walk = _Walk(draft, keys, features)
    value = features
    while is_shaped_by(value, keys):
        value = walk.back_from(value)
    return walk.stages[::-1]


def is_shaped_by(value: Value, keys: frozenset[int]) -> bool:
    resamplings = value.rows.resamplings if value.rows else ()
    return not keys.isdisjoint(_keys(value.marks) | {each.step.key for each in resamplings})


def selects_columns(estimator: Any) -> bool:
    return any(type(part).__name__ == "ColumnTransformer" for part in parts_of(estimator))


def labels_of(value: Value) -> list[Any] | None:
    labels = value.columns.labels
    return None if labels is None else [getattr(x, "item", lambda x=x: x)() for x in labels]


def marks_by_column(value: Value) -> dict[Any, Marks]:
    """By label, or by position in an array."""
    positions = range(len(value.columns.own))
    if not positions:
        raise Unsure("the model's input columns could not be told apart")
    return dict(zip(labels_of(value) or positions, map(value.columns.of, positions), strict=True))


@mutable
class _Walk:
    draft: Draft
    keys: frozenset[int]
    layout: Value  # has the columns that the Pipeline will be given
    stages: list[Stage] = field(default_factory=list)
    since: list[Value] = field(default_factory=list)  # passed since the last whole-table stage

    def back_from(self, value: Value) -> Value:
        step = value.step
        stored = step.args[2] if step.name == "setitem" and not step.place.site.operator else None
        if isinstance(stored, Value) and is_shaped_by(stored, self.keys):
            return self._stored(step, stored)
        if stage := self._stage(value):
            self._add(stage, value)
            return stage.input
        source = _table(step, 0)
        if step.name not in _PASSES or not _passes(value, source, self.keys):
            raise _blocked(step)
        self.since.append(value)
        return source

    def _stored(self, step: Step, stored: Value) -> Value:
        """`df[columns] = transformer.fit_transform(df[columns])`, and the like."""
        table, stage = _table(step, 0), self._stage(stored)
        if stage is None or not _is_selection(stage.input, table):
            raise _blocked(step)
        stage.assigned, key = labels_of(stage.input), step.args[1]
        if isinstance(key, str | list) and stage.assigned != (
            [key] if isinstance(key, str) else key
        ):
            raise Unsure("the result is stored under a new name")
        self._add(stage, stored)
        return table

    def _add(self, stage: Stage, output: Value) -> None:
        stage.keys = _keys(output.marks) - _keys(stage.input.marks)
        for value in self.since:
            is_named = value.step.name == "DataFrame" and "columns" in value.step.kwargs
            if is_named and labels_of(value) != labels_of(stage.input):
                raise _blocked(value.step)
        passed = [value for value in self.since if _changes_columns(value)]
        if stage.assigned is None and stage.all_columns and not passed:
            self.layout, self.since = stage.input, []
        elif stage.assigned is None and not stage.is_by_column:
            raise _blocked(passed[-1].step)
        else:
            stage.columns = self._columns(stage)
        if stage.columns != []:
            self.stages.append(stage)

    def _columns(self, stage: Stage) -> list[Any]:
        every = marks_by_column(self.layout)
        columns = [name for name, marks in every.items() if stage.keys & _keys(marks)]
        is_named = self.layout.columns.labels is not None
        encoded = any(value.step.name == "get_dummies" for value in self.since)
        own = stage.assigned or labels_of(stage.input) or columns
        if not (set(columns) <= set(own) if is_named else not encoded):
            raise Unsure(f"columns are renamed or encoded after {stage.kind}")
        if not stage.is_by_column and len(columns) != len(own):
            raise Unsure(f"only some of the columns of {stage.kind} reach the model")
        return columns

    def _stage(self, value: Value) -> Stage | None:
        if value.step.name in _APPLIES:
            return self._transformer(value.step)
        if value.step.name in ("fillna", "operator"):
            return self._hand_written(value.step)
        return None

    def _transformer(self, step: Step) -> Stage:
        draft, source, owner = self.draft, _table(step, 1), step.args[0]
        statement, calls = draft.history.calls(step.place, step.name)
        if not calls or set(step.kwargs) - {"X", "y"}:
            raise _blocked(step)
        fitted = owner.fitted if isinstance(owner, Value) else None
        estimator = fitted.estimator if fitted else owner
        kind = type(estimator).__name__
        if not hasattr(estimator, "get_params") or kind in ("LabelEncoder", "LabelBinarizer"):
            raise Unsure(f"the transformer on line {step.place.site.line} cannot be in a Pipeline")
        if len(calls) > 1 and step.name != "transform":
            raise Unsure(f"line {step.place.site.line} fits more than one transformer")
        maker, made = statement, syntax.receiver(calls[0])
        if fitted and step.name == "transform":
            maker, made = self._fit(fitted.learned.step, source, fitted.features, calls)
        # Code that picks rows as `X[rows]` needs the array that the transformer used to give it.
        indexed = any(v.step.name == "getitem" and v.columns.labels is None for v in self.since)
        suffix = ".to_numpy()" * (indexed and source.columns.labels is not None)
        if suffix and selects_columns(estimator):
            raise Unsure(f"{kind} needs column names, and later code needs an array")
        for call in calls:
            self._take_out(statement, call, syntax.required(call, 0, "X"), step, kind, suffix)
        code = partial(self._written, maker, made)
        stage = Stage(kind, code, source, step.name == "fit_resample")
        stage.selects = selects_columns(estimator)
        return stage

    def _fit(
        self, fit: Step, source: Value, fitted_on: Value, uses: list[ast.Call]
    ) -> tuple[Statement, ast.expr]:
        """Take out a transformer's own call of `fit`, and give what was fitted."""
        statement, call = self.draft.history.call(fit.place, fit.name)
        if labels_of(fitted_on) != labels_of(source):
            raise Unsure("a transformer is fitted on other columns than it is applied to")
        owner = syntax.receiver(call)
        if fit.name == "fit" and all(syntax.receiver(use) is not call for use in uses):
            if isinstance(statement.around(call)[-1], ast.Expr):
                self.draft.remove(statement, call, f"{statement.text(owner)} is fitted below.")
            else:
                self.draft.unwrap(statement, call, owner)
            self.draft.untransformed.add(statement)
        return statement, owner

    def _written(self, maker: Statement, made: ast.expr, user: Statement) -> str:
        """The user's own variable for a transformer, if it exists in time, or else its code."""
        history = self.draft.history
        origin, built = history.definition(made, maker)
        while isinstance(built, ast.Call) and syntax.callee(built) == "fit":
            built = syntax.receiver(built)
        for statement, node in ((maker, made), (origin, built)):
            names = variables.reads(node)
            if all(history.makers(n, user)[:1] == history.makers(n, statement)[:1] for n in names):
                return statement.text(node)
        raise Unsure("the model is built before the transformer's settings exist")

    def _hand_written(self, step: Step) -> Stage | None:
        statement, source = self.draft.history.editable(step.place), _table(step, 0)
        is_array = source.columns.labels is None
        idioms = idioms_in(self.draft.history, statement, step.place.site.line, is_array)
        if len(idioms) != 1 or (step.name == "fillna") != isinstance(idioms[0].node, ast.Call):
            return None
        idiom = idioms[0]
        if step.name == "operator":
            source = _table(source.step, 0)
        self._take_out(statement, idiom.node, idiom.table, step, idiom.transformer)
        code = partial(self._equivalent, idiom)
        return Stage(idiom.transformer, code, source, False, idiom.all_columns)

    def _equivalent(self, idiom: Idiom, _: Statement) -> str:
        return f"{self.draft.imported(idiom.module, idiom.transformer)}({idiom.settings})"

    def _take_out(
        self,
        statement: Statement,
        node: ast.expr,
        table: ast.expr,
        step: Step,
        kind: str,
        suffix: str = "",
    ) -> None:
        """Leave the table as it was before the step."""
        draft, moved = self.draft, f"{kind} now does its work in the pipeline, on training rows."
        draft.untransformed.add(statement)
        kept = table
        if step.name == "fit_resample" and isinstance(node, ast.Call):
            kept = ast.Tuple([table, syntax.required(node, 1, "y")])
        match statement.around(node)[-1]:
            case ast.Assign(targets=[target], value=value) if value is node:
                if _is_stored_back(target, kept) and not suffix:
                    return draft.remove(statement, node, moved)
            case ast.Expr(value=value) if value is node:
                return draft.remove(statement, node, moved)
        draft.insert(statement, node, [f"# {moved}"])
        if isinstance(kept, ast.Tuple):
            return draft.replace(statement, node, ", ".join(map(statement.text, kept.elts)))
        if statement.operand(table) != statement.text(table):
            return draft.replace(statement, node, statement.operand(table) + suffix)
        return draft.unwrap(statement, node, table, suffix)


def _is_stored_back(target: ast.expr, kept: ast.expr) -> bool:
    match target, kept:
        case ast.Subscript(table, ast.Constant(name)), ast.Attribute(same, attribute):
            return syntax.is_same(table, same) and name == attribute
        case ast.Subscript(table, name), ast.Subscript(same, ast.List([item])):
            if syntax.is_same(table, same) and syntax.is_same(name, item):
                return True
    return syntax.is_same(target, kept)


def _table(step: Step, position: int) -> Value:
    given = step.args[position] if position < len(step.args) else step.kwargs.get("X")
    if not isinstance(given, Value) or given.rows is None:
        raise _blocked(step)
    return given


def _passes(value: Value, source: Value, keys: frozenset[int]) -> bool:
    """Whether a step would do the same to the values as they were before the leaking step."""
    others = (given for given in value.step.inputs if given is not source)
    rows, before = value.rows, source.rows
    is_fold = rows and any(place.site.kind == "loop" for place in rows.at)
    by_values = rows and before and not is_fold and rows.chosen_by - before.chosen_by
    return not by_values and not any(is_shaped_by(given, keys) for given in others)


def _is_selection(value: Value, table: Value) -> bool:
    first = next(iter(value.step.inputs), None)
    return first is table and value.rows is table.rows and value.columns.labels is not None


def _changes_columns(value: Value) -> bool:
    before, after = _table(value.step, 0), value
    if value.step.name == "setitem":
        return True
    if before.columns.labels is not None and after.columns.labels is not None:
        return labels_of(before) != labels_of(after)
    return bool(before.shape and after.shape and before.shape[1] != after.shape[1])


def _keys(marks: Iterable[Any]) -> set[int]:
    return {mark.step.key for mark in only(lifted(marks), Learned)}


def _blocked(step: Step) -> Unsure:
    site = step.place.site
    where = f"{site.script.file or f'In [{site.script.count}]'}:{site.line}"
    return Unsure(f"{where} has no exact equivalent as a step of a Pipeline")
