"""The paper's definitions, followed step by step. Slow, and sharing no code with the package."""

from itertools import product
from math import factorial, lgamma, log

import numpy as np
from scipy.stats import irwinhall


def tpt(concentration, n_draws, rng):
    """Draw the leaf masses Θ: shape (n_draws, 2^L)."""
    masses = [np.ones(n_draws)]
    for a in concentration:
        splits = [rng.beta(a, a, n_draws) for _ in masses]
        masses = [m * part for m, y in zip(masses, splits, strict=True) for part in (y, 1 - y)]
    return np.column_stack(masses)


def histogram(sequence, n_leaves):
    """Return Σ_i u_i H_Li, where u repeats the last axis of ``sequence``."""
    return lambda x: (
        n_leaves * sequence[..., np.floor(x * n_leaves).astype(int) % sequence.shape[-1]]
    )


def finite_steps(f, degree, n_trees, width):
    """Average all q^m shifted copies of f."""
    shifts = [sum(i) * width / n_trees for i in product(range(n_trees), repeat=degree)]
    return lambda x: sum(f(x - shift) for shift in shifts) / len(shifts)


def continuous_steps(sequence, n_leaves, degree):
    """Equation 8. The convolution χ^{*(m+1)} is the density of a sum of m + 1 uniform variables."""
    first = np.arange(-degree, n_leaves)
    u = sequence[..., first % sequence.shape[-1]]
    return lambda x: n_leaves * u @ irwinhall(degree + 1).pdf(n_leaves * x - first[:, None])


def omega(degree, upper):
    return irwinhall(degree + 1).cdf(upper)


def edge_step(masses, degree, cutoff, rng):
    """Step 1b of DPA: shape (n_draws, 2^L + m)."""
    n_leaves = masses.shape[1]
    theta = list(masses.T)
    for i in range(n_leaves - degree, n_leaves):
        w = omega(degree, n_leaves - i)
        low = np.maximum(0, (masses[:, i] - (1 - w) * cutoff) / w)
        theta[i] = rng.uniform(low, np.minimum(cutoff, masses[:, i] / w))
    for i in range(n_leaves, n_leaves + degree):
        w = omega(degree, n_leaves + degree - i)
        theta.append((masses[:, i - degree] - w * theta[i - degree]) / (1 - w))
    return np.column_stack(theta)


def midpoints(n_cells):
    return (np.arange(n_cells) + 0.5) / n_cells


def forest(x, masses, rng, *, degree, n_trees=None, cutoff=np.inf, periodic=False):
    """Evaluate DPA, or CPA without ``n_trees``, at x: shape (n_draws, len(x))."""
    n_leaves = masses.shape[1]
    sequence = masses if periodic else edge_step(masses, degree, cutoff, rng)
    if n_trees is None:
        return continuous_steps(sequence, n_leaves, degree)(x)
    f = finite_steps(histogram(sequence, n_leaves), degree, n_trees, 1 / n_leaves)
    return f(x) / f(midpoints(n_leaves * n_trees)).mean(axis=1, keepdims=True)


def spt(x, masses, rng, *, degree, floor, periodic=False):
    """Evaluate equations 4 to 6 at x: shape (n_draws, len(x))."""
    n_leaves = masses.shape[1]
    points = np.append(x, midpoints(32 * n_leaves))
    smooth = continuous_steps(np.eye(n_leaves), n_leaves, degree)
    values = smooth(points)
    if not periodic:
        edge = degree / n_leaves
        for cell, outside in (degree, points < edge), (n_leaves - degree - 1, points >= 1 - edge):
            nodes = (cell + midpoints(degree + 1)) / n_leaves
            piece = np.polyfit(nodes, smooth(nodes).T, degree)
            values[:, outside] = (np.vander(points[outside], degree + 1) @ piece).T
    raised = np.maximum(masses @ values, 0) + floor
    return raised[:, : len(x)] / raised[:, len(x) :].mean(axis=1, keepdims=True)


def importance_sample(prior, rows, x, concentration, n_batches=20, **settings):
    """Weight prior draws by their likelihood: the mean and deviation at x, and the log evidence."""
    rng, total, moments = np.random.default_rng(0), 0.0, 0.0
    for _ in range(n_batches):
        f = prior(np.append(rows, x), tpt(concentration, 10_000, rng), rng, **settings)
        weights, at_x = f[:, : len(rows)].prod(axis=1), f[:, len(rows) :]
        total += weights.sum()
        moments += np.stack([weights @ at_x, weights @ at_x**2])
    mean, square = moments / total
    return mean, np.sqrt(square - mean**2), log(total / (10_000 * n_batches))


def urn_log_probability(leaves, concentration):
    """The log probability of a sequence of leaves under the TPT, one row after another."""
    seen, total, depth = {}, 0.0, len(concentration)
    for leaf in leaves:
        path = [(level, leaf >> (depth - level)) for level in range(depth + 1)]
        for parent, child, a in zip(path, path[1:], concentration, strict=False):
            total += log((a + seen.get(child, 0)) / (2 * a + seen.get(parent, 0)))
        for node in path:
            seen[node] = seen.get(node, 0) + 1
    return total


def histogram_log_evidence(counts, concentration, floor=0.0):
    """Expand ∏ (2^L Θ_i + τ)^n_i binomially, and integrate term by term."""
    total = 0.0
    for kept in product(*(range(n + 1) if floor else [n] for n in counts)):
        leaves = [leaf for leaf, k in enumerate(kept) for _ in range(k)]
        ways = sum(
            lgamma(n + 1) - log(factorial(k) * factorial(n - k))
            for n, k in zip(counts, kept, strict=True)
        )
        term = ways + urn_log_probability(leaves, concentration) + sum(kept) * log(len(counts))
        total += np.exp(term) * floor ** (sum(counts) - sum(kept))
    return log(total) - sum(counts) * log(1 + floor)
