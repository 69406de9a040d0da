"""What each step of the search for base measures earns on real shapes, and what it costs."""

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
RAW_ROWS = 500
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
        "cut ends": patch.object(search, "cut_scale", lambda scale: scale),
        "added normals": patch.object(search, "_MAX_ROUNDS", 0),
        "clusters": patch.object(candidates, "cluster_base", lambda scale: None),
    }


def _is_measurement(x):
    """Whether a column has many values and no large heap, and is not a sorted index."""
    counts = np.unique(x, return_counts=True)[1]
    return len(counts) >= 60 and counts.max() < 0.08 * len(x) and (np.diff(x) < 0).any()


def _cases():
    """Yield labels, training rows, and the error of a log density."""
    columns = datasets.random_columns(N_COLUMNS, np.random.default_rng(SEED), LONG, _is_measurement)
    for table, column, x in columns:
        name = f"{table}/{column}"
        truth = Truth(Shape(Origin(table, column, x.min() > 0 and skew(x) > 1, "")))
        for n, n_seeds in SEEDS.items():
            for seed in range(n_seeds):
                yield (
                    {"column": name, "case": f"{n:,}"},
                    truth.sample(n, generator(name, n, seed))[:, None],
                    lambda logpdf, truth=truth: truth.errors(logpdf)["hellinger"],
                )
        train, test = np.split(datasets.prepare(x), [RAW_ROWS])
        yield (
            {"column": name, "case": "raw"},
            train,
            lambda logpdf, test=test: -logpdf(test[:, 0]).clip(real.FLOOR).mean(),
        )


def _fits():
    contexts = {WHOLE: nullcontext()} | omissions()
    for number, (labels, X, error) in enumerate(_cases()):
        for step in np.roll(list(contexts), number):  # The first fit of a sample is the slowest.
            with contexts[step]:
                start = process_time()
                model = estimator("forest").fit(X)
                seconds = process_time() - start
            found = {"error": error(model.marginal(0).logpdf), "seconds": seconds}
            yield labels | {"without": step} | found


def measure():
    means = pd.DataFrame(_fits()).groupby(["column", "case", "without"], sort=False).mean()
    store.save("search", means.reset_index().to_dict("records"))
    store.save_machine("search")


def report():
    results = store.load("search")
    errors = publish.pivot(results, ["case", "column"], "without", "error")
    is_raw = errors.index.get_level_values("case") == "raw"
    scores = pd.concat([100 * np.log(errors[~is_raw]), 1000 * errors[is_raw]])
    rises = scores.drop(columns=WHOLE).sub(scores[WHOLE], axis=0)
    by_case = rises.groupby("case", sort=False)
    table = (by_case.mean().map("{:+.1f}".format) + by_case.sem().map(" ± {:.1f}".format)).T
    seconds = results.groupby("without").seconds.sum()
    table["time saved"] = (1 - seconds / seconds[WHOLE]).map("{:.0%}".format)
    note = f"{results['column'].nunique()} columns. {store.load_machine('search')}"
    publish.write_table("search", table, note=note)
