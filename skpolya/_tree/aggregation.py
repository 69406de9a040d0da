"""What m aggregation steps make of one leaf of the tree.

A step averages q copies of a function, shifted by 0, 1/q, …, (q − 1)/q of a leaf. Applied m times
to the indicator of [0, 1) it gives the discrete B-spline, which is constant on cells of width 1/q.
As q → ∞ (``n_trees=None``) it gives the cardinal B-spline χ^{*(m+1)}. Both have closed forms whose
cost does not depend on q.
"""

from math import comb

import numpy as np

from skpolya._types import Array

MAX_DEGREE = 12  # The alternating sums below keep twelve digits up to here.


def _truncated_powers(t: Array, degree: int, power: int, step: float) -> Array:
    """Return Σ_j (−1)^j C(m+1, j) ∏_{i<power} ((t − j)₊ + i·step) / power!."""
    total = np.zeros(np.shape(t))
    for j in range(degree // 2 + 1):  # Callers reflect t into the left half of the support.
        rest = np.maximum(t - j, 0.0)
        term = np.where(rest > step / 2, float((-1) ** j * comb(degree + 1, j)), 0.0)
        for i in range(power):
            term *= (rest + i * step) / (i + 1)
        total += term
    return total


def aggregated_leaf(t: Array, degree: int, n_trees: int | None = None) -> Array:
    """Evaluate the indicator of [0, 1) after ``degree`` aggregation steps, at ``t``."""
    if degree == 0:
        return ((t >= 0) & (t < 1)).astype(float)
    if n_trees is None:
        return _truncated_powers(np.minimum(t, degree + 1 - t), degree, degree, 0.0)
    cell = np.floor(t * n_trees)
    cell = np.minimum(cell, (degree + 1) * (n_trees - 1.0) - cell)
    return _truncated_powers((cell + 1) / n_trees, degree, degree, 1 / n_trees)


def aggregated_leaf_integral(t: Array, degree: int, n_trees: int | None = None) -> Array:
    """Integrate `aggregated_leaf` from 0 to ``t``. At q = ∞ and t = l this is ω_{m,l}."""
    step = 0.0 if n_trees is None else 1 / n_trees
    end = degree + 1 - degree * step
    near = np.maximum(np.minimum(t, end - t), 0.0)
    if n_trees is None:
        mass = _truncated_powers(near, degree, degree + 1, 0.0)
    else:
        cell = np.floor(near * n_trees)
        below = _truncated_powers(cell * step, degree, degree + 1, step)
        height = _truncated_powers((cell + 1) * step, degree, degree, step)
        mass = below + (near - cell * step) * height
    return np.where(t > end / 2, 1 - mass, mass)
