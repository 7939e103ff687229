"""Keep a worker from leaving a trace, whatever the user's own functions try.

An audit hook sees what goes through Python. Compiled code that writes by itself is stopped by the
system. Where the system cannot do that, code that names such a writer is not run.
"""

import os
import sys
from types import CodeType
from typing import Any

from leaklint.measure import landlock
from leaklint.trace.compiling import codes_in

REASON = "your own code on the way writes, connects or starts a program, and that is never repeated"
_FILES = "remove rename rmdir mkdir link symlink truncate chmod chown utime"
_PROGRAMS = "system exec fork forkpty posix_spawn spawn startfile kill killpg"
_NETWORK = "connect bind sendto sendmsg getaddrinfo gethostbyname"
_EVENTS = frozenset(
    [f"os.{name}" for name in f"{_FILES} {_PROGRAMS}".split()]
    + [f"socket.{name}" for name in _NETWORK.split()]
    + ["subprocess.Popen", "sqlite3.connect"]
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_COMPILED_WRITERS = frozenset(
    "save save_model save_binary dump_model to_parquet to_feather to_orc to_hdf write_table "
    "write_feather write_csv write_parquet write_ipc write_json write_ndjson write_avro "
    "sink_csv sink_parquet sink_ipc sink_ndjson".split()
)

refused: list[str] = []


def forbid_side_effects() -> None:
    """From here on this process can read files, but not write, connect or start a program."""
    is_confined = landlock.confine()

    def audit(event: str, args: tuple[Any, ...]) -> None:
        writes = event == "open" and args[2] & _WRITING and args[0] != os.devnull
        if not is_confined and event in ("exec", "function.__new__"):
            writes = _names_a_writer(args[0], event)
        if writes or event in _EVENTS:
            refused.append(event)
            raise PermissionError(f"leaklint repeats no side effect ({event})")

    sys.addaudithook(audit)


def _names_a_writer(code: CodeType, event: str) -> bool:
    """The user's functions are built anew here, and their loops run from text. Modules are not."""
    is_users = event != "exec" or code.co_filename == "<string>"
    return is_users and any(_COMPILED_WRITERS.intersection(c.co_names) for c in codes_in(code))
