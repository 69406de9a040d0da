"""Coverage and width of 90% bands, beside a bootstrapped KDE's."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm

from . import publish, store
from .contenders import ESTIMATORS, estimator
from .densities import STANDARD, draw, generator
from .kde import tuned_bandwidth

LEVEL = 0.9
MAIN_SIZE = 1000
SEEDS = {200: 2, MAIN_SIZE: 50, 20000: 2}
N_POINTS = 200
N_RESAMPLES = 200


def bootstrap_bands(X, points):
    """Tuned KDE's percentile band and its sup-t band, with the bandwidth held fixed."""
    n = len(X)
    kernels = norm.pdf(points.T, X, tuned_bandwidth(X))
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), N_RESAMPLES)
    curves, centre = counts / n @ kernels, kernels.mean(axis=0)
    spread = np.maximum(curves.std(axis=0), 1e-100)
    reach = spread * np.quantile((abs(curves - centre) / spread).max(axis=1), LEVEL)
    pointwise = np.quantile(curves, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    return pointwise, (np.maximum(centre - reach, 0), centre + reach)


def credible_bands(name, X, points):
    model = estimator(name).fit(X)
    return [model.credible_band(points, level=LEVEL, simultaneous=flag) for flag in (False, True)]


def judge(truth, pointwise, simultaneous):
    """Coverage of the true densities at some points, and widths relative to their mean."""
    bands = np.array([pointwise, simultaneous])
    inside = (bands[:, 0] <= truth) & (truth <= bands[:, 1])
    widths = (bands[:, 1] - bands[:, 0]).mean(axis=1) / truth.mean()
    return {
        "coverage": inside[0].mean(),
        "width": widths[0],
        "simultaneous_coverage": inside[1].all(),
        "simultaneous_width": widths[1],
    }


def measure_peers():
    store.save("coverage_peers", _judgements({"bootstrapped KDE": bootstrap_bands}))


def measure():
    store.save(
        "coverage", _judgements({name: partial(credible_bands, name) for name in ESTIMATORS})
    )


def report():
    results = store.load("coverage", "coverage_peers")
    main = results[results.n == MAIN_SIZE]
    coverage, width = (publish.pivot(main, ["density"], "method", k) for k in ("coverage", "width"))
    means = main.groupby("method", sort=False).mean(numeric_only=True)
    shares = {
        "coverage": coverage.mean(),
        "lowest": coverage.min(),
        "highest": coverage.max(),
        "simultaneous coverage": means.simultaneous_coverage,
    }
    widths = {"width": means.width, "simultaneous width": means.simultaneous_width}
    formats = dict.fromkeys(shares, "{:.1%}") | dict.fromkeys(widths, "{:.3f}")
    publish.write_table("coverage", pd.DataFrame(shares | widths), formats)
    both = coverage.map("{:.1%}".format) + width.map(" ({:.2f})".format)
    publish.write_table("coverage_by_density", both, note="Pointwise coverage (width).")
    publish.write_table(
        "coverage_width", publish.pivot(results, ["method"], "n", "width"), "{:.3f}"
    )


def _judgements(methods):
    for (method, bands), name, (n, n_seeds) in product(methods.items(), STANDARD, SEEDS.items()):
        for seed in range(n_seeds):
            points = STANDARD[name].sample(N_POINTS, generator(f"{name} points", n, seed))
            truth = STANDARD[name].pdf(points)
            judgement = judge(truth, *bands(draw(name, n, seed)[:, None], points[:, None]))
            yield {"density": name, "n": n, "seed": seed, "method": method} | judgement
