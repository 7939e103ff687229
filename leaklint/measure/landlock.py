"""Have Linux itself refuse writes, programs and TCP connections, whatever code asks for them.

The numbers are those of `linux/landlock.h`. It needs no privileges, and cannot be undone.
"""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_READ = 1 << 2 | 1 << 3
_WRITE, _REMOVE, _MAKE = 1 << 1, 1 << 5, 1 << 8
_TCP = 0b11


def confine() -> bool:
    """Bind this thread and those that it starts. Returns whether the system could."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    version = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)
    if version < 1:
        return False
    files = ((1 << 12 + min(version, 3)) - 1) & ~_READ  # versions 2 and 3 each added a right
    handled = struct.pack("=QQ", files, _TCP if version >= 4 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    devices = os.open("/dev", os.O_PATH)  # for the null device, GPUs and semaphores
    allowed = struct.pack("=Qi", _WRITE | _REMOVE | _MAKE, devices)
    failed = (
        libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, allowed, 0)
        or libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        or libc.syscall(_RESTRICT_SELF, ruleset, 0)
    )
    os.close(devices)
    return not failed
