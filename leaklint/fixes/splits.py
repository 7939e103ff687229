"""Fixes that divide the rows anew: by group, forward in time, or without their copies."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target

from leaklint.fixes import syntax
from leaklint.fixes.draft import Draft
from leaklint.fixes.history import Statement
from leaklint.fixes.lookups import Divided
from leaklint.fixes.pipelines import CROSS_VALIDATIONS
from leaklint.fixes.syntax import Unsure
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.records import mutable
from leaklint.study.evaluation import Positions
from leaklint.study.keys import Grouping
from leaklint.study.leaks import Part
from leaklint.study.locations import parting
from leaklint.study.remedies import Regroup, SplitForward
from leaklint.study.taped import Taped
from leaklint.study.units import Units
from leaklint.trace import variables

_SPLITTERS = "sklearn.model_selection"
_MOST_CLASSES = 20
_SEED = "random_state=0"


@mutable
class Split:
    """A call that divides rows, and the shape of the folds that it made."""

    divided: Divided
    call: ast.Call
    folds: int
    share: float  # of the rows, that a fold holds out
    has_classes: bool

    @property
    def kind(self) -> str:
        return syntax.callee(self.call)

    @property
    def data(self) -> list[str]:
        return [self.divided.statement.operand(node) for node, _ in self.divided.tables]


def regroup(draft: Draft, taped: Taped, remedy: Regroup, units: Units) -> None:
    split = _split_of(draft, taped)
    if remedy.unit == "copies":
        return _drop_copies(draft, split, split.divided.copies(remedy.groups, units.identifiers))
    unit = _unit(remedy.groups, units)
    statement, groups = split.divided.statement, _define_groups(draft, split.divided, unit)
    count = len(np.unique(unit.codes[split.divided.positions]))
    if split.kind in ("train_test_split", "sample"):
        splitter, labels = _holdout_splitter(draft, split, count)
        name = draft.name("splitter")
        rows = f"next({name}.split({split.data[0]}, {labels}groups={groups}))"
        return _hold_out(draft, split, [f"{name} = {splitter}"], rows)
    splitter = _fold_splitter(draft, split, count)
    if split.kind == "split":
        data = ", ".join(split.data)
        return draft.replace(statement, split.call, f"{splitter}.split({data}, groups={groups})")
    _set_folds(draft, split, splitter)
    return draft.set_keyword(statement, split.call, "groups", groups)


def regroup_inside(draft: Draft, taped: Taped, remedy: Regroup, units: Units) -> None:
    """Give a search folds of whole patients."""
    fitted = taped.parts[0].models[0].fitted
    statement, call = draft.history.call(fitted.learned.place, "fit", *CROSS_VALIDATIONS)
    is_fit = syntax.callee(call) == "fit"
    if not type(fitted.estimator).__name__.endswith("SearchCV") or len(fitted.inner) != 1:
        raise Unsure("only a search can be told about groups")
    nodes = _features_and_labels(call)
    values = [fitted.features, fitted.labels] if is_fit else _before_folding(taped.parts[0])
    divided = Divided(draft, taped.pool, statement, _paired(nodes, values))
    unit, folds = _unit(remedy.groups, units), len(taped.base.inner_splits[0].folds)
    split = Split(divided, call, folds, 1 / folds, _has_classes(taped))
    groups = _define_groups(draft, divided, unit, "training_groups" if is_fit else "groups")
    search = syntax.receiver(call) if is_fit else syntax.required(call, 0, "estimator")
    _set_search_folds(draft, split, search, _fold_splitter(draft, split, unit.count))
    if is_fit:
        draft.set_keyword(statement, call, "groups", groups)
    elif syntax.argument(call, None, "params") is None:
        draft.set_keyword(statement, call, "params", f'{{"groups": {groups}}}')
    else:
        raise Unsure("the cross-validation already passes arguments to the fit")


def split_forward(draft: Draft, taped: Taped, remedy: SplitForward, units: Units) -> None:
    split = _split_of(draft, taped)
    divided, numpy = split.divided, draft.module("numpy", "np")
    if units.time and np.array_equal(units.time.values, remedy.times, equal_nan=True):
        times = divided.times(units.time)
    elif (np.diff(remedy.times[divided.positions]) > 0).all():
        times = f"{draft.module('pandas', 'pd')}.Series(range(len({split.data[0]})))"
    else:
        raise Unsure("no column gives the rows' order in time")
    if remedy.groups is not None:
        unit = _unit(remedy.groups, units)
        times += f".groupby({numpy}.asarray({divided.groups(unit)}))"
    when = draft.name("when")
    lines = [f"{when} = {times}.rank(pct=True)  # from 0 for the earliest to 1 for the latest"]
    if split.kind in ("train_test_split", "sample"):
        cut = round(1 - split.share, 2)
        rows = f"{numpy}.flatnonzero({when} <= {cut}), {numpy}.flatnonzero({when} > {cut})"
        return _hold_out(draft, split, lines, rows)
    if split.kind == "cross_val_predict":
        raise Unsure("cross_val_predict must predict every row, and the earliest have no past")
    period, folds = draft.name("period"), draft.name("forward_folds")
    past, present = (f"{numpy}.flatnonzero({period} {sign} k)" for sign in ("<", "=="))
    lines += [
        f"{period} = {numpy}.ceil({when} * {split.folds + 1}) - 1",
        f"{folds} = [({past}, {present}) for k in range(1, {split.folds + 1})]",
    ]
    draft.insert(divided.statement, split.call, lines)
    if split.kind == "split":
        return draft.replace(divided.statement, split.call, folds)
    return _set_folds(draft, split, folds)


def _split_of(draft: Draft, taped: Taped) -> Split:
    train, test = taped.sides[0]
    places = parting(train, test)
    names = ["train_test_split", *CROSS_VALIDATIONS, "split", "sample"]
    names += ["fit"] * (taped.base.kind == "search")
    steps = _steps(draft, taped)
    found = (draft.history.calls(place, *names) for place in places)
    statement, calls = next((pair for pair in found if pair[1]), (None, []))
    if statement is None or len(calls) != 1:
        raise Unsure("the rows are not divided by one of scikit-learn's splitters")
    call, kind = calls[0], syntax.callee(calls[0])
    here = [s for s in steps if s.name == kind and draft.history.at(s.place) is statement]
    if kind == "train_test_split":
        values = list(dict.fromkeys(step.args[0] for step in here))  # in the call's order
        if len(values) != len(call.args):
            values = [_live(draft, node, statement) for node in call.args]
        tables = _paired(call.args, values)
    elif kind == "sample":
        tables = _paired([syntax.receiver(call)], [step.args[0] for step in here])
    elif kind == "split":
        nodes = _features_and_labels(call)
        tables = _paired(nodes, [_live(draft, node, statement) for node in nodes])
    else:
        tables = _paired(_features_and_labels(call), _before_folding(taped.parts[0]))
    divided = Divided(draft, taped.pool, statement, tables)
    share = np.mean([held.size / (held.size + rest.size) for rest, held in taped.sides])
    return Split(divided, call, len(taped.sides), float(share), _has_classes(taped))


def _steps(draft: Draft, taped: Taped) -> list[Step]:
    """Those behind the score or, for a split that has none, behind the variables it made."""
    if taped.parts:
        comparison = taped.parts[0].comparison
        return ancestry([comparison.truth, comparison.predicted])
    live = filter(None, map(draft.value_of, list(draft.namespace.values())))
    sides = taped.sides[0]
    return ancestry(v for v in live if v.rows and any(v.rows.same(side) for side in sides))


def _live(draft: Draft, node: ast.expr, statement: Statement) -> Value | None:
    """The table in a variable, if that is still what a statement found in it."""
    if not isinstance(node, ast.Name) or draft.history.is_written_from(node.id, statement):
        return None
    return draft.value_of(draft.namespace.get(node.id))


def _features_and_labels(call: ast.Call) -> list[ast.expr]:
    first = int(syntax.callee(call) in CROSS_VALIDATIONS)
    labels = syntax.argument(call, first + 1, "y")
    return [syntax.required(call, first, "X"), *([labels] if labels else [])]


def _before_folding(part: Part) -> list[Value | None]:
    fitted = part.models[0].fitted
    return [value and value.step.args[0] for value in (fitted.features, fitted.labels)]


def _paired(nodes: list[ast.expr], values: Iterable[Any]) -> list[tuple[ast.expr, Value]]:
    pairs = list(zip(nodes, values, strict=False))
    if len(pairs) < len(nodes) or not all(isinstance(v, Value) and v.rows for _, v in pairs):
        raise Unsure("not all of the tables that are split were followed")
    return pairs


def _has_classes(taped: Taped) -> bool:
    labels = taped.base.labels
    if labels is None or labels.nunique() > _MOST_CLASSES:
        return False
    return type_of_target(labels.dropna().tolist()) in ("binary", "multiclass")


def _unit(groups: Positions, units: Units) -> Grouping:
    for unit in units.levels.values():
        if np.array_equal(unit.codes, groups):
            return unit
    raise Unsure("no column says which rows belong together")


def _define_groups(draft: Draft, divided: Divided, unit: Grouping, wanted: str = "groups") -> str:
    name, code = draft.name(wanted), divided.groups(unit)
    if code.isidentifier():
        return code
    draft.insert(divided.statement, divided.tables[0][0], [f"{name} = {code}"])
    return name


def _holdout_splitter(draft: Draft, split: Split, groups: int) -> tuple[str, str]:
    """A splitter whose first split is like the user's, and the labels that it needs."""
    strata, folds = syntax.argument(split.call, None, "stratify"), round(1 / split.share)
    if strata and ast.unparse(strata) != "None" and 1 < folds < groups / 2:
        name = draft.imported(_SPLITTERS, "StratifiedGroupKFold")
        labels = split.divided.statement.text(strata)
        return f"{name}({folds}, shuffle=True, {_seed(split)})", f"{labels}, "
    name = draft.imported(_SPLITTERS, "GroupShuffleSplit")
    return f"{name}(1, test_size={split.share:.2g}, {_seed(split)})", ""


