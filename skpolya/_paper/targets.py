"""The posterior of DPA, CPA or SPT at one depth, as a log density with a gradient.

A state holds the leaf masses up to a common scale, in which the unnormalised density is linear.
The scale is an auxiliary variable: that density's integral T has a Gamma(N, N) law of its own,
with N about n. This turns T^−n into e^−nT, so that the log likelihood is close to a quadratic.
States have shape (n_chains, n_dims).
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaln, gammaln

from skpolya._paper.definitions import DPA, SPT
from skpolya._paper.pooling import Rows
from skpolya._tree.nodes import node_spans
from skpolya._types import Array

TINY = 1e-250  # The least mass that a leaf may hold.


def _operator(matrix: csr_array) -> Any:
    """Return ``matrix`` in the form, dense or sparse, that multiplies faster."""
    return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= 2**17 else matrix


class Target(ABC):
    """The posterior of ``prior`` given ``rows``, which are pooled in ``per_leaf`` bins a leaf.

    Attributes
    ----------
    caps : (n_dims,) each coordinate lies between 0 and its cap.
    inner : the leaves that only move mass between non-negative basis functions of integral 1.
        They have the same place in a state as in the coefficients.
    """

    caps: Array
    inner: range

    def __init__(self, prior: DPA | SPT, rows: Rows, per_leaf: int) -> None:
        self.prior, self.n_rows = prior, float(rows.counts.sum())
        tree, splines = prior.tree, prior.splines
        self.indices, self.values, self.counts = rows.design(splines, per_leaf)
        self.design = _operator(splines.scatter(self.indices, self.values))
        self.integrals = splines.integrals()
        self.end_masses = _operator(splines.end_masses(per_leaf)) if splines.n_extended else None

        # The TPT density of the leaves is a product of powers of the masses of all subtrees.
        levels = np.arange(tree.depth + 1)
        subtrees = ((1 << levels) - 1)[:, None] + (np.arange(tree.n_leaves) >> levels[::-1, None])
        leaves = np.tile(np.arange(tree.n_leaves), len(levels))
        self.subtrees = _operator(csr_array((np.ones(leaves.size), (subtrees.ravel(), leaves))))
        powers = np.append(0.0, tree.concentration) - np.append(2 * tree.concentration, 1.0)
        self.powers = np.repeat(powers, 1 << levels)
        self.log_constant = -betaln(tree.node_concentration, tree.node_concentration).sum()

        start, _, end = node_spans(tree.depth)
        self.conjugate = (start >= self.inner.start) & (end <= self.inner.stop)

    @abstractmethod
    def expand(self, states: Array) -> tuple[Array, Array]:
        """Return the leaf masses (n_chains, K) and the coefficients (n_chains, size)."""

    @abstractmethod
    def pull_back(self, states: Array, by_leaves: Array, by_coefficients: Array) -> Array:
        """Turn gradients in the two results of `expand` into a gradient in the states."""

    @abstractmethod
    def draw_prior(self, n_chains: int, rng: np.random.Generator) -> Array:
        """Draw states from the prior."""

    def log_jacobian(self, states: Array) -> tuple[Array | float, Array | float]:
        """Return what the states' log prior adds to that of their leaves, and its gradient."""
        return 0.0, 0.0

    def draw_leaves(self, n_chains: int, rng: np.random.Generator) -> Array:
        """Draw leaf masses from the prior: shape (n_chains, K)."""
        tree = self.prior.tree
        return np.maximum(tree.draw(np.zeros((n_chains, tree.n_leaves)), rng), 1e-6)

    def functions(self, states: Array) -> tuple[Array, Array]:
        """Return the coefficients and floors of the states' unnormalised densities."""
        leaves, coefficients = self.expand(states)
        return coefficients, self.prior.floor * leaves.sum(axis=1)

    def heights(self, coefficients: Array, floors: Array) -> tuple[Array, Array]:
        """Return the spline and the unnormalised density in each bin: (n_chains, n_bins) each."""
        spline = coefficients @ self.design.T
        return spline, np.maximum(spline, 0) + floors[:, None] if self.prior.floor else spline

    def totals(self, coefficients: Array, floors: Array) -> tuple[Array, Array]:
        """Return the integral T (n_chains,) and its gradient in the coefficients."""
        slopes = self.integrals
        if self.end_masses is not None:
            slopes = slopes - (coefficients @ self.end_masses.T < 0).astype(float) @ self.end_masses
        return np.vecdot(coefficients, slopes) + floors, slopes

    def log_likelihood(self, states: Array) -> Array:
        """Return the log likelihood of the binned rows: shape (n_chains,)."""
        functions = self.functions(states)
        log_totals = np.log(self.totals(*functions)[0])
        return np.log(self.heights(*functions)[1]) @ self.counts - self.n_rows * log_totals

    def evaluate(
        self, states: Array, power: float = 1.0, with_prior: bool = True
    ) -> tuple[Array, Array]:
        """Return the log of prior × likelihood^``power`` (n_chains,) and its gradient.

        At power 1 the integral over all states is the marginal likelihood.
        """
        leaves, coefficients = self.expand(states)
        floors = self.prior.floor * leaves.sum(axis=1)
        spline, heights = self.heights(coefficients, floors)
        totals, slopes = self.totals(coefficients, floors)
        counts, shape = power * self.counts, power * self.n_rows + 2
        value = np.log(heights) @ counts + 2 * np.log(totals) - shape * totals
        value += shape * np.log(shape) - gammaln(shape)

        by_heights, by_totals = counts / heights, (2 / totals - shape)[:, None]
        by_leaves = self.prior.floor * (by_heights.sum(axis=1, keepdims=True) + by_totals)
        if self.end_masses is not None:
            by_heights *= spline > 0
        by_coefficients = by_heights @ self.design + by_totals * slopes
        if not with_prior:
            by_leaves = np.broadcast_to(by_leaves, leaves.shape)
            return value, self.pull_back(states, by_leaves, by_coefficients)

        masses = leaves @ self.subtrees.T
        by_leaves = by_leaves + (self.powers / masses) @ self.subtrees
        extra, by_states = self.log_jacobian(states)
        value += np.log(masses) @ self.powers + self.log_constant + extra
        return value, self.pull_back(states, by_leaves, by_coefficients) + by_states


