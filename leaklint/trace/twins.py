"""Instrumented copies of the user's own functions.

The function object is never changed, so pickle, joblib, numba and `apply` get the original. Only a
call from traced code runs the twin, which is compiled from source that matches the original's code.
"""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import pickle
import sys
import sysconfig
import warnings
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType

from leaklint.trace.rewrite import Rewriter
from leaklint.trace.sites import Script, Site

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_Source = tuple[bytes, Script, int]  # a pickled module, its script, and the line offset


class Twins:
    def __init__(
        self, register: Callable[[Site], int], forget: Callable[[list[int]], None]
    ) -> None:
        self._register = register
        self._forget = forget
        self._defined: dict[tuple[str, int], list[_Source]] = {}
        self._codes: dict[int, CodeType | None] = {}

    def remember(self, tree: ast.Module, script: Script, offset: int) -> None:
        """Keep the source of a cell's functions. IPython compiles each statement on its own."""
        for statement in tree.body:
            if keys := [_key(node) for node in ast.walk(statement) if _is_function(node)]:
                source = (pickle.dumps(ast.Module([statement], [])), script, offset)
                for key in keys:
                    self._defined[key] = [source, *self._defined.get(key, [])[:7]]

    def of(self, function: object) -> FunctionType | None:
        """The twin of a function from the notebook or a local module."""
        if type(function) is not FunctionType:
            return None
        original = function.__code__
        if id(original) not in self._codes:
            numbers: list[int] = []
            self._codes[id(original)] = self._compile(original, numbers)
            weakref.finalize(
                original, _drop, weakref.ref(self), id(original), numbers
            ).atexit = False
        if (code := self._codes[id(original)]) is None:
            return None
        twin = FunctionType(
            code,
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin

    def _compile(self, original: CodeType, numbers: list[int]) -> CodeType | None:
        def register(site: Site) -> int:
            numbers.append(self._register(site))
            return numbers[-1]

        if original.co_flags & _SUSPENDS:
            return None
        key = (original.co_name, original.co_firstlineno)
        for tree, script, offset in self._sources(original):
            if _code_in(tree, original) != original:
                continue
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef) and _key(node) == key:
                    node.body = Rewriter(script, offset, register).block(node.body)
                    twin = _code_in(tree, original)
                    return twin if twin and twin.co_freevars == original.co_freevars else None
        return None

    def _sources(self, code: CodeType) -> Iterator[tuple[ast.Module, Script, int]]:
        for saved, script, offset in self._defined.get((code.co_name, code.co_firstlineno), ()):
            yield pickle.loads(saved), script, offset
        if is_local(code.co_filename) and Path(code.co_filename).is_file():
            linecache.checkcache(code.co_filename)
            source = "".join(linecache.getlines(code.co_filename))
            with warnings.catch_warnings(action="ignore"):
                try:
                    tree = ast.parse(source)
                except SyntaxError:  # edited since it was imported
                    return
            yield tree, Script(source, file=Path(code.co_filename).name), 0


@cache
def is_local(filename: str) -> bool:
    """Whether code from this file is the user's own, rather than a library's."""
    libraries = (
        sysconfig.get_path("stdlib"),
        sys.base_prefix + "/lib",
        str(Path(__file__).parents[1]) + "/",
    )
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (installed or filename.startswith((*libraries, "<frozen")))


def _drop(owner: weakref.ref[Twins], key: int, numbers: list[int]) -> None:
    if twins := owner():
        twins._codes.pop(key, None)
        twins._forget(numbers)


def _is_function(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef)


def _key(node: ast.AST) -> tuple[str, int]:
    assert isinstance(node, ast.FunctionDef)
    return node.name, (node.decorator_list[0] if node.decorator_list else node).lineno


def _code_in(tree: ast.Module, like: CodeType) -> CodeType | None:
    """Compile the tree, and find the function that stands where `like` does."""
    flags = like.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        try:
            codes = [compile(tree, like.co_filename, "exec", flags, dont_inherit=True)]
        except SyntaxError:  # instrumented, it nests more blocks than Python allows
            return None
    for code in codes:
        if (code.co_qualname, code.co_firstlineno) == (like.co_qualname, like.co_firstlineno):
            found: CodeType = code
            return found
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return None
