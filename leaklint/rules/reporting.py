"""Where judgements become a `Report`: one finding for each cause, ranked by harm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from leaklint.declaration import Declaration
from leaklint.records import comparable, mutable
from leaklint.results import (
    SEVERITIES,
    Check,
    Finding,
    FittedStep,
    Location,
    NotChecked,
    Report,
    Severity,
    Size,
    Unit,
    Verdict,
)
from leaklint.rules import all_rules
from leaklint.rules.judge import Judgement
from leaklint.rules.rule import Hit
from leaklint.study import composition
from leaklint.study.certainty import clustering
from leaklint.study.evaluation import Cohort, Evaluation, Locations, Positions
from leaklint.study.identifiers import redact

if TYPE_CHECKING:
    import pandas as pd

Cause = tuple[str, Location | None, str]
Waivers = Callable[[str, Locations], str | None]

_MOST_LOCATIONS = 12  # beyond the first hit's own, which are always kept
_GRAVE = 0.05  # a harm from which a measured leak is an error
_SLIGHT = 0.005  # a harm below which it is no alarm, unless it is a grave share of the score


@comparable
class Unmeasured:
    """Why a hit has no size, and whether one is on its way or waits to be asked for."""

    reason: str
    state: Literal["running", "waiting", "none"] = "none"


@mutable
class Entry:
    """An evaluation with all that is known of it. Any field may be set again later."""

    number: int
    evaluation: Evaluation
    judgement: Judgement
    sizes: Mapping[Hit, Size | Unmeasured] = field(default_factory=dict)
    mended: Size | None = None  # with all leaks mended
    _summary: _Summary | None = None

    def size_of(self, hit: Hit) -> Size | Unmeasured:
        if hit in self.sizes:
            return self.sizes[hit]
        return Unmeasured(
            hit.remedy if isinstance(hit.remedy, str) else "no code was seen to replay"
        )

    @property
    def summary(self) -> _Summary:
        kept = self._summary
        if (
            not kept
            or kept.judgement is not self.judgement
            or kept.evaluation is not self.evaluation
        ):
            kept = self._summary = _Summary(self.evaluation, self.judgement)
        return kept


def cause_of(rule: str, hit: Hit) -> Cause:
    """What makes hits in different evaluations one finding."""
    has_line = hit.locations and not hit.in_data
    return rule, _line(hit.locations[0]) if has_line else None, hit.subject


def findings_of(
    entries: Iterable[Entry],
    declaration: Declaration,
    not_checked: Iterable[NotChecked] = (),
    numbers: dict[Cause, int] | None = None,
    waivers: Waivers | None = None,
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """The findings and the waived findings of `compile_report`, without the rest of its work."""
    numbers = {} if numbers is None else numbers
    by_cause: dict[Cause, list[tuple[Entry, Hit]]] = {}
    for entry in entries:
        for hit, cause in entry.summary.causes.items():
            by_cause.setdefault(cause, []).append((entry, hit))
    last = max(numbers.values(), default=0)
    ranked = sorted(
        (
            (cause, _finding(cause[0], hits, numbers.get(cause, 0)))
            for cause, hits in by_cause.items()
        ),
        key=lambda pair: _rank(pair[1]),
    )
    findings, waived = [], []
    for cause, finding in ranked:
        if cause not in numbers:
            numbers[cause] = last = last + 1
            finding = replace(finding, number=last)
        reason = waivers(finding.rule, finding.locations) if waivers else None
        if reason is None:
            findings.append(finding)
        else:
            summary = by_cause[cause][0][0].summary
            waived.append(replace(finding, waiver=summary.redacted_text(f"#{reason}")[1:]))
    return tuple(findings), tuple(waived)


def compile_report(
    entries: Iterable[Entry],
    declaration: Declaration,
    not_checked: Iterable[NotChecked] = (),
    numbers: dict[Cause, int] | None = None,
    waivers: Waivers | None = None,
) -> Report:
    """The report on these evaluations. `numbers` is extended, so that a finding keeps its own."""
    entries = list(entries)
    numbers = {} if numbers is None else numbers
    findings, waived = findings_of(entries, declaration, (), numbers, waivers)
    reasons = {finding.number: finding.waiver for finding in waived}
    summaries = [entry.summary for entry in entries]
    gaps: dict[tuple[str, str | None], NotChecked] = {}
    for summary in summaries:
        for gap in summary.not_checked:
            gaps.setdefault((gap.reason, gap.rule), gap)
    one_per_cohort = {summary.evaluation.cohort: summary for summary in summaries}.values()
    others = [_redacted_gap(gap, one_per_cohort) for gap in not_checked]
    candidates = (name for each in one_per_cohort for name in each.judgement.units.candidates)
    return Report(
        findings,
        tuple(_verdict(entry, declaration, numbers, reasons) for entry in entries),
        tuple(dict.fromkeys([*others, *gaps.values()])),
        waived,
        declaration.claim,
        declaration.claim_declared,
        declaration.transductive,
        _merged(unit for summary in summaries for unit in summary.units),
        tuple(dict.fromkeys(candidates)),
    )


def severity_of(hit: Hit, size: Size | Unmeasured) -> Severity:
    """Severity follows harm, once that is known."""
    if isinstance(size, Unmeasured):
        return hit.severity
    is_slight = size.harm < _SLIGHT and size.leak < _GRAVE * abs(size.honest)
    if not size.real or size.leak <= 0 or is_slight:
        return hit.floor
    # A large size does not turn a suspicion into proof.
    is_grave = size.harm >= _GRAVE and hit.basis != "suspected"
    return "error" if is_grave or hit.severity == "error" else "warning"


def _severity_among(entry: Entry, hit: Hit, size: Size | Unmeasured) -> Severity:
    """One leak can hide another. If mending all costs more than any one does, none is harmless."""
    severity = severity_of(hit, size)
    each = [other.leak for other in entry.sizes.values() if isinstance(other, Size)]
    is_masked = entry.mended is not None and len(each) > 1 and entry.mended.low > max(*each, 0)
    return "warning" if is_masked and (severity, hit.severity) == ("note", "error") else severity


@mutable
class _Summary:
    """All that a report needs of an entry and that no measurement changes, worked out once."""

    evaluation: Evaluation
    judgement: Judgement
    _verdicts: dict[Declaration, Verdict] = field(default_factory=dict)

    def redacted_text(self, code: str) -> str:
        return redact(code, self.evaluation.cohort, self.judgement.units)

    def redacted(self, location: Location | None) -> Location | None:
        return location and replace(location, code=self.redacted_text(location.code))

    @cached_property
    def causes(self) -> dict[Hit, Cause]:
        found = self.judgement.hits.items()
        return {hit: cause_of(rule, hit) for rule, hits in found for hit in hits}

    @cached_property
    def locations(self) -> dict[Hit, dict[Location, Location]]:
        """Each hit's lines as they are shown, by the line alone."""
        ends = self.evaluation.split_at + self.evaluation.score_at
        lines: dict[Hit, dict[Location, Location]] = {hit: {} for hit in self.causes}
        for hit, shown in lines.items():
            for location in filter(None, map(self.redacted, hit.locations + ends)):
                shown.setdefault(_line(location), location)
        return lines

    @cached_property
    def not_checked(self) -> list[NotChecked]:
        return [_redacted_gap(gap, [self]) for gap in self.judgement.not_checked]

    @cached_property
    def units(self) -> tuple[Unit, ...]:
        return composition.summarise_units(self.evaluation, self.judgement.units)

    def verdict(self, declaration: Declaration) -> Verdict:
        if declaration not in self._verdicts:
            self._verdicts = {declaration: self._verdict(declaration)}
        return self._verdicts[declaration]

    def _verdict(self, declaration: Declaration) -> Verdict:
        evaluation, units = self.evaluation, self.judgement.units
        steps = (
            FittedStep(
                step.name,
                self.redacted(next(iter(step.locations), None)),
                step.rows_seen,
                step.held_out_rows_seen,
                step.used_labels,
            )
            for step in sorted(evaluation.statistics or (), key=lambda step: step.role == "model")
        )
        return Verdict(
            number=0,
            kind=evaluation.kind,
            model=evaluation.model,
            metric=evaluation.metric.label if evaluation.metric else None,
            reported=evaluation.reported,
            location=self.redacted(next(iter(evaluation.score_at or evaluation.split_at), None)),
            supports=composition.supports(evaluation, declaration, units),
            folds=composition.summarise_folds(evaluation, units),
            patient_map=composition.patient_map(evaluation, units),
            clustering=clustering(evaluation, units),
            steps=tuple(steps),
            looks=evaluation.looks,
            checks=self.judgement.checks,
        )


