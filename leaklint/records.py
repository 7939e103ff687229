"""Data classes for leaklint's own use. Those that users get are in `results`.

A notebook waits for about a hundred of them to be built, and each generated method adds to that.
So they have no `repr`, which could show patient data in a traceback besides, and it is the type
checker that keeps them from being changed.
"""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Read-only, and equal to itself alone."""
    return dataclass(cls, eq=False, repr=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def comparable(cls: type[T]) -> type[T]:
    """Read-only, and equal to another with equal fields."""
    return dataclass(cls, unsafe_hash=True, repr=False)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def mutable(cls: type[T]) -> type[T]:
    """Equal to itself alone."""
    return record(cls)