class PeriodicTarget(Target):
    """Any of the priors without an edge step. A state holds the K leaves."""

    def __init__(self, prior: DPA | SPT, rows: Rows, per_leaf: int) -> None:
        self.caps = np.full(prior.tree.n_leaves, np.inf)
        self.inner = range(prior.tree.n_leaves)
        super().__init__(prior, rows, per_leaf)

    def expand(self, states: Array) -> tuple[Array, Array]:
        return states, states

    def pull_back(self, states: Array, by_leaves: Array, by_coefficients: Array) -> Array:
        return by_leaves + by_coefficients

    def draw_prior(self, n_chains: int, rng: np.random.Generator) -> Array:
        return self.draw_leaves(n_chains, rng) / (1 + self.prior.floor)


class ForestTarget(Target):
    """DPA or CPA. A state holds the K leaves, then the m uniform variables of the edge step."""

    prior: DPA

    def __init__(self, prior: DPA, rows: Rows, per_leaf: int) -> None:
        self.caps = np.repeat([np.inf, 1.0], [prior.tree.n_leaves, prior.degree])
        self.inner = range(prior.tree.n_leaves - prior.degree)
        super().__init__(prior, rows, per_leaf)

    def expand(self, states: Array) -> tuple[Array, Array]:
        leaves, uniforms = states[:, : -self.prior.degree], states[:, -self.prior.degree :]
        return leaves, self.prior.coefficients(leaves, uniforms)

    def pull_back(self, states: Array, by_leaves: Array, by_coefficients: Array) -> Array:
        prior, n_leaves = self.prior, self.prior.tree.n_leaves
        ends = slice(self.inner.stop, n_leaves)
        shared, uniforms = states[:, ends], states[:, n_leaves:]
        limits = prior.end_limits[:, None] * states[:, :n_leaves].sum(axis=1, keepdims=True)
        by_left = by_coefficients[:, n_leaves:] / prior.end_weights[0]
        by_right = by_coefficients[:, ends] / prior.end_weights[1]
        tilt = by_right - by_left
        by_most = np.stack([(uniforms - 1) * tilt, uniforms * tilt])
        by_limits = by_most * (limits < shared)

        gradient = by_coefficients.copy()
        gradient[:, ends] = by_right - uniforms * tilt + (by_most - by_limits).sum(axis=0)
        gradient[:, n_leaves:] = tilt * (np.minimum(limits, shared).sum(axis=0) - shared)
        by_total = np.vecdot(by_limits, prior.end_limits[:, None]).sum(axis=0)
        gradient[:, :n_leaves] += by_leaves + by_total[:, None]
        return gradient

    def draw_prior(self, n_chains: int, rng: np.random.Generator) -> Array:
        uniforms = rng.random((n_chains, self.prior.degree))
        return np.hstack([self.draw_leaves(n_chains, rng), uniforms])


