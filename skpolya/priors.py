"""Draws from the paper's priors on [0, 1), and the quantities that define them.

The paper is T. Randrianarisoa, *Smoothing and adaptation of shifted Pólya Tree ensembles*.
"""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from skpolya._checks import check_int
from skpolya._paper import definitions
from skpolya._paper.leaf_functions import Splines
from skpolya._random import Seed, generator
from skpolya._tree.aggregation import MAX_DEGREE
from skpolya._types import Array

__all__ = [
    "aggregate",
    "omega",
    "optimal_depth",
    "sample_cpa",
    "sample_dpa",
    "sample_spt",
    "sample_tpt",
    "xi",
]

_MAX_DEPTH = 20
_MAX_TREES = 10**18


def sample_tpt(
    x: ArrayLike,
    *,
    depth: int,
    concentration: ArrayLike = 1.0,
    n_draws: int = 1,
    random_state: Seed = None,
) -> Array:
    """Draw densities from the truncated Pólya tree TPT_L(A): histograms on 2^L equal cells.

    Parameters
    ----------
    x : array-like of shape (n_points,)
        Where to evaluate the draws. They are zero outside [0, 1].
    depth : int
        L, from 1 to 20.
    concentration : float or array-like of shape (depth,), default=1.0
        The Beta parameter a_l, for all levels or for each from the root down.
    n_draws : int, default=1
        The number of densities.
    random_state : int, RandomState, Generator or None, default=None
        An int gives the same densities whatever ``x``.

    Returns
    -------
    densities : ndarray of shape (n_draws, n_points)
    """
    prior = definitions.CPA(_tree(depth, 0, concentration), 0, np.inf)
    return _sample(prior, x, n_draws, random_state)


def sample_dpa(
    x: ArrayLike,
    *,
    depth: int,
    degree: int,
    n_trees: int,
    concentration: ArrayLike = 1.0,
    cutoff: float = np.inf,
    n_draws: int = 1,
    random_state: Seed = None,
) -> Array:
    """Draw densities from the Discrete Pólya Aggregation DPA(m, L, q, A, U).

    Parameters
    ----------
    x, depth, concentration, n_draws, random_state
        As in `sample_tpt`.
    degree : int
        m, the number of aggregation steps: at most 12, and less than 2^(L−1).
    n_trees : int
        q, the number of shifted trees that each step averages. The cost does not depend on it.
    cutoff : float, default=inf
        U, at least 1: the bound on the coefficients that the edge step draws.

    Returns
    -------
    densities : ndarray of shape (n_draws, n_points)
    """
    check_int("n_trees", n_trees, 1, _MAX_TREES)
    _check_real("cutoff", cutoff, 0, finite=False)
    prior = definitions.DPA(_tree(depth, degree, concentration), int(degree), int(n_trees), cutoff)
    return _sample(prior, x, n_draws, random_state)


def sample_cpa(
    x: ArrayLike,
    *,
    depth: int,
    degree: int,
    concentration: ArrayLike = 1.0,
    cutoff: float = np.inf,
    n_draws: int = 1,
    random_state: Seed = None,
) -> Array:
    """Draw densities from the Continuous Pólya Aggregation CPA(m, L, A, U): splines of degree m.

    Parameters
    ----------
    x, depth, degree, concentration, cutoff, n_draws, random_state
        As in `sample_dpa`, of which this is the limit as ``n_trees`` grows.

    Returns
    -------
    densities : ndarray of shape (n_draws, n_points)
    """
    _check_real("cutoff", cutoff, 0, finite=False)
    prior = definitions.CPA(_tree(depth, degree, concentration), int(degree), cutoff)
    return _sample(prior, x, n_draws, random_state)


def sample_spt(
    x: ArrayLike,
    *,
    depth: int,
    degree: int,
    floor: float,
    concentration: ArrayLike = 1.0,
    n_draws: int = 1,
    random_state: Seed = None,
) -> Array:
    """Draw densities from the Spline Pólya Tree SPT_L(A, τ, m).

    Parameters
    ----------
    x, depth, degree, concentration, n_draws, random_state
        As in `sample_dpa`.
    floor : float
        τ > 0, which is added to the spline's positive part before it is normalised.

    Returns
    -------
    densities : ndarray of shape (n_draws, n_points)
    """
    _check_real("floor", floor, 0)
    prior = definitions.SPT(_tree(depth, degree, concentration), int(degree), float(floor))
    return _sample(prior, x, n_draws, random_state)


