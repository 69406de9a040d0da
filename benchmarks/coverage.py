"""How often 90% bands, and 90% intervals for summaries, hold the truth."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm

from . import publish, store
from .contenders import ESTIMATORS, estimator
from .densities import DENSITIES, REAL, STANDARD, draw, generator
from .kde import tuned_bandwidth

LEVEL = 0.9
ENDS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
# For each group of densities, the number of samples of each size.
DESIGN = {"real shapes": (REAL, {300: 20, 3000: 20}), "standard": (STANDARD, {1000: 5})}
SUMMARIES = ["mean", "median", "90% quantile"]
N_POINTS = 200
N_RESAMPLES = 200
N_LAWS = 300
CENSORED_ROWS, CENSORED_SEEDS = 1000, 4


def bootstrap(X, points):
    """Tuned KDE's percentile and sup-t bands, with the bandwidth held fixed; and the percentile
    intervals of the rows' own summaries."""
    n, rng = len(X), np.random.default_rng(0)
    kernels = norm.pdf(points.T, X, tuned_bandwidth(X))
    counts = rng.multinomial(n, np.full(n, 1 / n), N_RESAMPLES)
    curves, centre = counts / n @ kernels, kernels.mean(axis=0)
    spread = np.maximum(curves.std(axis=0), 1e-100)
    reach = spread * np.quantile((abs(curves - centre) / spread).max(axis=1), LEVEL)
    rows = rng.choice(X[:, 0], (n, N_LAWS))
    summaries = [rows.mean(axis=0), *np.quantile(rows, [0.5, 0.9], axis=0)]
    simultaneous = np.maximum(centre - reach, 0), centre + reach
    return np.quantile(curves, ENDS, axis=0), simultaneous, np.quantile(summaries, ENDS, axis=1)


def posterior(name, X, points):
    """The same from an estimator's posterior."""
    model = estimator(name).fit(X)
    bands = [model.credible_band(points, LEVEL, simultaneous) for simultaneous in (False, True)]
    laws = model.sample_laws(N_LAWS, random_state=0)
    return *bands, np.quantile([laws.mean(), laws.median(), laws.ppf(0.9)], ENDS, axis=1)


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
    store.save("coverage_peers", _judgements({"bootstrap": bootstrap}))


def measure():
    store.save("coverage", _judgements({name: partial(posterior, name) for name in ESTIMATORS}))
    store.save("coverage_censored", _censored_judgements())


def report():
    results, keys = store.load("coverage", "coverage_peers"), ["densities", "n", "method"]
    means = results.groupby(keys).mean(numeric_only=True)
    each = results.groupby([*keys, "density"]).coverage.mean().groupby(keys)
    shares = {
        "coverage": means.coverage,
        "lowest": each.min(),
        "highest": each.max(),
        "simultaneous coverage": means.simultaneous_coverage,
    }
    widths = {"width": means.width, "simultaneous width": means.simultaneous_width}
    formats = dict.fromkeys(shares, "{:.1%}") | dict.fromkeys(widths, "{:.2f}")
    publish.write_table("coverage", pd.DataFrame(shares | widths), formats)
    cells = {
        key: means[key].map("{:.1%}".format) + means[f"{key} width"].map(" ({:.3f})".format)
        for key in SUMMARIES
    }
    note = "Coverage (width, in standard deviations of the truth)."
    publish.write_table("coverage_summaries", pd.DataFrame(cells).loc["real shapes"], note=note)

    censored = store.load("coverage_censored").groupby("censoring", sort=False)
    table = censored[["coverage", "width", "width if exact"]].mean()
    publish.write_table(
        "coverage_censored", table, dict.fromkeys(table, "{:.2f}") | {"coverage": "{:.1%}"}
    )


def _judgements(methods):
    for (method, intervals), (group, (names, seeds)) in product(methods.items(), DESIGN.items()):
        for name, (n, n_seeds) in product(names, seeds.items()):
            truth = DENSITIES[name]
            nodes, masses, _ = truth.quadrature
            summaries = np.array([masses @ nodes, *truth.ppf(np.array([0.5, 0.9]))])
            deviation = np.sqrt(masses @ (nodes - summaries[0]) ** 2)
            for seed in range(n_seeds):
                points = truth.sample(N_POINTS, generator(f"{name} points", n, seed))
                *bands, (low, high) = intervals(draw(name, n, seed)[:, None], points[:, None])
                row = {"densities": group, "density": name, "n": n, "seed": seed, "method": method}
                row |= judge(truth.pdf(points), *bands)
                row |= zip(SUMMARIES, (low <= summaries) & (summaries <= high), strict=True)
                yield row | {
                    f"{k} width": w
                    for k, w in zip(SUMMARIES, (high - low) / deviation, strict=True)
                }


def _censorings(truth, x):
    """Yield a name, the rows' intervals, and the range of quantiles that the intervals hide."""
    limit, top = truth.ppf(np.array([0.3, 0.8]))
    yield (
        "lowest 30% under a limit",
        np.where(x < limit, truth.ppf(0.0), x),
        x.clip(limit),
        (0, 0.3),
    )
    yield "top 20% coded", x.clip(None, top), np.where(x > top, np.inf, x), (0.8, 1)
    edges = np.r_[truth.ppf(np.arange(10) / 10), np.inf]
    bins = edges.searchsorted(x).clip(1)
    yield "ten brackets", edges[bins - 1], edges[bins], (0, 1)


def _censored_judgements():
    for (name, truth), seed in product(REAL.items(), range(CENSORED_SEEDS)):
        x = draw(name, CENSORED_ROWS, seed)
        exact = estimator("forest").fit(x[:, None])
        for censoring, lower, upper, hidden in _censorings(truth, x):
            points = truth.ppf(generator(name, 0, seed).uniform(*hidden, (N_POINTS, 1)))
            bands = estimator("forest").fit_intervals(lower, upper).credible_band(points, LEVEL)
            heights, narrow = truth.pdf(points[:, 0]), exact.credible_band(points, LEVEL)
            found = judge(heights, bands, bands)
            yield {
                "censoring": censoring,
                "density": name,
                "seed": seed,
                "coverage": found["coverage"],
                "width": found["width"],
                "width if exact": judge(heights, narrow, narrow)["width"],
            }
