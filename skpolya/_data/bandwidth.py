"""A numeric bandwidth: each row is spread by KernelDensity's kernel before it is counted."""

from typing import NamedTuple

import numpy as np

from skpolya._data import kernels
from skpolya._data.column import read_column
from skpolya._data.resampling import pick
from skpolya._data.summary import Summary
from skpolya._data.tally import Tally, kish_size, tally
from skpolya._data.units import fold
from skpolya._types import Array

_OPEN = np.array([-np.inf, np.inf])
_ENOUGH = 2**17  # Evenly spread points that trace whatever a wide kernel leaves.


def reference_width(deviation: float, n_rows: float, n_columns: int) -> float:
    """Return the best Gaussian bandwidth for normal rows (Silverman's rule)."""
    return deviation * (4 / (n_columns + 2) / n_rows) ** (1 / (n_columns + 4))


def _spread_of(x: Array, counts: Array) -> float:
    order = x.argsort()[: max(np.count_nonzero(~np.isnan(x)), 1)]
    below = counts[order].cumsum()
    return Summary(np.nan_to_num(x[order]), below - counts[order] / 2, below[-1]).frame()[1]


def _independent_rows(rows: Array, counts: Array) -> float:
    """Count the rows in a way that, as in KernelDensity, ignores the scale of their weights.

    The rarer distinct rows are taken to be single ones.
    """
    kish = kish_size(counts)
    if kish > len(rows) * (1 - 1e-9):
        return kish
    counts = (counts / np.quantile(counts, 0.1, method="lower")).round(6)
    parts = (tally(x, counts, True) for x in rows.T[:3] if not np.isnan(x).all())
    sizes = [read_column(part, _OPEN, _OPEN, False).size for part in parts]
    return max(kish, min(max(sizes), _ENOUGH))


class Kernel(NamedTuple):
    """One of KernelDensity's kernels, and its bandwidth."""

    name: str
    bandwidth: float

    def assess(self, rows: Array, counts: Array, correlation: float) -> tuple[int, bool]:
        """Return how many rows' worth of evidence ``rows`` (n, d) hold once they are spread, and
        whether the kernel is wide, which it is from a quarter of the reference width.

        A wide kernel leaves little noise, so the fit may follow the spread rows closely, as if
        there were more of them. So it may if the rows are so few that the kernel is all there is
        to show.
        """
        n_rows, n_columns = max(_independent_rows(rows, counts) / correlation, 1), rows.shape[1]
        width = self.bandwidth * kernels.deviation(self.name, n_columns)
        step = len(rows) // 2048 + 1
        spread = np.median([_spread_of(x[::step], counts[::step]) for x in rows.T[:32]])
        ratio = 4 * width / max(reference_width(spread, n_rows, n_columns), 1e-3 * width)
        ceiling = {1: 10_000, 2: np.clip(16 * n_rows, 4000, 80_000)}.get(n_columns, 1500)
        wanted = max(n_rows * ratio**3, ceiling * (10 / n_rows) ** 3)
        is_wide = bool(wanted > n_rows)
        evidence = min(max(n_rows, min(wanted, ceiling)), _ENOUGH if is_wide else np.inf)
        return round(evidence + 1e-6), is_wide

    def steps(self, n_points: int, n_columns: int, rng: np.random.Generator) -> Array:
        """Return (n_points, n_columns) draws of the kernel; any run of them is evenly spread."""
        levels = (np.arange(1, n_points + 1)[:, None] * _irrationals(min(n_columns, 2))) % 1
        if n_columns == 1:
            directions, levels = np.sign(levels - 0.5), np.abs(2 * levels - 1)
        elif n_columns == 2:
            directions = np.exp(2j * np.pi * levels[:, 1:]).view(float)
        else:
            directions = rng.standard_normal((n_points, n_columns))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return self.bandwidth * kernels.radius(self.name, n_columns, levels[:, :1]) * directions

    def smooth(
        self, column: Tally, window: Array, periodic: bool, correlation: float
    ) -> tuple[Tally, bool]:
        """Spread one column, as many light points whose counts sum to their evidence.

        Also says whether the kernel is wide.
        """
        evidence, is_wide = self.assess(column.values[:, None], column.counts, correlation)
        n_points = int(np.clip(len(column.values), 2**14, 2**16 if is_wide else 2**18))
        steps = self.steps(n_points, 1, np.random.default_rng(0))[:, 0]
        points = fold(resample(column.values, column.counts, n_points) + steps, window, periodic)
        values, counts, _ = tally(points, None, True)
        return Tally(values, counts * min(evidence / n_points, 1), len(values)), is_wide


def _irrationals(n_axes: int) -> Array:
    """Return the steps of an even Kronecker sequence: powers of the golden or plastic ratio."""
    return (1.618033988749895, 1.324717957244746)[n_axes - 1] ** -np.arange(1.0, n_axes + 1)


def resample(rows: Array, counts: Array, n_points: int) -> Array:
    """Return ``n_points`` rows, in order, each about as often as its count asks."""
    return rows[pick(counts, n_points, _irrationals(1))]
