"""Decide which code may be rewritten. Where in doubt, the user's own tree is what runs."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from types import CodeType

from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.rewrite import Rewriter

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_DEBUGGERS = frozenset({"breakpoint", "set_trace"})


class UntraceableError(Exception):
    """Its message says why, of "this statement"."""


def rewritten(statement: ast.stmt, rewriter: Rewriter) -> ast.stmt:
    """One of a cell's statements, instrumented."""
    try:
        # Rewriting could hide or repeat what the compiler has to say.
        with OwnWarnings("error"):
            if reason := obstacle(compiled([statement])):
                raise UntraceableError(reason)
            traced: ast.stmt = rewriter.visit(statement)
            if traced is not statement:
                compiled([traced])
    except SyntaxError:
        raise UntraceableError("does not compile cleanly when it is traced") from None
    except RecursionError:
        raise UntraceableError("is nested too deeply") from None
    return traced


def obstacle(code: CodeType) -> str | None:
    if code.co_flags & _SUSPENDS:
        return "lets other code run in its midst"
    if not _DEBUGGERS.isdisjoint(code.co_names):
        return "starts the debugger"  # which would stop inside the next hook
    return None


def compiled(statements: list[ast.stmt], filename: str = "<cell>", flags: int = 0) -> CodeType:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    code: CodeType = compile(ast.Module(statements, []), filename, "exec", flags, dont_inherit=True)
    return code


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """A code object, and those of the functions and classes within it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from codes_in(constant)
