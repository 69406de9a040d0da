"""The law of one column of a Student mixture, given the rest of each of some rows."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax, stdtr, stdtrit

from skpolya._arrays import log_sum
from skpolya._multivariate.maps import Folded, NormalScores, NumericMap, Standardised, stretch
from skpolya._multivariate.student import Section, StudentMixture, log_student
from skpolya._parallel import blocks_of
from skpolya._types import Array

FARTHEST_IMAGE = 3  # In lengths of a folded column's interval. Next to no mass lies further out.
_FEW_CELLS = 512  # No more than these are kept as they are.
_NO_MASS = 1e-7  # A cell with less of a row's mass is left out of its quantiles, mean and draws.
_NO_DENSITY = 1e-12  # And one with less than this is left out of its density too.
_SCALES_AN_OCTAVE = 3  # Cells are merged if their scales round alike,
_PLACES_A_SCALE = 2.0  # and their locations too. The cdf then moves by about 10⁻⁴.
_MEAN_SCORES = np.linspace(-4.8, 4.8, 49)  # They leave out about a millionth of the mass.
_OCTAVES = np.arange(-1, 24)  # Of a cell's scale: the distances at which its law is traced.
_BLOCK = 2**19  # Pairs of a row and a cell that are held at once.


class _Components(NamedTuple):
    """Student laws, listed row by row; ``sizes`` (n,) says how many each row has."""

    sizes: Array
    weights: Array
    locations: Array
    scales: Array


def _condense(section: Section, weights: Array) -> _Components:
    """Keep the cells that have weight, and merge those that nearly coincide along this column."""
    n_rows, n_cells = weights.shape
    kept = np.flatnonzero(weights > (_NO_MASS if n_cells > _FEW_CELLS else _NO_MASS / 100))
    rows, masses = kept // n_cells, weights.take(kept)
    locations, scales = section.locations.take(kept), section.scales.take(kept)
    if n_cells > _FEW_CELLS:
        octaves = np.round(np.log2(scales) * _SCALES_AN_OCTAVE)
        places = locations * _PLACES_A_SCALE / np.exp2(octaves / _SCALES_AN_OCTAVE)
        places = places.clip(-1e15, 1e15).round().astype(np.int64) % (2**31 - 1)
        order = (keys := rows << 43 | (octaves.astype(np.int64) % 4096) << 31 | places).argsort()
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        parts, locations, scales = masses[order], locations[order], scales[order]
        rows, firsts = rows[order[starts]], locations[starts]
        masses = np.add.reduceat(parts, starts)
        offsets = locations - firsts.repeat(np.diff(starts, append=len(order)))
        shifts = np.add.reduceat(parts * offsets, starts) / masses
        between = np.add.reduceat(parts * offsets**2, starts) / masses - shifts**2
        within = np.add.reduceat(parts * scales**2, starts) / masses
        locations = firsts + shifts
        scales = np.sqrt(within + between * (1 - 2 / section.freedom[rows]))
    masses /= np.bincount(rows, masses)[rows]
    return _Components(np.bincount(rows, minlength=n_rows), masses, locations, scales)


class StudentSlice:
    """For each of n rows, a mixture of Student laws in one mapped column.

    The density is the joint one's, exactly. Everything else is read from a condensed mixture, so
    that its time and memory do not grow with the forest.

    Attributes
    ----------
    log_mass : (n,) the log density of what the rows were conditioned on.
    """

    def __init__(
        self,
        mixture: StudentMixture,
        z: Array,
        classes: Array,
        log_jacobian: Array,
        column: int,
        own: NumericMap,
    ) -> None:
        self._mixture, self._z, self._classes = mixture, z, classes
        self._column, self._map = column, own
        self._rows_a_block = max(1, _BLOCK // len(mixture.weights))
        self._freedom = mixture.freedom + (~np.isnan(z)).sum(axis=1)
        totals, parts = [], []
        for (rows,) in blocks_of(len(z), self._rows_a_block):
            section, total, weights = self._section(rows)
            totals.append(total)
            parts.append(_condense(section, weights))
        self.log_mass = np.concatenate(totals) + log_jacobian
        self._parts = _Components(*map(np.concatenate, zip(*parts, strict=True)))
        self._starts = self._parts.sizes.cumsum() - self._parts.sizes

    def _section(self, rows: Array | slice) -> tuple[Section, Array, Array]:
        """Return the cells' laws at some rows, the log of the rows' mass, and the cells' shares."""
        section = self._mixture.section(self._z[rows], self._classes[rows], self._column)
        peak = section.logs.max(axis=1, keepdims=True)
        weights = np.exp(section.logs - peak)
        total = weights.sum(axis=1, keepdims=True)
        return section, (peak + np.log(total))[:, 0], weights / total

    def _reduce(
        self, function: Callable[[Array, Array], Array], rows: Array, ufunc: np.ufunc = np.add
    ) -> Array:
        """Combine ``function(points, components)`` over the components of each point's row."""
        result = np.empty(len(rows))
        for (block,) in blocks_of(len(rows), 1 + 2**16 * len(self._starts) // self._n_components):
            sizes = self._parts.sizes[rows[block]]
            firsts, points = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
            components = np.arange(len(points)) + (self._starts[rows[block]] - firsts)[points]
            result[block] = ufunc.reduceat(function(points + block.start, components), firsts)
        return result

    @property
    def _n_components(self) -> int:
        return len(self._parts.weights)

    @cached_property
    def _ends(self) -> Array:
        return self._parts.weights.cumsum()

    def _forward(self, x: Array) -> tuple[Array, Array]:
        z, log_slope = self._map.forward(x)
        z, more = stretch(z[:, None], self._map.stretch_start, self._mixture.freedom)
        return z[:, 0], log_slope + more

    def _backward(self, z: Array) -> Array:
        return self._map.backward(z, self._mixture.freedom)

    def _images(self, x: Array) -> Array:
        assert isinstance(self._map, Folded)
        numbers = range(-FARTHEST_IMAGE, FARTHEST_IMAGE + 1)
        return np.array([self._map.image(x.clip(*self._map.bounds), k) for k in numbers])

    def _condensed_logpdf(self, z: Array, rows: Array) -> Array:
        _, weights, locations, scales = self._parts
        freedom, heights = self._freedom[rows], weights / scales

        def terms(i: Array, k: Array) -> Array:
            t, own = ((z[i] - locations[k]) / scales[k]).clip(-1e150, 1e150), freedom[i]
            return heights[k] * np.exp((own + 1) / -2 * np.log(1 + t * t / own))

        return np.log(self._reduce(terms, rows) + 1e-300) + log_student(0 * freedom, freedom, 1)

    def _exact_logpdf(self, z: Array, rows: Array) -> Array:
        if len(self._mixture.weights) <= _FEW_CELLS:  # Then a loop over the rows would dominate.
            result = np.empty(len(z))
            for (block,) in blocks_of(len(z), self._rows_a_block // 8):
                wanted, which = np.unique(rows[block], return_inverse=True)
                section, total, _ = self._section(wanted)
                logs, locations, scales = (each.T.take(which, axis=1) for each in section[:3])
                t = ((z[block] - locations) / scales).clip(-1e150, 1e150)
                logs += log_student(t * t, section.freedom[which], 1) - np.log(scales)
                result[block] = log_sum(logs) - total[which]
            return result
        order, result = rows.argsort(kind="stable"), np.empty(len(z))
        wanted, starts = np.unique(rows[order], return_index=True)
        groups = (order[start:end] for start, end in pairwise([*starts, len(z)]))
        for (block,) in blocks_of(len(wanted), self._rows_a_block):
            section, _, weights = self._section(wanted[block])
            for own, *law, freedom, points in zip(weights, *section[1:], groups, strict=False):
                kept = np.flatnonzero(own > _NO_DENSITY)
                locations, scales = (each[kept, None] for each in law)
                heights = np.log(own[kept, None] / scales)
                for (some,) in blocks_of(len(points), max(32, 2**16 // len(kept))):
                    t = ((z[points[some]] - locations) / scales).clip(-1e150, 1e150)
                    result[points[some]] = log_sum(heights + log_student(t * t, freedom, 1))
        return result

    def _logpdf(self, x: Array, rows: Array, method: Callable[[Array, Array], Array]) -> Array:
        if not isinstance(self._map, Folded):
            z, log_slope = self._forward(x)
            return method(z, rows) + log_slope
        z, log_slopes = self._forward((images := self._images(x)).ravel())
        logs = method(z, np.tile(rows, len(images))) + log_slopes
        is_inside = (x >= self._map.bounds[0]) & (x <= self._map.bounds[1])
        return np.where(is_inside, log_sum(logs.reshape(images.shape)), -np.inf)

    def logpdf(self, x: Array, rows: Array) -> Array:
        return self._logpdf(x, rows, self._exact_logpdf)

    def rough_logpdf(self, x: Array, rows: Array) -> Array:
        return self._logpdf(x, rows, self._condensed_logpdf)

    def _cdf(self, x: Array, rows: Array) -> Array:
        (_, weights, locations, scales), z = self._parts, self._forward(x)[0]
        freedom = self._freedom[rows]
        return self._reduce(
            lambda i, k: weights[k] * stdtr(freedom[i], (z[i] - locations[k]) / scales[k]), rows
        )

    def cdf(self, x: Array, rows: Array) -> Array:
        if not isinstance(self._map, Folded):
            return self._cdf(x, rows)
        own, which = np.unique(rows, return_inverse=True)
        lows = self._images(np.full(len(own), self._map.bounds[0]))
        ends = zip(self._images(x), lows, strict=True)
        masses = [self._cdf(image, rows) - self._cdf(low, own)[which] for image, low in ends]
        return np.abs(masses).sum(axis=0)

    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]:
        _, _, locations, scales = self._parts
        t = stdtrit(self._freedom[rows], q)
        low, high = (
            self._reduce(lambda i, k: locations[k] + scales[k] * t[i], rows, ufunc)
            for ufunc in (np.minimum, np.maximum)
        )
        if isinstance(self._map, Folded):
            return np.full(len(q), self._map.bounds[0]), np.full(len(q), self._map.bounds[1])
        return self._backward(low), self._backward(high)

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        sizes, _, locations, scales = self._parts
        k = self._ends.searchsorted(rows + rng.random(len(rows)))
        k = k.clip(self._starts[rows], self._starts[rows] + sizes[rows] - 1)
        return self._backward(locations[k] + scales[k] * rng.standard_t(self._freedom[rows]))

    def mean(self) -> Array:
        _, weights, locations, scales = self._parts
        rows = np.arange(len(self._starts))
        if type(self._map) is Standardised:
            return self._backward(self._reduce(lambda _, k: weights[k] * locations[k], rows))
        # The trapezoid rule over the normal scores of each component's quantiles.
        masses = softmax(-(_MEAN_SCORES**2) / 2)
        freedoms, which = np.unique(self._freedom, return_inverse=True)
        nodes = stdtrit(freedoms[:, None], ndtr(_MEAN_SCORES))

        def moments(i: Array, k: Array) -> Array:
            z = locations[k, None] + scales[k, None] * nodes[which[i]]
            return weights[k] * (self._backward(z) @ masses)

        return self._reduce(moments, rows)

    def landmarks(self) -> Array:
        """Return points that trace every component, from its peak far into its tails."""
        _, _, locations, scales = self._parts
        distances = np.exp2(_OCTAVES)[:, None] * np.exp2(np.log2(scales).round())
        steps = distances / 2  # Rounding to these merges the points of like components.
        z = np.unique(
            [np.round((locations + side * distances) / steps) * steps for side in (-1, 1)]
        )
        reach = scales * stdtrit(self._freedom.min(), 1e-9)
        x = self._backward(z[(z > (locations + reach).min()) & (z < (locations - reach).max())])
        if not isinstance(self._map, NormalScores):
            return x
        knots = self._map.margin.knots
        jumps = knots[1:][np.diff(knots) == 0]
        return np.concatenate([x, knots, np.nextafter(jumps, -np.inf)])
