"""Known densities that evaluate, invert and sample, and integrals against them."""

from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize.elementwise import find_root

_TAIL_LEVELS = np.geomspace(1e-11, 0.05, 80)
_BODY_CELLS = 2048
_NODES_PER_CELL = 3


class Tabulated:
    """The density proportional to ``shape`` on [low, high], linear between 2**18 + 1 knots."""

    def __init__(self, shape, low, high):
        self.knots = np.linspace(low, high, 2**18 + 1)
        heights = shape(self.knots)
        masses = cumulative_trapezoid(heights, self.knots, initial=0)
        self.heights, self.masses = heights / masses[-1], masses / masses[-1]

    def pdf(self, x):
        return np.interp(x, self.knots, self.heights, left=0, right=0)

    def cdf(self, x):
        return np.interp(x, self.knots, self.masses)

    def ppf(self, q):
        return np.interp(q, self.masses, self.knots)


class Truth:
    """A mixture of ``parts``, each with ``pdf``, ``cdf`` and ``ppf``; equal weights by default."""

    def __init__(self, *parts, weights=None):
        weights = np.ones(len(parts)) if weights is None else np.asarray(weights, dtype=float)
        self.parts, self.weights = parts, weights / weights.sum()

    def pdf(self, x):
        return np.tensordot(self.weights, [part.pdf(x) for part in self.parts], axes=1)

    def cdf(self, x):
        return np.tensordot(self.weights, [part.cdf(x) for part in self.parts], axes=1)

    def ppf(self, q):
        if len(self.parts) == 1:
            return self.parts[0].ppf(q)
        quantiles = [part.ppf(q) for part in self.parts]
        bracket = np.min(quantiles, axis=0) - 1, np.max(quantiles, axis=0) + 1
        return find_root(lambda x, q: self.cdf(x) - q, bracket, args=(q,)).x

    def sample(self, n, rng):
        """Return ``n`` independent draws, shape (n,)."""
        labels = rng.choice(len(self.parts), size=n, p=self.weights)
        x = rng.random(n)
        for label, part in enumerate(self.parts):
            x[labels == label] = part.ppf(x[labels == label])
        return x

    @cached_property
    def quadrature(self):
        """Nodes, their probabilities and the log density at them, each of shape (n_nodes,).

        Gauss–Legendre rules on cells between quantiles. The cells shrink geometrically towards
        both ends of every part, which resolves tails, valleys and jumps. A part may name its
        own ``steps``.
        """
        ends = [part.ppf(np.r_[_TAIL_LEVELS, 1 - _TAIL_LEVELS]) for part in self.parts]
        body = self.ppf(np.arange(1, _BODY_CELLS) / _BODY_CELLS)
        steps = [getattr(part, "steps", []) for part in self.parts]
        edges = np.unique(np.concatenate([body, *ends, *steps]))
        offsets, weights = np.polynomial.legendre.leggauss(_NODES_PER_CELL)
        half_widths = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + half_widths * (1 + offsets)).ravel()
        density = self.pdf(nodes)
        masses = (half_widths * weights).ravel() * density
        inside = masses > 0
        return nodes[inside], masses[inside], np.log(density[inside])

    def errors(self, logpdf):
        """Squared Hellinger distance, L1 distance and KL divergence from this f to an estimate g.

        They are 1 − E√(g/f), 2 E(1 − g/f)₊ and E log(f/g), with E under f. Since g integrates
        to 1, these count the mass that it puts outside the support of f.
        """
        nodes, masses, log_truth = self.quadrature
        log_ratio = logpdf(nodes) - log_truth
        return {
            "hellinger": float(-masses @ np.expm1(log_ratio / 2)),
            "l1": float(-2 * masses @ np.expm1(np.minimum(log_ratio, 0))),
            "kl": float(-masses @ log_ratio),
        }
