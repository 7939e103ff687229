"""Every row's nearest neighbours, in time that grows almost linearly.

Space-partitioning trees are as slow as brute force at 30 columns. So the rows are halved again and
again along random directions, and compared in full within each leaf. A close pair is rarely parted,
and almost never by every tree. A small table is one leaf, and its answer is exact.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leaklint.records import record
from leaklint.stats.chance import generator
from leaklint.stats.reweighting import Array

_NEIGHBOURS = 24
_TREES = 5
_ONE_LEAF = 3000
_SMALLEST_LEAF = 128
_PAIRS_IN_A_TREE = 2_000_000
_PAIRS_AT_ONCE = 250_000  # these stay in the processor's cache
_MOST_COLUMNS = 128


@record
class Neighbours:
    """Rows × ranks, nearest first. A distance is the root mean square over the columns."""

    rows: Array
    distances: Array


def nearest(points: Array) -> Neighbours:
    """For float32 points whose columns are centred and of about unit variance."""
    rng = generator()
    count, width = points.shape
    if width > _MOST_COLUMNS:
        projection = rng.standard_normal((width, _MOST_COLUMNS), np.float32)
        points, width = points @ projection / np.float32(width**0.5), _MOST_COLUMNS
    leaf = count if count <= _ONE_LEAF else max(_SMALLEST_LEAF, _PAIRS_IN_A_TREE // count)
    depth = math.ceil(math.log2(count / leaf))
    ranks = min(_NEIGHBOURS, count - 1)
    # A distance in the high bits and a row in the low ones, so that one minimum keeps both.
    best = np.full((count + 1, ranks), np.iinfo(np.int64).max)
    for _ in range(_TREES if depth else 1):
        leaves = _leaves(points, depth, rng)
        step = max(1, _PAIRS_AT_ONCE // leaves.shape[1] ** 2)
        for start in range(0, len(leaves), step):
            rows = leaves[start : start + step]
            best[rows] = np.minimum(best[rows], _within(points, rows, ranks))
    halves = best[:count].view(np.int32).reshape(count, ranks, 2)
    rows, squares = np.moveaxis(halves if np.little_endian else halves[..., ::-1], 2, 0)
    return Neighbours(rows.copy(), np.sqrt(squares.view(np.float32) / np.float32(width)))


def _leaves(points: Array, depth: int, rng: np.random.Generator) -> Array:
    """Row numbers, a leaf to a line. The number after the last row pads leaves to one size."""
    count, width = points.shape
    size = -(-count // 2**depth)
    order = np.minimum(np.arange(size * 2**depth), count)[None]
    if not depth:
        return order
    # Directions at right angles cut each leaf where it is still wide.
    directions = np.hstack(
        [np.linalg.qr(rng.normal(size=(width, width)))[0] for _ in range(-(-depth // width))]
    )
    heights = directions.T[:depth].astype(np.float32) @ points.T
    for height in heights:
        # Padding goes where a row picked at random goes, so that no leaf is short of real rows.
        lifted = height.take(order, mode="clip")
        padding = order == count
        lifted[padding] = rng.choice(height, padding.sum())
        half = order.shape[1] // 2
        order = np.take_along_axis(order, lifted.argpartition(half), 1).reshape(-1, half)
    return order


def _within(points: Array, rows: Array, ranks: int) -> Array:
    """Each row's nearest within its leaf, packed as in `nearest`."""
    size = rows.shape[1]
    block = points.take(rows, axis=0, mode="clip")
    block = block - block[:, :1]  # small coordinates keep small distances accurate
    norms = np.einsum("lrc,lrc->lr", block, block)[..., None]
    norms[rows == len(points)] = 1e30
    ones = np.ones_like(norms)
    left, right = np.dstack([block, norms, ones]), np.dstack([-2 * block, ones, norms])
    squares = left @ right.transpose(0, 2, 1)
    squares[:, np.arange(size), np.arange(size)] = 1e35
    # Positive floats sort as their bits do, so the last few bits can carry the position.
    position = (1 << size.bit_length()) - 1
    packed = squares.view(np.int32)
    packed &= 0x7FFFFFFF & ~position
    packed |= np.arange(size, dtype=np.int32)
    packed.partition(ranks - 1)
    top = np.sort(packed[..., :ranks])
    found = rows.take((top & position) + size * np.arange(len(rows))[:, None, None])
    return np.asarray((top & ~position).astype(np.int64) << 32 | found)


def linked(count: int, first: Array, second: Array) -> Array:
    """For each row, a code shared with all that these pairs connect it to, or -1."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    _, codes = connected_components(graph, directed=False)
    return np.where(np.bincount(codes)[codes] > 1, codes, -1)
