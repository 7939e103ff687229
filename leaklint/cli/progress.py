"""One line of progress on standard error, if that is a terminal."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Self


class Progress:
    def __init__(self, files: int) -> None:
        self._files = files
        self._done = 0
        self._states: dict[Path, str] = {}
        self._shown = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, path: Path, state: str) -> None:
        self._states[path] = state
        self.draw()

    def finish(self, path: Path) -> None:
        self._states.pop(path, None)
        self._done += 1

    def draw(self) -> None:
        states = "; ".join(f"{path.name}: {state}" for path, state in self._states.items())
        self._write(states and f"[{self._done}/{self._files}] {states}")

    def clear(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        if sys.stderr.isatty() and line != self._shown:
            print(f"\r{' ' * len(self._shown)}\r{line}", end="", file=sys.stderr, flush=True)
            self._shown = line
