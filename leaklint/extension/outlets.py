"""The warnings under cells. Each finding is shown once, and kept up to date in place."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

from leaklint.display import inline
from leaklint.records import mutable
from leaklint.results import Finding


@mutable
class Outlet:
    display_id: str = field(default_factory=lambda: f"leaklint-{os.urandom(8).hex()}")
    shown: dict[int, Finding] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    bundle: dict[str, str] | None = None


class Outlets:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.can_update = hasattr(shell, "kernel")
        self._of_cell: dict[str, Outlet] = {}

    def clear(self, cell_id: str) -> None:
        """Running a cell again wipes its output."""
        self._of_cell.pop(cell_id, None)

    def show(
        self,
        findings: Sequence[Finding],
        cells: Mapping[int, Iterable[str]],
        running: str | None = None,
        notices: Sequence[str] = (),
        expect_more: bool = False,
    ) -> None:
        """`cells` has those behind each finding. Only the `running` cell can get a new output."""
        placed = {number for outlet in self._of_cell.values() for number in outlet.shown}
        new = [finding for finding in findings if finding.number not in placed]
        if running is not None and (new or notices or (expect_more and self.can_update)):
            self._of_cell.setdefault(running, Outlet()).notices += notices
        for finding in new:
            home = next((c for c in [running, *cells[finding.number]] if c in self._of_cell), None)
            if home is not None and (running is not None or self.can_update):
                self._of_cell[home].shown[finding.number] = finding
        current = {finding.number: finding for finding in findings}
        for cell_id, outlet in self._of_cell.items():
            live = [finding for finding in findings if finding.number in outlet.shown]
            # A later cell can take a finding over, as when it picks the winner of a sweep here.
            moved = {finding.rule for finding in findings if cell_id in cells[finding.number]}
            gone = (old for number, old in outlet.shown.items() if number not in current)
            retired = [old for old in gone if old.rule not in moved]
            bundle = inline.bundle(live, retired, outlet.notices)
            if bundle != outlet.bundle and (
                self.can_update or (cell_id == running and outlet.bundle is None)
            ):
                update, outlet.bundle = outlet.bundle is not None, bundle
                transient = {"display_id": outlet.display_id}
                self.shell.display_pub.publish(bundle, transient=transient, update=update)
