"""Rough weighted k-means, from which mixtures start.

scikit-learn's would double the time that a worker process takes to start, and a fit calls this
dozens of times on a thousand points, where its checks cost more than its work.
"""

import numpy as np

from skpolya._types import Array


def _seeds(points: Array, counts: Array, n_seeds: int, rng: np.random.Generator) -> Array:
    """Pick rows of ``points`` by k-means++, keeping the better of two draws each time."""
    norms = (points**2).sum(axis=1)
    chosen, nearest, odds = [], np.full(len(points), np.inf), counts
    for _ in range(n_seeds):
        below = odds.cumsum()
        tried = below[:-1].searchsorted(rng.random(2) * below[-1])
        squares = (norms + norms[tried, None] - 2 * points[tried] @ points.T).clip(0, nearest)
        best = (squares @ counts).argmin()
        chosen.append(tried[best])
        nearest = squares[best]
        odds = nearest * counts
    return points[chosen]


def cluster(points: Array, counts: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Share the ``counts`` of ``points`` (n, d), which are in random order: (n_clusters, n).

    With eight clusters or fewer, where one missed costs much, keep the tightest of four tries.
    """
    first, tries = slice(500 + 10 * n_clusters), []
    for _ in range(4 if n_clusters <= 8 else 1):
        centres = _seeds(points[first], counts[first], n_clusters, rng)
        for _ in range(4):
            nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            shares = (nearest == np.arange(n_clusters)[:, None]) * counts
            sizes = shares.sum(axis=1)
            centres = shares @ points / (sizes[:, None] + 1e-9)
        tries.append((sizes @ (centres**2).sum(axis=1), shares))
    return max(tries, key=lambda each: each[0])[1]
