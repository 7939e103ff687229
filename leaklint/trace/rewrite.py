"""Rewrite syntax trees so that the tracer hears of each operation.

Every operation keeps its own syntax and stays in the user's frame, so evaluation order, tracebacks,
warnings and frame inspection are as before. Only its operands and its result pass through hooks,
which hand them back. With `H` for the tracer and 7 for the site:

    frame.fillna(mean)   becomes   H.end(7, H.tap(7, 0, frame).fillna(H.tap(7, 1, mean)))

A loop is written twice: a traced copy for its first turns, and the original for the rest.
Whatever can outlive the statement (functions, classes, lambdas, generators) is left alone.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

from leaklint.trace import syntax
from leaklint.trace.sites import ITERABLE, TAKE_GENERATORS, Kind, Script, Site
from leaklint.trace.syntax import Located, at, changed, hook, statement, together, variable
from leaklint.trace.variables import reads

ACCESSORS = frozenset({"loc", "iloc", "at", "iat"})
DEEPEST_LOOP = 4  # each traced loop takes two of the twenty nested blocks that Python allows

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod",
    ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_LEFT_ALONE = frozenset(
    "FunctionDef AsyncFunctionDef ClassDef Lambda GeneratorExp TypeAlias Import ImportFrom".split()
)


class Rewriter(ast.NodeVisitor):
    """Instruments statements of one script. `register` gives each site its number."""

    def __init__(
        self, script: Script, offset: int, register: Callable[[Site], int], in_class: str = ""
    ) -> None:
        self.script = script
        self.offset = offset  # lines of the script above the tree's first line
        self.register = register
        self.in_class = in_class.lstrip("_")
        self.depth = 0
        self.seen: list[str] = []  # the variables met so far, so that no subtree is walked again

    def block(self, statements: Iterable[ast.stmt]) -> list[ast.stmt]:
        return [self.visit(each) for each in statements]

    def generic_visit(self, node: ast.AST) -> Any:
        if type(node).__name__ in _LEFT_ALONE or isinstance(node, ast.pattern):
            return self._left_alone(node)
        fields = {}
        for name, part in ast.iter_fields(node):
            if isinstance(part, list):
                fields[name] = [self.visit(p) if isinstance(p, ast.AST) else p for p in part]
            elif isinstance(part, ast.AST) and name != "ctx":
                fields[name] = self.visit(part)
        return changed(node, **fields)

    # Expressions

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        self.seen.append(node.id)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if getattr(getattr(node.func, "value", None), "id", "") == syntax.HOOKS:
            return node
        generates = any(isinstance(argument, ast.GeneratorExp) for argument in node.args)
        if generates and getattr(node.func, "attr", "") not in TAKE_GENERATORS:
            return self._opaque(node)
        function = node.func
        if isinstance(function, ast.Attribute):
            site, first = self._site("method", self._mangled(function.attr), node), function.value
        else:
            site, first = self._site("call", "", node), function
        given: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
        wrapped = [a.value if isinstance(a, ast.Starred | ast.keyword) else a for a in given]
        number, (callee, *tapped) = self._tap(site, first, *wrapped)
        site.keywords = (None, *map(_keyword, given))
        rebuilt = [
            new if old is inner else changed(old, value=new)
            for old, inner, new in zip(given, wrapped, tapped, strict=True)
        ]
        call = changed(
            node,
            func=callee if first is function else changed(function, value=callee),
            args=rebuilt[: len(node.args)],
            keywords=rebuilt[len(node.args) :],
        )
        return hook("end", node, number, call)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        site = self._site("attribute", self._mangled(node.attr), node)
        number, (owner,) = self._tap(site, node.value)
        return _ended(site, number, node, value=owner)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        site = self._site("getitem", _accessor(node), node)
        number, (owner, key) = self._tap(site, _owner(node), node.slice)
        return hook("end", node, number, _subscript(node, owner, key)) if site.names else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        site = self._site("operator", _OPERATORS[type(node.op)], node)
        number, (left, right) = self._tap(site, node.left, node.right)
        return _ended(site, number, node, left=left, right=right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        site = self._site("operator", _OPERATORS[type(node.op)], node)
        number, (operand,) = self._tap(site, node.operand)
        return _ended(site, number, node, operand=operand)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if not _is_operation(node):
            return self.generic_visit(node)
        site = self._site("operator", _OPERATORS[type(node.ops[0])], node)
        number, (left, right) = self._tap(site, node.left, node.comparators[0])
        return _ended(site, number, node, left=left, comparators=[right])

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        test = self._test(node.test)
        return changed(node, test=test, body=self.visit(node.body), orelse=self.visit(node.orelse))

    def visit_SetComp(self, node: ast.SetComp) -> ast.expr:
        return self._opaque(node)  # built in two halves, a set could iterate in another order

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> Any:
        if self.depth >= DEEPEST_LOOP:
            return self._left_alone(node)
        first, *others = node.generators
        iterable = self.visit(syntax.as_iterated(first.iter))

        def over(items: ast.expr) -> ast.expr:
            return changed(node, generators=[changed(first, iter=items), *others])

        body = over(variable(ITERABLE, first.iter))
        start = len(self.seen)
        self.depth += 1
        traced = self.generic_visit(body)
        self.depth -= 1
        own = {name for each in node.generators for name in syntax.mentions(each.target)}
        self.seen[start:] = [name for name in self.seen[start:] if name not in own]
        number, reader = self._loop("comprehension", body, start, flattens=_flattens(node))
        traced.generators[0].iter = hook("head", first.iter, number, iterable, reader)
        return hook("join", node, number, traced, over(hook("rest", first.iter, number)))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        return self.visit_ListComp(node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        tests = [self._test(test, branches=True) for test in node.ifs]
        return changed(node, iter=self.visit(node.iter), ifs=tests)

    # Statements

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        match node.targets:
            case [ast.Subscript() as target]:
                site = self._site("setitem", _accessor(target), node)
                number, (value, owner, key) = self._tap(
                    site, node.value, _owner(target), target.slice
                )
                stored: ast.expr = _subscript(target, owner, key)
            case [ast.Attribute() as target]:
                site = self._site("setattr", self._mangled(target.attr), node)
                number, (value, owner) = self._tap(site, node.value, target.value)
                stored = changed(target, value=owner)
            case [ast.Tuple() as several] if _stores_by_key(several):
                return self._one_by_one(node, several)
            case [ast.Tuple(to)] if isinstance(node.value, ast.GeneratorExp) and _are_names(to):
                # Unpacked at once, it runs a few turns and does not outlive its statement.
                first, *rest = node.value.generators
                over = [changed(first, iter=self.visit(first.iter)), *rest]
                traced = changed(node.value, elt=self.visit(node.value.elt), generators=over)
                return changed(node, value=self._bind(node.targets, traced))
            case _:
                return changed(node, value=self._bind(node.targets, node.value))
        return _done(number, changed(node, targets=[stored], value=value))

    def _one_by_one(self, node: ast.Assign, several: ast.Tuple) -> ast.stmt:
        """`a[i], b[j] = pair` unpacks into the tracer's slots, and assigns from them in turn."""
        slots = at(node, ast.Attribute(variable(syntax.HOOKS, node), "slots", ast.Load()))
        keys = [self.register(self._site("bind", "", target)) for target in several.elts]
        parked: list[ast.expr] = [
            at(node, ast.Subscript(slots, at(node, ast.Constant(key)), ast.Store())) for key in keys
        ]
        targets = [changed(several, elts=parked)]
        unpack = changed(node, targets=targets, value=self.visit(node.value))
        stores = (
            self.visit_Assign(changed(node, targets=[target], value=hook("unpark", node, key)))
            for target, key in zip(several.elts, keys, strict=True)
        )
        return together(node, unpack, *stores)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return changed(node, value=node.value and self._bind([node.target], node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, operator = node.target, _OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            site = self._site("setitem", _accessor(target), node)
            site.operator = operator
            number, (owner, key, value) = self._tap(site, _owner(target), target.slice, node.value)
            return _done(number, changed(node, target=_subscript(target, owner, key), value=value))
        if not isinstance(target, ast.Name):
            return self.generic_visit(node)
        name = variable(target.id, target)
        number, (before, value) = self._tap(self._site("update", operator, node), name, node.value)
        return together(
            node,
            statement(hook("drop", node, before)),
            changed(node, value=value),
            statement(hook("done", node, number, name)),
        )

    def visit_Delete(self, node: ast.Delete) -> Any:
        match node.targets:
            case [ast.Subscript() as target]:
                site = self._site("delitem", "", node)
                number, (owner, key) = self._tap(site, target.value, target.slice)
                return _done(
                    number, changed(node, targets=[changed(target, value=owner, slice=key)])
                )
        return self._left_alone(node)

    def visit_If(self, node: ast.If) -> ast.stmt:
        test = self._test(node.test, branches=True)
        return changed(node, test=test, body=self.block(node.body), orelse=self.block(node.orelse))

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return changed(node, test=self._test(node.test), msg=node.msg and self.visit(node.msg))

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        self._left_alone(node.pattern)
        return changed(
            node, guard=node.guard and self._test(node.guard), body=self.block(node.body)
        )

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.seen += syntax.mentions(node.type) if node.type else []
        return changed(node, body=[statement(hook("unwind", node.body[0])), *self.block(node.body)])

    def visit_With(self, node: ast.With) -> ast.stmt:
        """A context manager may swallow an error."""
        return together(node, self.generic_visit(node), statement(hook("unwind", node)))

    def visit_For(self, node: ast.For) -> Any:
        if self.depth >= DEEPEST_LOOP:
            return self._left_alone(node)
        iterable = self.visit(syntax.as_iterated(node.iter))
        start = len(self.seen)
        self._left_alone(node.target)
        body, orelse = self._bodies(node)
        number, reader = self._loop("loop", changed(node, iter=variable(ITERABLE, node)), start)
        plain = changed(node, iter=hook("rest", node.iter, number), orelse=orelse)
        head = hook("head", node.iter, number, iterable, reader)
        return _guarded(number, node, changed(node, iter=head, body=body, orelse=[plain]))

    def visit_While(self, node: ast.While) -> Any:
        if self.depth >= DEEPEST_LOOP:
            return self._left_alone(node)
        start = len(self.seen)
        test = self._test(node.test)
        body, orelse = self._bodies(node)
        number, reader = self._loop("loop", node, start)
        warm = at(node.test, ast.BoolOp(ast.And(), [hook("warm", node.test, number), test]))
        plain = changed(node, orelse=orelse)
        rest = at(node, ast.If(hook("cooled", node.test, number), [plain], orelse))
        traced = changed(node, test=warm, body=body, orelse=[rest])
        return _guarded(number, node, statement(hook("begin", node, number, reader)), traced)

    # Building blocks

    def _left_alone(self, node: ast.AST) -> ast.AST:
        self.seen += syntax.mentions(node)
        return node

    def _site(self, kind: Kind, name: str, node: Located) -> Site:
        return Site(kind, name, self.script, node.lineno + self.offset)

    def _mangled(self, name: str) -> str:
        private = self.in_class and name.startswith("__") and not name.endswith("__")
        return f"_{self.in_class}{name}" if private else name

    def _names(self, start: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.seen[start:]))

    def _tap(self, site: Site, *operands: ast.expr) -> tuple[int, list[ast.expr]]:
        """The site's number, and its operands routed through taps."""
        number, start = self.register(site), len(self.seen)
        tapped = [hook("tap", o, number, i, self.visit(o)) for i, o in enumerate(operands)]
        site.keywords, site.names = (None,) * len(operands), self._names(start)
        return number, tapped

    def _bind(self, targets: Sequence[ast.expr], value: ast.expr) -> ast.expr:
        bound: ast.expr = self.visit(value)
        for target in targets:
            self._left_alone(target)
            site = self._site("bind", "", target)
            parts = [target]
            if isinstance(target, ast.Tuple | ast.List):
                site.name, parts = "unpack", target.elts
            site.names = tuple(part.id if isinstance(part, ast.Name) else "" for part in parts)
            bound = hook("bind", value, self.register(site), bound)
        return bound

    def _test(self, test: ast.expr, branches: bool = False) -> Any:
        """A condition. Python asks each of its parts for its truth once, and so must this."""
        part = partial(self._test, branches=branches)
        match test:
            case ast.BoolOp():
                return changed(test, values=[part(value) for value in test.values])
            case ast.UnaryOp(ast.Not()):
                return changed(test, operand=part(test.operand))
            case ast.IfExp():
                arms = {"body": part(test.body), "orelse": part(test.orelse)}
                return changed(test, test=part(test.test), **arms)
            case ast.Constant():
                return test
            case ast.Compare() if not _is_operation(test):
                return self.generic_visit(test)
        start = len(self.seen)
        traced = self.visit(test)
        if branches and (names := self._names(start)):
            site = self._site("operator", "if", test)
            site.names = names
            traced = hook("branch", test, self.register(site), traced)
        if not isinstance(test, ast.Compare):
            return traced
        # Tracebacks mark a comparison, but for any other test the whole statement.
        truth = hook("truth", test, traced)
        return at(test, ast.Compare(truth, [ast.Is()], [at(test, ast.Constant(True))]))

    def _bodies(self, node: ast.For | ast.While) -> tuple[list[ast.stmt], list[ast.stmt]]:
        self.depth += 1
        bodies = self.block(node.body), self.block(node.orelse)
        self.depth -= 1
        return bodies

    def _loop(
        self, kind: Kind, node: Located, start: int, flattens: bool = False
    ) -> tuple[int, ast.expr]:
        """The number of a loop's site, and the function that shows its variables."""
        site = self._site(kind, "", node)
        site.flattens = flattens
        self.seen[start:] = [name for name in self._names(start) if name != ITERABLE]
        site.names = self._names(start)
        if kind == "loop":
            site.writes = syntax.writes(node)
            site.temporaries = frozenset(site.writes) - reads(node)
        site.text = cache(partial(ast.unparse, node))
        return self.register(site), syntax.reader(site.names, node)

    def _opaque(self, node: ast.expr) -> ast.expr:
        """An expression that is not looked into: one operation on the variables that it reads."""
        start = len(self.seen)
        self._left_alone(node)
        number, reader = self._loop("opaque", node, start)
        return hook("join", node, number, hook("begin", node, number, reader), node)


def _ended(site: Site, number: int, node: ast.expr, **operands: Any) -> ast.expr:
    """An operation on constants alone stays as it is, for the compiler to work out."""
    return hook("end", node, number, changed(node, **operands)) if site.names else node


def _done(number: int, node: ast.stmt) -> ast.stmt:
    return together(node, node, statement(hook("done", node, number, None)))


def _guarded(number: int, node: ast.stmt, *body: ast.stmt) -> ast.stmt:
    """Unlike `finally`, `with` puts the frame back on the line that raised, for tracebacks."""
    return at(node, ast.With([ast.withitem(hook("leaving", node, number))], list(body)))


def _stores_by_key(several: ast.Tuple) -> bool:
    """A call inside a target could come round to the same slots again, so it rules this out."""
    kinds = set(map(type, several.elts))
    calls = any(isinstance(part, ast.Call) for part in ast.walk(several))
    return ast.Subscript in kinds and ast.Starred not in kinds and not calls


def _flattens(node: ast.ListComp | ast.DictComp) -> bool:
    """Whether what a turn computes is taken apart: by a second `for`, by `*` or by `**`."""
    unpacks = (
        isinstance(node.elt, ast.Starred) if isinstance(node, ast.ListComp) else not node.value
    )
    return unpacks or len(node.generators) > 1


def _are_names(targets: list[ast.expr]) -> bool:
    return all(isinstance(target, ast.Name) for target in targets)


def _is_operation(node: ast.Compare) -> bool:
    return len(node.ops) == 1 and type(node.ops[0]) in _OPERATORS


def _keyword(argument: ast.expr | ast.keyword) -> str | None:
    if isinstance(argument, ast.keyword):
        return argument.arg or "**"
    return "*" if isinstance(argument, ast.Starred) else None


def _accessor(node: ast.Subscript) -> str:
    """`frame.loc[key]` is one operation on `frame`, whose accessor is "loc"."""
    value = node.value
    return value.attr if isinstance(value, ast.Attribute) and value.attr in ACCESSORS else ""


def _owner(node: ast.Subscript) -> ast.expr:
    value = node.value
    return value.value if isinstance(value, ast.Attribute) and _accessor(node) else value


def _subscript(node: ast.Subscript, owner: ast.expr, key: ast.expr) -> ast.Subscript:
    value = changed(node.value, value=owner) if _accessor(node) else owner
    return changed(node, value=value, slice=key)
