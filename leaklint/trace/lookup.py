"""Work out what a call will run, without running any of the user's code to do so."""

from __future__ import annotations

from collections.abc import Iterable
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

_ABSTRACT = 1 << 20  # the flag of a class that has abstract methods


def static_attribute(owner: Any, name: str) -> Any:
    """An attribute, bound if it is a method. None if a property or `__getattr__` decides."""
    kind = type(owner)
    if issubclass(kind, ModuleType):
        return vars(owner).get(name)
    if kind is super:
        order = owner.__self_class__.__mro__ if owner.__self_class__ else (owner.__thisclass__,)
        found = in_classes(order[order.index(owner.__thisclass__) + 1 :], name)
        instance = None if owner.__self__ is owner.__self_class__ else owner.__self__
        return _bound(found, instance, owner.__self_class__)
    if type(in_classes(kind.__mro__, "__getattribute__")) is not WrapperDescriptorType:
        return None
    found = in_classes(kind.__mro__, name)
    if hasattr(type(found), "__set__"):
        return None
    if issubclass(kind, type):
        if owner.__module__.startswith(("builtins", "numpy", "pandas")):
            return getattr(owner, name, None)
        return _bound(in_classes(owner.__mro__, name), None, owner)
    own = fields_of(owner)
    return own[name] if name in own else _bound(found, owner, kind)


def fields_of(thing: Any) -> dict[str, Any]:
    """An object's own attributes, or none if it has no `__dict__`."""
    slot = in_classes(type(thing).__mro__, "__dict__")
    built_in = type(slot) in (GetSetDescriptorType, MemberDescriptorType)
    return slot.__get__(thing) if built_in else {}


def in_classes(classes: Iterable[type], name: str) -> Any:
    for kind in classes:
        if name in (fields := vars(kind)):
            return fields[name]
    return None


def initialiser(kind: Any) -> FunctionType | None:
    """A class's `__init__`, if calling the class does no more than run that on a bare object."""
    if in_classes(type(kind).__mro__, "__call__") is not vars(type)["__call__"]:
        return None
    classes = kind.__mro__
    bare = in_classes(classes, "__new__") is object.__new__ and not kind.__flags__ & _ABSTRACT
    found = in_classes(classes, "__init__")
    if bare and in_classes(classes, "__del__") is None and type(found) is FunctionType:
        return found
    return None


def _bound(found: Any, instance: Any, kind: type) -> Any:
    if type(found) in (FunctionType, staticmethod, classmethod):
        return found.__get__(instance, kind)
    return found
