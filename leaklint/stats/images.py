"""Copies among images, also when resized, recompressed, slightly cropped, flipped or turned.

Every image becomes a small grey thumbnail. Its coarsest patterns, in all eight orientations, name
the candidates. Each candidate is then aligned with it, and is a copy if it matches almost exactly
and far better than the others do, since scans of different people can look much alike.
"""

from __future__ import annotations

import os
import stat
import warnings
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter

from leaklint.stats.columns import codes_of, first_of_each
from leaklint.stats.neighbours import nearest
from leaklint.stats.reweighting import Array
from leaklint.stats.twins import joined, widest_gap

SIDE = 16
_MOST_PIXELS = 64_000_000
_MOST_BYTES = 256_000_000
_PATTERNS = 6  # along each axis
_MISMATCH = 0.2  # what may be left after aligning, in standard deviations of the image
_RATIO = 0.4  # a copy's mismatch, against that of the best image that is no copy
_MOST_SHIFT = 2.0  # in thumbnail pixels


def read_thumbnail(path: str) -> Array | None:
    """None if the file is missing, unreadable or oversized."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_BYTES:
        return None
    return _read(path, status.st_size, status.st_mtime_ns)


@lru_cache(100_000)
def _read(path: str, size: int, modified: int) -> Array | None:
    from PIL import Image  # slow to import, and most studies have no images

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > _MOST_PIXELS:
                return None
            image.draft("L", (4 * SIDE, 4 * SIDE))
            return _shrink(image)
    except Exception:  # decoders raise all kinds of error on a damaged file
        return None


def thumbnail_of(pixels: Array) -> Array:
    """For an image held as an array, with its channels first, last or absent."""
    from PIL import Image

    while pixels.ndim > 2:
        pixels = pixels.mean(int(np.argmin(pixels.shape)))
    return _shrink(Image.fromarray(np.asarray(pixels, np.float32)))


def _shrink(image: Any) -> Array:
    from PIL.Image import Resampling

    grey = np.asarray(image.convert("F").resize((SIDE, SIDE), Resampling.BILINEAR))
    return np.where(np.isfinite(grey), grey, np.float32(0))


def find_image_copies(thumbnails: Iterable[Array | None]) -> Array | None:
    """For each image, a code shared with its copies, or -1. A blank image copies nothing."""
    given = list(thumbnails)
    shown = {row: one for row, one in enumerate(given) if one is not None and np.ptp(one) > 0}
    if len(shown) < 2:
        return None
    same = codes_of(np.array([one.tobytes() for one in shown.values()], object))
    distinct = np.stack(list(shown.values()))[first_of_each(same)]
    alike = _alike(distinct) if len(distinct) > 2 else np.full(len(distinct), -1)
    codes = np.where(alike[same] >= 0, alike[same], len(distinct) + same)
    groups = np.full(len(given), -1)
    groups[list(shown)] = np.where(np.bincount(codes)[codes] > 1, codes, -1)
    return groups if groups.max() >= 0 else None


def _alike(thumbnails: Array) -> Array:
    count = len(thumbnails)
    images = _contrast(gaussian_filter(thumbnails, (0, 0.7, 0.7)))
    turned = np.concatenate(
        [np.rot90(side, turns, (1, 2)) for side in (images, images[:, ::-1]) for turns in range(4)]
    )
    patterns = dctn(turned, axes=(1, 2), norm="ortho")[:, :_PATTERNS, :_PATTERNS]
    near = nearest(patterns.reshape(len(turned), -1) / np.float32(SIDE / _PATTERNS))
    candidates = near.rows[:count]
    mismatch = np.concatenate(
        [
            _mismatch(images[start : start + 64], turned[candidates[start : start + 64]])
            for start in range(0, count, 64)
        ]
    )
    # An image that is nearly symmetric resembles itself, which says nothing either way.
    others = candidates % count
    itself = others == np.arange(count)[:, None]
    mismatch = np.where(itself, np.where(itself, 0, mismatch).max(1, keepdims=True), mismatch)
    order = mismatch.argsort(1)
    # Capping the small mismatches keeps a perfect copy from hiding a merely good one.
    ordered = np.maximum(np.take_along_axis(mismatch, order, 1), _MISMATCH / 10)
    counts, inside, outside = widest_gap(ordered)
    likely, sure = ((inside < _MISMATCH) & (inside < r * outside) for r in (_RATIO, _RATIO / 2))
    # Among many simple images a few match well by chance, so those count only beside sure copies.
    rows = np.flatnonzero(likely if 4 * sure.sum() >= likely.sum() else sure)
    return joined(np.take_along_axis(others, order, 1), rows, counts[rows])


def _contrast(images: Array) -> Array:
    centred = images - images.mean((1, 2), keepdims=True)
    return np.asarray(centred / (centred.std((1, 2), keepdims=True) + np.float32(1e-20)))


def _mismatch(images: Array, candidates: Array) -> Array:
    """What differs once a small shift, a stretch and a change of contrast are allowed for."""
    own = images[:, None]
    middle = (own + candidates) / 2
    down, across = (slope[..., 1:-1, 1:-1] for slope in np.gradient(middle, axis=(2, 3)))
    ramp = np.linspace(-1, 1, SIDE - 2, dtype=np.float32)
    inner = middle[..., 1:-1, 1:-1]
    moves = [down, across, down * ramp[:, None], across * ramp, inner, np.ones_like(inner)]
    basis = np.stack(moves, 2).reshape(*candidates.shape[:2], len(moves), -1)
    difference = (own - candidates)[..., 1:-1, 1:-1].reshape(*candidates.shape[:2], -1, 1)
    transposed = basis.swapaxes(2, 3)
    gram = basis @ transposed + np.eye(len(moves), dtype=np.float32) / 100
    amounts = np.linalg.solve(gram, basis @ difference).clip(-_MOST_SHIFT, _MOST_SHIFT)
    amounts[:, :, 4] = amounts[:, :, 4].clip(-0.3, 0.3)  # or a negative would match
    return np.asarray(np.sqrt(((difference - transposed @ amounts) ** 2).mean((2, 3))))
