"""Places on the tape as lines of the notebook."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from leaklint.lineage.rows import Rows
from leaklint.results import Location
from leaklint.study.evaluation import Locations
from leaklint.trace.sites import Place, Site


def location(site: Site, role: Any) -> Location:
    script = site.script
    code = script.lines[site.line - 1].strip() if 0 < site.line <= len(script.lines) else ""
    return Location(script.count, site.line, code, role, script.file)


def located(places: Iterable[Place], role: str) -> Locations:
    """Each place, then the lines that called it. No line comes twice."""
    found: dict[tuple[object, int], Location] = {}
    for place in places:
        for depth, site in enumerate(place.sites):
            found.setdefault((site.script, site.line), location(site, "caller" if depth else role))
    return tuple(found.values())


def parting(train: Rows, test: Rows) -> list[Place]:
    """Where two sets of rows were last one: the first choice on each side after that."""
    ours, theirs = train.history(), test.history()
    for depth, rows in enumerate(theirs):
        shared = next((d for d, other in enumerate(ours) if _is_same(rows, other)), None)
        if shared is not None:
            sides = [chain[d - 1] for chain, d in ((ours, shared), (theirs, depth)) if d]
            return list(dict.fromkeys(place for side in sides for place in side.at))
    return []


def _is_same(one: Rows, other: Rows) -> bool:
    return one is other or (one.size == other.size and one.same(other))
