"""One Student bump for all the rows: depth 0 of the forest, and all that wide data can afford.

Its correlations are shrunk by cross-validation: toward none, or toward a few common factors.
"""

from typing import NamedTuple

import numpy as np

from skpolya._multivariate.allocation import draw_gaps
from skpolya._multivariate.cell_shapes import Rows, whiten
from skpolya._multivariate.student import StudentMixture, log_student
from skpolya._types import Array

_FREEDOMS = np.array([4.0, 8.0, 16.0, 40.0, 200.0])
_ODDS = np.geomspace(1e-10, 100, 37)  # Of the shrinkage, to choose from.
_THINNEST = 1e-10  # No eigenvalue of a correlation matrix counts as less.
_FACTOR_PRICE = 5.0  # Nats that factors must gain, since they cost an eigendecomposition a step.
_FARTHEST = 1e4  # Rows further out are drawn in. Their Student weights are next to nothing.
_USUAL_FREEDOM = 8.0  # Until ν is chosen, which takes at most so many rows:
_FREEDOM_ROWS = 4096
_N_FOLDS = 3  # Each costs a few eigendecompositions.
_LEAST_NOISE = 0.03  # Of a column's deviation. Factors that explained all of it would be singular.
_EDGE_MARGIN = 1.1  # The largest eigenvalue of noise strays a little past its limit.
_REACH, _GAP_REACH = 2.0, 6.0  # Usual distances, past which a row counts for less.
_MAX_STEPS, _SETTLED = 8, 2e-3  # Reweighting ends once it moves the height so many nats a column.
_GAP_STEPS = 30  # Enough for the draws to settle where half of a column is missing.
_GAP_SETTLING = 6  # An emptier column gets so many steps over its share of cells,
_MOST_GAP_STEPS, _GAP_WORK = 600, 12_000  # up to the first, and to the second over the width.
_GAP_ROWS, _GAP_ROWS_A_COLUMN = 4000, 20  # Those steps see about the larger number of rows.


def _edge(n_columns: int, n_rows: float) -> float:
    """Return a little more than the Marchenko–Pastur law's largest eigenvalue over its mean."""
    return _EDGE_MARGIN * (1 + np.sqrt(n_columns / n_rows)) ** 2


def _target(spectrum: Array, n_rows: float, factors: bool) -> Array:
    """Level an increasing ``spectrum``; with ``factors``, spare what stands out from the noise."""
    if not factors:
        return np.full(len(spectrum), spectrum.mean())
    means = spectrum.cumsum() / np.arange(1, len(spectrum) + 1)
    n_level = np.flatnonzero(spectrum <= _edge(len(spectrum), n_rows) * means)[-1] + 1
    return np.append(np.full(n_level, means[n_level - 1]), spectrum[n_level:])


def _spectrum(covariance: Array, units: Array) -> tuple[Array, Array]:
    spectrum, axes = np.linalg.eigh(covariance / np.outer(units, units))
    return spectrum.clip(_THINNEST), axes


class Ridge(NamedTuple):
    """Move a ``share`` of the way to no correlation, or to the factors that stand out.

    Factors are sought if there is ``noise`` (d,): the share of each column's deviation that they
    leave unexplained. Measured in those units, what they leave is the same in every direction.
    """

    share: float
    noise: Array | None

    def apply(self, covariance: Array, n_rows: float) -> Array:
        """Shrink a ``covariance`` (d, d) that was estimated from ``n_rows``."""
        variances = covariance.diagonal() + 1e-300
        if self.noise is None:
            return covariance * (1 - self.share) + np.diag(self.share * variances)
        units = np.sqrt(variances) * self.noise
        spectrum, axes = _spectrum(covariance, units)
        spectrum += self.share * (_target(spectrum, n_rows, True) - spectrum)
        return np.outer(units, units) * (axes * spectrum @ axes.T)


def _noise(covariance: Array, n_rows: float) -> Array:
    """Take two steps of factor analysis, on columns whose variances are near 1."""
    noise = np.ones(len(covariance))
    for _ in range(2):
        spectrum, axes = _spectrum(covariance, noise)
        level = _target(spectrum, n_rows, True)[0]
        is_factor = spectrum > level * _edge(len(noise), n_rows)
        unexplained = np.sqrt(axes**2 @ np.where(is_factor, level, spectrum))
        noise = (noise * unexplained).clip(_LEAST_NOISE)
    return noise


def _tempered(z: Array, counts: Array, reach: float = _REACH) -> Array:
    """Return the ``counts``, lessened for rows over ``reach`` times the usual distance out."""
    radii = (z**2).mean(axis=1)
    return counts / np.maximum(1, radii / (reach**2 * np.median(radii) + 1e-12))


