"""The census of real columns with ties: is a fit true to its rows, and steady?"""

import numpy as np
import pandas as pd

from . import datasets, publish, store
from .contenders import ESTIMATORS, estimator

LIMITS = {"quantiles": 0.01, "mean": 0.02, "halves": 0.10, "one row": 0.10}
N_COLUMNS = 300
MIN_ROWS, MAX_ROWS = 200, 20_000
SEED = 30


def tied_columns(n_columns, seed):
    """Yield the name and shuffled values of one tied column from each of some random tables."""
    rng = np.random.default_rng(seed)
    for table, name, x in datasets.random_columns(
        n_columns, rng, MIN_ROWS, lambda x: 2 <= len(np.unique(x)) < 0.9 * len(x)
    ):
        yield f"{table.replace('/', '.')}.{name}", rng.permutation(x)[:MAX_ROWS]


def faults(make, x):
    """Return the four measures of the census for the estimators that ``make`` returns."""

    def scores(rows):
        return make().fit(rows[:, None]).score_samples(x[:, None])

    model, slack = make().fit(x[:, None]), 1 / np.sqrt(len(x))
    values, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    above = counts.cumsum() / len(x)
    fitted = model.cdf(values)
    outside = np.maximum(fitted - above, above - counts / len(x) - fitted).clip(0)
    quantiles = model.ppf((np.arange(20_000) + 0.5) / 20_000)
    mean = quantiles.clip(x.min() - np.ptp(x), x.max() + np.ptp(x)).mean()

    common = counts.argmax()
    neighbour = values[common + 1 if common + 1 < len(values) else common - 1]
    extras = 2 * values[-1] - values[-2], values[common] + 0.37 * (neighbour - values[common])
    own = model.score_samples(x[:, None])
    return {
        "quantiles": np.quantile(outside[which], 0.95) - slack,
        "mean": abs(mean - x.mean()) / x.std() - slack,
        "halves": np.mean(np.abs(scores(x[::2]) - scores(x[1::2])) > np.log(3)),
        "one row": max(np.abs(scores(np.append(x, extra)) - own).mean() for extra in extras),
    }


def measure():
    store.save(
        "census",
        (
            {"column": label, "rows": len(x), "method": name}
            | faults(lambda name=name: estimator(name), x)
            for label, x in tied_columns(N_COLUMNS, SEED)
            for name in ESTIMATORS
            if np.ptp(x[::2]) or np.ptp(x[1::2])
        ),
    )


def report():
    rows = {}
    for name, results in store.load("census").groupby("method"):
        multiples = results[list(LIMITS)] / pd.Series(LIMITS)
        multiples["any"] = multiples.max(axis=1)
        rows[name, "columns past the limit"] = (multiples > 1).mean().map("{:.1%}".format)
        rows[name, "worst, in limits"] = multiples.max().map("{:.1f}".format)
    table = pd.DataFrame(rows).T.rename_axis(["estimator", ""])
    publish.write_table("census", table, note=f"{len(results)} columns.")
