"""The part of `leaklint check` that lives in the kernel, and is called between cells.

Each function answers in JSON. None adds a variable, an output or a history entry.
"""

from __future__ import annotations

import json
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython

from leaklint.errors import InputError

if TYPE_CHECKING:
    from leaklint.extension.session import Session

_failures: list[dict[str, Any] | None] = []  # one for each cell that has run
_stale: dict[Session, bool] = {}  # whether its report has changed since it was last sent


def start(script: str | None) -> str:
    shell: Any = get_ipython()
    # The command places the findings itself, since nbclient loses updates between cells.
    shell.config.LeakLint.inline = False
    shell.extension_manager.reload_extension("leaklint")
    shell.events.register("post_run_cell", _note_failure)
    if script:
        sys.argv[:] = [script]
        sys.path.insert(0, str(Path(script).parent))
        # IPython's own `exit` would end the kernel.
        shell.user_ns.update(__file__=script, exit=sys.exit, quit=sys.exit)
    return json.dumps({})


def failure() -> str:
    """Why the last cell failed."""
    return json.dumps({"failure": _failures[-1] if _failures else None})


def snapshot() -> str:
    """The report so far, if it has changed. It is all that is left if the kernel dies."""
    session = _session()
    if session is None or "desk" not in vars(session):
        return json.dumps({})
    if session not in _stale:
        _stale.clear()
        session.subscribe(lambda: _stale.update({session: True}))
    session.wait()
    changed, _stale[session] = _stale.get(session, True), False
    return _findings(session) if changed else json.dumps({})


def finish(declared: dict[str, Any], measure: bool) -> str:
    """The final report. The command's options override what the notebook declared."""
    session = _session()
    if session is None:
        return json.dumps({"problem": "it unloads leaklint, so the rest was not checked"})
    if session.declaration.updated(**declared) != session.declaration:
        session.declare(**declared)
    session.wait(measure=measure, sizes=measure)
    answer = _findings(session)
    session.close()
    return answer


def _session() -> Session | None:
    shell: Any = get_ipython()
    magics = shell.magics_manager.registry.get("LeakLint")
    return magics.hooks.session if magics else None


def _findings(session: Session) -> str:
    from leaklint.trace.twins import is_local

    # Looking into a lazy module would import it.
    plain = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    files = (vars(module).get("__file__") for module in plain)
    modules = {Path(file).name: file for file in files if isinstance(file, str) and is_local(file)}
    # A declared column that no evaluation could use must not let the check pass.
    problems = [each.entry.judgement.units.problems for each in session.desk.tracked]
    problem = problems[0][0] if problems and all(problems) else None
    if session.lost_a_cell:
        problem = "a fault in leaklint left a cell unchecked"
    report = session.report().to_dict()
    return json.dumps({"report": report, "modules": modules, "problem": problem})


def _note_failure(result: Any) -> None:
    error = result and (result.error_before_exec or result.error_in_exec)
    if error is None or (isinstance(error, SystemExit) and not error.code):
        _failures.append(None)
    else:
        _failures.append({"line": _line_of(error), "cause": _cause(error)})


def _line_of(error: BaseException) -> int | None:
    """The line of the cell that was running."""
    shell: Any = get_ipython()
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is shell.user_global_ns:
            return line
    return error.lineno if isinstance(error, SyntaxError) else None


def _cause(error: BaseException) -> str:
    """An error's text may quote the data, so only its type and a name from the code are given."""
    if isinstance(error, InputError):
        return f"InputError ({error})"
    name = error.name if isinstance(error, ImportError | NameError) else None
    kind = next(each.__name__ for each in type(error).__mro__ if not each.__name__.startswith("_"))
    return kind + (f" ({name})" if name else "")
