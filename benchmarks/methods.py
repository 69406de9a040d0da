"""The time of every public method by size, and of fits from disk."""

import pickle
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from . import publish, store
from .contenders import ESTIMATORS, estimator
from .timing import best_time, clusters, peak_memory

ROWS_BY_WIDTH = {
    1: (100, 10**4, 10**6, 10**7),
    2: (100, 10**4, 10**6, 10**7),
    10: (100, 10**4, 10**6, 10**7),
    100: (100, 10**4, 10**5, 10**6),
}
MAPPED_ROWS = (100, 10**4, 10**6, 10**7, 10**8)


def measure():
    store.save("methods", _method_times())
    store.save("mapped", _mapped_fits())
    store.save_machine("methods")


def report():
    machine = store.load_machine("methods")
    for name, results in store.load("methods").groupby("method"):
        times = publish.pivot(results, ["columns", "call"], "rows", "seconds").sort_index(axis=1)
        publish.write_table(f"methods_{name}", times, publish.duration, machine)

    mapped = store.load("mapped").set_index(["method", "rows"])
    mapped = mapped.rename(
        columns={"seconds": "fit", "peak_bytes": "peak", "pickle_bytes": "pickle"}
    )
    formats = {"fit": publish.duration, "peak": publish.size, "pickle": publish.size}
    publish.write_table("methods_mapped", mapped, formats, machine)


def _calls(name, X):
    """The calls to time, by label, in order: the first fits the model that the queries use."""
    n, d = X.shape
    model = estimator(name)
    uniforms = np.random.default_rng(0).random(n)
    calls = {
        "fit": partial(model.fit, X),
        "fit, weights": partial(estimator(name).fit, X, sample_weight=0.5 + uniforms),
        "fit, ties": partial(estimator(name).fit, X.round(1)),
        "fit, bandwidth": partial(estimator(name, bandwidth=0.3).fit, X),
        "score_samples": partial(model.score_samples, X),
        "score": partial(model.score, X),
        "pdf": partial(model.pdf, X),
        "sample": partial(model.sample, n),
        "marginal": lambda: model.marginal(0).logpdf(X[:, 0]),
    }
    if d == 1:
        calls["cdf"] = partial(model.cdf, X)
        calls["ppf"] = partial(model.ppf, uniforms)
    else:
        calls["conditional"] = lambda: model.conditional(X[: 10**4, 1:], 0).logpdf(X[: 10**4, 0])
    if d <= 2:
        points = clusters(200, d, seed=1)
        calls["sample_densities"] = partial(model.sample_densities, points, 100)
        calls["credible_band"] = partial(model.credible_band, points)
    return calls


def _method_times():
    for name, (d, sizes) in product(ESTIMATORS, ROWS_BY_WIDTH.items()):
        for n in sizes:
            for label, call in _calls(name, clusters(n, d)).items():
                seconds = best_time(call, min_runs=1, budget=0.2)
                yield {"method": name, "columns": d, "rows": n, "call": label, "seconds": seconds}


def _mapped_fits():
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path, chunk = Path(directory) / "rows", 10**6
        with path.open("wb") as file:
            for start in range(0, max(MAPPED_ROWS), chunk):
                clusters(chunk, 1, seed=start).tofile(file)
        for name, n in product(ESTIMATORS, MAPPED_ROWS):
            model = estimator(name)
            fit = partial(model.fit, np.memmap(path, dtype=float, mode="r", shape=(n, 1)))
            yield {
                "method": name,
                "rows": n,
                "seconds": best_time(fit, min_runs=1, budget=1),
                "peak_bytes": peak_memory(fit),
                "pickle_bytes": len(pickle.dumps(model)),
            }
