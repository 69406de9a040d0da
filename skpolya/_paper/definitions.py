"""The priors of Randrianarisoa, *Smoothing and adaptation of shifted Pólya Tree ensembles*.

TPT, DPA and CPA are defined in its section 2.3; L_n, ξ, SPT and the depth priors in section 3.
Throughout, L is the depth, K = 2^L the number of leaves and m the degree.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from skpolya._paper.leaf_functions import Splines
from skpolya._tree.aggregation import aggregated_leaf_integral
from skpolya._tree.nodes import multiply_down, node_levels, sum_children
from skpolya._tree.rising_factorial import log_rising
from skpolya._types import Array


def omega(degree: int, upper: Array) -> Array:
    """Return ω_{m,l} = ∫₀^l χ^{*(m+1)} at l = ``upper`` (equation 3)."""
    return aggregated_leaf_integral(upper, degree)


def xi(depth: int, n: float) -> int:
    """Return ξ(l, n) = ⌊(log₂(n / log n) / l − 1) / 2⌋, which may be no valid degree."""
    return math.floor((math.log2(n / math.log(n)) / depth - 1) / 2)


def clip_degree(degree: int, depth: int) -> int:
    """Return the degree nearest to ``degree`` with 0 ≤ m < 2^(L−1)."""
    return max(0, min(degree, 2 ** (depth - 1) - 1))


def optimal_depth(n: float, alpha: float) -> int:
    """Return L_n, the positive integer nearest to log₂(n / log n) / (2α + 1) (Theorem 1)."""
    return max(1, round(math.log2(n / math.log(n)) / (2 * alpha + 1)))


def log_depth_prior(depth: int, spline: bool) -> float:
    """Return log Π_L, up to a constant: 2^(−l·2^l), or 2^(−l^(3/2)·2^l) for SPT (Theorems 2-4)."""
    return -(depth ** (1.5 if spline else 1.0)) * 2.0**depth * math.log(2)


def draw_shares(left: Array, right: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw Y ~ Beta(``left``, ``right``) and return Y and 1 − Y, each precise however small."""
    shapes = np.stack([left, right])
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    return expit(logs[0] - logs[1]), expit(logs[1] - logs[0])


@dataclass(frozen=True, eq=False)
class TPT:
    """The truncated Pólya tree whose Beta parameters at level l are ``concentration[l − 1]``.

    ``counts``, of shape (..., K), are the rows in each leaf: the tree is conjugate to them.
    """

    concentration: Array

    @property
    def depth(self) -> int:
        return len(self.concentration)

    @property
    def n_leaves(self) -> int:
        return 1 << self.depth

    @cached_property
    def node_concentration(self) -> Array:
        """Each node's Beta parameter: shape (K − 1,)."""
        return self.concentration[node_levels(self.depth)]

    def beta_parameters(self, counts: Array) -> tuple[Array, Array]:
        """Return both parameters of each node's posterior Beta law: (..., K − 1) each."""
        left, right = sum_children(counts)
        return self.node_concentration + left, self.node_concentration + right

    def draw(self, counts: Array, rng: np.random.Generator) -> Array:
        """Draw the leaf masses Θ given ``counts``: shape (..., K)."""
        return multiply_down(*draw_shares(*self.beta_parameters(counts), rng))

    def mean(self, counts: Array) -> Array:
        """Return the expectation of Θ given ``counts``: shape (..., K)."""
        left, right = self.beta_parameters(counts)
        return multiply_down(left / (left + right), right / (left + right))

    def log_evidence(self, counts: Array) -> float:
        """Return the log marginal likelihood of rows with these ``counts`` (K,)."""
        a, (left, right) = self.node_concentration, sum_children(counts)
        return float(
            np.sum(log_rising(a, left) + log_rising(a, right) - log_rising(2 * a, left + right))
        )


@dataclass(frozen=True, eq=False)
class DPA:
    """The Discrete Pólya Aggregation DPA(m, L, q, A, U).

    ``n_trees`` is q, or None for infinitely many, and ``cutoff`` is U. ``periodic`` leaves out
    step 1b, which shares each of the last m leaves between the two ends.
    """

    tree: TPT
    degree: int
    n_trees: int | None
    cutoff: float
    periodic: bool = False
    floor = 0.0

    def __post_init__(self) -> None:
        if self.n_shared and not self.cutoff >= 1:
            raise ValueError(
                f"cutoff must be at least 1, got {self.cutoff}: the interval of the edge step is "
                "empty whenever a leaf's mass exceeds the cutoff."
            )

    @property
    def n_shared(self) -> int:
        """The number of leaves that the two ends share."""
        return 0 if self.periodic else self.degree

    @cached_property
    def splines(self) -> Splines:
        ends = "periodic" if self.periodic else "free"
        return Splines(self.tree.depth, self.degree, self.n_trees, ends)

    @cached_property
    def end_weights(self) -> Array:
        """1 − ω_{m,K−i} and ω_{m,K−i} for each shared leaf i: shape (2, n_shared)."""
        rank = np.arange(1.0, self.n_shared + 1)
        return omega(self.degree, np.stack([rank, rank[::-1]]))

    @cached_property
    def end_limits(self) -> Array:
        """The most mass that U lets a shared leaf put at the left and right end: (2, n_shared)."""
        return self.end_weights * min(self.cutoff, 1e100)

    def coefficients(self, leaves: Array, uniforms: Array) -> Array:
        """Return θ of step 1b: shape (n_draws, K + n_shared).

        ``uniforms`` (n_draws, n_shared) place each v_i in its interval. ``leaves`` (n_draws, K)
        need not sum to 1: θ scales with them.
        """
        n_whole = self.tree.n_leaves - self.n_shared
        shared = leaves[:, n_whole:]
        most_left, most_right = np.minimum(
            shared, self.end_limits[:, None] * leaves.sum(1)[:, None]
        )
        left = (1 - uniforms) * most_left + uniforms * (shared - most_right)
        right = (1 - uniforms) * (shared - most_left) + uniforms * most_right
        parts = [leaves[:, :n_whole], right / self.end_weights[1], left / self.end_weights[0]]
        return np.concatenate(parts, axis=1)

    def draw(self, n_draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw densities, as the coefficients and floors of `Splines.evaluate`."""
        leaves = self.tree.draw(np.zeros((n_draws, self.tree.n_leaves)), rng)
        coefficients = self.coefficients(leaves, rng.random((n_draws, self.n_shared)))
        return self.splines.normalise(coefficients, np.zeros(n_draws))


class CPA(DPA):
    """The Continuous Pólya Aggregation CPA(m, L, A, U): DPA with infinitely many trees."""

    def __init__(self, tree: TPT, degree: int, cutoff: float, periodic: bool = False) -> None:
        super().__init__(tree, degree, None, cutoff, periodic)


@dataclass(frozen=True, eq=False)
class SPT:
    """The Spline Pólya Tree SPT_L(A, τ, m), with τ = ``floor`` (equations 4 to 6).

    ``periodic`` leaves out equation 5, which extends the inner polynomial pieces to the ends.
    """

    tree: TPT
    degree: int
    floor: float
    periodic: bool = False

    @cached_property
    def splines(self) -> Splines:
        ends = "periodic" if self.periodic else "extended"
        return Splines(self.tree.depth, self.degree, None, ends)

    def draw(self, n_draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw densities, as the coefficients and floors of `Splines.evaluate`."""
        leaves = self.tree.draw(np.zeros((n_draws, self.tree.n_leaves)), rng)
        return self.splines.normalise(leaves, np.full(n_draws, self.floor))