def _finding(rule: str, hits: Sequence[tuple[Entry, Hit]], number: int) -> Finding:
    sizes = [entry.size_of(hit) for entry, hit in hits]
    measured = {index: size for index, size in enumerate(sizes) if isinstance(size, Size)}
    pending = [size for size in sizes if isinstance(size, Unmeasured)]
    pending.sort(key=lambda size: ("running", "waiting", "none").index(size.state))
    # A split with no score has no size to give, and must not outvote the scores that have one.
    severities = {
        index: SEVERITIES.index(_severity_among(entry, hit, sizes[index]))
        for index, (entry, hit) in enumerate(hits)
        if not measured or index in measured or entry.evaluation.reported is not None
    }
    if measured:
        worst = max(measured, key=lambda index: (severities[index], measured[index].harm))
    else:
        worst = max(severities, key=lambda index: severities[index])
    entry, hit = hits[worst]
    locations = dict(entry.summary.locations[hit])
    for other, its_hit in hits:
        if len(locations) >= _MOST_LOCATIONS:
            break
        if its_hit is not hit:
            for line, location in other.summary.locations[its_hit].items():
                locations.setdefault(line, location)
    state = pending[0].state if pending else "none"
    return Finding(
        rule,
        SEVERITIES[max(severities.values())],
        hit.message,
        hit.fix,
        tuple(locations.values()),
        hit.evidence,
        size=measured.get(worst),
        not_measured=None if measured else pending[0].reason,
        number=number,
        measurement="done" if measured and state != "running" else state,
        basis=hit.basis,
        evaluations=tuple(dict.fromkeys(each.number for each, _ in hits)),
        _rows=None if hit.rows is None else partial(_rows, entry.evaluation.cohort, hit.rows),
    )


