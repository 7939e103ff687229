"""Read an operation: what is being called, on what, and whether that is worth following."""

from __future__ import annotations

import operator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from leaklint.lineage import actions, tables
from leaklint.trace.lookup import static_attribute
from leaklint.trace.sites import Site

# What only shows, saves or describes data is not followed.
_SHOWING_LIBRARIES = frozenset(
    "matplotlib seaborn plotly altair bokeh missingno shap IPython ipywidgets joblib pickle "
    "_pickle cloudpickle json logging warnings weakref gc os pathlib time sys leaklint".split()
)
SAVES = frozenset("to_csv to_excel to_parquet to_pickle to_feather".split())
_SHOWING_CALLS = SAVES | frozenset(
    "print display len isinstance type id repr str hasattr range shape info plot hist boxplot "
    "to_sql to_json to_string to_markdown write_csv "
    "write_parquet save savez savetxt tofile dump memory_usage get_params".split()
)
_DESCRIPTIONS = frozenset(
    "shape ndim size dtype dtypes empty name names nbytes plot style classes_ n_features_in_ "
    "height width".split()
)
_CHANGE_IN_PLACE = frozenset(
    "insert update sort fill shuffle extend pop resize set_params append remove reverse".split()
)
_LIBRARIES = {"array": "numpy", "sparse": "numpy", "labels": "pandas", "list": "builtins"}


class Callee(NamedTuple):
    library: str
    name: str
    action: Any  # repeats the operation, given its arguments
    function: Any = None  # set for a plain call, whose arguments include no receiver


class Unpacked(str):
    """A keyword that came from `**mapping`."""

    mapping: Any


def callee_of(site: Site, operands: list[Any]) -> Callee:
    first = operands[0]
    if site.kind == "call" or (site.kind == "method" and isinstance(first, ModuleType | type)):
        return _function(site, first)
    if site.kind == "setattr" or (site.kind == "setitem" and not site.operator):
        first = operands[1]
    elif site.kind in ("operator", "update"):
        first = next((operand for operand in operands if tables.is_data(operand)), first)
    kind = tables.kind_of(first)
    library = _LIBRARIES.get(kind, kind) if kind else type(first).__module__.partition(".")[0]
    match site.kind:
        case "method":
            return Callee(library, site.name, actions.Method(site.name))
        case "attribute":
            return Callee(library, site.name, operator.attrgetter(site.name))
        case "operator" | "update":
            return Callee(library, "operator", actions.Operator(site.name))
        case "getitem":
            return Callee(library, site.kind, actions.GetItem(site.name))
        case "setitem":
            return Callee(library, site.kind, actions.SetItem(site.name, site.operator))
    return Callee(library, site.kind, operator.delitem if site.kind == "delitem" else setattr)


def _function(site: Site, first: Any) -> Callee:
    function = first if site.kind == "call" else static_attribute(first, site.name)
    if function is None:  # its module has yet to load it, or there is no such thing
        return Callee(getattr(first, "__name__", "").partition(".")[0], site.name, None, ...)
    owner = _owner(function)
    has_name = isinstance(function, type) or type(function).__module__.startswith(
        ("builtins", "numpy", "_cython")
    )
    name = site.name or (getattr(function, "__name__", "") if has_name else "")
    return Callee(tables.library_of(function if owner is None else owner), name, function, function)


def _owner(function: Any) -> Any:
    """The object that a method is bound to."""
    owner = getattr(function, "__self__", None) if type(function).__module__ == "builtins" else None
    return None if isinstance(owner, ModuleType) else owner


def is_bound(function: Any) -> bool:
    """Whether it is a method of an object that has state, other than NumPy's global generator."""
    owner = _owner(function)
    return not isinstance(owner, type | None) and owner is not _owner(np.random.rand)


def only_shows(site: Site, callee: Callee, owner: Any) -> bool:
    if site.kind != "attribute":
        return callee.library in _SHOWING_LIBRARIES or callee.name in _SHOWING_CALLS
    is_frame = tables.kind_of(owner) == "pandas" and owner.ndim == 2
    return callee.name in _DESCRIPTIONS and not (is_frame and callee.name in owner.columns)


def changes_in_place(site: Site, callee: Callee, args: list[Any], kwargs: dict[str, Any]) -> bool:
    if site.kind in ("setitem", "delitem", "setattr") or kwargs.get("inplace") is True:
        return True
    if callee.function is not None:
        return callee.name == "shuffle" and callee.library in ("numpy", "random")
    never_changes = tables.kind_of(args[0]) in ("labels", "polars")
    return site.kind == "method" and callee.name in _CHANGE_IN_PLACE and not never_changes


def arguments(site: Site, operands: list[Any], plain: bool) -> tuple[list[Any], dict[str, Any]]:
    """The operands as a function would receive them. A `plain` call leaves out the callee."""
    if site.kind == "setitem" and not site.operator:
        return [operands[1], operands[2], operands[0]], {}
    if site.kind == "setattr":
        return [operands[1], site.name, operands[0]], {}
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for keyword, operand in zip(site.keywords[plain:], operands[plain:], strict=True):
        if keyword is None:
            args.append(operand)
        elif keyword == "*":
            args += operand if isinstance(operand, list | tuple) else [operand]
        elif keyword != "**":
            kwargs[keyword] = operand
        elif isinstance(operand, dict):
            for name, item in operand.items():
                key = Unpacked(name)
                key.mapping = operand
                kwargs[key] = item
    return args, kwargs
