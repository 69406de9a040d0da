"""The gain from two workers, on fits of every shape."""

import os
from functools import partial

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from . import publish, store
from .contenders import estimator
from .timing import best_time, clusters

FITS = (
    ("forest", "clusters", 1000, 1),
    ("forest", "clusters", 30_000, 2),
    ("forest", "clusters", 3000, 10),
    ("forest", "clusters", 3 * 10**8, 1),
    ("forest", "weights", 15 * 10**7, 1),
    ("forest", "ties", 10**8, 1),
    ("forest", "weights", 3 * 10**7, 2),
    ("forest", "clusters", 2 * 10**7, 10),
    ("forest", "ties", 3 * 10**6, 2),
    ("forest", "towns", 10**5, 2),
    ("forest", "surface", 10**4, 20),
    ("forest", "clusters", 10**6, 40),
    ("forest", "clusters", 10**5, 100),
    ("forest", "clusters", 300, 200),
    ("spline", "clusters", 3 * 10**7, 2),
    ("spline", "clusters", 10**4, 100),
    ("spline", "paper", 10**6, 1),
)


def measure():
    store.save("parallel", _times())
    store.save_machine("parallel")


def report():
    results = store.load("parallel").set_index(["method", "data", "rows", "columns"])
    table = results[["serial", "parallel"]].set_axis(["n_jobs=1", "n_jobs=2"], axis=1)
    gains = {
        "speed-up": results.serial / results.parallel,
        "first fit": results.serial / results.first_fit,
        "free BLAS": results.serial_free / results.parallel_free,
    }
    table = table.map(publish.duration).assign(**gains)
    publish.write_table(
        "parallel", table, dict.fromkeys(gains, "{:.2f}×"), store.load_machine("parallel")
    )


def _rows(kind, n, d):
    rng = np.random.default_rng(0)
    if kind == "towns":
        return rng.random((300, d))[rng.integers(300, size=n)] + rng.normal(0, 0.004, (n, d))
    if kind == "surface":
        angles = rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) + rng.uniform(0, 6, d)
        return np.sin(angles) + rng.normal(0, 0.05, (n, d))
    X = clusters(n, d)
    return X.round(1) if kind == "ties" else ndtr(X) if kind == "paper" else X


def _times():
    for name, kind, n, d in FITS:
        X, prior = _rows(kind, n, d), "paper" if kind == "paper" else "adaptive"
        weights = np.random.default_rng(1).uniform(0.5, 1.5, n) if kind == "weights" else None
        serial, parallel = (
            partial(estimator(name, prior=prior, n_jobs=n_jobs).fit, X, sample_weight=weights)
            for n_jobs in (1, 2)
        )
        row = {"method": name, "data": kind, "rows": n, "columns": d}
        with threadpool_limits(1):
            row["serial"] = best_time(serial, min_runs=3, budget=1)
            get_reusable_executor().shutdown()
            row["first_fit"] = best_time(parallel, min_runs=1, budget=0)
            row["parallel"] = best_time(parallel, min_runs=3, budget=1)
        with threadpool_limits(os.cpu_count()):
            row["serial_free"] = best_time(serial, min_runs=3, budget=1)
            row["parallel_free"] = best_time(parallel, min_runs=3, budget=1)
        yield row
