"""The paper's claim: Hellinger distance falls as n^(−α/(2α+1)) on densities of regularity α."""

import math
import warnings
from functools import cache, partial
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning

lazy from skpolya.priors import optimal_depth

from . import publish, store
from .contenders import TUNED_KDE, fit_column, fit_estimator, tuned_kde
from .densities import generator
from .truths import Tabulated, Truth

ALPHAS = (0.5, 1, 2, 4)
SIZES = (250, 1000, 4000, 16000, 64000)
N_SEEDS = 3


@cache
def lacunary(alpha):
    """A density on [0, 1] that is equally rough, of order ``alpha``, everywhere.

    A constant plus a Weierstrass series, cut off far below the scale that the samples resolve.
    Its frequencies share no period with the interval or the dyadic cells.
    """

    def shape(x):
        series = sum(
            1.7 ** (-k * alpha) * np.cos(2 * np.pi * 0.8 * 1.7**k * x + 2.4 * k) for k in range(14)
        )
        return 1 + 0.7 * series / abs(series).max()

    return Truth(Tabulated(shape, 0, 1))


def paper_parameters(n, alpha):
    """Theorem 1's prior, its depth raised by a constant where the first size needs it."""
    degree = math.ceil(alpha) - 1
    smallest_valid = degree.bit_length() + 1  # 2^(depth − 1) > degree
    offset = max(0, smallest_valid - optimal_depth(SIZES[0], alpha))
    return {"prior": "paper", "degree": degree, "depth": optimal_depth(n, alpha) + offset}


def measure_peers():
    store.save("rates_peers", _errors(lambda n, alpha: {TUNED_KDE: tuned_kde}))


def measure():
    store.save("rates", _errors(_our_methods))


def report():
    results = store.load("rates", "rates_peers")
    distances = np.sqrt(publish.pivot(results, ["alpha", "n"], "method", "hellinger"))
    slopes = distances.groupby("alpha").apply(lambda curves: curves.apply(_slope))
    slopes.insert(0, "−α/(2α + 1)", _minimax_slope(slopes.index))
    publish.write_table("rates", slopes.rename(index="{:g}".format).rename_axis("α"), "{:.2f}")

    unconverged = publish.pivot(results, ["alpha"], "method", "unconverged")
    unconverged = unconverged.drop(columns=TUNED_KDE).rename(index="{:g}".format)
    publish.write_table("rates_warnings", unconverged.rename_axis("α"), "{:.0%}")
    _plot(distances)


def _our_methods(n, alpha):
    forest, spline = partial(fit_estimator, "forest"), partial(fit_estimator, "spline")
    paper = paper_parameters(n, alpha)
    return {
        "degree 0": partial(forest, **paper_parameters(n, min(alpha, 1))),
        "DPA": partial(forest, n_trees=n, **paper),
        "CPA": partial(forest, n_trees=None, **paper),
        "SPT": partial(spline, **paper),
        "default": partial(forest, bounds=(0, 1)),
    }


def _errors(methods):
    for alpha, n, seed in product(ALPHAS, SIZES, range(N_SEEDS)):
        x = lacunary(alpha).sample(n, generator(f"lacunary {alpha}", n, seed))
        for method, fit in methods(n, alpha).items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                logpdf = fit_column(fit, x)
            for warning in caught:
                warnings.warn(warning.message, stacklevel=1)
            yield {
                "alpha": alpha,
                "n": n,
                "seed": seed,
                "method": method,
                "hellinger": lacunary(alpha).errors(logpdf)["hellinger"],
                "unconverged": any(issubclass(w.category, ConvergenceWarning) for w in caught),
            }


def _minimax_slope(alpha):
    return -alpha / (2 * alpha + 1)


def _slope(curve):
    return np.polyfit(np.log(curve.index.get_level_values("n")), np.log(curve), 1)[0]


def _plot(distances):
    axes = publish.figure(len(ALPHAS))
    for ax, alpha in zip(axes, ALPHAS, strict=True):
        curves = distances.loc[alpha]
        for method, marker in zip(curves, "s^vDox", strict=True):
            ax.loglog(curves[method], marker=marker, fillstyle="none", label=method)
        guide = 0.8 * curves.iloc[0].min() * (curves.index / SIZES[0]) ** _minimax_slope(alpha)
        ax.loglog(curves.index, guide, "k--", label="slope −α/(2α + 1)")
        ax.set(title=f"α = {alpha}", xlabel="n", ylabel="Hellinger distance")
        ax.set_ylim(distances.min(axis=None) / 2, distances.max(axis=None) * 1.3)
        ax.label_outer()
    publish.write_figure("rates", axes)
