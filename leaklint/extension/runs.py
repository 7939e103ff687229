"""The latest run of each cell, and what becomes of the runs before it."""

from weakref import WeakSet

from leaklint.extension.waivers import WAIVER
from leaklint.trace.sites import Script


class Runs:
    def __init__(self) -> None:
        self.by_count: dict[int | None, Script] = {}
        self._latest: dict[str, Script] = {}
        self._earlier: dict[str, WeakSet[Script]] = {}  # of the same code, while the tape has them

    def begin(self, script: Script) -> tuple[int | None, bool] | None:
        """If the cell ran before: the count that it had, and whether its code is the same.

        Earlier runs of the same code take on the new count, so that findings point at the cell as
        it now stands.
        """
        old = self._latest.get(script.cell_id)
        self._latest[script.cell_id] = self.by_count[script.count] = script
        if old is None or old is script:
            return None
        count, same = old.count, _code(old) == _code(script)
        if count != script.count:
            self.by_count.pop(count, None)
        earlier = self._earlier.setdefault(script.cell_id, WeakSet())
        earlier.add(old)
        for run in earlier if same else ():
            run.count = script.count
            run.lines = script.lines if len(run.lines) == len(script.lines) else run.lines
        if not same:
            earlier.clear()
        return count, same


def _code(script: Script) -> list[str]:
    """A cell's lines without their waivers, since adding one changes nothing that ran."""
    lines = (WAIVER.sub("", line).rstrip() for line in script.lines)
    return [line for line in lines if line]
