"""Run the rules on one evaluation. Pure, so that it can run in a worker."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leaklint.declaration import Declaration
from leaklint.errors import InputError, fault_in_words
from leaklint.records import record
from leaklint.results import Check, NotChecked, Outcome
from leaklint.rules import all_rules
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.evaluation import Evaluation
from leaklint.study.units import Units, units_of


@record
class Judgement:
    hits: Mapping[str, tuple[Hit, ...]]
    checks: tuple[Check, ...]
    not_checked: tuple[NotChecked, ...]
    units: Units

    def keeping(self, rules: Collection[str], earlier: Judgement) -> Judgement:
        """With what these rules said of the same rows before, in place of what they say now."""
        pairs = zip(earlier.checks, self.checks, strict=True)
        said = {rule: (earlier if rule in rules else self).hits for rule in all_rules()}
        gaps = [gap for gap in self.not_checked if gap.rule not in rules]
        return Judgement(
            {rule: hits[rule] for rule, hits in said.items() if rule in hits},
            tuple(old if old.rule in rules else new for old, new in pairs),
            (*gaps, *(gap for gap in earlier.not_checked if gap.rule in rules)),
            self.units,
        )


def judge(
    evaluation: Evaluation,
    declaration: Declaration,
    select: Collection[str] | None = None,
    rules: Mapping[str, Rule] | None = None,
) -> Judgement:
    """What each selected rule says: found, clean, or not checked and why.

    `rules` stand in for the usual ones, where the rows have to be counted in another way.
    """
    units = units_of(evaluation.cohort, declaration)
    hits: dict[str, tuple[Hit, ...]] = {}
    case = Case(evaluation, declaration, units, hits)
    place = next(iter(evaluation.score_at or evaluation.split_at), None)
    checks, not_checked = [], [NotChecked(problem, None, place) for problem in units.problems]
    for name, rule in (rules or all_rules()).items():
        if select is not None and name not in select:
            checks.append(Check(name, "not checked", "not selected"))
            continue
        results = _run(rule, case)
        skips = [result for result in results if isinstance(result, Skipped)]
        gaps = [skip for skip in skips if skip.outcome == "not checked"]
        not_checked += [NotChecked(gap.reason, name, place) for gap in gaps]
        hits[name] = tuple(result for result in results if isinstance(result, Hit))
        skip = next(iter(gaps or skips), None)
        if rule.needs_trail and not evaluation.trail_is_whole and not hits[name]:
            skip = skip or Skipped("the rows could not be followed back to where they were loaded")
        outcome: Outcome = "found" if hits[name] else skip.outcome if skip else "clean"
        checks.append(Check(name, outcome, skip.reason if skip else None))
    return Judgement(hits, tuple(checks), tuple(not_checked), units)


def judge_all(
    orders: Sequence[tuple[Evaluation, Collection[str]]], declaration: Declaration
) -> list[tuple[Judgement, Mapping[Hashable, Any]]]:
    """A worker's job: each evaluation's judgement by its rules, and what was worked out for it."""
    return [(judge(each, declaration, select), each.cohort.results()) for each, select in orders]


def _run(rule: Rule, case: Case) -> list[Hit | Skipped]:
    try:
        return [_based(result, case.evaluation) for result in rule.check(case)]
    except InputError as error:
        return [Skipped(str(error))]
    except Exception as error:
        return [Skipped(fault_in_words(error))]


def _based(result: Hit | Skipped, evaluation: Evaluation) -> Hit | Skipped:
    """What is seen in an evaluation is no surer than the evaluation itself."""
    if isinstance(result, Hit) and result.basis == "observed":
        return replace(result, basis=evaluation.basis)
    return result
