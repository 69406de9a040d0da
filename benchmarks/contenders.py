"""The methods compared. Each maps training rows, shape (n, d), to a log density of such rows.

skpolya and the optional peers are imported on use, so that each runs without the others.
"""

from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
lazy from getdist import MCSamples, chains
lazy from KDEpy.bw_selection import improved_sheather_jones
lazy from pyvinecopulib import Kde1d
lazy from pyvinecopulib.sklearn import VineDensity

lazy import skpolya

from .kde import log_kde, tuned_bandwidth

ESTIMATORS = {"forest": "PolyaForestDensity", "spline": "SplinePolyaTreeDensity"}
TUNED_KDE = "tuned KDE"


def estimator(name, **parameters):
    """Return an unfitted skpolya estimator, by its key in ``ESTIMATORS``."""
    return getattr(skpolya, ESTIMATORS[name])(**parameters)


def fit_estimator(name, X, **parameters):
    return estimator(name, **parameters).fit(X).score_samples


def fit_column(method, x):
    """Fit a method to a 1-D array, and return its log density on 1-D arrays."""
    logpdf = method(x[:, None])
    return lambda points: logpdf(points[:, None])


def kde(X, bandwidth):
    return lambda queries: log_kde(X, queries, [bandwidth])[0]


def tuned_kde(X):
    return kde(X, tuned_bandwidth(X))


def scott_kde(X):
    return kde(X, X.std(ddof=1) * len(X) ** -0.2)


def isj_kde(X):
    return kde(X, X.std() * improved_sheather_jones((X - X.mean()) / X.std()))


def kde1d(X):
    model = Kde1d()
    model.fit(X[:, 0])
    return lambda queries: model.logpdf(queries[:, 0])


def getdist(X):
    chains.print_load_details = False
    density = MCSamples(samples=X, names=["x"]).get1DDensity("x")
    heights = density.P.clip(0) / np.trapezoid(density.P.clip(0), density.x)
    return lambda queries: np.log(np.interp(queries[:, 0], density.x, heights, 0, 0) + 1e-300)


def whitened_kde(X):
    variances, axes = np.linalg.eigh(np.cov(X, rowvar=False))
    whitening = axes / np.sqrt(variances)
    logpdf = tuned_kde(X @ whitening)
    return lambda queries: logpdf(queries @ whitening) - np.log(variances).sum() / 2


def bic_mixture(X):
    """One to ten components, stopping after three in a row that do not improve BIC."""
    models, scores = [], []
    for n_components in range(1, 11):
        models.append(GaussianMixture(n_components, tol=1e-4, max_iter=500, random_state=0).fit(X))
        scores.append(models[-1].bic(X))
        if np.argmin(scores) < len(scores) - 3:
            break
    return models[np.argmin(scores)].score_samples


def tuned_mixture(X):
    """Components and regularisation chosen on a quarter of the rows, then refitted to all."""
    train, test = train_test_split(X, test_size=0.25, random_state=0)
    models = [
        GaussianMixture(n_components, reg_covar=reg_covar, max_iter=500, random_state=0)
        for n_components in (1, 2, 3, 5, 8, 12, 20, 32, 64)
        for reg_covar in (1e-6, 1e-4, 1e-2)
        if 5 * n_components <= len(train)
    ]
    return max(models, key=lambda model: model.fit(train).score(test)).fit(X).score_samples


def vine(X):
    return VineDensity(random_state=0).fit(X).score_samples


OURS = {name: partial(fit_estimator, name) for name in ESTIMATORS}
KERNELS = {
    TUNED_KDE: tuned_kde,
    "Scott": scott_kde,
    "ISJ": isj_kde,
    "Kde1d": kde1d,
    "getdist": getdist,
}
ONE_COLUMN_PEERS = KERNELS | {"mixture": bic_mixture}
MULTI_COLUMN_PEERS = {
    TUNED_KDE: tuned_kde,
    "whitened KDE": whitened_kde,
    "mixture": tuned_mixture,
    "vine": vine,
}