def aggregate(
    heights: ArrayLike, x: ArrayLike, *, degree: int = 1, n_trees: int | None = None
) -> Array:
    """Apply m aggregation steps to the periodic extension of a histogram on [0, 1).

    With cells of width s, the finite step maps f to (1/q) Σ_{i<q} f(x − i·s/q), and the continuous
    step to the mean of f over [x − s, x].

    Parameters
    ----------
    heights : array-like of shape (2^L,) or (n_draws, 2^L)
        The histogram's value on each cell.
    x : array-like of shape (n_points,)
        Where to evaluate the result, which has period 1.
    degree : int, default=1
        m, from 0 to 12.
    n_trees : int or None, default=None
        q, or None for the continuous step.

    Returns
    -------
    values : ndarray of shape (n_points,) or (n_draws, n_points)

    Examples
    --------
    >>> aggregate([2.0, 0.0], [0.1, 0.3, 0.6, 0.8], n_trees=2)
    array([1., 2., 1., 0.])
    """
    table = np.asarray(heights, dtype=float)
    n_leaves = table.shape[-1] if table.ndim in (1, 2) else 0
    if n_leaves.bit_count() != 1:
        raise ValueError(f"heights must have shape (2^L,) or (n_draws, 2^L), got {table.shape}.")
    check_int("degree", degree, 0, MAX_DEGREE)
    if n_trees is not None:
        check_int("n_trees", n_trees, 1, _MAX_TREES)
    splines = Splines(n_leaves.bit_length() - 1, int(degree), n_trees, "periodic")
    return (splines.matrix(_points(x) % 1) @ table.T).T / n_leaves


def omega(degree: int, upper: ArrayLike) -> Array:
    """Return ω_{m,l}, the mass below l of the cardinal B-spline of degree m.

    Parameters
    ----------
    degree : int
        m, from 0 to 12.
    upper : float or array-like
        l. The result is 0 for l ≤ 0 and 1 for l ≥ m + 1.

    Returns
    -------
    mass : float or ndarray of the shape of ``upper``
    """
    check_int("degree", degree, 0, MAX_DEGREE)
    return definitions.omega(int(degree), np.asarray(upper, dtype=float))[()]


def xi(depth: int, n: float) -> int:
    """Return ξ(l, n) = ⌊(log₂(n / log n) / l − 1) / 2⌋, the degree of Theorems 2 to 4.

    Parameters
    ----------
    depth : int
        l, at least 1.
    n : float
        The sample size, greater than 1.

    Returns
    -------
    degree : int
        As the paper defines it. The estimators clip it to the valid degrees, 0 to 2^(l−1) − 1.
    """
    check_int("depth", depth, 1)
    _check_real("n", n, 1)
    return definitions.xi(depth, n)


def optimal_depth(n: float, alpha: float) -> int:
    """Return L_n of Theorem 1, the integer nearest to log₂(n / log n) / (2α + 1).

    Parameters
    ----------
    n : float
        The sample size, greater than 1.
    alpha : float
        α > 0, the Hölder regularity of the density.

    Returns
    -------
    depth : int
        At least 1. Degree m needs 2^(L−1) > m, which may call for more at small n.
    """
    _check_real("n", n, 1)
    _check_real("alpha", alpha, 0)
    return definitions.optimal_depth(n, alpha)


def _check_real(name: str, value: float, low: float, finite: bool = True) -> None:
    if not isinstance(value, Real) or not value > low or (finite and value == np.inf):
        kind = "a finite number" if finite else "a number"
        raise ValueError(f"{name} must be {kind} greater than {low}, got {value!r}.")


def _points(x: ArrayLike) -> Array:
    points = np.atleast_1d(np.asarray(x, dtype=float))
    if points.ndim != 1 or not np.isfinite(points).all():
        raise ValueError("x must be a one-dimensional array of finite numbers.")
    return points


def _tree(depth: int, degree: int, concentration: ArrayLike) -> definitions.TPT:
    check_int("depth", depth, 1, _MAX_DEPTH)
    check_int(f"degree at depth {depth}", degree, 0, definitions.clip_degree(MAX_DEGREE, depth))
    levels = np.asarray(concentration, dtype=float)
    if levels.shape not in ((), (1,), (depth,)) or not np.all((levels > 0) & (levels < np.inf)):
        raise ValueError(
            f"concentration must be a positive number, or {depth} of them, got {concentration!r}."
        )
    return definitions.TPT(np.resize(levels, depth))


def _sample(
    prior: definitions.DPA | definitions.SPT, x: ArrayLike, n_draws: int, random_state: Seed
) -> Array:
    points = _points(x)
    check_int("n_draws", n_draws, 1)
    functions = prior.draw(n_draws, generator(random_state))
    return prior.splines.evaluate(*functions, points.clip(0, 1)) * ((points >= 0) & (points <= 1))
