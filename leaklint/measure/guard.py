"""Keep a worker from leaving a trace, whatever the user's own functions try.

It sees what goes through Python. Compiled code that writes by itself is not stopped, which is why
only known numerical libraries run unasked.
"""

import os
import sys
from typing import Any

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

refused: list[str] = []


def forbid_side_effects() -> None:
    """From here on this process can read files, but not write, connect or start a program."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        writes = event == "open" and args[2] & _WRITING and args[0] != os.devnull
        if writes or event in _EVENTS:
            refused.append(event)
            raise PermissionError(f"leaklint repeats no side effect ({event})")

    sys.addaudithook(audit)
