"""Fixes that put steps in front of the model, so that each fit learns them from its own rows."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence

from leaklint.fixes import syntax
from leaklint.fixes.draft import Draft
from leaklint.fixes.history import Statement
from leaklint.fixes.stages import (
    Stage,
    is_shaped_by,
    labels_of,
    marks_by_column,
    selects_columns,
    stages_of,
)
from leaklint.fixes.syntax import Unsure, literal
from leaklint.lineage.values import Fitted
from leaklint.study.remedies import DropInputs
from leaklint.study.taped import Taped
from leaklint.trace import variables

CROSS_VALIDATIONS = ("cross_val_score", "cross_validate", "cross_val_predict")
_AS_FRAME = '.set_output(transform="pandas")'


def move_into_pipeline(draft: Draft, taped: Taped, keys: frozenset[int]) -> None:
    """Move the steps with these keys, and the transformers after them, in front of the model."""
    if len(taped.parts[0].models) > 1:
        raise Unsure("the score combines several models")
    model = taped.parts[0].models[0]
    fitted = model.fitted
    tested = stages_of(draft, model.features, keys)
    # A step that was fitted anew on the test rows has a twin on the training side.
    twins = keys if is_shaped_by(fitted.features, keys) else _twins(taped, tested)
    stages = stages_of(draft, fitted.features, twins)
    if not stages or _kinds(stages) != _kinds(tested):
        raise Unsure("the training and the held-out rows are not prepared in the same way")
    resamples = any(stage.resamples for stage in stages)
    if fitted.labels and is_shaped_by(fitted.labels, keys) and not resamples:
        raise Unsure("the step changes the labels too")
    _put_before(draft, taped, lambda user: _steps(draft, stages, fitted, user), resamples)


def drop_inputs(draft: Draft, taped: Taped, remedy: DropInputs) -> None:
    fitted = taped.parts[0].models[0].fitted
    every = marks_by_column(fitted.features)
    dropped = [column for column, marks in every.items() if taped.is_dropped(marks, remedy)]
    if not 0 < len(dropped) < len(every) or selects_columns(fitted.estimator):
        raise Unsure("the inputs to leave out cannot be set apart from the rest")
    step = _for_columns(draft, {'"drop"': dropped}, is_named=False)
    _put_before(draft, taped, lambda _: [step], resamples=False)


def _kinds(stages: Sequence[Stage]) -> list[tuple[str, object]]:
    return [(stage.kind, stage.columns) for stage in stages]


def _twins(taped: Taped, tested: Sequence[Stage]) -> frozenset[int]:
    keys = set().union(*(stage.keys for stage in tested))
    names = {each.name for each in taped.learnings if each.step.key in keys}
    alike = (each for each in taped.learnings if each.in_training and each.name in names)
    return frozenset(each.step.key for each in alike)


def _steps(draft: Draft, stages: Sequence[Stage], fitted: Fitted, user: Statement) -> list[str]:
    steps, abreast = [], _abreast(stages)
    for position, group in enumerate(abreast, 1):
        later = [stage for others in abreast[position:] for stage in others]
        picked_later = selects_columns(fitted.estimator) or any(
            each.selects or each.columns is not None for each in later
        )
        is_named = labels_of(later[0].input if later else fitted.features) is not None
        if group[0].columns is None:
            keeps_names = picked_later and is_named and not group[0].resamples
            steps.append(group[0].code(user) + _AS_FRAME * keeps_names)
        elif picked_later and not is_named:
            raise Unsure("two steps pick columns by position, and the first would reorder them")
        else:
            columns: dict[str, list[object]] = {}
            for stage in group:
                columns.setdefault(stage.code(user), []).extend(stage.columns or ())
            steps.append(_for_columns(draft, columns, is_named))
    return steps


def _abreast(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Neighbours that each treat other columns one by one can share a ColumnTransformer."""
    groups: list[list[Stage]] = []
    for stage in stages:
        together = [*groups[-1], stage] if groups else []
        columns = [column for each in together for column in each.columns or ()]
        are_apart = len(set(columns)) == len(columns)
        if together and are_apart and all(each.is_by_column and each.columns for each in together):
            groups[-1] = together
        else:
            groups.append([stage])
    return groups


def _for_columns(draft: Draft, columns: Mapping[str, list[object]], is_named: bool) -> str:
    """Names are kept where there are any, so that a later step or fix can pick by them too."""
    make = draft.imported("sklearn.compose", "make_column_transformer")
    arguments = [f"({code}, {literal(names)})" for code, names in columns.items()]
    arguments += ['remainder="passthrough"', *["verbose_feature_names_out=False"] * is_named]
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"{make}(\n{lines}){_AS_FRAME * is_named}"


def _put_before(
    draft: Draft, taped: Taped, steps: Callable[[Statement], list[str]], resamples: bool
) -> None:
    fitted = taped.parts[0].models[0].fitted
    if taped.base.kind == "search":
        raise Unsure("the score is a search's own, and its grid would need other names")
    if not hasattr(fitted.estimator, "get_params"):
        raise Unsure("the model is not a plain scikit-learn estimator")
    statement, call = draft.history.call(fitted.learned.place, "fit", *CROSS_VALIDATIONS)
    user, model = _model(draft, statement, call)
    make = draft.imported("imblearn.pipeline" if resamples else "sklearn.pipeline", "make_pipeline")
    codes = steps(user)
    if any("\n" in code for code in codes):
        name = draft.name("prepare")
        names = [name] if len(codes) == 1 else [f"{name}_{n + 1}" for n in range(len(codes))]
        lines = "\n".join(f"{name} = {code}" for name, code in zip(names, codes, strict=True))
        draft.insert(user, model, [lines.replace("\n", draft.margin(user, user.around(model)[-1]))])
        codes = names
    opening = f"{make}({', '.join(codes)}, "
    if isinstance(model, ast.Name) and syntax.callee(call) == "fit":
        draft.insert(user, model, [f"{model.id} = {opening}{model.id})"])
    else:
        draft.wrap(user, model, opening, ")")


def _model(draft: Draft, statement: Statement, call: ast.Call) -> tuple[Statement, ast.expr]:
    """The expression to wrap, such that later predictions go through the Pipeline too."""
    if syntax.callee(call) != "fit":
        if {keyword.arg for keyword in call.keywords} & {"params", "fit_params"}:
            raise Unsure("the fit takes further arguments, which a Pipeline would not pass on")
        return statement, syntax.required(call, 0, "estimator")
    if len(call.args) + len(call.keywords) > 2:
        raise Unsure("the fit takes further arguments, which a Pipeline would not pass on")
    model, holder = syntax.receiver(call), statement.around(call)[-1]
    if isinstance(holder, ast.Assign) and holder.value is call:
        draft.pipelines |= variables.binds(holder)
    if isinstance(model, ast.Call):
        return statement, model
    if not isinstance(model, ast.Name):
        raise Unsure("the model is not held in a variable of its own")
    draft.pipelines.add(model.id)
    if model.id in statement.binds - statement.reads:  # a loop makes a new one in each turn
        return statement, model
    maker, built = draft.history.definition(model, statement)
    if not isinstance(built, ast.Call) or len(draft.history.makers(model.id, statement)) > 1:
        raise Unsure(f"{model.id} is used or changed between its making and this fit")
    return maker, built