def choose_ridge(z: Array, counts: Array) -> Ridge:
    """Choose by cross-validating one Student bump on the rows ``z`` (n, d), in random order."""
    if z.shape[1] < 2 or len(z) < _N_FOLDS:
        return Ridge(1.0, None)
    z = z.clip(-_FARTHEST, _FARTHEST)
    weights = _tempered(z, counts)
    z = z - weights @ z / weights.sum()
    z /= np.sqrt(np.maximum(weights @ z**2 / weights.sum(), 1e-12))
    shares, folds = _ODDS / (1 + _ODDS), np.arange(len(z)) % _N_FOLDS
    values, noises = np.zeros((2, len(shares))), []
    for fold in range(_N_FOLDS):
        seen, n_rows = folds != fold, counts[folds != fold].sum()
        own = weights[seen] / weights[seen].sum()
        centre = own @ z[seen]
        train, test = z[seen] - centre, z[~seen] - centre
        covariance = train.T * own @ train
        noises.append(_noise(covariance, n_rows))
        for factors, noise in enumerate((np.ones(z.shape[1]), noises[-1])):
            spectrum, axes = _spectrum(covariance, noise)
            target = _target(spectrum, n_rows, factors > 0)
            shrunk = spectrum + shares[:, None] * (target - spectrum)
            squares = (1 / shrunk) @ (axes.T / noise @ test.T) ** 2
            logs = log_student(squares, _USUAL_FREEDOM, len(noise))
            logs -= np.log(shrunk).sum(axis=1, keepdims=True) / 2 + np.log(noise).sum()
            values[factors] += logs @ counts[~seen]
    factors, best = divmod(int((values - [[0], [_FACTOR_PRICE]]).argmax()), len(shares))
    return Ridge(float(shares[best]), np.mean(noises, axis=0) if factors else None)


def _best_freedom(squares: Array, counts: Array, n_columns: int) -> float:
    """Choose ν for rows at these squared distances, each ν with its own best scale."""
    freedoms, scales = _FREEDOMS[:, None], np.ones((len(_FREEDOMS), 1))
    for _ in range(2):
        weights = counts / (freedoms + squares / scales)
        scales = np.maximum(weights @ squares / weights.sum(axis=1) / n_columns, 1e-3)[:, None]
    logs = log_student(squares / scales, freedoms, n_columns) - n_columns / 2 * np.log(scales)
    return float(_FREEDOMS[(logs @ counts).argmax()])


def fit_bump(z: Array, counts: Array, ridge: Ridge, floor: Array) -> StudentMixture:
    """Fit one Student law to complete rows by reweighting them, and choose its ν on the way."""
    d, total, freedom = z.shape[1], counts.sum(), _USUAL_FREEDOM
    if not d:
        return StudentMixture(np.ones(1), np.zeros((1, 0)), np.zeros((1, 0, 0)), freedom)
    z, previous = z.clip(-_FARTHEST, _FARTHEST), np.inf
    weights = _tempered(z, counts)
    for step in range(_MAX_STEPS):
        mean = weights @ z / weights.sum()
        residuals = z - mean
        # Dividing by the weights rather than by the counts has the same fixed point, sooner.
        covariance = residuals.T * weights @ residuals / (weights.sum() * max(1 - 1 / total, 0.5))
        whiteners = whiten(ridge.apply(covariance, total)[None], floor)
        log_height = np.log(whiteners[0].diagonal()).sum()
        if step > 2 and abs(log_height - previous) < _SETTLED * d:
            break
        white, previous = residuals @ whiteners[0].T, log_height
        squares = np.einsum("nd,nd->n", white, white)
        if step % 3 == 1:
            freedom = _best_freedom(squares[:_FREEDOM_ROWS], counts[:_FREEDOM_ROWS], d)
        weights = counts / (freedom + squares)
    return StudentMixture(np.ones(1), mean[None], whiteners, freedom)


def first_draws(rows: Rows, floor: Array, rng: np.random.Generator) -> Rows:
    """Fill the gaps in the numeric columns from one normal law, fitted by stochastic EM."""
    missing = np.isnan(rows.z)
    if not missing.any():
        return rows
    d = missing.shape[1]
    z = np.where(missing, rng.standard_normal(missing.shape), rows.z.clip(-_FARTHEST, _FARTHEST))
    some = slice(None, None, 1 + len(z) // max(_GAP_ROWS, _GAP_ROWS_A_COLUMN * d))
    # Next to no shrinkage, unless the columns are nearly as many as the rows.
    ridge = Ridge(min(d / len(z[some]), 0.6) ** 4, None)
    # Each step closes only the share of the distance that the emptiest column has of its cells.
    present, most = 1 - missing.mean(axis=0).max() + 1e-9, min(_MOST_GAP_STEPS, _GAP_WORK // d)
    n_steps = max(_GAP_STEPS, int(min(_GAP_SETTLING / present, most)))
    for seen in [some] * n_steps + [slice(None)]:
        weights = _tempered(z[some], rows.counts[some], _GAP_REACH)
        mean = weights @ z[some] / weights.sum()
        covariance = (z[some] - mean).T * weights @ (z[some] - mean) / weights.sum()
        whiteners = whiten(ridge.apply(covariance, len(z))[None], floor)
        cells = np.zeros(len(z[seen]), np.intp)
        draw_gaps(z[seen], missing[seen], cells, mean[None], whiteners, rng)
    return rows._replace(z=np.where(missing, z, rows.z))
