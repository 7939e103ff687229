"""Equal rows, and whether chance explains them.

Two estimates say how many rows would have an equal by chance, and the larger one counts:

- A tree-shaped model of the columns gives each row's probability. It misses a column that follows
  from several others, such as a body-mass index.
- Chance also makes near misses, which differ in one column only. Copying makes none. A column that
  follows from others would differ as well, so near misses are also counted without such columns.

Rows are taken from the rarest up, since copies of rare rows show even where common rows repeat.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from leaklint.stats.bootstrap import unit_keys
from leaklint.stats.chance import sample
from leaklint.stats.columns import (
    BLOCK,
    Column,
    codes_of,
    first_of_each,
    is_prose,
    keys,
    mix,
    rough_hashes,
    values,
)
from leaklint.stats.reweighting import Array

_SAMPLE = 2000
_MANY_ROWS = 50_000
_MOST_AT_ONCE = 16  # columns
_MODELLED_COLUMNS = 96  # leaving columns out can only overstate chance
_STRATA = (np.inf, 0.3, 0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-15)  # equals expected for a row
_TOLERANCE = 4  # how far an estimate of chance may be out
_FEWEST_IMPLIED = 7  # equal pairs to be expected, for their absence to be no accident
_MOST_REPEATS = 10  # a table that repeats its rows more often is a list of categories


def beyond_chance(observed: int, expected: float) -> bool:
    """Whether a count is far above an expectation that is itself rough."""
    return observed > 0 and bool(pdtrc(observed - 1, _TOLERANCE * expected) < 1e-3)


def find_copies(columns: Sequence[Column], owners: Array | None = None) -> Array | None:
    """For each row, a code shared with its copies, or -1. None if chance explains all equals.

    With `owners`, such as patients, equal rows count only where they have different ones. A row
    whose owner is -1 has one of its own.
    """
    if not columns:
        return None
    rows = len(columns[0])
    if not (matched := _equal_or_nearly(columns, rows)).any():
        return None
    sought = matched.copy()
    sought[sample(rows, _SAMPLE)] = True
    pool = np.flatnonzero(sought)

    hashes, filled, coded = np.zeros(len(pool), np.uint64), np.zeros(len(pool), int), []
    for column in columns:
        numbers = values(column, pool)
        filled += abs(numbers) > 0
        codes = codes_of(keys(numbers))
        hashes = mix(hashes + codes.astype(np.uint64))
        coded.append(codes.astype(np.min_scalar_type(codes.max())))
    groups = codes_of(hashes)
    firsts = first_of_each(groups)
    sizes = np.bincount(groups)
    if owners is not None:
        pairs = codes_of(mix(hashes + unit_keys(pool, owners).astype(np.uint64)))
        sizes = np.bincount(groups[first_of_each(pairs)])
    # A row of gaps and zeros says nothing, even if it has a label.
    blank = filled <= (len(columns) > 3)
    repeated = (sizes > 1) & ~blank[firsts]
    common = repeated & (sizes > _MOST_REPEATS)
    if common.sum() < 5 and sizes[common].sum() > sizes[repeated].sum() / 4:
        repeated &= ~common  # the odd row that stands in for many is a default, such as a fill
    distinct = rows - len(pool) + len(firsts)
    if distinct < 2 or not repeated.any() or rows - blank.sum() > _MOST_REPEATS * distinct:
        return None

    coded = _join_dummies([codes[firsts] for codes in coded if codes.any()])
    # A short table cannot show how rare its values are, except that fine ones never coincide.
    fine = sum(int(codes.max()) + 1 == len(codes) >= 8 for codes in coded)
    is_unrepeatable = fine >= max(3, len(coded) / 2) or any(map(is_prose, columns))
    expected = np.zeros(len(firsts)) if is_unrepeatable else rows * _probabilities(coded)
    # Each pair is seen from both of its rows.
    modelled = np.minimum(expected / 2, 1) * distinct / len(firsts)
    strata = len(_STRATA) - np.searchsorted(_STRATA[::-1], expected) - 1
    implied = _near_misses(coded, strata)
    free = coded if is_unrepeatable else _free_columns(coded, int(repeated.sum()))
    if len(free) < len(coded):
        # Enough columns tell any rows apart. That shows dependence only where chance says that they
        # cannot, and each column that was left out gave luck another try.
        reduced = _near_misses(free, strata)
        if reduced[0] > _FEWEST_IMPLIED * max(1, (len(coded) - len(free)) / 8):
            implied = np.maximum(implied, reduced)
    # Some rows are always taken for rarer than they are, so a mere handful proves nothing, unless
    # they are rare past all doubt.
    misplaced = implied[0] / 100 + (np.array(_STRATA) > _STRATA[-1]) * (0.3 + distinct / 5000)
    chance = np.maximum(_accumulate(strata, modelled), implied) + misplaced
    for stratum, observed in enumerate(_accumulate(strata, repeated)):
        if beyond_chance(int(observed), chance[stratum]):
            drawn = ~matched[pool[firsts]]  # each of these stands for many that were not drawn
            weights = 1 + drawn * (rows - len(pool)) / max(drawn.sum(), 1)
            counted = repeated & (strata >= _widened(stratum, strata, repeated, weights))
            copied = np.full(rows, -1)
            copied[pool] = np.where(counted[groups], groups, -1)
            return copied
    return None


def _widened(stratum: int, strata: Array, repeated: Array, weights: Array) -> int:
    """Common rows are copied as often as rare ones. They count while that explains most repeats."""
    rows, repeats = np.bincount(strata, weights), np.bincount(strata, repeated)
    rate = repeats[stratum:].sum() / rows[stratum:].sum()
    explained = (repeats == 0) | (pdtrc(repeats - 1, 2 * rate * rows) > 0.1)  # allowing for luck
    while stratum and explained[stratum - 1]:
        stratum -= 1
    return stratum


def _equal_or_nearly(columns: Sequence[Column], rows: int) -> Array:
    """The rows with an equal or a near miss, and a few more."""
    # Numbers are cheap to compare, and floats tell most rows apart at once.
    ranked = sorted(columns, key=lambda column: "fiub".find(column.dtype.kind) % 5)
    # A near miss in a column where values never coincide implies no equal pair, so none is sought.
    fine = ranked[:4]
    if rows > _MANY_ROWS and len(fine) == 4 and all(_agreement(each) < 2e-6 for each in fine):
        matched = _with_an_equal(fine, rows)
        if np.count_nonzero(matched) < rows / 20:  # or they describe something that rows share
            return matched
    # A near miss agrees with its row on one half of the columns or on the other.
    matched = _with_an_equal(ranked[::2], rows)
    return matched | _with_an_equal(ranked[1::2], rows) if matched.any() else matched


def _agreement(column: Column) -> float:
    """Roughly how likely two rows are to agree in it."""
    return _collision(codes_of(keys(values(column, sample(len(column), _SAMPLE)))))


def _enough(columns: Sequence[Column], rows: int) -> int:
    """How many of the first columns would tell most rows apart, if they were independent."""
    equals = float(rows if rows > _MANY_ROWS else 0)
    for count, column in enumerate(columns[:_MOST_AT_ONCE]):
        if count >= 2 and equals < 0.002:
            return count
        equals = equals and equals * _agreement(column)
    return _MOST_AT_ONCE


def _with_an_equal(columns: Sequence[Column], rows: int) -> Array:
    """The rows with an equal on these columns, and a few more. Each round reads fewer rows."""
    alive, hashes, done = None, np.zeros(rows, np.uint32), 0
    while done < len(columns) and len(hashes):
        count = min(done + 2, _MOST_AT_ONCE) if done else _enough(columns, rows)
        batch = columns[done : done + count]
        hashes = rough_hashes([values(column, alive) for column in batch], hashes)
        ordered = np.sort(hashes)
        kept = np.flatnonzero(_probably_in(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
        is_settled = len(kept) > 0.9 * len(hashes)
        alive, hashes, done = (
            kept if alive is None else alive[kept],
            hashes[kept],
            done + len(batch),
        )
        if len(alive) < rows / 4 and is_settled:
            break  # these are the copies, and no further column will part them
    matched = np.full(rows, alive is None)
    if alive is not None:
        matched[alive] = True
    return matched


def _probably_in(hashes: Array, members: Array) -> Array:
    """Never wrong about a member. A look-up by leading bits is far quicker than a hash table."""
    bits = min(len(members).bit_length() + 7, len(hashes).bit_length() + 3, 32)
    table = np.zeros(1 << bits, bool)
    table[members >> np.uint32(32 - bits)] = True
    blocks = np.array_split(hashes, len(hashes) // BLOCK + 1)
    return np.concatenate([table.take(block >> np.uint32(32 - bits)) for block in blocks])


def _join_dummies(coded: list[Array]) -> list[Array]:
    """Turn each run of one-hot columns back into the one column that it spells."""
    joined: list[Array] = []
    run = None
    for codes in coded:
        if codes.max() > 1:
            joined.append(codes)
            run = None
            continue
        hot = codes != (codes.mean() > 0.5)
        if run is None or run[hot].any():
            joined.append(run := np.zeros(len(codes), np.int32))
        run[hot] = run.max() + 1
    return joined


def _collision(codes: Array) -> float:
    """The probability that two rows agree."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / max(1, len(codes) * (len(codes) - 1)))


