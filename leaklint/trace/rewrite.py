"""Rewrite syntax trees so that the tracer hears of each operation.

Every operation keeps its own syntax and stays in the user's frame, so evaluation order, tracebacks,
warnings and frame inspection are as before. Only its operands and its result pass through hooks,
which hand them back. With `H` for the tracer and 7 for the site:

    frame.fillna(mean)   becomes   H.end(7, H.tap(7, 0, frame).fillna(H.tap(7, 1, mean)))

A loop is written twice: a traced copy for its first turns, and a plain copy for the rest.
Whatever can outlive the statement (functions, classes, lambdas, generators) is left alone.
"""

from __future__ import annotations

import ast
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from leaklint.trace.sites import ITERABLE, Kind, Script, Site

HOOKS = "__leaklint__"
ACCESSORS = frozenset({"loc", "iloc", "at", "iat"})
DEEPEST_LOOP = 4  # each traced loop takes two of the twenty nested blocks that Python allows
Node = TypeVar("Node", bound=ast.AST)

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod",
    ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_LEFT_ALONE = (
    ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp,
    ast.AsyncFor, ast.pattern, ast.Name, ast.Constant,
)  # fmt: skip


class Rewriter(ast.NodeTransformer):
    """Instruments statements of one script. `register` gives each site its number."""

    def __init__(self, script: Script, offset: int, register: Callable[[Site], int]) -> None:
        self.script = script
        self.offset = offset  # lines of the script above the tree's first line
        self.register = register
        self.depth = 0

    def block(self, statements: Iterable[ast.stmt]) -> list[ast.stmt]:
        """Statements that suspend are left alone, since other code would run in their midst."""
        done: list[ast.stmt] = []
        for statement in statements:
            suspends = _contains(statement, ast.Await, ast.Yield, ast.YieldFrom, ast.AsyncWith)
            done.append(
                statement if suspends or _iterates_async(statement) else self.visit(statement)
            )
        return done

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _LEFT_ALONE) or type(node).__name__ == "TypeAlias":
            return node
        return super().visit(node)

    # Expressions

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if any(isinstance(argument, ast.GeneratorExp) for argument in node.args):
            return self._opaque(node)
        slots: list[tuple[ast.AST, str | int, str | None]]
        if isinstance(node.func, ast.Attribute):
            site, slots = self._site("method", node.func.attr, node), [(node.func, "value", None)]
        else:
            site, slots = self._site("call", "", node), [(node, "func", None)]
        for index, argument in enumerate(node.args):
            starred = isinstance(argument, ast.Starred)
            slots.append((argument, "value", "*") if starred else (node, index, None))
        slots += [(keyword, "value", keyword.arg or "**") for keyword in node.keywords]
        return self._hook("end", node, self._tap(site, slots), node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return self._expression("attribute", node.attr, node, (node, "value"))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        accessor, owner = _accessor(node)
        return self._expression("getitem", accessor, node, (owner, "value"), (node, "slice"))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        name = _OPERATORS[type(node.op)]
        return self._expression("operator", name, node, (node, "left"), (node, "right"))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return self._expression("operator", _OPERATORS[type(node.op)], node, (node, "operand"))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 or type(node.ops[0]) not in _OPERATORS:
            return self.generic_visit(node)
        name = _OPERATORS[type(node.ops[0])]
        return self._expression("operator", name, node, (node, "left"), (node, 0))

    def visit_SetComp(self, node: ast.SetComp) -> ast.expr:
        return self._opaque(node)  # built in two halves, a set could iterate in another order

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.expr:
        if self.depth >= DEEPEST_LOOP or _contains(node, ast.NamedExpr) or not _copyable(node):
            return node
        iterable, node.generators[0].iter = node.generators[0].iter, _name(ITERABLE, node)
        number, reader = self._loop("comprehension", node)
        plain = _copy(node)
        plain.generators[0].iter = self._hook("rest", node, number)
        self.depth += 1
        self.generic_visit(node)
        for generator in node.generators:
            generator.ifs = [self._branch(test) for test in generator.ifs]
        self.depth -= 1
        node.generators[0].iter = self._head(number, iterable, reader)
        return self._hook("join", node, number, node, plain)

    def visit_DictComp(self, node: ast.DictComp) -> ast.expr:
        return self.visit_ListComp(node)

    # Statements

    def visit_Assign(self, node: ast.Assign) -> Any:
        target = node.targets[0]
        if len(node.targets) == 1 and isinstance(target, ast.Subscript):
            accessor, owner = _accessor(target)
            site = self._site("setitem", accessor, node)
            return self._statement(site, node, (node, "value"), (owner, "value"), (target, "slice"))
        if len(node.targets) == 1 and isinstance(target, ast.Attribute):
            site = self._site("setattr", target.attr, node)
            return self._statement(site, node, (node, "value"), (target, "value"))
        node.value = self._bind(target, self.visit(node.value))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self._bind(node.target, self.visit(node.value))
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        if isinstance(target, ast.Subscript):
            accessor, owner = _accessor(target)
            site = self._site("setitem", accessor, node)
            site.operator = _OPERATORS[type(node.op)]
            return self._statement(site, node, (owner, "value"), (target, "slice"), (node, "value"))
        if not isinstance(target, ast.Name):
            return self.generic_visit(node)
        site = self._site("update", _OPERATORS[type(node.op)], node)
        first = ast.copy_location(ast.Expr(_name(target.id, target)), node)
        number = self._tap(site, [(first, "value", None), (node, "value", None)])
        last = self._hook("done", node, number, _name(target.id, target))
        first.value = self._hook("drop", node, first.value)
        return _together(node, first, node, ast.copy_location(ast.Expr(last), node))

    def visit_Delete(self, node: ast.Delete) -> Any:
        target = node.targets[0]
        if len(node.targets) > 1 or not isinstance(target, ast.Subscript):
            return node
        site = self._site("delitem", "", node)
        return self._statement(site, node, (target, "value"), (target, "slice"))

    def visit_If(self, node: ast.If) -> ast.stmt:
        self.generic_visit(node)
        node.test = self._branch(node.test)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.body = [self._call("unwind", node.body[0]), *self.block(node.body)]
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        return _together(node, node, self._call("unwind", node))  # it may swallow an error

    def visit_For(self, node: ast.For) -> ast.stmt:
        if self.depth >= DEEPEST_LOOP or not _copyable(node):
            return node
        iterable, node.iter = node.iter, _name(ITERABLE, node.iter)
        number, reader, plain = self._split(node)
        plain.iter = self._hook("rest", iterable, number)
        node.iter, node.orelse = self._head(number, iterable, reader), [plain]
        return self._guarded(number, node, [node])

    def visit_While(self, node: ast.While) -> ast.stmt:
        if self.depth >= DEEPEST_LOOP or not _copyable(node):
            return node
        number, reader, plain = self._split(node)
        warm = self._hook("warm", node.test, number)
        node.test = ast.copy_location(ast.BoolOp(ast.And(), [warm, self.visit(node.test)]), warm)
        cooled = ast.If(self._hook("rest", warm, number), [plain], _copy(plain).orelse)
        node.orelse = [ast.copy_location(cooled, node)]
        start = self._call("over", node, number, ast.Constant(None), reader)
        return self._guarded(number, node, [start, node])

    # Building blocks

    def _site(self, kind: Kind, name: str, node: ast.expr | ast.stmt) -> Site:
        site = Site(kind, name, self.script, node.lineno + self.offset)
        site.names = _names(node)
        return site

    def _tap(self, site: Site, slots: Sequence[tuple[Any, str | int, str | None]]) -> int:
        """Route each operand, given as its parent node and its field or index, through a tap."""
        site.keywords = tuple(keyword for *_, keyword in slots)
        number = self.register(site)
        for index, (parent, field, _) in enumerate(slots):
            if isinstance(field, str):
                operand = getattr(parent, field)
                setattr(
                    parent, field, self._hook("tap", operand, number, index, self.visit(operand))
                )
            else:
                items = parent.args if isinstance(parent, ast.Call) else parent.comparators
                operand = items[field]
                items[field] = self._hook("tap", operand, number, index, self.visit(operand))
        return number

    def _expression(
        self, kind: Kind, name: str, node: ast.expr, *slots: tuple[ast.AST, str | int]
    ) -> ast.expr:
        site = self._site(kind, name, node)
        if not site.names:
            return node
        return self._hook("end", node, self._tap(site, [(*slot, None) for slot in slots]), node)

    def _statement(self, site: Site, node: ast.stmt, *slots: tuple[ast.AST, str]) -> ast.stmt:
        number = self._tap(site, [(*slot, None) for slot in slots])
        return _together(node, node, self._call("done", node, number, ast.Constant(None)))

    def _bind(self, target: ast.expr, value: ast.expr) -> ast.expr:
        site = self._site("bind", "", target)
        parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        site.names = tuple(part.id if isinstance(part, ast.Name) else "" for part in parts)
        site.name = "" if parts == [target] else "unpack"
        return self._hook("bind", value, self.register(site), value)

    def _branch(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            test.values = [self._branch(value) for value in test.values]
        elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = self._branch(test.operand)
        elif not isinstance(test, ast.Constant):
            site = self._site("operator", "if", test)
            return self._hook("branch", test, self.register(site), test)
        return test

    def _loop(self, kind: Kind, node: ast.expr | ast.stmt) -> tuple[int, ast.expr]:
        """A loop's site, and a function whose closure shows its variables."""
        site = self._site(kind, "", node)
        site.names = tuple(name for name in site.names if name != ITERABLE)
        site.writes = _writes(node) if kind == "loop" else ()
        saved = pickle.dumps(node)
        site.text = lambda: ast.unparse(pickle.loads(saved))
        visible = [name for name in site.names if name not in ("super", "__class__")]
        names = ast.Tuple([_name(name, node) for name in visible], ast.Load())
        reader = ast.Lambda(ast.arguments([], [], None, [], [], None, []), names)
        return self.register(site), ast.fix_missing_locations(ast.copy_location(reader, node))

    def _split(self, node: Any) -> tuple[int, ast.expr, Any]:
        """Instrument a loop's body, and return its site, its reader and its plain copy."""
        number, reader = self._loop("loop", node)
        plain = _copy(node)
        self.depth += 1
        node.body, plain.orelse = self.block(node.body), self.block(plain.orelse)
        self.depth -= 1
        return number, reader, plain

    def _head(self, number: int, iterable: ast.expr, reader: ast.expr) -> ast.expr:
        over = self._hook("over", iterable, number, self.visit(iterable), reader)
        return self._hook("head", iterable, number, self._hook("iter", iterable, over))

    def _guarded(self, number: int, node: ast.stmt, body: list[ast.stmt]) -> ast.stmt:
        return ast.copy_location(ast.Try(body, [], [], [self._call("leave", node, number)]), node)

    def _opaque(self, node: ast.expr) -> ast.expr:
        """An expression that is not looked into: one operation on the variables that it reads."""
        if _contains(node, ast.NamedExpr):
            return node
        number, reader = self._loop("opaque", node)
        start = self._hook("over", node, number, ast.Constant(None), reader)
        return self._hook("join", node, number, start, node)

    def _call(self, name: str, at: ast.stmt, *arguments: ast.expr | int) -> ast.stmt:
        return ast.copy_location(ast.Expr(self._hook(name, at, *arguments)), at)

    @staticmethod
    def _hook(name: str, at: ast.expr | ast.stmt, *arguments: ast.expr | int) -> ast.expr:
        values = [ast.Constant(a) if isinstance(a, int) else a for a in arguments]
        function = ast.Attribute(_name(HOOKS, at), name, ast.Load())
        call = ast.Call(function, values, [])
        for node in (function, call, *(v for v in values if not hasattr(v, "lineno"))):
            ast.copy_location(node, at)
        # Python reports a method call at the line where the method's name ends.
        function.end_lineno, function.end_col_offset = at.lineno, at.col_offset + len(name)
        return call


def _name(name: str, at: ast.AST) -> ast.Name:
    return ast.copy_location(ast.Name(name, ast.Load()), at)


def _together(at: ast.stmt, *statements: ast.stmt) -> ast.stmt:
    """Several statements as one, since IPython runs each of a cell's in a frame of its own."""
    always = ast.copy_location(ast.Constant(True), at)
    return ast.copy_location(ast.If(always, list(statements), []), at)


def _copy(node: Node) -> Node:
    copied: Node = pickle.loads(pickle.dumps(node))  # several times quicker than `deepcopy`
    return copied


def _contains(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _iterates_async(node: ast.AST) -> bool:
    return any(getattr(part, "is_async", False) for part in ast.walk(node))


def _copyable(node: ast.AST) -> bool:
    """A second copy of a `global` is an error, and one of `x is 1` repeats a warning."""
    return not any(
        isinstance(part, ast.Global | ast.Nonlocal)
        or (
            isinstance(part, ast.Compare)
            and isinstance(part.ops[0], ast.Is | ast.IsNot)
            and type(getattr(part.comparators[0], "value", None)) in (int, float, str, bytes)
        )
        for part in ast.walk(node)
    )


def _accessor(node: ast.Subscript) -> tuple[str, ast.Subscript | ast.Attribute]:
    """`frame.loc[key]` is one operation on `frame`. Returns "loc" and the node that holds it."""
    if isinstance(node.value, ast.Attribute) and node.value.attr in ACCESSORS:
        return node.value.attr, node.value
    return "", node


def _names(node: ast.AST) -> tuple[str, ...]:
    return tuple({part.id: None for part in ast.walk(node) if isinstance(part, ast.Name)})


def _writes(node: ast.AST) -> tuple[str, ...]:
    """The variables that are assigned, assigned into, or sent a method as a statement."""
    names = {}
    for part in ast.walk(node):
        if isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            part = part.value.func
            if not isinstance(part, ast.Attribute):
                continue
        elif isinstance(getattr(part, "ctx", ast.Load()), ast.Load):
            continue
        while isinstance(part, ast.Attribute | ast.Subscript):
            part = part.value
        if isinstance(part, ast.Name):
            names[part.id] = None
    return tuple(names)
