"""`leaklint rules`: the rules as a list, and as the manual's page."""

from __future__ import annotations

from leaklint.display import text
from leaklint.rules import all_rules
from leaklint.rules.rule import Rule

SECTIONS = {
    "evaluation boundary": "The evaluation boundary",
    "prediction time": "The prediction-time boundary",
    "certainty": "Certainty and weighting (not leaks)",
}
PREFACE = """\
# Rules

<!-- Generated: leaklint rules --markdown > docs/rules.md -->

Each example runs on its own, in a notebook that has run `%load_ext leaklint`. The tests check that
the first has the finding and the second does not. `leaklint explain RULE` prints the same text.
"""


def listing() -> str:
    width = max(map(len, all_rules()))
    blocks = [
        f"{title}\n" + "".join(f"  {rule.name:{width}}  {rule.summary}\n" for rule in rules)
        for title, rules in _sections().items()
    ]
    return "\n".join([*blocks, "For more, run: leaklint explain RULE\n"])


def manual() -> str:
    sections = _sections()
    tables = [
        f"| {title} | |\n|---|---|\n"
        + "".join(f"| [`{rule.name}`](#{rule.name}) | {rule.summary} |\n" for rule in rules)
        for title, rules in sections.items()
    ]
    pages = [text.explanation_markdown(rule) for rules in sections.values() for rule in rules]
    return "\n".join([PREFACE, *tables, *pages])


def _sections() -> dict[str, list[Rule]]:
    rules = [rule for _, rule in sorted(all_rules().items())]
    return {
        title: [rule for rule in rules if rule.section == section]
        for section, title in SECTIONS.items()
    }
