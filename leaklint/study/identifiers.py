"""Which columns name a row rather than measure it, and how to keep their values out of reports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse
from typing import TYPE_CHECKING, Literal

import numpy as np

from leaklint.study.evaluation import Cohort

if TYPE_CHECKING:
    from leaklint.study.units import Units

# A "being" or, less likely, a "key" could be the patient if its values bear that out. "other" is
# known to be no person.
Meaning = Literal[
    "patient", "being", "key", "site", "exam", "series", "time", "counter", "path", "other"
]
BLANK = "…"

_ID = r"(?:u?u?id|identifier|no|nr|nbr|num|number|code|key|ref|idx|index|barcode|name|hash)"
_PERSON = r"(?:patient|subject|subj|participant|person|individual|proband|volunteer|donor|paciente)"
_BEING = (
    r"(?:user|speaker|customer|client|member|respondent|student|athlete|player|writer|child|infant"
    r"|baby|mother|animal|mouse|rat|dog|pig|cow|sub|pt)"
)
_SITE = r"(?:site|hospital|cent(?:er|re)|clinic|institution|facility)"
_EXAM = (
    r"(?:exam|examination|study|visit|encounter|admission|hadm|stay|icustay|scan|mri|session"
    r"|slide|lesion|recording|accession|specimen)"
)
_NO_PERSON = (
    r"(?:type|category|class|label|target|status|source|disposition|group age|age|year|month|week"
    r"|day|hour|post ?code|postal|zip|zip ?code|fips|region|state|country|county|city|district|area"
    r"|ward|unit|department|ticket|cabin|diagnosis|diag|icd|drug|product|item|store|model|car"
    r"|doctor|physician|provider|payer|device|scanner|batch|fold|cluster|gene|species"
    r"|school|location|town|street|stratum|firm|company|brand|course)"
)
# Each is matched against the whole name, as lower-case words with one space between them.
_MEANINGS: tuple[tuple[Meaning, str], ...] = (
    ("counter", r"unnamed \d+|index|level \d|idx|row(?: ?(?:id|no|num|number|names?))?|sl? no"),
    ("patient", rf"(?:.* )?{_PERSON} ?(?:\w+ (?=id$))?{_ID}(?: [xy])?|{_ID} (?:of )?{_PERSON}"),
    ("patient", rf"{_PERSON}|(?:pat|pt|sub|sbj) ?{_ID}|(?:.* )?mrn(?: {_ID})?|u ?subj ?id"),
    ("patient", r"eid|f eid|rid|pid|unique ?pid|seqn|empi|(?:nhs|medical record) (?:no|number)"),
    ("site", rf"(?:(?:study|clinical|medical|source) )?{_SITE}(?: ?{_ID})?"),
    ("series", rf"(?:series|clip|video|sequence) ?(?:instance ?)?{_ID}"),
    ("exam", rf"(?:.* )?{_EXAM} ?(?:instance ?)?{_ID}|exam|examination|accession|slide"),
    ("time", r"(?:.* )?(?:\w*(?<!up)(?<!candi)date|\w*time|timestamp|dt|dttm|ds)(?: .*)?|.* at"),
    ("path", r"(?:.* )?(?:file ?(?:name|path)?|\w*path|fname|url|image|img|(?:image|img) name)"),
    ("being", rf"id|{_BEING}(?: ?{_ID})?"),
    ("other", rf"(?:.* )?(?:{_NO_PERSON}|{_SITE})s?(?: .*)?"),
    ("other", r"(?:n|no|num|number|count|total) .*|.* (?:count|total)"),
    ("key", rf"(?:.* )?{_ID}|id .*|(?:case|record|sample|s)id"),
    ("key", r"groups?|case|record|family"),
)
_PATTERNS = tuple((meaning, re.compile(pattern)) for meaning, pattern in _MEANINGS)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_SERIAL_NAME = re.compile(r"[A-Za-z]*_?\d+")  # such as g1042: wide tables have thousands
_CODE = re.compile(r"(?=.*\d)(?![-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?$)[\w.#-]{1,64}")
_PATH = re.compile(r"[^\n]{1,300}\.[A-Za-z][A-Za-z0-9]{1,4}|[\w.:-]*(?:[/\\][\w.-]+){2,}")


def meaning_of(name: str) -> Meaning | None:
    """What a column's name suggests, in any case or spacing."""
    return None if _SERIAL_NAME.fullmatch(name) else _meaning_of(name)


def telling(names: Iterable[str]) -> set[str]:
    """The names that suggest a role. It is quick on a hundred thousand serial ones."""
    worded = filterfalse(_SERIAL_NAME.fullmatch, names)
    return {name for name in worded if _meaning_of(name) not in (None, "other")}


