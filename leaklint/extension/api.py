"""The functions that a notebook calls."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from leaklint.errors import InputError

if TYPE_CHECKING:
    from leaklint.extension.session import Session
    from leaklint.results import Report


def declare(**keywords: Any) -> None:
    """State the claim and the roles of columns, by name, before or after the data exists.

    The keywords are `claim`, `patient`, `site`, `exam`, `series`, `time`, `label_time`,
    `available`, `transductive`, `dates_shifted`, `dayfirst` and `cues`. Each call adds to the
    earlier ones, None takes one back, and earlier evaluations are judged again.

        leaklint.declare(claim="new-sites", patient="mrn", site="hospital")
    """
    _session("declare").declare(**keywords)


def report(measure: bool = False) -> Report:
    """All that was found, checked and not checked. It waits for checks that are under way.

    With `measure=True` it also sizes every leak that can be sized, and waits for that.
    """
    session = _session("report")
    session.wait(measure=measure, sizes=measure)
    return session.report()


def _session(function: str) -> Session:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    magics = shell and shell.magics_manager.registry.get("LeakLint")
    if not magics:
        raise InputError(f"{function}() needs %load_ext leaklint; in a script, use check_split()")
    session: Session = magics.hooks.settled()
    return session
