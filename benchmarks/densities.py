"""The one-column test densities, reproducible samples from them, and an estimate's faults."""

import zlib

import numpy as np
from scipy import stats
from scipy.signal import find_peaks

from .shapes import ORIGINS, Shape
from .truths import Tabulated, Truth

SEEDS = {200: 12, 2000: 6, 20000: 4}


def _normals(weights, means, deviations):
    return Truth(*map(stats.norm, means, deviations, strict=True), weights=weights)


_SHRINKING = (2 / 3) ** np.arange(8)
_HALVING = 0.5 ** np.arange(6)

# The normal mixtures are Marron and Wand's (1992) numbers 1 to 10 and 14.
STANDARD = {
    "normal": _normals([1], [0], [1]),
    "skewed": _normals([1, 1, 3], [0, 1 / 2, 13 / 12], [1, 2 / 3, 5 / 9]),
    "strongly skewed": _normals([1] * 8, 3 * (_SHRINKING - 1), _SHRINKING),
    "kurtotic": _normals([2, 1], [0, 0], [1, 0.1]),
    "outlier": _normals([1, 9], [0, 0], [1, 0.1]),
    "bimodal": _normals([1, 1], [-1, 1], [2 / 3, 2 / 3]),
    "separated bimodal": _normals([1, 1], [-1.5, 1.5], [0.5, 0.5]),
    "skewed bimodal": _normals([3, 1], [0, 1.5], [1, 1 / 3]),
    "trimodal": _normals([9, 9, 2], [-1.2, 1.2, 0], [0.6, 0.6, 0.25]),
    "claw": _normals([5] + [1] * 5, [0, -1, -0.5, 0, 0.5, 1], [1] + [0.1] * 5),
    "smooth comb": _normals(_HALVING, (65 - 96 * _HALVING) / 21, 32 / 63 * _HALVING),
    "lognormal": Truth(stats.lognorm(1)),
    "exponential": Truth(stats.expon()),
    "gamma(3)": Truth(stats.gamma(3)),
    "t(3)": Truth(stats.t(3)),
    "Laplace": Truth(stats.laplace()),
    "uniform": Truth(stats.uniform()),
    "beta(2, 5)": Truth(stats.beta(2, 5)),
    "steps and triangle": Truth(
        stats.uniform(), stats.uniform(0.3, 0.2), stats.triang(0.5, 1.2, 0.6), weights=[2, 1, 1]
    ),
    "gamma and logistic": Truth(stats.gamma(2), stats.logistic(9, 0.6), weights=[2, 1]),
}

FURTHER = {
    # Gentle modes
    "two logistics": Truth(stats.logistic(-1, 0.5), stats.logistic(1.1, 0.55), weights=[5, 4]),
    "shoulder": Truth(stats.gumbel_r(), stats.logistic(2.6, 0.45), weights=[3, 1]),
    "two lognormals": Truth(stats.lognorm(0.4), stats.lognorm(0.22, scale=2.4), weights=[3, 2]),
    "three betas": Truth(stats.beta(4, 14), stats.beta(12, 12), stats.beta(15, 4)),
    "modulated normal": Truth(
        Tabulated(lambda x: np.exp(-(x**2) / 2) * (1 + 0.4 * np.sin(4 * x)), -8, 8)
    ),
    "double well": Truth(Tabulated(lambda x: np.exp(x**2 - x**4 / 2 + x / 5), -3.5, 3.5)),
    # Light or compact tails
    "raised cosine": Truth(stats.cosine()),
    "Epanechnikov": Truth(stats.beta(2, 2, -1, 2)),
    "flat top": Truth(stats.gennorm(4)),
    # Smooth, with one mode
    "logistic": Truth(stats.logistic()),
    "Gumbel": Truth(stats.gumbel_r()),
    "Weibull(3)": Truth(stats.weibull_min(3)),
}

REAL = {name: Truth(Shape(origin)) for name, origin in ORIGINS.items()}

DENSITIES = REAL | STANDARD | FURTHER

UNIMODAL = {
    name: DENSITIES[name]
    for name in (
        "normal",
        "skewed",
        "lognormal",
        "gamma(3)",
        "t(3)",
        "beta(2, 5)",
        "logistic",
        "raised cosine",
    )
}


def generator(name, n, seed):
    """Return a random generator that depends only on its arguments."""
    return np.random.default_rng([zlib.crc32(name.encode()), n, seed])


def draw(name, n, seed):
    """Return the sample numbered ``seed`` from a density, shape (n,)."""
    return DENSITIES[name].sample(n, generator(name, n, seed))


def errors(name, logpdf):
    """Return the ``hellinger`` (squared), ``l1`` and ``kl`` errors of a callable on 1-D arrays."""
    return DENSITIES[name].errors(logpdf)


def has_false_peak(name, logpdf):
    """Whether an estimate has two peaks of prominence over 2% of its maximum, tails aside."""
    density = np.exp(logpdf(np.linspace(*DENSITIES[name].ppf(np.array([0.002, 0.998])), 2000)))
    peaks, _ = find_peaks(density, prominence=0.02 * density.max())
    return len(peaks) > 1
