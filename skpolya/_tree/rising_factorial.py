"""The evidence for a Beta split, in a form that stays accurate at any concentration.

With R as below, a Beta(a, a) split that sends l rows left and r right has the log evidence
R(a, l) + R(a, r) − R(2a, l + r) against an even one.
"""

import numpy as np
from scipy.special import gammaln

from skpolya._types import Array

_STIRLING = 1e4  # From here Stirling's series is exact, and a difference of gammaln is not.


def stirling_rising(a: Array, counts: Array) -> Array:
    """Return R(a, c) for a large a; for a small a and a large c, up to a term in a alone."""
    totals = a + counts
    result = np.log1p(counts / a)
    result *= totals - 0.5
    result -= counts
    result += 1 / 12 / totals
    result -= 1 / 12 / a
    return result


def log_rising(a: Array | float, counts: Array) -> Array:
    """Return R(a, c) = log a(a + 1)…(a + c − 1) − c·log a, which vanishes as a → ∞."""
    small, large = np.minimum(a, _STIRLING), np.maximum(a, _STIRLING)
    direct = gammaln(small + counts) - gammaln(small) - counts * np.log(small)
    return np.where(a < _STIRLING, direct, stirling_rising(large, counts))
