"""The steps of a sweep. Each leaves its target invariant, and acts on all chains at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from skpolya._paper.definitions import draw_shares
from skpolya._paper.targets import TINY, SplineTarget, Target
from skpolya._tree.nodes import multiply_down
from skpolya._types import Array

N_CANDIDATES = 8  # Points among which a ridge or jump step chooses: more move further, at a cost.
RIDGE_SPREAD = 2.5  # The scale of their logistic law along the ridge, wide enough for both modes.


def gibbs_step(target: Target, states: Array, rng: np.random.Generator) -> Array:
    """Allocate the rows among the inner leaves, then draw the conjugate nodes from their Betas."""
    if not target.conjugate.any():
        return states
    tree, inner = target.prior.tree, slice(target.inner.start, target.inner.stop)
    n_chains, n_leaves = len(states), tree.n_leaves
    coefficients, floors = target.functions(states)
    is_inner = (target.indices >= inner.start) & (target.indices < inner.stop)
    chances = np.zeros((n_chains, len(is_inner), target.prior.degree + 2))  # Last: any other part.
    chances[..., :-1] = coefficients[:, target.indices] * (target.values * is_inner)
    chances /= target.heights(coefficients, floors)[1][..., None] * (1 + 1e-12)
    allocated = rng.multinomial(target.counts, chances)[..., :-1]
    places = np.arange(n_chains)[:, None, None] * n_leaves + target.indices * is_inner
    counts = np.bincount(places.ravel(), allocated.ravel(), n_chains * n_leaves)

    masses = target.expand(states)[0] @ target.subtrees.T
    parents, nodes = masses[:, : n_leaves - 1], target.conjugate
    left, right = masses[:, 1::2] / parents, masses[:, 2::2] / parents
    first, second = tree.beta_parameters(counts.reshape(n_chains, n_leaves))
    left[:, nodes], right[:, nodes] = draw_shares(first[:, nodes], second[:, nodes], rng)
    states = states.copy()
    states[:, inner] = np.maximum(multiply_down(left, right)[:, inner] * masses[:, :1], TINY)
    return states


def along_ridge(target: SplineTarget, states: Array, places: Array) -> Array:
    """Move ``states`` to the logits ``places`` (..., n_chains) of their ridges.

    Taking δ from each active leaf lowers SPT's spline by Kδ, and enough mass in the idle leaves
    raises the floor by as much. A ridge runs from no idle mass to an empty active leaf, and the
    density changes along it only where it is clipped.
    """
    active, lowest, rate, length = _ridge(target, states)
    moved = np.broadcast_to(states, (*places.shape, states.shape[1])).copy()
    moved[..., : target.n_active] = active - lowest[:, None] + (length * expit(-places))[..., None]
    moved[..., target.n_active] = rate * length * expit(places)
    return moved


def _ridge(target: SplineTarget, states: Array) -> tuple[Array, Array, float, Array]:
    """Return the active leaves, their least, the idle mass that offsets δ = 1, and δ's range."""
    active = states[:, : target.n_active]
    lowest = active.min(axis=1)
    rate = target.prior.tree.n_leaves / target.prior.floor + target.n_active
    return active, lowest, rate, lowest + states[:, target.n_active] / rate


def ridge_step(
    target: SplineTarget, states: Array, power: float, rng: np.random.Generator
) -> Array:
    """Jump along the ridge, whose two ends are the two modes of SPT's posterior.

    This is a Gibbs draw among points that include the current one and are evenly spaced, around
    a circle, in the quantiles of a wide logistic law.
    """
    _, lowest, rate, _ = _ridge(target, states)
    centre, spread = np.log(target.prior.floor) / 2, RIDGE_SPREAD
    here = expit((np.log(states[:, target.n_active] / (rate * lowest)) - centre) / spread)
    quantiles = (here + np.arange(N_CANDIDATES)[:, None] / N_CANDIDATES) % 1
    places = centre + spread * logit(quantiles)
    points = along_ridge(target, states, places)
    points[0] = states
    scores = np.stack([target.evaluate(each, power)[0] for each in points])
    scores += np.log(expit(places) * expit(-places) / (quantiles * (1 - quantiles)))
    return _choose(points, scores, rng)


