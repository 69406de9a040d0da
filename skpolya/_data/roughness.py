"""How far the counts of a tied column stray from a smooth curve, and what follows from that."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skpolya._data.spacing import Ranked, probes, ramp
from skpolya._data.tally import kish_size
from skpolya._types import Array

_FOURTH_DIFFERENCE = np.array([1.0, -4, 6, -4, 1])
_CAPPED_CHI_SQUARE = 0.68  # The mean of a χ² of one degree of freedom, capped at its 80% quantile.
_FEW_LEVELS = (10, 20)  # Below, rough counts are facts about the levels; above, they are noise.
_LEVELS_A_WINDOW = 40  # Windows widen, to find duplicates in runs, while this many span the rows.
_ROUGH = (0.04, 0.12)  # A normal rounded to half, and to one, standard deviation gives 0.01, 0.11.
_LEAST_EVIDENCE = 200  # However heaped, a column of so many values keeps this many rows' worth.


class Roughness(NamedTuple):
    """What the counts say beyond a smooth density.

    Attributes
    ----------
    flatness : from 0 to 1, how far the column is a few levels that no smooth curve joins.
    duplication : how many rows are worth one independent row.
    """

    flatness: float
    duplication: float


def _window_counts(column: Ranked, edges: Array, period: Array | None) -> Array:
    """Count the rows between successive ``edges`` (n_edges, n)."""
    laps = np.zeros(edges.shape)
    if period is not None:
        laps, edges = np.divmod(edges - period[0], np.ptp(period))
        edges += period[0]
    found = column.values.searchsorted(edges)
    return np.diff(np.where(found > 0, column.ends[found - 1], 0) + laps * column.total, axis=0)


class _Residuals(NamedTuple):
    """Fourth differences of the counts in five windows round each of some rows.

    They cancel a smooth trend. What is left is Poisson noise if the rows are independent, however
    they were rounded, and more if they are duplicated or heaped.
    """

    squares: Array
    variances: Array
    sizes: Array
    is_inside: Array

    @classmethod
    def of(cls, column: Ranked, at: Array, widths: Array, period: Array | None) -> _Residuals:
        edges = column.values[at] + widths * (np.arange(6) - 2.5)[:, None]
        counts = _window_counts(column, edges, period)
        counts[2] = np.maximum(counts[2] - 1, 0)  # The row that chose the place is no evidence.
        return cls(
            (_FOURTH_DIFFERENCE @ counts) ** 2,
            _FOURTH_DIFFERENCE**2 @ counts,
            np.abs(_FOURTH_DIFFERENCE) @ counts,
            (edges[1] > column.values[0]) & (edges[-2] < column.values[-1]),
        )

    def dispersion(self, weights: Array) -> float:
        """Return their variance over that of Poisson counts, whatever a few edges and peaks do."""
        weights = weights * (self.is_inside * (self.variances > 0) + 1e-9)
        ratios = self.squares / np.maximum(self.variances, 1e-9)
        cap = np.quantile(ratios, 0.8, weights=weights, method="inverted_cdf")
        return float(np.average(ratios.clip(0, cap), weights=weights)) / _CAPPED_CHI_SQUARE


def measure_roughness(column: Ranked, period: Array | None) -> Roughness:
    """Compare the counts round typical rows with those a step or two away."""
    at, weights = probes(column.counts)
    # A running median. Not median_filter, which corrupts memory in SciPy 1.15.0.
    steps = np.pad(column.steps(at).mean(axis=0), 4, "reflect")
    steps = np.sort(sliding_window_view(steps, 9))[:, 4]
    residuals, n_levels = _Residuals.of(column, at, steps, period), kish_size(column.counts)
    many = float(ramp(n_levels, *_FEW_LEVELS))

    # Two levels need no proof that they are not a smooth curve; several do.
    allowance = 2.5 * ramp(n_levels, 2, 5) * residuals.variances
    relative = weights @ ((residuals.squares - allowance) / (residuals.sizes + 1) ** 2)
    flatness = (1 - many) * float(ramp(np.sqrt(max(relative, 0)), *_ROUGH))

    dispersion = residuals.dispersion(weights)
    for n_steps in (3, 9):  # Odd, so that windows on a grid still end between its points.
        if trust := ramp(n_levels / n_steps / _LEVELS_A_WINDOW, 0.5, 1):
            wider = _Residuals.of(column, at, n_steps * steps, period)
            dispersion = max(dispersion, float(wider.dispersion(weights) ** trust))
    least = min(4 * np.sqrt(column.total), len(column.values), _LEAST_EVIDENCE)
    ceiling = column.total / max(n_levels, least)
    return Roughness(flatness, max(min(dispersion, ceiling), 1.0) ** many)