@lru_cache(maxsize=4096)
def _meaning_of(name: str) -> Meaning | None:
    words = words_of(name)
    return next((meaning for meaning, pattern in _PATTERNS if pattern.fullmatch(words)), None)


def words_of(name: str) -> str:
    """`PatientID`, `patient_id` and ` Patient ID` are all `patient id`."""
    return " ".join(_WORD.findall(name.replace("#", " no"))).casefold()


def could_identify(name: str) -> bool:
    """Whether a column of this name could hold a unit or a time."""
    return meaning_of(name) not in (None, "other", "counter")


def are_codes(values: Iterable[object]) -> bool:
    """Whether the values look like "P0071" or "scans/a.png", not like words, prose or numbers."""
    texts = [text for value in values if (text := str(value).strip())]
    codes = sum(bool(_CODE.fullmatch(text) or _PATH.fullmatch(text)) for text in texts)
    return codes > 0.9 * len(texts)


def counts_rows(cohort: Cohort, name: str) -> bool:
    """Whether a column goes up by one from each row to the next, within each file."""
    column = cohort.column(name)
    may_have_gaps = not isinstance(column.dtype, np.dtype)
    if column.dtype.kind not in "iu" or len(column) < 3 or (may_have_gaps and column.hasnans):
        return False
    values = column.to_numpy()
    if values[1] - 1 != values[0] and values[2] - 1 != values[1]:
        return False
    steps = np.diff(values) == 1
    return bool((steps if cohort.files is None else steps | (np.diff(cohort.files) != 0)).all())


_LITERAL = re.compile(
    r"""(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote)).)*)(?P=quote)"""
    r"|\#(?P<comment>.*)"
    r"|(?P<setting>\w=|\[[\d-]*:)?(?<![\w.])(?P<number>\d+(?:\.0+)?)(?![\w.])"
)
_WITH_DIGITS = re.compile(r"[\w./\\-]*\d[\w./\\-]*")
_PICKS_VALUES = re.compile(r"[=!]=|\bisin\b|\bis_in\b|\.(?:loc|drop|query)\b|[\[{]\s*\d+\s*,")
_LONG = 5  # digits; a shorter number is an ID only in a line that picks rows by value


def redact(code: str, cohort: Cohort, units: Units) -> str:
    """A line of the user's code, without the IDs that were typed into it."""
    columns = sorted(units.identifiers)
    picks = bool(_PICKS_VALUES.search(code)) or any(name in code for name in columns)

    def is_id(text: str) -> bool:
        if text in cohort.table or (text.isdigit() and len(text) < _LONG and not picks):
            return False
        return any(_holds(cohort, name, text) for name in columns)

    def blank_words(text: str) -> str:
        return _WITH_DIGITS.sub(lambda word: BLANK if is_id(word[0]) else word[0], text)

    def blank(match: re.Match[str]) -> str:
        if match["comment"] is not None:
            return "#" + blank_words(match["comment"])
        if quote := match["quote"]:
            return quote + (BLANK if is_id(match["text"]) else blank_words(match["text"])) + quote
        setting, number = match["setting"] or "", match["number"].partition(".")[0]
        is_size = len(number) < _LONG and (setting or code[match.end() :].startswith(":"))
        return setting + BLANK if not is_size and is_id(number) else match[0]

    return cohort.once(("redacted", code, units.identifiers), lambda: _LITERAL.sub(blank, code))


def _holds(cohort: Cohort, name: str, literal: str) -> bool:
    """Whether a literal is one of a column's values, or the numbered part of one."""
    column, literal = cohort.column(name), literal.strip().casefold()
    numbered = re.fullmatch(r"([a-z]*[-_ ]?)0*([0-9]{1,30})", literal)
    if column.dtype.kind in "iuf":
        is_word = not literal.isdigit() and not re.search(r"\d{3}", literal)  # "f1", "float32"
        return bool(numbered and not is_word and (column == float(numbered[2])).any())
    text = cohort.once(
        ("spelled", name),
        lambda: "\n".join(["", *map(str, column.dropna().unique().tolist()), ""]).casefold(),
    )
    if numbered:
        start = re.escape(numbered[1]) if numbered[1] else r"(?<![0-9])"
        return numbered[2] in text and bool(re.search(rf"{start}0*{numbered[2]}(?![0-9])", text))
    if not literal or literal not in text:
        return False
    is_part = any(character.isdigit() for character in literal) and len(literal) >= _LONG
    return is_part or bool(re.search(rf"\n *{re.escape(literal)} *\n", text))
