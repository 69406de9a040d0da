"""The evidence for a Beta split, in a form that stays accurate at any concentration.

With R as below, a Beta(a, a) split that sends l rows left and r right has the log evidence
R(a, l) + R(a, r) − R(2a, l + r) against an even one.
"""

import numpy as np
from scipy.special import gammaln

from skpolya._types import Array

_STIRLING = 1e4  # From here Stirling's series is exact, and a difference of gammaln is not.


def log_rising(a: Array | float, counts: Array) -> Array:
    """Return R(a, c) = log a(a + 1)…(a + c − 1) − c·log a, which vanishes as a → ∞."""
    small, large = np.minimum(a, _STIRLING), np.maximum(a, _STIRLING)
    direct = gammaln(small + counts) - gammaln(small) - counts * np.log(small)
    series = (large + counts - 0.5) * np.log1p(counts / large) - counts
    return np.where(a < _STIRLING, direct, series + (1 / (large + counts) - 1 / large) / 12)
