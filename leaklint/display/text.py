"""Findings, reports and explanations as plain text. The other views reuse its sentences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from textwrap import dedent, fill, indent, shorten
from typing import TYPE_CHECKING

from leaklint.display.figures import count, decimals, number, written
from leaklint.results import (
    Clustering,
    Finding,
    FittedStep,
    Location,
    NotChecked,
    Report,
    Side,
    Size,
    Verdict,
)
from leaklint.rules import all_rules

if TYPE_CHECKING:
    from leaklint.rules.rule import Rule

WIDTH = 88
MOST_LINES = 3  # of code under a warning
MOST_SCORES = 10  # listed in a report
BASES = {
    "observed": "",
    "inferred": " (inferred from live variables)",
    "suspected": " (suspected, not proven)",
}
NOTHING_SEEN = "no split or score was seen yet, so nothing was checked"


def finding(found: Finding) -> str:
    """The fact, the lines, the size and the fix. A note takes two lines."""
    head = f"{label(found)} {fact(found)}"
    if found.severity == "note":
        place = f"{found.locations[0]}   " if found.locations else ""
        return f"{head}\n  {place}{brief(found)}"
    lines = [f"{place}   {code(place)}" for place in shown_locations(found)]
    return "\n  ".join(filter(None, [head, *lines, measurement(found), advice(found)]))


def findings(found: Iterable[Finding]) -> str:
    return "\n\n".join(map(finding, found))


def report(whole: Report, most: int | None = None) -> str:
    """What was found, what was checked and clean, and what was not checked."""
    scores = [evaluation(verdict) for verdict in reversed(whole.evaluations)]
    clean = fill(", ".join(clean_rules(whole)), WIDTH, break_on_hyphens=False)
    parts = [
        f"leaklint: {summary(whole)}\n{claim(whole)}",
        *at_most([finding(found) for found in whole.findings], most),
        _section("evaluations, the latest first", at_most(scores, most or MOST_SCORES)),
        _section("waived", at_most([waived(found) for found in whole.waived], most)),
        _section("checked and clean", clean.splitlines()),
        _section("not checked", at_most(gaps(whole.not_checked), most)),
    ]
    return "\n\n".join(filter(None, parts))


def explanation(rule: Rule) -> str:
    parts = [
        f"{rule.name}: {rule.summary}",
        *(_section(heading, [_wrapped(prose)]) for heading, prose in _prose(rule)),
        *(_section(heading, [example]) for heading, example in _examples(rule)),
        _classification(rule),
    ]
    return "\n\n".join(parts)


def explanation_markdown(rule: Rule) -> str:
    parts = [
        f"## {rule.name}",
        rule.summary,
        *(f"**{heading}.** {_wrapped(prose)}" for heading, prose in _prose(rule)),
        *(f"**{heading}:**\n\n```python\n{example}\n```" for heading, example in _examples(rule)),
        _classification(rule),
    ]
    return "\n\n".join(parts) + "\n"


def is_leak(found: Finding) -> bool:
    """Findings about certainty change what an interval is worth, and leave the score alone."""
    rule = all_rules().get(found.rule)
    return rule is None or rule.section != "certainty"


def label(found: Finding) -> str:
    return f"{found.severity}[{found.rule}]"


def fact(found: Finding) -> str:
    return found.message + BASES[found.basis]


def code(place: Location) -> str:
    """The code of a location, on one line of bounded length."""
    line = " ".join(place.code.split())
    return line if len(line) <= 2 * WIDTH else line[: 2 * WIDTH - 1] + "…"


def shown_locations(found: Finding) -> list[Location]:
    """The cause and the lines that led to it. The split and the score are left to the panel."""
    leading = [place for place in found.locations[1:] if place.role in ("caller", "entry")]
    by_line = {str(place): place for place in [*found.locations[:1], *leading]}
    return list(by_line.values())[:MOST_LINES]


def size(measured: Size) -> str:
    figures = written(measured)
    if is_nil(measured):
        return f"{measured.metric} {figures.reported} as reported, and the same {measured.method}"
    return (
        f"{measured.metric} {figures.reported} as reported, {figures.honest} {measured.method}: "
        f"leak {figures.leak} (about {figures.interval}){caveat(measured)}"
    )


def is_nil(measured: Size) -> bool:
    """Whether mending changed nothing at all, so that there is no error bar to speak of."""
    return measured.low == measured.leak == measured.high == 0


def caveat(measured: Size) -> str:
    if not measured.real:
        return ", within its error bar"
    return ", so the reported score is the worse one" if measured.leak < 0 else ""


def measurement(found: Finding) -> str:
    """The size, or why there is none."""
    if found.size:
        return size(found.size)
    if found.measurement == "running":
        return "measuring…"
    return f"not measured: {found.not_measured}" if found.not_measured and is_leak(found) else ""


def fix_command(found: Finding) -> str:
    """Findings from `check_split` have no lines, and so no cell to correct."""
    return f"%leaklint fix {found.number}" if found.number and found.locations else ""


def advice(found: Finding) -> str:
    command = fix_command(found)
    return f"fix: {found.fix}" + (f" ({command})" if command else "")


def brief(found: Finding) -> str:
    """The size and the fix of a note, on one line."""
    state = measurement(found)
    if found.size and is_nil(found.size):
        state = f"{found.size.metric} is the same without it"
    elif found.size:
        state = f"{found.size.metric} leak {written(found.size).leak}{caveat(found.size)}"
    return "; ".join(filter(None, [state, advice(found)]))


def waived(found: Finding) -> str:
    return f"{label(found)} {found.message}; waived: {found.waiver or 'no reason given'}"


def summary(whole: Report) -> str:
    """The report in one line. It never calls clean what was not seen."""
    severities = [found.severity for found in whole.findings]
    counts = [count(n, s) for s in ("error", "warning", "note") if (n := severities.count(s))]
    if not counts and not whole.evaluations:
        return NOTHING_SEEN
    line = ", ".join(counts) or "no findings"
    if whole.evaluations:
        line += f" in {count(len(whole.evaluations), 'evaluation')}"
    if whole.waived:
        line += f"; {len(whole.waived):,} waived"
    if unseen := gaps(whole.not_checked):
        line += f"; {count(len(unseen), 'thing')} not checked"
    return line


def claim(whole: Report) -> str:
    notes = [] if whole.claim_declared else ["assumed"]
    notes += ["transductive"] * whole.transductive
    stated = f"claim: {whole.claim}" + (f" ({', '.join(notes)})" if notes else "")
    roles = [f"{unit.role}: {unit.column}{' (guessed)' * unit.guessed}" for unit in whole.units]
    return "; ".join([stated, *roles])


def title(verdict: Verdict) -> str:
    """A name for an evaluation, such as "In [4]:2 SVC, cross-validation"."""
    kind = {"training": "on training rows", "split": "a split"}.get(verdict.kind, verdict.kind)
    what = ", ".join(filter(None, [verdict.model and shorten(verdict.model, WIDTH), kind]))
    return f"{verdict.location} {what}" if verdict.location else what


def evaluation(verdict: Verdict) -> str:
    return f"{title(verdict)}: {scores_of(verdict)}"


def scores_of(verdict: Verdict) -> str:
    if verdict.size:
        return size(verdict.size)
    if verdict.reported is None:
        return "not scored"
    honest = "" if verdict.honest is None else f", {number(verdict.honest)} honest"
    return f"{verdict.metric} {number(verdict.reported)} as reported{honest}"


def clean_rules(whole: Report) -> list[str]:
    """The rules that were clean wherever they applied."""
    checks = [check for verdict in whole.evaluations for check in verdict.checks]
    other = {check.rule for check in checks if check.outcome not in ("clean", "not applicable")}
    other |= {found.rule for found in (*whole.findings, *whole.waived)}
    other |= {gap.rule for gap in whole.not_checked if gap.rule}
    return sorted({check.rule for check in checks if check.outcome == "clean"} - other)


def gaps(not_checked: Iterable[NotChecked]) -> list[str]:
    """What was not checked, with each reason said once."""
    by_reason: dict[str, list[NotChecked]] = {}
    for gap in not_checked:
        by_reason.setdefault(gap.reason, []).append(gap)
    lines = []
    for reason, alike in by_reason.items():
        rules = ", ".join(dict.fromkeys(gap.rule for gap in alike if gap.rule))
        places = _few(list(dict.fromkeys(str(gap.location) for gap in alike if gap.location)))
        lines.append((f"{rules}: " if rules else "") + reason + (f" ({places})" if places else ""))
    return lines


def at_most(lines: Sequence[str], most: int | None) -> list[str]:
    shown = list(lines[:most])
    return shown if len(shown) == len(lines) else [*shown, more(len(lines) - len(shown))]


def more(left_out: int) -> str:
    return f"and {left_out:,} more, which %leaklint export FILE lists"


def interval(low: float, high: float, places: int | None = None) -> str:
    places = places or max(decimals(high - low), decimals(low, high))
    return f"{number(low, places)} to {number(high, places)}"


def days(side: Side) -> str:
    return f"day {side.days[0]:,.0f} to {side.days[1]:,.0f}" if side.days else ""


def seen(step: FittedStep) -> str:
    """Whether a fitted step saw held-out rows."""
    if not step.held_out_rows_seen:
        return "saw no held-out rows"
    return (
        f"saw {count(step.held_out_rows_seen, 'held-out row')}" + " with labels" * step.used_labels
    )


def split(verdict: Verdict) -> str:
    """The sizes of an evaluation's folds."""
    train = _span([fold.train.rows for fold in verdict.folds])
    test = _span([fold.test.rows for fold in verdict.folds])
    folds = f"{len(verdict.folds):,} folds of " * (len(verdict.folds) > 1)
    return f"{folds}{train} training and {test} held-out rows"


