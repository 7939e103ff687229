"""Reading and building syntax trees. No tree is changed in place, so parts can be shared."""

from __future__ import annotations

import ast
from typing import Any, TypeVar

HOOKS = "__leaklint__"  # the name of the tracer among the builtins
Node = TypeVar("Node", bound=ast.AST)
Located = ast.expr | ast.stmt
Placed = TypeVar("Placed", bound=Located)


def changed(node: Node, **fields: Any) -> Node:
    """A shallow copy of a node, with some fields replaced."""
    copy = ast.AST.__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def at(place: Located, node: Placed) -> Placed:
    """Give a new node the position of the code that it stands for."""
    node.lineno, node.col_offset = place.lineno, place.col_offset
    node.end_lineno, node.end_col_offset = place.end_lineno, place.end_col_offset
    return node


def variable(name: str, place: Located) -> ast.expr:
    return at(place, ast.Name(name, ast.Load()))


def hook(name: str, place: Located, *arguments: ast.expr | int | None) -> ast.expr:
    """A call to one of the tracer's hooks."""
    function = at(place, ast.Attribute(variable(HOOKS, place), name, ast.Load()))
    # Python reports a method call at the line where the method's name ends.
    function.end_lineno, function.end_col_offset = place.lineno, place.col_offset + len(name)
    values = [a if isinstance(a, ast.expr) else at(place, ast.Constant(a)) for a in arguments]
    return at(place, ast.Call(function, values, []))


def statement(value: ast.expr) -> ast.stmt:
    return at(value, ast.Expr(value))


def together(place: ast.stmt, *statements: ast.stmt) -> ast.stmt:
    """Several statements as one, since IPython runs each of a cell's in a frame of its own."""
    return at(place, ast.If(at(place, ast.Constant(True)), list(statements), []))


def reader(names: tuple[str, ...], place: Located) -> ast.expr:
    """A function that is never called. Its closure and its globals show these variables."""
    shown = [variable(name, place) for name in names if name not in ("super", "__class__")]
    nothing = ast.arguments([], [], None, [], [], None, [])
    return at(place, ast.Lambda(nothing, at(place, ast.Tuple(shown, ast.Load()))))


def mentions(node: ast.AST) -> list[str]:
    """The variables in a tree, less the parameters and the targets of comprehensions in it."""
    names, own = [], set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            names.append(part.id)
        elif isinstance(part, ast.arg):
            own.add(part.arg)
        elif isinstance(part, ast.comprehension):
            own.update(mentions(part.target))
    return [name for name in names if name not in own]


def writes(node: ast.AST) -> tuple[str, ...]:
    """The variables that are assigned, assigned into, or sent a method as a statement."""
    names: dict[str, None] = {}
    for part in ast.walk(node):
        match part:
            case ast.Expr(ast.Call(ast.Attribute(target))):
                pass
            case ast.Name() | ast.Attribute() | ast.Subscript() if type(part.ctx) is not ast.Load:
                target = part
            case _:
                continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names[target.id] = None
    return tuple(names)


def as_iterated(node: ast.expr) -> ast.expr:
    """Python loops over a set of constants as a frozenset, whose order may differ."""
    if isinstance(node, ast.Set):
        try:
            return at(node, ast.Constant(frozenset(ast.literal_eval(node))))  # type: ignore[arg-type]
        except (ValueError, TypeError):
            pass
    return node
