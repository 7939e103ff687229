"""Reading the user's code: arguments, names, and what a statement changes."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator

from leaklint.trace.variables import parameters_of

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_CHANGING_METHODS = frozenset({
    "add", "append", "compile", "extend", "fill", "fit", "fit_predict", "fit_resample",
    "fit_transform", "insert", "partial_fit", "pop", "remove", "set_output", "set_params", "sort",
    "update",
})  # fmt: skip


class Unsure(Exception):
    """No code can be written with confidence. The text says why, and holds no data."""


def argument(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    starred = any(isinstance(given, ast.Starred) for given in call.args)
    if starred or any(keyword.arg is None for keyword in call.keywords):
        raise Unsure("a call's arguments are unpacked with a star")
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def required(call: ast.Call, position: int, name: str) -> ast.expr:
    given = argument(call, position, name)
    if given is None:
        raise Unsure(f"the argument {name} of {callee(call)} was not found")
    return given


def callee(call: ast.Call) -> str:
    """The last word of what is called: "fit" in `model.fit(X)`."""
    match call.func:
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def receiver(call: ast.Call) -> ast.expr:
    if not isinstance(call.func, ast.Attribute):
        raise Unsure("a method is called through another name")
    return call.func.value


def literal(value: object) -> str:
    """A column's name, or a list of them, as code."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(str(value))
    if isinstance(value, int):
        return repr(value)
    raise Unsure("a column's name is neither text nor a number")


def is_same(one: ast.AST, other: ast.AST) -> bool:
    return ast.unparse(one) == ast.unparse(other)


def root(node: ast.expr) -> str | None:
    """The variable that `df.loc[rows].age` starts from."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when this one does, which leaves out the bodies of functions."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from in_scope(child)


def changes(node: ast.AST) -> set[str]:
    """The variables whose objects some code changes in place."""
    changed: list[ast.expr] = []
    for each in in_scope(node):
        match each:
            case ast.Subscript(ctx=ctx) | ast.Attribute(ctx=ctx) if not isinstance(ctx, ast.Load):
                changed.append(each)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="shuffle"), args=[shuffled])):
                changed.append(shuffled)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)):
                if method in _CHANGING_METHODS or is_in_place(each):
                    changed.append(owner)
    return {name for each in changed if (name := root(each))}


def changes_arguments(function: ast.FunctionDef) -> bool:
    return bool(set().union(*map(changes, function.body)) & parameters_of(function.args))


def is_in_place(call: ast.Call) -> bool:
    return any(k.arg == "inplace" and ast.unparse(k.value) == "True" for k in call.keywords)
