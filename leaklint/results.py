"""Findings as frozen data.

Everything here is an aggregate and safe to share: no field holds a patient ID or a row's value.
The one way back to the data is `Finding.rows`, which `to_dict` leaves out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from leaklint.errors import InputError, LeakError, unknown

SCHEMA = 1

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")
Outcome = Literal["found", "clean", "not checked", "not applicable", "waived"]
Kind = Literal["holdout", "cross-validation", "search", "training", "split"]
Basis = Literal["observed", "inferred", "suspected"]
CLAIMS = ("new-frames", "new-patients", "known-patients", "new-sites", "future")


@dataclass(frozen=True)
class Location:
    """A line of the notebook, or of a local module if `file` is set."""

    cell: int | None
    line: int
    code: str
    role: Literal["cause", "caller", "entry", "split", "fit", "score"] = "cause"
    file: str | None = None

    def __str__(self) -> str:
        return f"{self.file or f'In [{self.cell}]'}:{self.line}"


@dataclass(frozen=True)
class Size:
    """A measured leak. `leak` is positive when the reported score flatters, for losses too."""

    metric: str
    reported: float
    honest: float
    leak: float
    low: float
    high: float
    method: str
    folds: tuple[float, ...] = ()  # the leak in each fold or repeat

    @property
    def real(self) -> bool:
        """Whether the leak stands clear of its error bar."""
        return self.low > 0 or self.high < 0

    @property
    def harm(self) -> float:
        """The leak on a scale that lets a loss in any unit rank beside an accuracy."""
        return self.leak / max(1.0, abs(self.reported), abs(self.honest))


@dataclass(frozen=True)
class Finding:
    """One cause of leakage, however many scores it reaches."""

    rule: str
    severity: Severity
    message: str
    fix: str
    locations: tuple[Location, ...] = ()
    evidence: Mapping[str, float | str] = field(default_factory=dict)
    size: Size | None = None  # the worst among `evaluations`
    not_measured: str | None = None
    number: int = 0  # the N of `%leaklint fix N`
    measurement: Literal["done", "running", "waiting", "none"] = "none"
    basis: Basis = "observed"
    evaluations: tuple[int, ...] = ()
    waiver: str | None = None
    _rows: Callable[[], Any] | None = field(default=None, repr=False, compare=False)

    def rows(self) -> Any:
        """The offending held-out rows, as a pandas DataFrame. This is patient data."""
        if self._rows is None:
            raise InputError(f"this {self.rule} finding is not about particular rows")
        return self._rows()


@dataclass(frozen=True)
class NotChecked:
    """Something that leaklint could not see. `rule` is None if it bears on every rule."""

    reason: str
    rule: str | None = None
    location: Location | None = None


@dataclass(frozen=True)
class Side:
    """The training or the held-out rows of one fold."""

    rows: int
    patients: int | None = None
    sites: int | None = None
    classes: tuple[int, ...] = ()  # rows in each class, in the labels' sort order
    days: tuple[float, float] | None = None  # first and last, counted from the earliest row


@dataclass(frozen=True)
class FoldSummary:
    train: Side
    test: Side
    shared_patients: int | None = None


@dataclass(frozen=True)
class PatientBand:
    """Patients who fall into the folds alike: one line of the patient-by-fold map."""

    patients: int
    # For each fold, how many of them are in training only, held out only, and on both sides.
    folds: tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class Clustering:
    """How much the held-out rows repeat patients, and what that does to the score's certainty."""

    rows: int
    patients: int
    rows_per_patient: tuple[tuple[int, int], ...]  # (rows, patients with that many)
    correlation: float | None = None
    design_effect: float | None = None
    effective_rows: float | None = None
    naive_interval: tuple[float, float] | None = None
    patient_interval: tuple[float, float] | None = None
    row_weighted: float | None = None
    group_weighted: float | None = None
    covariance: float | None = None


@dataclass(frozen=True)
class FittedStep:
    """A statistic or a model on the path to a score."""

    name: str
    location: Location | None
    rows_seen: int
    held_out_rows_seen: int
    used_labels: bool


@dataclass(frozen=True)
class Check:
    rule: str
    outcome: Outcome
    reason: str | None = None


@dataclass(frozen=True)
class Verdict:
    """What is known of one score, or of a split that has none yet (`metric` is then None)."""

    number: int
    kind: Kind
    model: str | None
    metric: str | None
    reported: float | None
    location: Location | None
    supports: str  # what this design can and cannot show, in one sentence
    honest: float | None = None  # with every leak mended; None unless all of them were measured
    size: Size | None = None  # the same, with its interval
    sizes: Mapping[int, Size] = field(default_factory=dict)  # by finding number
    findings: tuple[int, ...] = ()
    folds: tuple[FoldSummary, ...] = ()
    patient_map: tuple[PatientBand, ...] = ()
    clustering: Clustering | None = None
    steps: tuple[FittedStep, ...] = ()  # in the order of fitting, the model last
    looks: int = 1  # distinct candidates scored on the same held-out rows
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True)
class Unit:
    """A column that plays a role, such as the patient."""

    role: Literal["site", "patient", "exam", "series", "time"]
    column: str
    guessed: bool
    count: int | None = None
    shared: int | None = None  # the most that any one fold has on both sides


@dataclass(frozen=True, repr=False)
class Report:
    """What leaklint found, checked and could not check. Findings are ranked by harm."""

    findings: tuple[Finding, ...] = ()
    evaluations: tuple[Verdict, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    waived: tuple[Finding, ...] = ()
    claim: str = "new-patients"
    claim_declared: bool = False
    transductive: bool = False
    units: tuple[Unit, ...] = ()
    patient_columns: tuple[str, ...] = ()  # columns that could be declared as the patient

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON data."""
        return {"schema": SCHEMA, **plain(self)}

    def raise_if_leaky(self, severity: Severity = "warning") -> None:
        """Raise `LeakError` if any finding is at least this severe."""
        if severity not in SEVERITIES:
            raise unknown("severity", severity, SEVERITIES)
        failing = SEVERITIES[SEVERITIES.index(severity) :]
        if findings := [finding for finding in self.findings if finding.severity in failing]:
            from leaklint.display import text

            __tracebackhide__ = True
            raise LeakError(f"held-out data leaks:\n\n{text.findings(findings)}")

    def __repr__(self) -> str:
        from leaklint.display import text

        return text.report(self)


def plain(value: Any) -> Any:
    """Dataclasses, tuples and NumPy numbers as the JSON types."""
    if is_dataclass(value):
        names = (f.name for f in fields(value) if not f.name.startswith("_"))
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