def _span(amounts: Sequence[int]) -> str:
    low, high = min(amounts), max(amounts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def clustering(found: Clustering) -> str:
    figures = {
        "within-patient correlation": found.correlation and round(found.correlation, 2),
        "design effect": found.design_effect,
        "row-weighted score": found.row_weighted,
        "patient-weighted score": found.group_weighted,
    }
    known = [f"{name} {number(value)}" for name, value in figures.items() if value is not None]
    rows = f"{count(found.rows, 'held-out row')} from {count(found.patients, 'patient')}"
    return "; ".join([rows, *known]) + "."


def _few(places: Sequence[str]) -> str:
    rest = f" and {len(places) - MOST_LINES:,} more" if len(places) > MOST_LINES else ""
    return ", ".join(places[:MOST_LINES]) + rest


def _section(heading: str, lines: Sequence[str]) -> str:
    return f"{heading}:\n" + indent("\n".join(lines), "  ") if lines else ""


def _prose(rule: Rule) -> list[tuple[str, str]]:
    return [("What it finds", rule.what), ("Why it matters", rule.why)]


def _examples(rule: Rule) -> list[tuple[str, str]]:
    return [("Flagged", dedent(rule.bad).strip()), ("Mended", dedent(rule.good).strip())]


def _wrapped(prose: str) -> str:
    paragraphs = (" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))
    return "\n\n".join(fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs)


def _classification(rule: Rule) -> str:
    kind = f" Kapoor and Narayanan's type: {rule.leakage_type}." if rule.leakage_type else ""
    return f"Section: {rule.section}.{kind}"
