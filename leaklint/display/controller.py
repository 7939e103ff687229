"""What the panel needs from the extension."""

from collections.abc import Callable
from typing import Any, Protocol

from leaklint.results import Report


class Controller(Protocol):
    """JupyterLab may send the panel's requests on another thread, while a cell runs."""

    def report(self) -> Report:
        """What is known now. It never waits."""

    def measure(self) -> None:
        """Start measuring, in the background, the findings that wait for it."""

    def declare(self, **keywords: Any) -> None:
        """As `leaklint.declare`. Raises `InputError`."""

    def fix(self, number: int) -> str:
        """The corrected cell for a finding, or comments that explain. Raises `InputError`."""

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call back after each change, from any thread. Returns the way to unsubscribe."""
