"""The time of every public method, on small and large inputs, and of fits from disk."""

import pickle
from copy import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
lazy from matplotlib.figure import Figure

lazy from skpolya import DensityDisplay, PolyaClassifier, PolyaOutlierDetector

from . import publish, store
from .contenders import estimator
from .timing import best_time, peak_memory
from .workloads import NAMES, raw_table, shaped_rows

ROWS_BY_WIDTH = {1: (100, 10**4, 10**6), 2: (100, 10**4, 10**6), 10: (100, 10**4), 100: (1000,)}
TABLE_ROWS = (300, 5000)
MAPPED_ROWS = (10**4, 10**6, 10**8)
MAX_QUERIES = 10**4  # In several columns, where a query's time is plainly linear in its rows.
MAX_LAWS = 1000
SUMMARIES = ("mean", "std", "median", "interval", "entropy", "hdi", "modes")
SHAPE = NAMES[0]


def measure():
    for _, call in _array_calls(100, 1):  # Imports are not the first method's cost.
        call()
    store.save("methods", _times())
    store.save("mapped", _mapped_fits())
    store.save_machine("methods")


def report():
    machine = store.load_machine("methods")
    results = store.load("methods")
    for name, chosen in results.groupby("table"):
        index = ["columns", "call"] if chosen["columns"].nunique() > 1 else ["call"]
        times = publish.pivot(chosen, index, "rows", "seconds").sort_index(axis=1)
        publish.write_table(f"methods_{name}", times, publish.duration)

    names = {"seconds": "fit", "peak_bytes": "peak", "pickle_bytes": "pickle"}
    mapped = store.load("mapped").set_index("rows").rename(columns=names)
    formats = {"fit": publish.duration, "peak": publish.size, "pickle": publish.size}
    publish.write_table("methods_mapped", mapped, formats, machine)


def _times():
    cases = [
        ("one_column" if d == 1 else "several_columns", d, n, _array_calls(n, d))
        for d, sizes in ROWS_BY_WIDTH.items()
        for n in sizes
    ]
    cases += [("raw_table", 10, n, _table_calls(n)) for n in TABLE_ROWS]
    for table, d, n, calls in cases:
        for label, call in calls:
            yield {
                "table": table,
                "columns": d,
                "rows": n,
                "call": label,
                "seconds": best_time(call),
            }


def _array_calls(n, d):
    """Yield labelled calls, in order: the first fits the model that the queries use."""
    X, model = shaped_rows(SHAPE, n, d), estimator("forest")
    uniforms = np.random.default_rng(0).random(n)
    yield "fit", partial(model.fit, X)
    if n * d <= 10**6 and d < 100:
        yield "fit, spline", partial(estimator("spline").fit, X)
        yield "fit, weights", partial(estimator("forest").fit, X, sample_weight=0.5 + uniforms)
        yield "fit, bandwidth", partial(estimator("forest", bandwidth=0.3).fit, X)
    queries = X if d == 1 else X[:MAX_QUERIES]
    yield "score_samples", partial(model.score_samples, queries)
    yield "sample", partial(model.sample, len(queries))
    yield "pickle and load", lambda: pickle.loads(pickle.dumps(model))
    if d <= 2:
        points = shaped_rows(SHAPE, 200, d, seed=1)
        yield "sample_densities", partial(model.sample_densities, points, 100)
        yield "credible_band", partial(model.credible_band, points)
        yield "DensityDisplay", partial(_draw, model, X)
    if d == 1:
        yield from _one_column_calls(model, X, uniforms)
    else:
        yield "marginal", partial(model.marginal, 0)
        yield from _summaries("conditional", partial(model.conditional, X[:MAX_LAWS, 1:], 0))


def _one_column_calls(model, X, uniforms):
    x = X[:, 0]
    chain = estimator("forest", autocorrelation_time="auto")
    yield "fit, autocorrelation", partial(chain.fit, X)
    limit = np.quantile(x, 0.3)
    censored = np.where(x < limit, -np.inf, x), np.maximum(x, limit)
    yield "fit_intervals", partial(estimator("forest").fit_intervals, *censored)
    yield "score", partial(model.score, X)
    yield "pdf", partial(model.pdf, X)
    yield "cdf", partial(model.cdf, X)
    yield "ppf", partial(model.ppf, uniforms)
    yield "synthesize", partial(model.synthesize, len(X))
    yield from _summaries("marginal", partial(model.marginal, 0))
    yield from _summaries("sample_laws", partial(model.sample_laws, MAX_LAWS))


def _summaries(label, make_law):
    yield label, make_law
    law = make_law()
    for summary in SUMMARIES:
        # A copy, since a law keeps some of the work of its first summary.
        yield f"{label}: {summary}", lambda summary=summary: getattr(copy(law), summary)()


def _table_calls(n):
    whole, gappy = raw_table(n), raw_table(n, missing=0.1)
    model, detector, classifier = estimator("forest"), PolyaOutlierDetector(), PolyaClassifier()
    yield "fit, numbers only", partial(estimator("forest").fit, whole.select_dtypes("number"))
    yield "fit, with gaps", partial(estimator("forest").fit, gappy)
    yield "fit", partial(model.fit, whole)
    yield "score_samples", partial(model.score_samples, whole)
    yield "score_samples, with gaps", partial(model.score_samples, gappy)
    yield "impute", partial(model.impute, gappy)
    yield "impute, sample=True", partial(model.impute, gappy, sample=True)
    yield "synthesize", partial(model.synthesize, n)
    yield "marginal of two columns", partial(model.marginal, ["carat", "price"])
    features = whole.drop(columns="cut")
    yield "conditional of a category", partial(model.conditional, features, "cut")
    yield "pair plot of four columns", partial(_draw, model, whole, columns=[0, 1, 4, 6])
    yield "PolyaOutlierDetector: fit", partial(detector.fit, whole)
    for method in ("predict", "p_values"):
        yield f"PolyaOutlierDetector: {method}", partial(getattr(detector, method), whole)
    yield "PolyaOutlierDetector: explain", partial(detector.explain, whole[:MAX_LAWS])
    yield "PolyaClassifier: fit", partial(classifier.fit, features, whole["cut"])
    yield "PolyaClassifier: predict_proba", partial(classifier.predict_proba, features)


def _draw(model, X, **options):
    DensityDisplay.from_estimator(model, X, ax=Figure().subplots(), **options)


def _mapped_fits():
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path, chunk = Path(directory) / "rows", 10**6
        with path.open("wb") as file:
            for start in range(0, max(MAPPED_ROWS), chunk):
                shaped_rows(SHAPE, chunk, seed=start).tofile(file)
        for n in MAPPED_ROWS:
            model = estimator("forest")
            fit = partial(model.fit, np.memmap(path, dtype=float, mode="r", shape=(n, 1)))
            yield {
                "rows": n,
                "seconds": best_time(fit),
                "peak_bytes": peak_memory(fit),
                "pickle_bytes": len(pickle.dumps(model)),
            }