def _fold_splitter(draft: Draft, split: Split, groups: int) -> str:
    if split.folds >= groups:
        return f"{draft.imported(_SPLITTERS, 'LeaveOneGroupOut')}()"
    if abs(split.folds * split.share - 1) > 0.05:
        name = draft.imported(_SPLITTERS, "GroupShuffleSplit")
        return f"{name}({split.folds}, test_size={split.share:.2g}, {_SEED})"
    if split.has_classes and len(split.data) > 1:
        name = draft.imported(_SPLITTERS, "StratifiedGroupKFold")
        return f"{name}({split.folds}, shuffle=True, {_SEED})"
    return f"{draft.imported(_SPLITTERS, 'GroupKFold')}({split.folds})"


def _seed(split: Split) -> str:
    seed = syntax.argument(split.call, None, "random_state")
    return f"random_state={split.divided.statement.text(seed)}" if seed else _SEED


def _set_folds(draft: Draft, split: Split, folds: str) -> None:
    if split.kind == "fit":
        return _set_search_folds(draft, split, syntax.receiver(split.call), folds)
    statement = split.divided.statement
    if not folds.isidentifier():
        old = syntax.argument(split.call, None, "cv")
        if isinstance(old, ast.Name):
            maker, built = draft.history.definition(old, statement)
            readers = [each for each in maker.cell.statements if old.id in each.reads]
            if built is not old and readers == [statement]:
                return draft.replace(maker, built, folds)
        name = draft.name("grouped_folds")
        draft.insert(statement, split.call, [f"{name} = {folds}"])
        folds = name
    return draft.set_keyword(statement, split.call, "cv", folds)


