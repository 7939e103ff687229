"""Finds data leakage in notebooks as they run, and measures how much of the score is leak.

Start with `%load_ext leaklint`. Nothing heavy is imported until there is data to look at.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leaklint.errors import InputError, LeakError
    from leaklint.extension.api import declare, report
    from leaklint.extension.loading import load_ipython_extension, unload_ipython_extension
    from leaklint.results import Finding, Report, Size
    from leaklint.splits import check_split

__all__ = [
    "Finding",
    "InputError",
    "LeakError",
    "Report",
    "Size",
    "check_split",
    "declare",
    "load_ipython_extension",
    "report",
    "unload_ipython_extension",
]

_MODULES = {
    "errors": ("InputError", "LeakError"),
    "extension.api": ("declare", "report"),
    "extension.loading": ("load_ipython_extension", "unload_ipython_extension"),
    "results": ("Finding", "Report", "Size"),
    "splits": ("check_split",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
