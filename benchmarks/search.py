"""What each step of the search for base measures earns on real shapes, and what it costs."""

from collections import deque
from contextlib import nullcontext
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import skew

lazy from skpolya._base_measures import search
lazy from skpolya._univariate import candidates

from . import datasets, publish, real, store
from .contenders import estimator
from .densities import generator
from .shapes import Origin, Shape
from .truths import Truth

N_COLUMNS = 80
SEED = 15
LONG = 4000  # The fewest values in a column.
SEEDS = {25: 4, 200: 3, 2000: 2, 20000: 1}
ROWS = 500  # Of the cases other than plain samples.
CUT = 0.3  # The share of a shape that a threshold removes.
N_BINS = 8
WHOLE = "nothing"


def omissions():
    """Return, for each step, a context in which fits leave that step out."""
    families, mixture_starts = search._FAMILIES, search.mixture_starts

    def family(name):
        return patch.object(search, "_FAMILIES", [each for each in families if each != name])

    def mixtures(logarithmic):
        def starts(scale, sizes):
            is_left_out = (scale.flat.warp is not None) == logarithmic
            return [] if is_left_out else mixture_starts(scale, sizes)

        return patch.object(search, "mixture_starts", starts)

    return {name: family(name) for name in families if name != "normal"} | {
        "mixtures, own scale": mixtures(logarithmic=False),
        "mixtures, log scale": mixtures(logarithmic=True),
        "cut ends": patch.object(search, "cut_scale", lambda scale: None),
        "added normals": patch.object(search, "_MAX_ROUNDS", 0),
        "clusters": patch.object(candidates, "cluster_base", lambda scale: None),
    }


def _is_measurement(x):
    """Whether a column has many values and no large heap, and is not a sorted index."""
    counts = np.unique(x, return_counts=True)[1]
    return len(counts) >= 60 and counts.max() < 0.08 * len(x) and (np.diff(x) < 0).any()


def _cases(origin, x):
    """Yield a case's name, the method and arguments of its fit, and the error of a log density."""
    name, shape, cut = f"{origin.table}/{origin.column}", Shape(origin), Shape(origin, CUT)
    whole, above = Truth(shape), Truth(cut)

    def hellinger(truth):
        return lambda logpdf: truth.errors(logpdf)["hellinger"]

    for n, n_seeds in SEEDS.items():
        for seed in range(n_seeds):
            rows = whole.sample(n, generator(name, n, seed))
            yield f"{n:,}", "fit", [rows[:, None]], hellinger(whole)
    rng = generator(name, ROWS, 0)
    yield "cut", "fit", [above.sample(ROWS, rng)[:, None]], hellinger(above)
    counts, edges = np.histogram(whole.sample(ROWS, rng), N_BINS)
    yield "binned", "fit_intervals", [edges[:-1], edges[1:], counts], hellinger(whole)
    train, test = np.split(datasets.prepare(x), [ROWS])
    yield "raw", "fit", [train], lambda logpdf: -logpdf(test[:, 0]).clip(real.FLOOR).mean()


def _fits():
    contexts = {WHOLE: nullcontext()} | omissions()
    steps = deque(contexts)
    columns = datasets.random_columns(N_COLUMNS, np.random.default_rng(SEED), LONG, _is_measurement)
    for table, column, x in columns:
        origin = Origin(table, column, x.min() > 0 and skew(x) > 1, "")
        for case, method, arguments, error in _cases(origin, x):
            steps.rotate()  # The first fit of a sample is the slowest.
            for step in steps:
                with contexts[step]:
                    start = process_time()
                    model = getattr(estimator("forest"), method)(*arguments)
                    seconds = process_time() - start
                labels = {"column": f"{table}/{column}", "case": case, "without": step}
                yield labels | {"error": error(model.marginal(0).logpdf), "seconds": seconds}


def measure():
    means = pd.DataFrame(_fits()).groupby(["column", "case", "without"], sort=False).mean()
    store.save("search", means.reset_index().to_dict("records"))
    store.save_machine("search")


def report():
    results = store.load("search")
    errors = publish.pivot(results, ["case", "column"], "without", "error")
    is_raw = errors.index.get_level_values("case") == "raw"
    scores = pd.concat([100 * np.log(errors[~is_raw]), 1000 * errors[is_raw]])
    rises = scores[list(omissions())].sub(scores[WHOLE], axis=0)
    by_case = rises.groupby("case", sort=False)
    table = (by_case.mean().map("{:+.1f}".format) + by_case.sem().map(" ± {:.1f}".format)).T
    seconds = results.groupby("without").seconds.sum()
    table["time saved"] = (1 - seconds / seconds[WHOLE]).map("{:.0%}".format)
    note = f"{results['column'].nunique()} columns. {store.load_machine('search')}"
    publish.write_table("search", table, note=note)
