"""Reading the user's code: arguments, names, and what a statement changes."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable, Iterator

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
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


def reads(node: ast.AST) -> set[str]:
    """The variables from outside that some code may read."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    found = _union(map(reads, ast.iter_child_nodes(node)))
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return found | {name}
        case ast.For(target=target, iter=iterable, body=body):
            return reads(iterable) | (_read_first(body) - binds(target))
        case ast.FunctionDef(args=parameters, body=body):
            return found - _parameters(parameters) - _union(map(binds, body))
        case ast.Lambda(args=parameters):
            return found - _parameters(parameters)
    if isinstance(node, _COMPREHENSIONS):
        return found - _union(binds(each.target) for each in node.generators)
    return found


def binds(node: ast.AST) -> set[str]:
    """The variables that some code assigns, defines, imports or deletes."""
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            return {name}
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.alias(name=name, asname=asname):
            return {asname or name.partition(".")[0]}
        case ast.comprehension():
            return set()
    return _union(map(binds, ast.iter_child_nodes(node)))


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
    return bool(_union(map(changes, function.body)) & _parameters(function.args))


def is_in_place(call: ast.Call) -> bool:
    return any(k.arg == "inplace" and ast.unparse(k.value) == "True" for k in call.keywords)


def _read_first(body: list[ast.stmt]) -> set[str]:
    """What a block reads before it has assigned it."""
    found: set[str] = set()
    assigned: set[str] = set()
    for statement in body:
        found |= reads(statement) - assigned
        if isinstance(statement, ast.Assign):
            assigned |= binds(statement)
    return found


def _parameters(parameters: ast.arguments) -> set[str]:
    return {node.arg for node in ast.walk(parameters) if isinstance(node, ast.arg)}


def _union(sets: Iterable[set[str]]) -> set[str]:
    return set().union(*sets)
