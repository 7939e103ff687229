"""Rows that lie together and apart from the rest: near copies, and the visits of one patient.

Both show as a gap in a row's distances to its neighbours. Where rows are scattered at random in D
dimensions, the step from the mth neighbour to the next, m·log(next/mth), is exponential with mean
1/D. So each row's own further neighbours say how wide a gap chance would leave.
"""

from __future__ import annotations

import numpy as np

from leaklint.stats.chance import generator, sample
from leaklint.stats.equal_rows import beyond_chance
from leaklint.stats.neighbours import Neighbours, linked
from leaklint.stats.reweighting import Array

_RESOLUTION = 1e-3  # float32 arithmetic cannot tell smaller distances apart
_JITTERS = (0.25, 0.18, 0.12, 0.06, 0.03, 0.01, 0.003)  # in standard deviations, for each column
_TWIN_RATIO = 0.55  # a twin's distance, against that of the first row past the gap
_WIDE_STEP = 4  # times the row's usual step
_CLUSTERED_SHARE = 0.2  # tables of independent rows reach about half of this
_FEWEST_CLUSTERS = 10
_FEWEST_ISLANDS = 20


def widest_gap(distances: Array) -> tuple[Array, Array, Array]:
    """For each row: the neighbours before its widest gap, and the distances on either side."""
    distances = np.maximum(distances, _RESOLUTION)
    last = (distances[:, 1:] / distances[:, :-1])[:, : distances.shape[1] * 3 // 4].argmax(1)
    rows = np.arange(len(distances))
    return last + 1, distances[rows, last], distances[rows, last + 1]


def joined(neighbours: Array, rows: Array, counts: Array) -> Array:
    """Groups that join each of these rows to its first few neighbours."""
    lines, ranks = np.nonzero(np.arange(neighbours.shape[1]) < counts[:, None])
    return linked(len(neighbours), rows[lines], neighbours[rows[lines], ranks])


def find_twins(matrix: Array, near: Neighbours) -> Array | None:
    """For each row, a code shared with its near copies, or -1. None if chance explains them."""
    counts, inside, outside = widest_gap(near.distances)
    apart = inside < _TWIN_RATIO * outside
    for jitter in _JITTERS:
        rows = np.flatnonzero(apart & (inside <= jitter))
        # Copies are a population of their own. Rows that are merely similar grow more numerous
        # with distance.
        if len(rows) <= 3 * (apart & (inside > jitter) & (inside <= 2 * jitter)).sum():
            continue
        some = rows[sample(len(rows), 200)]
        chances = np.maximum(
            _chance_of_gap(near.distances[some], counts[some]),
            _chance_of_closeness(matrix, some, near.rows[some, 0]),
        )
        # The surest twins may settle it, when many of them sit where the rows are dense.
        if any(
            beyond_chance(
                int(share * len(rows) / 2), len(matrix) * np.quantile(chances, share) + 0.1
            )
            for share in (0.25, 0.5, 0.9)
        ):
            # A pair far looser than the others is more likely a coincidence than one of them.
            typical = inside[rows] <= 3 * np.median(inside[rows])
            rows = rows[typical | (inside[rows] < _TWIN_RATIO / 3 * outside[rows])]
            return joined(near.rows, rows, counts[rows])
    return None


def _steps(distances: Array) -> Array:
    ranks = np.arange(1, distances.shape[1], dtype=np.float32)
    return np.asarray(np.diff(np.log(np.maximum(distances, _RESOLUTION))) * ranks)


def _chance_of_gap(distances: Array, counts: Array) -> Array:
    """Allows for columns that are correlated, and so span few dimensions."""
    steps = _steps(distances)
    beyond = np.arange(steps.shape[1]) >= counts[:, None]
    usual = (steps * beyond).sum(1) / beyond.sum(1)
    gaps = steps[np.arange(len(steps)), counts - 1] / counts
    # The usual step is itself an estimate, which makes the tail Pareto rather than exponential.
    return np.asarray((1 + gaps / (usual * beyond.sum(1) + 1e-9)) ** -beyond.sum(1))


def _chance_of_closeness(matrix: Array, rows: Array, twins: Array) -> Array:
    """Allows for values that are common or missing, and so bring rows close with no copying."""
    columns = sample(matrix.shape[1], 64)
    others = matrix[np.ix_(sample(len(matrix), 1000), columns)]
    own, twin = matrix[np.ix_(rows, columns)], matrix[np.ix_(twins, columns)]
    chances = np.full(len(rows), float(len(matrix)))
    reach = np.sqrt(((own - twin) ** 2).mean(1))
    for column, value in zip(np.sort(others, 0).T, own.T, strict=True):
        within = column.searchsorted(value + reach, "right") - column.searchsorted(value - reach)
        chances *= (within + 1) / (len(column) + 1)
    return chances


def find_clusters(near: Neighbours) -> tuple[Array, float] | None:
    """Codes for many tight clusters, and the share of rows that are plainly in one."""
    count, ranks = near.rows.shape
    everyone = np.arange(count)

    # Clusters with more rows than there are neighbours have no link to one another.
    spaced = near.rows[:, [0, 1, 2, ranks // 2, -2, -1]]
    islands = linked(count, everyone.repeat(6), spaced.ravel())
    if islands.max() >= _FEWEST_ISLANDS - 1 and np.bincount(islands).max() < count / 5:
        return islands, 1.0

    plain, counts, clusters = _closed_circles(near)
    share = len(plain) / count
    if clusters < _FEWEST_CLUSTERS or share < _CLUSTERED_SHARE / 2:
        return None
    # Among scattered rows, the wider the circle the more often a neighbour returns the favour.
    # Among clusters that happens most within a cluster's size, even where they touch.
    returned = _returned_ranks(near, sample(count, 3000))
    mutual = np.array([(returned[:, :size] < size).mean() for size in range(1, ranks + 1)])
    excess = mutual - np.minimum.accumulate(mutual[::-1])[::-1]
    is_plain = share * (1 - 1.5 / clusters**0.5) >= _CLUSTERED_SHARE
    if not is_plain and excess.max() < 0.06 + 1.2 / min(count, 1000) ** 0.5:
        return None
    size = int(excess.argmax()) + 1 if excess.any() else int(np.median(counts))
    return _gathered(near, plain, counts, size), share


def _closed_circles(near: Neighbours) -> tuple[Array, Array, int]:
    """Rows that are each other's nearest, then a gap: their neighbour counts, and how many sets."""
    count, ranks = near.rows.shape
    names = np.asarray(generator().integers(0, 2**32, count), np.uint32)
    circles = names[near.rows[:, :-1]].cumsum(1, dtype=np.uint32) + names[:, None]
    closed = circles[near.rows[:, 0]] == circles
    rows = np.flatnonzero(closed.any(1))
    closed = closed[rows] & (circles[near.rows[rows, :-1], np.arange(ranks - 1)] == circles[rows])
    steps = _steps(near.distances[rows])
    usual = np.sort(steps)[:, [(ranks - 1) // 2]] / np.log(2)
    widths = closed * steps / (usual + 1e-6)
    plain = widths.max(1, initial=0) > _WIDE_STEP
    rows, last = rows[plain], widths[plain].argmax(1)
    return rows, last + 1, len(np.unique(circles[rows, last]))


def _returned_ranks(near: Neighbours, rows: Array) -> Array:
    """The rank that each neighbour gives the row in turn; past the last rank if it gives none."""
    found = near.rows[near.rows[rows]] == rows[:, None, None]
    return np.asarray(np.where(found.any(2), found.argmax(2), near.rows.shape[1]))


def _gathered(near: Neighbours, plain: Array, counts: Array, size: int) -> Array:
    """Grow the plain clusters by mutual neighbours, as far as that does not run them together."""
    count = len(near.rows)
    everyone = np.arange(count)
    parts = np.array_split(everyone, count // 10_000 + 1)
    returned = np.concatenate([_returned_ranks(near, part)[:, :size] for part in parts])
    radius = np.quantile(near.distances[plain, counts - 1], 0.9)
    for reach in range(size, -1, -1):
        links = np.zeros(near.rows.shape, bool)
        links[:, :reach] = returned[:, :reach] < reach
        links[:, 0] |= near.distances[:, 0] <= radius
        links[plain] = np.arange(near.rows.shape[1]) < counts[:, None]
        groups = linked(count, np.nonzero(links)[0], near.rows[links])
        sizes = np.bincount(groups[groups >= 0])
        if (sizes**2).sum() <= 2 * (size + 1) * sizes.sum():
            break
    return groups
