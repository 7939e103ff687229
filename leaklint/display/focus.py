"""The part of a report that one view shows. This is what keeps a large study's panel small."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from leaklint.display import text
from leaklint.display.figures import number, written
from leaklint.records import comparable
from leaklint.results import Finding, FittedStep, FoldSummary, Report, Size, Verdict

MOST_LINES = 10


class Tile(NamedTuple):
    name: str
    value: str
    detail: str
    tone: str


@comparable
class Focus:
    """A report, seen through the reader's choice of an evaluation, a finding and a fold."""

    report: Report
    evaluations: Sequence[Verdict]  # those to choose from
    verdict: Verdict | None
    findings: Sequence[Finding]
    finding: Finding | None
    fold: int | None  # folds count from 1
    most: int = MOST_LINES  # folds, steps or sizes in one chart

    @property
    def folds(self) -> dict[int, FoldSummary]:
        """The chosen fold; or else a few, evenly spread, with the one that shares most patients."""
        folds = dict(enumerate(self.verdict.folds if self.verdict else (), 1))
        if self.fold:
            return {self.fold: folds[self.fold]}
        if len(folds) <= self.most:
            return folds
        spread = [1 + i * (len(folds) - 1) // (self.most - 1) for i in range(self.most)]
        worst = max(folds, key=lambda n: folds[n].shared_patients or 0)
        spread.remove(min(spread, key=lambda n: abs(n - worst)))
        return {n: folds[n] for n in sorted([*spread, worst])}

    @property
    def sampling(self) -> str:
        """Says so when the charts leave something out."""
        if self.verdict is None:
            return ""
        amounts = {
            "folds": 0 if self.fold else len(self.verdict.folds),
            "fitted steps": len(self.verdict.steps),
            "sizes": sum(found.number in self.verdict.sizes for found in self.reaching),
        }
        cut = [f"{self.most} of {n:,} {what}" for what, n in amounts.items() if n > self.most]
        return f"The charts show {', '.join(cut)}, the worst among them." if cut else ""

    @property
    def tiles(self) -> list[Tile]:
        """The shown evaluation's headline figures."""
        verdict = self.verdict
        if verdict is None or verdict.reported is None:
            return []
        reported = f"Reported {verdict.metric}"
        size = verdict.size
        if size is None:
            tile = Tile(reported, number(verdict.reported), "", "")
            if verdict.honest is not None and verdict.findings:
                return [tile, Tile("Honest", number(verdict.honest), "all leaks mended", "honest")]
            return [tile, *self._unsized(verdict)]
        figures = written(size)
        detail = f"about {figures.interval}{text.caveat(size)}"
        return [
            Tile(reported, figures.reported, "as the notebook has it", ""),
            Tile("Honest", figures.honest, size.method, "honest"),
            Tile("Leak", figures.leak, detail, "leak" if size.real and size.leak > 0 else ""),
        ]

    def _unsized(self, verdict: Verdict) -> list[Tile]:
        if verdict.kind == "training":
            return [Tile("Honest", "unknown", "no rows were held out", "words")]
        if not self._leaks:
            outcomes: list[str] = [check.outcome for check in verdict.checks]
            kinds = ("clean", "not checked", "waived")
            detail = ", ".join(f"{n} {kind}" for kind in kinds if (n := outcomes.count(kind)))
            return [Tile("Leaks", "none found", f"checks: {detail or 'none ran'}", "words")]
        if any(f.measurement == "running" for f in self._leaks):
            return [Tile("Honest", "measuring…", "", "words")]
        if self._lacks_joint_size:
            return [Tile("Honest", "not measured", "only one leak at a time was mended", "words")]
        return [Tile("Honest", "not measured", "each finding says why", "words")]

    @property
    def _lacks_joint_size(self) -> bool:
        """Whether each of several leaks has a size, while the score with all mended has none."""
        verdict = self.verdict
        if verdict is None or verdict.honest is not None:
            return False
        return len(self._leaks) > 1 and all(found.number in verdict.sizes for found in self._leaks)

    @property
    def _leaks(self) -> list[Finding]:
        """All that bear on the shown evaluation, whichever finding is chosen."""
        numbers = self.verdict.findings if self.verdict else ()
        return [f for f in self.report.findings if f.number in numbers and text.is_leak(f)]

    @property
    def steps(self) -> list[FittedStep]:
        """The fitted steps in order. Of too many, the model and those that saw held-out rows."""
        steps = self.verdict.steps if self.verdict else ()
        ranked = sorted(
            range(len(steps)), key=lambda i: (i != len(steps) - 1, not steps[i].held_out_rows_seen)
        )
        return [steps[i] for i in sorted(ranked[: self.most])]

    @property
    def reaching(self) -> list[Finding]:
        """The shown leaks that bear on the shown evaluation."""
        numbers = self.verdict.findings if self.verdict else ()
        candidates = [self.finding] if self.finding else self.findings
        return [found for found in candidates if found.number in numbers and text.is_leak(found)]

    @property
    def can_measure(self) -> bool:
        """Whether a finding waits, or was measured only for other scores than the shown one."""
        sizes = self.verdict.sizes if self.verdict and self.verdict.metric else None
        waits = any(found.measurement == "waiting" for found in self.report.findings)
        return (
            waits
            or self._lacks_joint_size
            or any(
                found.measurement == "done" and sizes is not None and found.number not in sizes
                for found in self.reaching
            )
        )

    @property
    def sizes(self) -> list[tuple[str, Size]]:
        """The measured leaks in the shown evaluation, each with its name."""
        if self.verdict is None:
            return []
        sizes = [
            (f"{found.number}. {found.rule}", self.verdict.sizes[found.number])
            for found in self.reaching
            if found.number in self.verdict.sizes
        ][: self.most]
        if self.verdict.size and not self.finding and len(sizes) != 1:
            sizes.append(("all mended together", self.verdict.size))
        return sizes


def focus_on(
    report: Report,
    evaluation: int | None = None,
    finding: int | None = None,
    fold: int | None = None,
) -> Focus:
    """A choice that the report no longer holds is dropped: cells are rerun under a live panel."""
    picked = next((found for found in report.findings if found.number == finding), None)
    evaluations = [v for v in report.evaluations if not picked or picked.number in v.findings]
    chosen = next((verdict for verdict in evaluations if verdict.number == evaluation), None)
    verdict = chosen or next(iter(by_harm(report, evaluations)), None)
    findings = [f for f in report.findings if not chosen or f.number in chosen.findings]
    if not (verdict and fold and 1 <= fold <= len(verdict.folds)):
        fold = None
    return Focus(report, evaluations, verdict, findings, picked, fold)


def by_harm(report: Report, evaluations: Sequence[Verdict]) -> list[Verdict]:
    """Held-out scores first, by their worst finding and its size in them, then the latest."""
    rank = {found.number: place for place, found in enumerate(report.findings)}

    def key(verdict: Verdict) -> tuple[bool, int, float, int]:
        worst = min((rank.get(n, len(rank)) for n in verdict.findings), default=len(rank))
        harm = max((size.harm for size in verdict.sizes.values()), default=0.0)
        return verdict.kind in ("training", "split"), worst, -harm, -verdict.number

    return sorted(evaluations, key=key)