class SplineTarget(Target):
    """SPT. Its last m leaves are idle: they reach the density only through the floor.

    A state holds the other K − m leaves, the idle leaves' total, and m numbers in proportion to
    the idle leaves, whose sum has a Gamma(2) law of its own.
    """

    def __init__(self, prior: SPT, rows: Rows, per_leaf: int) -> None:
        self.n_active = prior.tree.n_leaves - prior.degree
        self.caps = np.full(prior.tree.n_leaves + 1, np.inf)
        self.inner = range(prior.degree + 1, self.n_active - prior.degree - 1)
        super().__init__(prior, rows, per_leaf)

    def _idle(self, states: Array) -> tuple[Array, Array, Array]:
        """Return the idle leaves' total (n_chains, 1), their shares, and the shares' scale."""
        scale = states[:, self.n_active + 1 :].sum(axis=1, keepdims=True)
        return states[:, self.n_active, None], states[:, self.n_active + 1 :] / scale, scale

    def expand(self, states: Array) -> tuple[Array, Array]:
        total, shares, _ = self._idle(states)
        leaves = np.concatenate([states[:, : self.n_active], total * shares], axis=1)
        return leaves, leaves

    def pull_back(self, states: Array, by_leaves: Array, by_coefficients: Array) -> Array:
        total, shares, scale = self._idle(states)
        by_active, by_idle = (by_leaves + by_coefficients), by_leaves[:, self.n_active :]
        by_total = np.vecdot(by_idle, shares)[:, None]
        parts = [by_active[:, : self.n_active], by_total, (by_idle - by_total) * (total / scale)]
        return np.concatenate(parts, axis=1)

    def log_jacobian(self, states: Array) -> tuple[Array, Array]:
        total, _, scale = self._idle(states)
        degree, gradient = self.prior.degree, np.zeros(states.shape)
        gradient[:, self.n_active, None] = (degree - 1) / total
        gradient[:, self.n_active + 1 :] = (2 - degree) / scale - 1
        return ((degree - 1) * np.log(total) + (2 - degree) * np.log(scale) - scale)[:, 0], gradient

    def draw_prior(self, n_chains: int, rng: np.random.Generator) -> Array:
        leaves = self.draw_leaves(n_chains, rng)
        leaves /= self.totals(leaves, self.prior.floor * leaves.sum(axis=1))[0][:, None]
        active, idle = np.hsplit(leaves, [self.n_active])
        total = idle.sum(axis=1, keepdims=True)
        return np.hstack([active, total, idle / total * rng.gamma(2, size=total.shape)])


def make_target(prior: DPA | SPT, rows: Rows, per_leaf: int) -> Target:
    """Return the posterior of ``prior``, in the coordinates that suit its edge step."""
    if prior.periodic or prior.degree == 0:
        return PeriodicTarget(prior, rows, per_leaf)
    if isinstance(prior, SPT):
        return SplineTarget(prior, rows, per_leaf)
    return ForestTarget(prior, rows, per_leaf)
