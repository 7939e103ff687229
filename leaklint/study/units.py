"""The units of a study: sites, patients, examinations, series and time, declared or guessed."""

from __future__ import annotations

import re

from leaklint.declaration import ROLES, Declaration, Role
from leaklint.errors import nearest
from leaklint.records import record
from leaklint.study.columns import find_column, survey_of
from leaklint.study.dates import Times
from leaklint.study.evaluation import Cohort
from leaklint.study.identifiers import words_of
from leaklint.study.keys import Grouping, grouping_of
from leaklint.study.patients import guess_patient, names_units, numbered_within

PLURALS = {"site": "sites", "patient": "patients", "exam": "examinations", "series": "series"}

_NOT_THE_OBSERVATION = re.compile(r"birth|\b(?:dob|dod|born|death|expir\w*)\b")
_DATED = (["date"], ["timestamp"])  # last words that make numbers times, as in a spreadsheet
_MOST_CANDIDATES = 12


@record
class Units:
    """Each is None where no column is known to hold it."""

    site: Grouping | None = None
    patient: Grouping | None = None
    exam: Grouping | None = None
    series: Grouping | None = None
    time: Times | None = None
    identifiers: frozenset[str] = frozenset()  # IDs, row counters, names and paths
    candidates: tuple[str, ...] = ()  # columns that could be declared as the patient
    problems: tuple[str, ...] = ()

    @property
    def levels(self) -> dict[Role, Grouping]:
        """The known units by role, the outermost first."""
        return {role: unit for role in ROLES if (unit := getattr(self, role))}

    @property
    def columns(self) -> set[str]:
        """All that name or date a row."""
        keys = (name for unit in self.levels.values() for name in unit.columns)
        return {*keys, *self.identifiers, *([self.time.column] if self.time else [])}


def units_of(cohort: Cohort, declaration: Declaration) -> Units:
    """What was declared, and a guess at the rest."""
    return cohort.once(("units", declaration), lambda: _units(cohort, declaration))


def times_of(cohort: Cohort, name: str, declaration: Declaration) -> Times | None:
    """A declared column of times, if the cohort has it."""
    column = find_column(cohort, name)
    return None if column is None else _times(cohort, column, declaration, guessed=False)


def _units(cohort: Cohort, declaration: Declaration) -> Units:
    survey = survey_of(cohort)
    levels = _levels(cohort, declaration)
    patient = levels.get("patient")
    keys = [name for role, unit in levels.items() if role != "site" for name in unit.columns]
    site = levels["site"].columns if "site" in levels else ()
    identifiers = {*keys, *(each.name for each in survey.columns if each.identifies)} - {*site}
    candidates = [
        each.name
        for each in survey.columns
        if not each.is_counter and (each.identifies or each.meaning in ("patient", "being", "key"))
    ]
    return Units(
        site=levels.get("site"),
        patient=patient,
        exam=levels.get("exam"),
        series=levels.get("series"),
        time=_time(cohort, declaration),
        identifiers=frozenset(identifiers),
        candidates=tuple(dict.fromkeys([*(patient.columns if patient else ()), *candidates]))[
            :_MOST_CANDIDATES
        ],
        problems=_problems(cohort, declaration),
    )


def _levels(cohort: Cohort, declaration: Declaration) -> dict[Role, Grouping]:
    levels: dict[Role, Grouping] = {}
    taken = {find_column(cohort, name) for name in declaration.columns}
    for role in ROLES:
        parent = levels.get("exam") or levels.get("patient")
        if getattr(declaration, role) is None:
            unit = _guess(cohort, role, levels, taken)
        else:
            unit = _declared(cohort, declaration.key(role))
        if unit is None or not unit.count:
            continue
        taken.update(unit.columns)
        # Visits numbered 1, 2, 3 for each patient are no broken nesting, but half of a key.
        if parent and len(unit.straddling(parent)) > unit.count / 4:
            unit = unit.within(parent)
        levels[role] = unit
    return levels


def _declared(cohort: Cohort, names: tuple[str, ...]) -> Grouping | None:
    columns = [column for name in names if (column := find_column(cohort, name)) is not None]
    return grouping_of(cohort, columns, False) if names and len(columns) == len(names) else None


def _guess(
    cohort: Cohort, role: str, outer: dict[Role, Grouping], taken: set[str | None]
) -> Grouping | None:
    if role == "patient":
        patient = cohort.once("patient", lambda: guess_patient(cohort))
        if patient is None or (taken.issuperset(patient.columns) and not patient.part):
            return None
        site = outer.get("site")
        return patient.within(site) if site and numbered_within(cohort, patient, site) else patient
    for column in survey_of(cohort).columns:
        if column.meaning == role and column.name not in taken and not column.is_date:
            unit = grouping_of(cohort, [column.name], guessed=True)
            if role == "site" or (
                column.is_code and ("patient" in outer or names_units(cohort, unit))
            ):
                return unit
    return None


def _time(cohort: Cohort, declaration: Declaration) -> Times | None:
    if declaration.time is not None:
        return times_of(cohort, declaration.time, declaration)
    taken = {find_column(cohort, name) for name in declaration.columns}
    dates = [
        each
        for each in survey_of(cohort).columns
        if each.is_date or (each.is_number and words_of(each.name).split()[-1:] in _DATED)
        if each.name not in taken and not _NOT_THE_OBSERVATION.search(words_of(each.name))
    ]
    best = min(dates, key=lambda each: each.meaning != "time", default=None)
    return _times(cohort, best.name, declaration, guessed=True) if best else None


def _times(cohort: Cohort, name: str, declaration: Declaration, guessed: bool) -> Times:
    return cohort.once(
        ("times", name, guessed, declaration.dayfirst),
        lambda: Times(name, guessed, cohort.column(name).copy(), declaration.dayfirst),
    )


def _problems(cohort: Cohort, declaration: Declaration) -> tuple[str, ...]:
    problems = [
        missing_column(name, cohort.names)
        for name in declaration.columns
        if find_column(cohort, name) is None
    ]
    for name in (declaration.time, declaration.label_time, *declaration.available.values()):
        times = times_of(cohort, name, declaration) if isinstance(name, str) else None
        if times and times.problem:
            problems.append(times.problem)
    return tuple(dict.fromkeys(problems))


def missing_column(name: str, names: list[str], where: str = "the data") -> str:
    """The line that reports a declared column which the data lacks."""
    close = nearest(name, names)
    hint = f"; the nearest names are {', '.join(map(repr, close))}" if close else ""
    return f"the declared column {name!r} is not in {where}{hint}"
