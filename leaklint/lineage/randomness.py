"""NumPy's global random state, which is read before and after every call."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_TWISTER_BYTES = 4 * (624 + 1)  # its words, and how many of them are used up
_last: tuple[bytes | None, Any] = None, None


def global_state() -> Any:
    """`np.random.get_state()`. That takes thirty times as long as seeing that nothing has moved."""
    global _last
    generator = np.random.get_bit_generator()
    if type(generator) is not np.random.MT19937:
        return np.random.get_state()
    memory, state = ctypes.string_at(generator.ctypes.state_address, _TWISTER_BYTES), _last[1]
    # Normal numbers are made in pairs, and handing out the spare one leaves no trace in the words.
    if memory != _last[0] or state[3]:
        state = np.random.get_state()
        _last = memory, state
    return state


def has_moved(state: Any) -> bool:
    now = global_state()
    return bool(now[2:] != state[2:] or now[1][0] != state[1][0])
