"""Keep a worker from leaving a trace, whatever the user's own functions try."""

import os
import sys
from typing import Any

_REFUSED = frozenset(
    [
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.mkdir",
        "os.link",
        "os.symlink",
        "os.truncate",
        "os.chmod",
        "os.chown",
        "os.utime",
        "os.system",
        "os.exec",
        "os.fork",
        "os.posix_spawn",
        "os.spawn",
        "subprocess.Popen",
        "socket.connect",
        "socket.sendto",
        "socket.getaddrinfo",
        "sqlite3.connect",
    ]
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC


def forbid_side_effects() -> None:
    """From here on this process can read files, but not write, connect or start a program."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        writes = event == "open" and args[2] & _WRITING and args[0] != os.devnull
        if writes or event in _REFUSED:
            raise PermissionError(f"leaklint repeats no side effect ({event})")

    sys.addaudithook(audit)
