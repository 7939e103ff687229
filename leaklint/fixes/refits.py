"""Fixes that change what one call is fitted or scored on."""

from __future__ import annotations

import ast

from leaklint.fixes import syntax
from leaklint.fixes.draft import Draft
from leaklint.fixes.pipelines import CROSS_VALIDATIONS, move_into_pipeline
from leaklint.fixes.syntax import Unsure
from leaklint.lineage.values import Value
from leaklint.study.locations import parting
from leaklint.study.taped import Taped
from leaklint.trace import variables


def reuse_training_fit(draft: Draft, taped: Taped, keys: frozenset[int]) -> None:
    """`transform` in place of a second fit, if the first is still at hand. Or else a Pipeline."""
    history = draft.history
    trained = {history.at(each.step.place) for each in taped.learnings if each.in_training}
    for step in (each.step for each in taped.learnings if each.step.key in keys):
        statement, calls = history.calls(step.place, "fit_transform")
        owner = syntax.receiver(calls[-1]) if calls else None
        makers = history.makers(owner.id, statement) if isinstance(owner, ast.Name) else []
        if owner is None or len(calls) > 1 or not trained.intersection(makers[-1:]):
            return move_into_pipeline(draft, taped, keys)
        table = statement.text(syntax.required(calls[0], 0, "X"))
        draft.replace(statement, calls[0], f"{statement.text(owner)}.transform({table})")
    return None


def fit_on_training_rows(draft: Draft, taped: Taped) -> None:
    """Give the model the training side of the split that made its held-out rows."""
    fitted, test = taped.parts[0].models[0].fitted, taped.parts[0].test
    statement, fit = draft.history.call(fitted.learned.place, "fit")
    places = parting(fitted.learned.rows, test) or list(test.at)
    if not places:
        raise Unsure("the split that made the held-out rows was not found")
    splitting, split = draft.history.call(places[-1], "train_test_split")
    match splitting.node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]) if splitting.order < statement.order:
            sides = dict(zip(map(ast.unparse, split.args), targets[::2], strict=False))
        case _:
            raise Unsure("the model is fitted before the rows are split")
    between = draft.history.statements[splitting.order + 1 : statement.order]
    if any(each.writes & (variables.reads(split) | splitting.binds) for each in between):
        raise Unsure("the tables change between the split and the fit")
    for given in (*fit.args, *(keyword.value for keyword in fit.keywords)):
        if ast.unparse(given) not in sides:
            raise Unsure("the model is not fitted on the very tables that were split")
        draft.replace(statement, given, splitting.text(sides[ast.unparse(given)]))


def nest_search(draft: Draft, taped: Taped, key: int) -> None:
    """Score the search as a whole, so that each fold's rows play no part in picking its winner."""
    step = next(each.step for each in taped.learnings if each.step.key == key)
    fitting, fit = draft.history.call(step.place, "fit")
    statement = draft.history.editable(taped.place)
    groups = syntax.argument(fit, None, "groups")
    if taped.base.kind != "search":
        _, call = draft.history.call(taped.place, *CROSS_VALIDATIONS)
        maker, model = draft.history.definition(syntax.required(call, 0, "estimator"), statement)
        if not isinstance(model, ast.Attribute) or model.attr != "best_estimator_":
            raise Unsure("the winner's settings are copied into another model")
        if groups:
            raise Unsure("the search needs groups, which may not line up with these rows")
        return draft.replace(
            statement, syntax.required(call, 0, "estimator"), maker.text(model.value)
        )

    nodes = (node for node in syntax.in_scope(statement.node) if isinstance(node, ast.Attribute))
    scores = [node for node in nodes if node.attr == "best_score_"]
    between = draft.history.statements[fitting.order + 1 : statement.order]
    data = [syntax.required(fit, 0, "X"), syntax.required(fit, 1, "y")]
    if len(scores) != 1 or not isinstance(scores[0].value, ast.Name):
        raise Unsure("the search is not held in a variable of its own")
    if any(each.writes & variables.reads(node) for each in between for node in data):
        raise Unsure("the search's data changes before its score is read")
    if isinstance(step.args[0], Value) or isinstance(step.args[0].scoring, dict | list | tuple):
        raise Unsure("the search has several metrics, or settings that were themselves learned")
    search, nested = scores[0].value.id, draft.name("nested_scores")
    arguments = [search, *map(fitting.text, data), f"cv={search}.cv", f"scoring={search}.scoring"]
    if groups:
        given = fitting.text(groups)
        arguments += [f"groups={given}", f'params={{"groups": {given}}}']
    score = draft.imported("sklearn.model_selection", "cross_val_score")
    draft.insert(statement, scores[0], [f"{nested} = {score}({', '.join(arguments)})"])
    return draft.replace(statement, scores[0], f"{nested}.mean()")
