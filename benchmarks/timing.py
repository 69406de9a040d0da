"""Time and memory of a call, and the rows that are timed."""

import tracemalloc
from time import perf_counter

import numpy as np


def best_time(call, min_runs=1, budget=0.1):
    """The shortest of at least ``min_runs`` calls, repeated until ``budget`` seconds are spent."""
    times, deadline = [], perf_counter() + budget
    while len(times) < min_runs or perf_counter() < deadline:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return min(times)


def peak_memory(call):
    """The most bytes held at once by what the call allocates through Python and NumPy."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def clusters(n, d, seed=0):
    """Rows from three correlated normal clusters, shape (n, d), with deviations near 1.

    The clusters depend only on ``d``.
    """
    layout, rng = np.random.default_rng(d), np.random.default_rng([n, seed])
    centres = layout.permuted(np.tile([[-1.1], [0.1], [1.0]], d), axis=0)
    mixing = np.eye(d) + layout.normal(size=(d, d)) / np.sqrt(d)
    mixing *= 0.45 / np.linalg.norm(mixing, axis=0)
    return centres[rng.integers(3, size=n)] + rng.standard_normal((n, d)) @ mixing