def _choose(points: Array, scores: Array, rng: np.random.Generator) -> Array:
    """Pick one of each chain's ``points`` (n_candidates, n_chains, n_dims) by its log weight."""
    scores = np.where(np.isfinite(scores), scores + rng.gumbel(size=scores.shape), -np.inf)
    return points[scores.argmax(axis=0), np.arange(points.shape[1])]


@dataclass(frozen=True, eq=False)
class Chart:
    """Unbounded coordinates z for a target at a given ``power`` of its likelihood.

    A state is c·(softplus(z) − softplus(z − cap/c)), with c = ``scales`` (n_dims,). That is
    logarithmic within c of a bound and linear elsewhere, so it removes the bounds without bending
    the strong linear dependence between neighbouring coefficients.
    """

    target: Target
    power: float
    scales: Array

    def to_points(self, states: Array) -> Array:
        above, below = states / self.scales, (self.target.caps - states) / self.scales
        return above + np.log(np.expm1(-above) / np.expm1(-np.maximum(below, 1e-15)))

    def to_states(self, points: Array) -> Array:
        beyond = points - self.target.caps / self.scales
        return self.scales * (np.logaddexp(0, points) - np.logaddexp(0, beyond))

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """Return the log density of ``points`` (n_chains, n_dims) and its gradient."""
        value, gradient = self.target.evaluate(self.to_states(points), self.power)
        widths = self.target.caps / self.scales
        rising, falling = expit(points), expit(widths - points)
        slopes = rising * falling * (self.scales * -np.expm1(-widths))
        return value + np.log(slopes).sum(axis=1), gradient * slopes + falling - rising

    def evaluate_many(self, points: Array) -> tuple[Array, Array]:
        """Call `evaluate` on many points, in little memory."""
        size = 1 + 2**16 // (len(self.target.counts) + points.shape[1])
        blocks = [self.evaluate(points[i : i + size]) for i in range(0, len(points), size)]
        values, gradients = zip(*blocks, strict=True)
        return np.concatenate(values), np.concatenate(gradients)


def hamiltonian_step(
    chart: Chart, points: Array, root: Array, steps: Array, n_steps: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Take ``n_steps`` leapfrog steps of size ``steps`` (n_chains,), and accept or reject them.

    ``root @ root.T`` is the inverse mass matrix. Returns the points and the chances of acceptance.
    """
    value, gradient = chart.evaluate(points)
    momenta = rng.standard_normal(points.shape)
    start, moved, size = value - np.vecdot(momenta, momenta) / 2, points, steps[:, None]
    for step in range(n_steps):
        momenta += (size if step else size / 2) * (gradient @ root)
        moved = moved + size * (momenta @ root.T)
        value, gradient = chart.evaluate(moved)
    momenta += size / 2 * (gradient @ root)
    gain = value - np.vecdot(momenta, momenta) / 2 - start
    chances = np.where(np.isfinite(gain), np.exp(np.minimum(gain, 0)), 0.0)
    accepted = rng.random(len(points)) < chances
    return np.where(accepted[:, None], moved, points), chances


@dataclass(frozen=True, eq=False)
class Mixture:
    """Equally weighted Gaussians with ``centres`` (k, n_dims).

    ``roots`` (k, n_dims, n_dims) are the covariances' Cholesky factors.
    """

    centres: Array
    roots: Array
    inverse_roots: Array

    def draw(self, n_points: int, rng: np.random.Generator) -> Array:
        """Draw points: shape (n_points, n_dims)."""
        n_parts, n_dims = self.centres.shape
        parts = rng.integers(n_parts, size=n_points)
        noise = rng.standard_normal((n_points, n_dims, 1))
        return self.centres[parts] + (self.roots[parts] @ noise)[..., 0]

    def log_density(self, points: Array) -> Array:
        """Evaluate the log density, up to a constant, at ``points`` (n_points, n_dims)."""
        white = (points - self.centres[:, None]) @ self.inverse_roots.mT
        log_volumes = np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return logsumexp(-np.vecdot(white, white) / 2 - log_volumes, axis=0)


def jump_step(chart: Chart, points: Array, mixture: Mixture, rng: np.random.Generator) -> Array:
    """Choose by importance weight among each chain's point and fresh draws of ``mixture``."""
    candidates = np.concatenate([points, mixture.draw((N_CANDIDATES - 1) * len(points), rng)])
    scores = chart.evaluate_many(candidates)[0] - mixture.log_density(candidates)
    return _choose(candidates.reshape(-1, *points.shape), scores.reshape(-1, len(points)), rng)