def _probabilities(coded: list[Array]) -> Array:
    """Each distinct row's probability, with every column given the one that predicts it best."""
    coded = sorted(coded, key=_collision)[:_MODELLED_COLUMNS]
    some = sample(len(coded[0]), _SAMPLE)
    table = np.column_stack([codes[some] for codes in coded])
    agreement = np.zeros((len(coded), len(coded)))  # on the second column, given the first
    for given, line in enumerate(agreement):
        ordered = table[np.argsort(table[:, given], kind="stable")]
        pairs = np.flatnonzero(ordered[1:, given] == ordered[:-1, given])
        line[:] = (ordered[pairs] == ordered[pairs + 1]).sum(0) / (len(pairs) + 1)

    def others(codes: Array) -> Array:
        return np.asarray(np.bincount(codes)[codes] - 1)

    probabilities = np.ones(len(coded[0]))
    for index, codes in enumerate(coded):
        share = (others(codes) + 1) / len(codes)
        if index:
            parent = coded[int(agreement[:index, index].argmax())].astype(np.int64)
            both = others(codes_of(parent * (int(codes.max()) + 1) + codes))
            share = np.maximum(share, (both + share) / (others(parent) + 1))
        probabilities *= share
    return probabilities


def _term(coded: list[Array], index: int) -> Array:
    """A column's share of its row's hash. The shares add up, so one can be taken out again."""
    return mix(coded[index].astype(np.uint64) + np.uint64(index << 32))


