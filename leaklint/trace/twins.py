"""Instrumented copies of the user's own functions.

The function object is never changed, so pickle, joblib, numba and `apply` get the original. Only a
call from traced code runs the twin, which is compiled from source that matches the original's code.
"""

from __future__ import annotations
import __future__

import ast
import sys
import textwrap
import tokenize
import weakref
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from leaklint.trace.compiling import codes_in, compiled, obstacle
from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.rewrite import Rewriter
from leaklint.trace.sites import Script, Sites

VERSIONS = 8  # of the functions that share a name and a line, in different cells or runs
Key = tuple[str, int]  # a function's name and first line
_OWN = str(Path(__file__).parents[1] / "_")[:-1]
_LIBRARIES = (str(Path(ast.__file__).parent), sys.base_prefix + "/lib", _OWN, "<frozen")


class Definition(NamedTuple):
    node: ast.FunctionDef
    context: list[ast.stmt]  # what must be compiled for its code to come out the same
    script: Script
    offset: int


class Twins:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._defined: dict[Key, list[Definition]] = {}
        self._codes: dict[int, tuple[weakref.ref[CodeType], CodeType | None]] = {}

    def remember(self, tree: ast.Module, script: Script, offset: int) -> None:
        """Keep the source of a cell's functions. IPython compiles each statement on its own."""
        for statement in tree.body:
            for node in _functions(statement):
                key = _key(node)
                earlier = self._defined.get(key, [])[: VERSIONS - 1]
                self._defined[key] = [Definition(node, [statement], script, offset), *earlier]

    def of(self, function: object) -> FunctionType | None:
        """The twin of a function from the notebook or a local module."""
        if type(function) is not FunctionType or not is_local(function.__code__.co_filename):
            return None
        original, key = function.__code__, id(function.__code__)
        if key not in self._codes:
            alive = weakref.ref(original, lambda _: self._codes.pop(key))
            self._codes[key] = alive, self._twin_code(original)
        if (code := self._codes[key][1]) is None:
            return None
        scope, name = function.__globals__, function.__name__
        twin = FunctionType(code, scope, name, function.__defaults__, function.__closure__)
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin

    def _twin_code(self, original: CodeType) -> CodeType | None:
        if obstacle(original):
            return None
        for definition in self._defined.get((original.co_name, original.co_firstlineno), ()):
            if _code_of(definition, original) == original:
                return self._instrument(original, definition)
        # A file may have been edited since. That is no matter if this function does the same.
        for definition in _in_file(original):
            for build in (_code_of, _as_autoreloaded):
                if _gist(build(definition, original)) == _gist(original):
                    return self._instrument(original, definition)
        return None

    def _instrument(self, original: CodeType, definition: Definition) -> CodeType | None:
        node, _, script, offset = definition
        if node.name == "__init__" and _returns_something(node):
            return None  # Python objects to that only when it calls `__init__` itself
        numbers: list[int] = []
        rewriter = Rewriter(script, offset, self._sites.adder(numbers), _class_of(original))
        body = node.body
        try:
            node.body = rewriter.block(body)
            twin = _code_of(definition, original)
        except RecursionError:
            twin = None
        finally:
            node.body = body
        if twin is None or twin.co_freevars != original.co_freevars:
            self._sites.forget(numbers)
            return None
        weakref.finalize(twin, self._sites.forget, numbers).atexit = False
        return twin


class _Overlay(dict[str, Any]):
    """Global variables, a few of which are replaced. The others are looked up as they stand."""

    beneath: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.beneath[name]


def is_lambda(function: object) -> bool:
    return type(function) is FunctionType and function.__code__.co_name == "<lambda>"


def calling(function: FunctionType, twins: dict[str, Any]) -> FunctionType:
    """A lambda that finds these twins under their originals' names. It cannot assign to any."""
    scope = _Overlay(twins, __name__=function.__module__)
    scope.beneath = function.__globals__
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@cache
def is_local(filename: str) -> bool:
    """Whether code from this file is the user's own, rather than a library's."""
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (installed or filename.startswith(_LIBRARIES) or _has_metadata(Path(filename)))


def _has_metadata(file: Path) -> bool:
    """Whether pip put its package there, as `--target` does outside `site-packages`."""
    packages = (folder for folder in file.parents if str(folder.parent) in sys.path)
    return any(
        any(package.parent.glob(f"{package.name}-*.dist-info"))
        for package in packages
        if package.name.isidentifier()
    )


def _in_file(code: CodeType) -> list[Definition]:
    """The functions of this name in the code's file, nearest first."""
    try:
        with tokenize.open(code.co_filename) as file:
            definitions = _module(file.read(), Path(code.co_filename).name)
    except (OSError, SyntaxError, ValueError):
        return []
    named = [each for each in definitions if each.node.name == code.co_name]
    return sorted(named, key=lambda each: abs(_key(each.node)[1] - code.co_firstlineno))


@lru_cache(16)
def _module(source: str, name: str) -> list[Definition]:
    with OwnWarnings():
        tree = ast.parse(source)
    # A call compiles differently if its receiver is a name that the module imports.
    imports: list[ast.stmt] = [
        node
        for node in _statements(tree, into_scopes=False)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    script = Script(source, file=name)
    return [
        Definition(node, [*imports, statement], script, 0)
        for statement in tree.body
        for node in _functions(statement)
    ]


def _statements(node: ast.AST, into_scopes: bool = True) -> Iterator[ast.AST]:
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if into_scopes or not isinstance(part, ast.FunctionDef | ast.ClassDef):
            waiting += [c for c in ast.iter_child_nodes(part) if not isinstance(c, ast.expr)][::-1]


def _functions(statement: ast.stmt) -> list[ast.FunctionDef]:
    return [node for node in _statements(statement) if isinstance(node, ast.FunctionDef)]


def _key(node: ast.FunctionDef) -> Key:
    return node.name, (node.decorator_list[0] if node.decorator_list else node).lineno


def _returns_something(function: ast.FunctionDef) -> bool:
    parts = (part for each in function.body for part in _statements(each, into_scopes=False))
    return any(isinstance(part, ast.Return) and part.value for part in parts)


def _class_of(code: CodeType) -> str:
    """The innermost class around a function, whose name its private attributes carry."""
    scopes = code.co_qualname.replace(".<locals>", "()").split(".")[:-1]
    return next((scope for scope in reversed(scopes) if not scope.endswith("()")), "")


def _code_of(definition: Definition, like: CodeType) -> CodeType | None:
    """Compile a definition as `like` was compiled."""
    flags = like.co_flags & __future__.annotations.compiler_flag
    try:
        with OwnWarnings():
            module = compiled(definition.context, like.co_filename, flags)
    except SyntaxError:  # such as more nested blocks than Python allows, once instrumented
        return None
    key = _key(definition.node)
    return next((c for c in codes_in(module) if (c.co_name, c.co_firstlineno) == key), None)


def _as_autoreloaded(definition: Definition, like: CodeType) -> CodeType | None:
    """IPython 9 reloads an edited function by compiling it alone, from its unparsed source."""
    source = ast.unparse(definition.node)
    if "." in like.co_qualname:
        source = "class __autoreload_class__:\n" + textwrap.indent(source, "    ")
    (statement,) = ast.parse(source).body
    return _code_of(Definition(_functions(statement)[0], [statement], definition.script, 0), like)


def _gist(code: object) -> object:
    """What code does, wherever in its file it stands."""
    if type(code) is not CodeType:
        return type(code), code
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_kwonlyargcount
    return code.co_code, code.co_argcount, names, [_gist(each) for each in code.co_consts]
