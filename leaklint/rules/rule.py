"""What a rule is. Each other module here defines one, as `RULE`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from leaklint.records import comparable, record
from leaklint.results import Basis, Severity

if TYPE_CHECKING:
    from leaklint.declaration import Declaration
    from leaklint.study.evaluation import Evaluation, Locations, Positions
    from leaklint.study.labelled import Labelled
    from leaklint.study.remedies import Remedy
    from leaklint.study.units import Units


@record
class Hit:
    """A rule's finding in one evaluation. Hits with the same cause become one `Finding`.

    The cause is the rule, the first location and `subject`. No text may hold a value from the data.
    """

    severity: Severity  # until it is measured
    message: str
    fix: str
    locations: Locations  # the cause first; the split and the score are added to these
    evidence: Mapping[str, float | str] = field(default_factory=dict)
    remedy: Remedy | str = "this rule has no size"  # the honest counterpart, or why there is none
    rows: Positions | None = None  # the offending rows of the cohort
    basis: Basis = "observed"
    subject: str = ""  # tells apart causes on one line, such as two columns
    in_data: bool = False  # the cause is `subject` alone, on whichever lines it shows
    floor: Severity = "note"  # the least that a measured size can lower the severity to


@comparable
class Skipped:
    """Why a rule did not run in full. One that yields nothing has checked, and found it clean."""

    reason: str
    outcome: Literal["not checked", "not applicable"] = "not checked"


@record
class Case:
    """All that a rule may look at."""

    evaluation: Evaluation
    declaration: Declaration
    units: Units
    found: Mapping[str, tuple[Hit, ...]]  # by the rules that ran before

    @cached_property
    def labelled(self) -> Labelled | None:
        from leaklint.study.labelled import labelled  # the text view reads rules without pandas

        return labelled(self.evaluation)


@record
class Rule:
    """A kind of leak: its explanation and its check."""

    name: str
    summary: str  # one line
    what: str
    why: str
    bad: str  # a cell that runs on its own and has this finding
    good: str  # the same study, mended
    check: Callable[[Case], Iterable[Hit | Skipped]]
    section: Literal["evaluation boundary", "prediction time", "certainty"] = "evaluation boundary"
    leakage_type: str | None = None  # in Kapoor and Narayanan's taxonomy, such as "L1.2"
    after: tuple[str, ...] = ()  # rules whose hits it reads, so that one cause is reported once
    needs_trail: bool = False  # whether it is about steps that a break in the trail would hide
    inline: bool = True  # whether it is shown under the cell, or in the report alone
