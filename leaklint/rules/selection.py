"""Which rules a project's `select` and `ignore` leave on."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from leaklint.errors import InputError
from leaklint.records import comparable
from leaklint.results import Check
from leaklint.rules import all_rules, named

if TYPE_CHECKING:
    from leaklint.config import Settings
    from leaklint.rules.judge import Judgement


@comparable
class Selection:
    shown: frozenset[str]
    # A rule also needs those that it reads, or an ignored cause would return under its name.
    needed: frozenset[str]

    @classmethod
    def of(cls, settings: Settings) -> Selection:
        shown = {named(name).name for name in settings.select or all_rules()}
        shown -= {named(name).name for name in settings.ignore}
        if not shown:
            raise InputError("select and ignore leave no rule to check")
        needed = set(shown)
        for name, rule in reversed(list(all_rules().items())):
            if name in needed:
                needed.update(rule.after)
        return cls(frozenset(shown), frozenset(needed))

    def narrowed(self, judgement: Judgement) -> Judgement:
        """The judgement without what the hidden rules said."""
        hidden = self.needed - self.shown
        return replace(
            judgement,
            hits={rule: hits for rule, hits in judgement.hits.items() if rule not in hidden},
            checks=tuple(
                Check(check.rule, "not checked", "not selected") if check.rule in hidden else check
                for check in judgement.checks
            ),
            not_checked=tuple(gap for gap in judgement.not_checked if gap.rule not in hidden),
        )
