"""Picks the fix for a finding's remedy, and says in comments what the cell is for."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from textwrap import dedent, wrap
from typing import Any, NamedTuple

from leaklint.fixes import pipelines, refits, splits
from leaklint.fixes.draft import Draft
from leaklint.fixes.history import History
from leaklint.fixes.syntax import Unsure
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.records import record
from leaklint.results import Finding
from leaklint.rules import named
from leaklint.rules.reporting import Entry
from leaklint.rules.rule import Hit
from leaklint.study import remedies
from leaklint.study.locations import parting
from leaklint.study.taped import Taped
from leaklint.trace.sites import Place

WIDTH = 86  # of a comment's text
_SMALL_NUMBER = re.compile(r"\b\d\d?\b")  # far likelier a setting than an ID
MOST_SCORES = 12  # lines with a score that one cell mends


@record
class Workspace:
    """The notebook as it stands."""

    cells: Sequence[str]  # every run so far, by execution count
    failed: Collection[int]  # the counts of those that raised
    namespace: Mapping[str, Any]
    value_of: Callable[[Any], Value | None]


class Affected(NamedTuple):
    """An evaluation that the finding reaches, and how."""

    taped: Taped
    entry: Entry
    hit: Hit


def corrected_cell(
    finding: Finding, affected: Iterable[tuple[Taped, Entry, Hit]], workspace: Workspace
) -> str:
    """Code that mends each affected score that it can, or else comments that explain."""
    cases = list({each[0].place: Affected(*each) for each in affected}.values())
    cases = [case for case in cases if case.taped.score] or cases
    sites = (site for case in cases for step in _steps(case.taped) for site in step.place.sites)
    history = History(workspace.cells, workspace.failed, [*sites, *cases[0].taped.place.sites])
    mended: list[Affected] = []
    reason, written = "", None
    for case in cases[:MOST_SCORES]:
        try:
            written = _written(finding.rule, [*mended, case], history, workspace)
            mended.append(case)
        except Unsure as unsure:
            reason = reason or str(unsure)
    if written is None:
        return _explanation(finding, reason)
    code, replaced = written
    others = [
        str(at) for case in cases if case not in mended for at in case.taped.base.score_at[:1]
    ]
    return "\n".join([*_preface(finding, replaced, others), "", code])


def _written(
    rule: str, cases: Sequence[Affected], history: History, workspace: Workspace
) -> tuple[str, list[int]]:
    """The code, and the counts of the cells that it replaces."""
    draft = Draft(history, workspace.namespace, workspace.value_of)
    for case in cases:
        _mend(draft, rule, case)
    scores = {history.at(place) for case in cases for place in _ends(case.taped)}
    on_tape = {history.at(step.place) for case in cases for step in _steps(case.taped)}
    code = draft.code(scores, on_tape, echo=cases[0].taped.score is not None)
    redacted = cases[0].entry.summary.redacted_text
    typed = {line for cell in workspace.cells for line in cell.splitlines()}
    repeated = (_SMALL_NUMBER.sub("n", line) for line in typed.intersection(code.splitlines()))
    if any(redacted(line) != line for line in repeated):
        raise Unsure("a line that would be repeated has an ID typed into it")
    return code, [cell.count for cell in draft.replaced]


def _mend(draft: Draft, rule: str, case: Affected) -> None:
    taped, units = case.taped, case.entry.judgement.units
    match case.hit.remedy:
        case _ if taped.base.basis == "inferred":
            raise Unsure("this code ran before leaklint was loaded; run it again")
        case _ if named(rule).section == "certainty":
            raise Unsure("this is about how the score is reported, and nothing leaks")
        case remedies.Regroup() as remedy:
            splits.regroup(draft, taped, remedy, units)
        case remedies.SplitForward() as remedy:
            splits.split_forward(draft, taped, remedy, units)
        case _ if not taped.parts:
            raise Unsure("no model has been scored on this split yet")
        case remedies.SplitInside(remedies.Regroup() as remedy):
            splits.regroup_inside(draft, taped, remedy, units)
        case remedies.Refit() if rule == "test-in-train":
            refits.fit_on_training_rows(draft, taped)
        case remedies.Refit(keys) if rule == "tuned-score":
            refits.nest_search(draft, taped, min(keys))
        case remedies.Refit(keys):
            pipelines.move_into_pipeline(draft, taped, keys)
        case remedies.ResampleInside(key):
            pipelines.move_into_pipeline(draft, taped, frozenset({key}))
        case remedies.ReuseTrainingFit(keys):
            refits.reuse_training_fit(draft, taped, keys)
        case remedies.DropInputs() as remedy:
            pipelines.drop_inputs(draft, taped, remedy)
        case _:
            raise Unsure("how to do that is a decision about the study's design")


def _steps(taped: Taped) -> list[Step]:
    """What the first fold's score came from. Loaded data is left to the lines that use it."""
    compared = [part.comparison for part in taped.parts[:1]]
    steps = ancestry(value for each in compared for value in (each.truth, each.predicted))
    return [step for step in steps if step.action is not None]


def _ends(taped: Taped) -> list[Place]:
    """Where the score is worked out or, without one, where each side is made."""
    return [taped.place] if taped.score else [taped.place, *parting(*taped.sides[0])]


def _preface(finding: Finding, replaced: Sequence[int], others: Sequence[str]) -> list[str]:
    cells = " and ".join(f"In [{count}]" for count in replaced)
    them = "it" if len(replaced) == 1 else "them"
    sentences = [
        f"Fix for finding {finding.number}, {finding.rule}. Run it here to try it out.",
        f"The warning stays as long as the old code does: paste the code below over {cells} "
        f"and run {them} again.",
    ]
    if others:
        sentences.append(f"The scores at {', '.join(others)} need the same change.")
    return _commented(sentences)


def _explanation(finding: Finding, reason: str) -> str:
    lines = [f"{at}  {at.code}" for at in finding.locations[:3]]
    example = dedent(named(finding.rule).good).strip().splitlines()
    paragraphs = [
        _commented([f"Finding {finding.number}, {finding.rule}: {finding.message}"]),
        [f"#   {' '.join(line.split())}" for line in lines],
        _commented([f"To mend it, {finding.fix}.", f"No code was written, because {reason}."]),
        ["# A sound study of this kind:", *(f"#   {line}".rstrip() for line in example)],
    ]
    return "\n#\n".join("\n".join(lines) for lines in paragraphs if lines)


def _commented(sentences: Iterable[str]) -> list[str]:
    """A column's name may hold line breaks, so all white space is made plain first."""
    plain = (" ".join(sentence.replace("\0", " ").split()) for sentence in sentences)
    return [f"# {line}" for text in plain for line in wrap(text, WIDTH, break_on_hyphens=False)]
