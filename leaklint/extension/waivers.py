"""Waivers: `# leaklint: ignore[rule] reason`, on a finding's statement or on the line above it."""

import re
from collections.abc import Iterator, Mapping

from leaklint.results import Location
from leaklint.trace.sites import Script

WAIVER = re.compile(r"#\s*leaklint\s*:\s*ignore\s*\[([^\]]*)\][\s:,-]*(.*)", re.IGNORECASE)


def rules_in(match: re.Match[str]) -> list[str]:
    return [name.lower().replace("_", "-") for name in match[1].replace(",", " ").split()]


def reason_for(
    scripts: Mapping[int | None, Script], rule: str, locations: tuple[Location, ...]
) -> str | None:
    for location in locations:
        script = None if location.file else scripts.get(location.cell)
        for line in _statement(script.lines, location.line) if script else [location.code]:
            if (match := WAIVER.search(line)) and rule in rules_in(match):
                return match[2].strip() or "no reason given"
    return None


def _statement(lines: list[str], number: int) -> Iterator[str]:
    if number > 1 and lines[number - 2].lstrip().startswith("#"):
        yield lines[number - 2]
    depth = 0
    for line in lines[number - 1 :]:
        yield line
        code = line.partition("#")[0]
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if depth <= 0:
            return