def _set_search_folds(draft: Draft, split: Split, search: ast.expr, folds: str) -> None:
    maker, built = draft.history.definition(search, split.divided.statement)
    if not isinstance(built, ast.Call) or not syntax.callee(built).endswith("SearchCV"):
        raise Unsure("the line that builds the search was not found")
    if folds.isidentifier() and maker is not split.divided.statement:
        raise Unsure("the search is built before its folds can be")
    draft.set_keyword(maker, built, "cv", folds)


def _hold_out(draft: Draft, split: Split, lines: list[str], rows: str) -> None:
    """Put the two sides in the user's own variables. `rows` gives their positions."""
    statement, call = split.divided.statement, split.call
    sides = draft.name("train_rows"), draft.name("test_rows")
    lines = [*lines, f"{', '.join(sides)} = {rows}"]
    if any(value.index is None and value.columns.labels for _, value in split.divided.tables):
        raise Unsure("the tables are neither pandas' nor NumPy's")
    pickers = [
        code + ".iloc" * (value.index is not None)
        for code, (_, value) in zip(split.data, split.divided.tables, strict=True)
    ]
    if split.kind == "sample":
        return _sample(draft, split, lines, pickers[0], sides)
    if not all(_can_be_indexed(draft, node) for node, _ in split.divided.tables):
        raise Unsure("plain lists are split")
    parts = [f"{picker}[{side}]" for picker in pickers for side in sides]
    match statement.around(call)[-1]:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value) if value is call:
            names = list(map(statement.text, targets))
            if len(names) == len(parts) and not variables.reads(call) & set(names[:-2]):
                pairs = zip(names[::2], names[1::2], parts[::2], parts[1::2], strict=True)
                lines += [f"{a}, {b} = {first}, {second}" for a, b, first, second in pairs]
                return draft.rewrite(statement, call, lines)
    draft.insert(statement, call, lines)
    return draft.replace(statement, call, f"[{', '.join(parts)}]")


