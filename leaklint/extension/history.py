"""The cells that ran before the extension was loaded: their functions, and who made what."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.sites import Place, Script, Site


class History:
    def __init__(self, shell: Any) -> None:
        cells = shell.history_manager.input_hist_raw
        self._scripts = [Script(source, source, count) for count, source in enumerate(cells)]
        self._as_python: list[str] = shell.history_manager.input_hist_parsed
        self.now = self._scripts[-1] if self._scripts else Script("")

    def definitions(self) -> Iterator[tuple[ast.Module, Script]]:
        """The cells that may have defined a function, oldest first."""
        for source, script in zip(self._as_python, self._scripts, strict=False):
            if "def " in source:
                try:
                    with OwnWarnings():
                        tree = ast.parse(source)
                except (SyntaxError, ValueError, RecursionError):
                    continue
                yield tree, script

    def place_of(self, name: str) -> Place:
        """The last line that fits it, or else that assigns it."""
        word = re.escape(name)
        made = re.compile(rf"(?<![\w.]){word}\.fit|^[\w\s,()]*\b{word}\b[\w\s,()]*=[^=]")
        for script in reversed(self._scripts):
            for number in range(len(script.lines), 0, -1):
                if made.search(script.lines[number - 1]):
                    return Place(Site("opaque", "", script, number))
        return Place(Site("opaque", "", self.now, 1))