def _free_columns(coded: list[Array], repeats: int) -> list[Array]:
    """The columns that do not follow from the others, as a total does from its items.

    The finest go first, since what is computed from several columns has more levels than each.
    A few rows may disagree, as where a total was mistyped.
    """
    coded = sorted(coded, key=_collision)
    whole = sum(_term(coded, index) for index in range(len(coded)))
    free = []
    for index, codes in enumerate(coded):
        rest = whole - _term(coded, index)
        if len(rest) - len(pd.unique(rest)) <= repeats / 20:
            whole = rest
        else:
            free.append(codes)
    return free or coded


def _near_misses(coded: list[Array], strata: Array) -> Array:
    """The equal pairs that the near misses imply, in each stratum and the rarer ones."""
    whole = sum(_term(coded, index) for index in range(len(coded)))
    implied = np.zeros(len(_STRATA))
    for index, codes in enumerate(coded):
        rest = codes_of(whole - _term(coded, index))
        agree = min(_collision(codes), 2 / 3)  # a nearly constant column would be a noisy witness
        misses = np.bincount(rest)[rest] - 1
        implied = np.maximum(implied, _accumulate(strata, misses) / 2 * agree / (1 - agree))
    return implied


def _accumulate(strata: Array, amounts: Array) -> Array:
    return np.bincount(strata, amounts, len(_STRATA))[::-1].cumsum()[::-1]
