"""Which variables some code reads from outside, and which it binds."""

from __future__ import annotations

import ast
from collections.abc import Iterable

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def reads(node: ast.AST) -> set[str]:
    """The variables from outside that some code may read."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    if isinstance(node, ast.For):
        outer = _union(map(reads, [node.iter, node.target, *node.orelse]))
        return outer | (_read_first(node.body) - binds(node.target))
    found = _union(map(reads, ast.iter_child_nodes(node)))
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return found | {name}
        case ast.FunctionDef(args=parameters, body=body):
            return found - parameters_of(parameters) - _union(map(binds, body))
        case ast.Lambda(args=parameters):
            return found - parameters_of(parameters)
    if isinstance(node, _COMPREHENSIONS):
        own = _union(binds(each.target) for each in node.generators)
        return (found - own) | reads(node.generators[0].iter)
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


def _read_first(body: list[ast.stmt]) -> set[str]:
    """What a block reads before it has assigned it."""
    found: set[str] = set()
    assigned: set[str] = set()
    for statement in body:
        found |= reads(statement) - assigned
        if isinstance(statement, ast.Assign):
            assigned |= binds(statement)
    return found


def parameters_of(parameters: ast.arguments) -> set[str]:
    return {node.arg for node in ast.walk(parameters) if isinstance(node, ast.arg)}


def _union(sets: Iterable[set[str]]) -> set[str]:
    return set().union(*sets)
