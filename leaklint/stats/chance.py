"""Randomness that is private to leaklint and the same every time."""

from __future__ import annotations

import numpy as np

from leaklint.stats.reweighting import Array

# Not a small number: data made with the same seed would be correlated with these draws.
_SEED = 0x1EA4_11A7


def generator() -> np.random.Generator:
    return np.random.default_rng(_SEED)


def sample(rows: int, size: int) -> Array:
    """Up to `size` row numbers, in order."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(generator().choice(rows, size, replace=False))
