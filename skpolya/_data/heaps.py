"""Values that hold far more rows than their neighbours: point masses, and heaps.

Every function takes sorted distinct values or their counts, of shape (n_values,).
"""

from typing import NamedTuple

import numpy as np

from skpolya._data.grids import FEW_VALUES, kish
from skpolya._types import Array

_TALL = 5  # Fewer rows on one value may be chance.


class Peaks(NamedTuple):
    """The positions of the peaks, their counts in excess of their neighbours', and their kind."""

    places: Array
    excess: Array
    is_atom: Array


def _among_few(values: Array, counts: Array) -> Peaks:
    """With few values, ties are point masses unless the values look like steps of a grid."""
    gaps = np.diff(values)
    has_steps = (np.abs(np.diff(np.log(gaps))) < 0.01).any()
    lopsided = len(values) == 2 or (counts.max() > 0.8 * counts.sum() and not has_steps)
    places = np.flatnonzero((counts >= _TALL) & lopsided)
    return Peaks(places, counts[places] - 1, np.ones(len(places), bool))


def _are_atoms(counts: Array, places: Array, excess: Array) -> Array:
    """Tell point masses from heaps, which come in numbers and do not sit at the ends."""
    beside = places + np.array([[-1], [1]])
    inside = (beside >= 0) & (beside < len(counts))
    towering = counts[places] > 4 * (counts.take(beside, mode="clip") * inside).max(axis=0)
    n_like = len(excess) - np.sort(excess).searchsorted(excess / 5)
    others = np.delete(counts, places[n_like <= 4])
    significant = excess > np.maximum(8 * kish(others), 1e-3 * counts.sum())
    at_end = (places == 0) | (places == len(counts) - 1)
    return towering & significant & (at_end | (n_like <= 4))


def find_peaks(values: Array, counts: Array) -> Peaks:
    """Find the point masses and the heaps."""
    if len(values) < FEW_VALUES:
        return _among_few(values, counts)
    tall = np.flatnonzero(counts >= _TALL)
    neighbours = np.pad(counts, 3, "reflect")[np.add.outer(tall, [0, 1, 2, 4, 5, 6])]
    level = np.sort(neighbours)[:, 2:4].mean(axis=1)
    unit = np.quantile(counts[:: len(counts) // 4096 + 1], 0.1)
    stands_out = counts[tall] > 2 * level + 3 * np.sqrt(unit * level)
    places, excess = tall[stands_out], (counts[tall] - level)[stands_out]
    is_atom = _are_atoms(counts, places, excess) if len(places) else np.zeros(0, bool)
    # Heaping shows itself at many values, and adds to the noise, as a few chance ties do not.
    heaps = excess[~is_atom]
    kept = is_atom | (len(heaps) >= 4 and (heaps**2).sum() > 0.01 * counts.sum())
    return Peaks(places[kept], excess[kept], is_atom[kept])


def spread_heaps(values: Array, peaks: Array, excess: Array, unit: float) -> tuple[Array, Array]:
    """Spread each heap as a triangle that reaches to the nearest heaps of like size."""
    at = values[peaks]
    reach = np.empty((2, len(at)))
    classes = np.floor(2 * np.log2(excess))
    for size in np.unique(classes):
        own, like = classes == size, np.concatenate([[-np.inf], at[classes >= size - 3], [np.inf]])
        place = like.searchsorted(at[own])
        reach[:, own] = at[own] - like[place - 1], like[place + 1] - at[own]
    reach = np.minimum(reach, 2 * reach[::-1])
    n_points = np.ceil(excess / unit).astype(np.intp)
    heap = np.repeat(np.arange(len(at)), n_points)
    rank = (np.arange(len(heap)) - (n_points.cumsum() - n_points)[heap] + 0.5) / n_points[heap]
    left, right = np.minimum(reach, np.ptp(values) / 8)[:, heap]
    split = left / (left + right)
    offsets = np.where(
        rank < split,
        left * (np.sqrt(rank / split) - 1),
        right * (1 - np.sqrt((1 - rank) / (1 - split))),
    )
    return at[heap] + offsets, (excess / n_points)[heap]
