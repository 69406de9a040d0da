"""Calling `fit_paper` with the defaults that the estimators give it."""

import numpy as np

from skpolya._paper.hierarchy import fit_paper
from skpolya._parallel import Workers

AUTOMATIC = dict.fromkeys(
    ["depths", "degree", "concentration", "n_trees", "cutoff", "floor", "n_draws"]
)


def fit(rows, counts=None, *, seed=0, n_jobs=None, **settings):
    if counts is None:
        rows, counts = np.unique(rows, return_counts=True)
    settings = AUTOMATIC | {"spline": False, "bounds": (0.0, 1.0), "periodic": False} | settings
    seed = np.random.SeedSequence(seed)
    return fit_paper(rows, counts.astype(float), seed=seed, workers=Workers(n_jobs), **settings)


def pdf(fitted, x):
    return np.exp(fitted.density.logpdf(x))


def bump(n):
    """Draw from a density that is bounded away from zero, as the theorems assume."""
    rng = np.random.default_rng(1)
    return np.where(rng.random(n) < 0.6, rng.random(n), rng.beta(4, 8, n))
