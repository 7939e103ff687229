"""`check_split` for tables that stay on their engine: the checks on IDs, copies and time.

A bounded sample of rows says which column plays which role. Every count then comes from the engine,
over all rows, and is put into words by the rule that it belongs to.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from leaklint.declaration import Declaration, Role
from leaklint.records import mutable
from leaklint.results import FoldSummary, Report, Side, Unit, Verdict
from leaklint.rules import (
    all_rules,
    duplicate_rows,
    group_overlap,
    label_availability,
    temporal_order,
)
from leaklint.rules.judge import judge
from leaklint.rules.reporting import Entry, findings_of
from leaklint.rules.rule import Case, Hit, Skipped
from leaklint.study import copies, engines, readers
from leaklint.study.composition import design_sentence
from leaklint.study.engines import Crossing, LazyTable, Reader
from leaklint.study.evaluation import Evaluation
from leaklint.study.frames import one_fold, stack
from leaklint.study.timeline import Timeline, Unordered, timeline_of
from leaklint.study.units import units_of

_JUDGED = 20_000  # rows, on which equal rows are weighed against chance
_FEWEST_JUDGED = 5  # equal rows expected among them
# Independent columns understate chance, so on that estimate alone the margin must be vast.
_VAST = 1e6


def check_on_engine(
    train: LazyTable,
    test: LazyTable,
    samples: Sequence[pd.DataFrame],
    sample: Evaluation,
    declaration: Declaration,
    select: Collection[str] | None,
) -> Report:
    """The report on two lazy tables. `sample` is the evaluation of `samples` of their rows."""
    units = units_of(sample.cohort, declaration)
    split = _Split(train, test, samples, Case(sample, declaration, units, {}))
    # Counted out here, so that an engine's own error reaches the caller as it is.
    counted = {
        name: list(_CHECKS.get(name, _needs_memory)(split))
        for name in all_rules()
        if select is None or name in select
    }
    rules = {
        name: replace(rule, check=partial(_replayed, counted.get(name, [])))
        for name, rule in all_rules().items()
    }
    judgement = judge(sample, declaration, select, rules)
    findings, _ = findings_of([Entry(1, sample, judgement)], declaration)
    numbers = tuple(finding.number for finding in findings)
    return Report(
        findings,
        (replace(split.verdict(), findings=numbers, checks=judgement.checks),),
        judgement.not_checked,
        claim=declaration.claim,
        claim_declared=declaration.claim_declared,
        transductive=declaration.transductive,
        units=split.units(),
        patient_columns=units.candidates,
    )


def _replayed(results: list[Hit | Skipped], case: Case) -> list[Hit | Skipped]:
    return results


@mutable
class _Split:
    """Two lazy tables, and what the checks have counted so far."""

    train: LazyTable
    test: LazyTable
    samples: Sequence[pd.DataFrame]
    case: Case  # of the samples
    crossings: dict[Role, Crossing] = field(default_factory=dict)
    is_forward: bool = False

    @cached_property
    def lengths(self) -> tuple[int, int]:
        return len(self.train), len(self.test)

    def has(self, names: Iterable[str]) -> bool:
        """Whether both sides have these columns."""
        return all(name in sample for name in names for sample in self.samples)

    def key(self, role: Role) -> Reader:
        return readers.unit_reader(self.case.units.levels[role], self.case.evaluation.cohort)

    def groups(self, timeline: Timeline) -> Reader:
        return engines.constant(1) if timeline.groups is None else self.key("patient")

    def units(self) -> tuple[Unit, ...]:
        units, found = self.case.units, []
        for role, unit in units.levels.items():
            counted = self.crossings.get(role)
            counts = (counted.count, counted.shared) if counted else ()
            found.append(Unit(role, unit.column, unit.guessed, *counts))
        if units.time:
            found.append(Unit("time", units.time.column, units.time.guessed))
        return tuple(found)

    def verdict(self) -> Verdict:
        declaration = self.case.declaration
        apart = {role: not each.shared for role, each in self.crossings.items() if each.held_out}
        is_within = declaration.claim == "known-patients"
        supports = design_sentence(
            patients_apart=False if is_within else apart.get("patient"),
            sites_apart=apart.get("site"),
            exams_apart=apart.get("exam"),
            later=self.is_forward and not is_within and not declaration.dates_shifted,
            later_within=self.is_forward,
            has_patients=declaration.patient is not False,
        )
        trained = {role: each.trained for role, each in self.crossings.items()}
        held_out = {role: each.held_out for role, each in self.crossings.items()}
        fold = FoldSummary(
            Side(self.lengths[0], trained.get("patient"), trained.get("site")),
            Side(self.lengths[1], held_out.get("patient"), held_out.get("site")),
            self.crossings["patient"].shared if "patient" in self.crossings else None,
        )
        return Verdict(1, "split", None, None, None, None, supports, folds=(fold,))


def _group_overlap(split: _Split) -> Iterator[Hit | Skipped]:
    declaration, units = split.case.declaration, split.case.units
    yield from group_overlap.unseen(declaration, units)
    levels = group_overlap.kept_apart(declaration, units)
    for role, unit in levels.items():
        if not split.has(unit.columns):
            yield Skipped(f"only one side has {unit.source}")
            continue
        crossing = split.crossings[role] = engines.crossing(
            split.train, split.test, split.key(role)
        )
        yield from group_overlap.unlabelled(role, unit, crossing.unknown)
    counts = {role: (each.shared, each.held_out) for role, each in split.crossings.items()}
    if crossed := [role for role, each in split.crossings.items() if each.shared]:
        yield group_overlap.hit(levels[crossed[0]], counts, split.crossings[crossed[0]].rows)


def _temporal_order(split: _Split) -> Iterator[Hit | Skipped]:
    case = split.case
    timeline = timeline_of(case.evaluation, case.declaration, case.units)
    if isinstance(timeline, Unordered):
        yield temporal_order.skipped(timeline)
        return
    assert case.units.time is not None
    time, groups = readers.time_reader(case.units.time), split.groups(timeline)
    if not split.has([*time.columns, *groups.columns]):
        yield Skipped("only one side has the time, or the patient")
        return
    rows, *undated = engines.earlier((split.test, time), (split.train, time), groups)
    yield from temporal_order.unseen(case.declaration, timeline, sum(undated))
    split.is_forward = not rows
    if rows:
        yield temporal_order.hit(case.declaration, timeline, rows, split.lengths[1])


def _label_availability(split: _Split) -> Iterator[Hit | Skipped]:
    clocks = label_availability.clocks_of(split.case)
    if isinstance(clocks, Skipped):
        yield clocks
        return
    timeline, known = clocks
    assert split.case.units.time is not None
    rows, undated, _ = engines.earlier(
        (split.train, readers.time_reader(known, sign=-1)),
        (split.test, readers.time_reader(split.case.units.time, sign=-1)),
        split.groups(timeline),
    )
    yield from label_availability.unseen(split.case, known, undated)
    if rows:
        yield label_availability.hit(known, rows)


def _duplicate_rows(split: _Split) -> Iterator[Hit | Skipped]:
    cohort, ignored = split.case.evaluation.cohort, split.case.units.identifiers
    names = [name for name in copies.measured_names(cohort, ignored) if split.has([name])]
    if not names:
        yield Skipped("the two sides share no column but IDs", "not applicable")
        return
    key = readers.row_reader(names, split.samples)
    equal = engines.crossing(split.train, split.test, key).rows
    if not equal:
        return
    if "patient" in split.crossings and split.crossings["patient"].shared:
        # A patient's own equal rows are the overlap again, and no second cause.
        own = readers.both(key, split.key("patient"))
        equal -= engines.crossing(split.train, split.test, own).rows
    are_copies = equal > 0 and _are_copies(split, names, equal)
    if are_copies is None:
        yield Skipped(
            f"{equal:,} test rows equal a training row, which chance may or may not explain"
        )
    elif are_copies:
        yield duplicate_rows.hit(equal, split.lengths[1])


def _are_copies(split: _Split, names: list[str], equal: int) -> bool | None:
    """Whether chance falls short of explaining the equal rows; None if that cannot be told."""
    table = split.case.evaluation.cohort.table
    agreement = {
        name: float((table[name].astype(str).value_counts(True, dropna=False) ** 2).sum())
        for name in names
    }
    by_chance = math.prod(split.lengths) * math.prod(agreement.values())
    if by_chance >= equal:
        return False
    step = math.ceil(sum(split.lengths) / _JUDGED)
    if equal < _FEWEST_JUDGED * step and step > 1:
        return by_chance * _VAST < equal or None
    # Rows drawn at random would lose their equals. Drawn by the values of a few columns, they keep
    # their equals and their near misses, and so can be judged as a whole table is.
    ranked = sorted(names, key=agreement.__getitem__)
    enough = np.cumprod([agreement[name] for name in ranked]) * step < 0.01
    block = readers.row_reader(
        ranked[: enough.argmax() + 1 if enough.any() else None], split.samples
    )
    drawn = Reader(block.columns, lambda batch: block.read(batch) % step == 0)
    sides = [side.some_rows(2 * _JUDGED, drawn)[names] for side in (split.train, split.test)]
    if not all(map(len, sides)):
        return None
    cohort = stack(sides)
    groups = copies.equal_rows(cohort, frozenset())
    return groups is not None and len(copies.crossing(groups, one_fold(cohort))) > 0


def _needs_memory(split: _Split) -> Iterator[Hit | Skipped]:
    yield Skipped("it does not run on Dask or lazy frames")


_CHECKS = {
    "group-overlap": _group_overlap,
    "duplicate-rows": _duplicate_rows,
    "temporal-order": _temporal_order,
    "label-availability": _label_availability,
}