def _sample(
    draft: Draft, split: Split, lines: list[str], picker: str, sides: tuple[str, str]
) -> None:
    """`train = df.sample(frac=0.8)`, where the other side is whatever is left."""
    match syntax.argument(split.call, None, "frac"):
        case ast.Constant(float(drawn)) if drawn not in (0.5, 1.0):
            is_test = abs(drawn - split.share) < abs(drawn - (1 - split.share))
            draft.insert(split.divided.statement, split.call, lines)
            return draft.replace(split.divided.statement, split.call, f"{picker}[{sides[is_test]}]")
    raise Unsure("the rows are not divided by one of scikit-learn's splitters")


def _can_be_indexed(draft: Draft, node: ast.expr) -> bool:
    return not isinstance(draft.namespace.get(ast.unparse(node)), list | tuple)


def _drop_copies(draft: Draft, split: Split, copies: str) -> None:
    statement, call = split.divided.statement, split.call
    folds = syntax.argument(call, None, "cv")
    are_listed = folds and ".split(" in ast.unparse(draft.history.definition(folds, statement)[1])
    if are_listed or split.kind in ("split", "sample", "cross_val_predict"):
        raise Unsure("the folds are positions in the table with its copies")
    first = draft.name("is_first")
    draft.insert(statement, call, [f"{first} = ~{copies}  # keeps one of each set of copies"])
    beside = (syntax.argument(call, None, name) for name in ("stratify", "groups"))
    for node in (*(node for node, _ in split.divided.tables), *filter(None, beside)):
        if not _can_be_indexed(draft, node) or ast.unparse(node) == "None":
            raise Unsure("plain lists are split")
        draft.replace(statement, node, f"{statement.operand(node)}[{first}]")