def _rank(finding: Finding) -> tuple[int, float]:
    return -SEVERITIES.index(finding.severity), -finding.size.harm if finding.size else 0.0


def _rows(cohort: Cohort, positions: Positions) -> pd.DataFrame:
    added = {name: cohort.column(name) for name in cohort.names if name not in cohort.table}
    rows = cohort.table.take(positions).set_axis(cohort.table.columns.tolist(), axis=1)
    return rows.assign(**{name: column.take(positions).array for name, column in added.items()})


def _verdict(
    entry: Entry,
    declaration: Declaration,
    numbers: Mapping[Cause, int],
    waivers: Mapping[int, str | None],
) -> Verdict:
    verdict = entry.summary.verdict(declaration)
    numbered = {hit: numbers[cause] for hit, cause in entry.summary.causes.items()}
    sizes = {
        n: size for hit, n in numbered.items() if isinstance(size := entry.sizes.get(hit), Size)
    }
    leaks = [
        numbered[hit]
        for hit, (rule, _, _) in entry.summary.causes.items()
        if rule not in all_rules() or all_rules()[rule].section != "certainty"
    ]
    mended = entry.mended or (sizes.get(leaks[0]) if len(leaks) == 1 else None)

    def waived(check: Check) -> Check:
        reasons = [waivers.get(numbered[hit]) for hit in entry.judgement.hits.get(check.rule, ())]
        return Check(check.rule, "waived", reasons[0]) if reasons and None not in reasons else check

    is_waived = any(number in waivers for number in numbered.values())
    return replace(
        verdict,
        number=entry.number,
        honest=mended.honest if mended else None,
        size=mended,
        sizes=sizes,
        findings=tuple(dict.fromkeys(n for n in numbered.values() if n not in waivers)),
        checks=tuple(map(waived, verdict.checks)) if is_waived else verdict.checks,
    )


def _merged(units: Iterable[Unit]) -> tuple[Unit, ...]:
    """Each column once in each role, from the evaluation that shares the most."""
    worst: dict[tuple[str, str], Unit] = {}
    for unit in units:
        kept = worst.setdefault((unit.role, unit.column), unit)
        if kept.shared is None or (unit.shared or 0) > kept.shared:
            worst[unit.role, unit.column] = unit
    return tuple(worst.values())


def _redacted_gap(gap: NotChecked, summaries: Iterable[_Summary]) -> NotChecked:
    location = gap.location
    for summary in summaries:
        location = summary.redacted(location)
    return replace(gap, location=location)


def _line(location: Location) -> Location:
    """A line is the same line whichever role it plays."""
    return replace(location, role="cause")
