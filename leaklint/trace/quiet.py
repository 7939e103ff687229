"""Keep leaklint's own work out of the user's warnings.

`warnings.catch_warnings` will not do: it acts on every thread, and it makes Python forget which
warnings it has shown, so that the user's come again.
"""

from __future__ import annotations

import warnings
from threading import get_ident
from typing import Any, Literal


class OwnWarnings:
    """Within it, this thread's warnings are ignored, or raised."""

    __slots__ = ("_entry", "_filters", "_thread")

    def __init__(self, action: Literal["ignore", "error"] = "ignore") -> None:
        self._thread = get_ident()
        self._entry: Any = (action, self, Warning, None, 0)
        self._filters: Any = warnings.filters

    def match(self, message: str) -> bool:
        """It stands where a filter has its pattern."""
        return self._entry is not None and get_ident() == self._thread

    def __enter__(self) -> None:
        self._filters.insert(0, self._entry)

    def __exit__(self, *error: object) -> None:
        if self._entry in self._filters:
            self._filters.remove(self._entry)
        self._entry = None
