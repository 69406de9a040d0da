"""Errors and false peaks in one column, where the truth is known."""

from functools import partial
from itertools import product

import pandas as pd
from scipy.stats import gmean

from . import publish, store
from .contenders import ONE_COLUMN_PEERS, OURS, TUNED_KDE, fit_column, fit_estimator
from .densities import (
    DENSITIES,
    FURTHER,
    REAL,
    SEEDS,
    STANDARD,
    UNIMODAL,
    draw,
    errors,
    has_false_peak,
)
from .shapes import ORIGINS

PEAK_SEEDS = {300: 25, 3000: 13}
GROUPS = {"real": REAL, "standard": STANDARD, "further": FURTHER}
BEST_PEER = "best peer on each"
NO_TREES = "our depth=0"


def measure_peers():
    store.save("accuracy_peers", _errors(ONE_COLUMN_PEERS))
    store.save("peaks_peers", _false_peaks({TUNED_KDE: ONE_COLUMN_PEERS[TUNED_KDE]}))


def measure():
    store.save("accuracy", _errors(OURS | {NO_TREES: partial(fit_estimator, "forest", depth=0)}))
    store.save("peaks", _false_peaks(OURS))


def report():
    results = store.load("accuracy", "accuracy_peers")
    rivals = [*ONE_COLUMN_PEERS, BEST_PEER, NO_TREES]
    for group, names in GROUPS.items():
        subset = results[results.density.isin(list(names))]
        hellinger = _mean_errors(subset, "hellinger")
        pairs = [("forest", rival) for rival in rivals] + [("spline", TUNED_KDE)]
        _write_ratios(f"accuracy_{group}", {"Hellinger": hellinger}, pairs)
        others = {"L1": _mean_errors(subset, "l1"), "KL": _mean_errors(subset, "kl")}
        _write_ratios(
            f"accuracy_{group}_l1_kl", others, list(product(OURS, [TUNED_KDE, BEST_PEER]))
        )
        publish.write_table(f"accuracy_{group}_errors", hellinger * 1e4, publish.significant)
    _plot(_mean_errors(results, "hellinger"))

    origins = pd.DataFrame(
        {
            "column": f"`{table}`: {column}",
            "smoothed on": "log scale" if logarithmic else "own scale",
            "credit": credit,
        }
        for table, column, logarithmic, credit in ORIGINS.values()
    )
    publish.write_table("accuracy_shapes", origins.set_axis(pd.Index(ORIGINS, name="shape")))

    peaks = store.load("peaks", "peaks_peers")
    shares = publish.pivot(peaks, ["method"], "n", "false_peak")
    shares["all"] = peaks.groupby("method").false_peak.mean()
    note = f"{len(peaks) // len(shares)} samples a method."
    publish.write_table("false_peaks", shares, "{:.1%}", note)


def _fits(methods, names, seeds):
    """Yield the labels and the log density of each method on each sample."""
    for (method, fit), name, (n, n_seeds) in product(methods.items(), names, seeds.items()):
        for seed in range(n_seeds):
            labels = {"density": name, "n": n, "seed": seed, "method": method}
            yield labels, fit_column(fit, draw(name, n, seed))


def _errors(methods):
    for labels, logpdf in _fits(methods, DENSITIES, SEEDS):
        yield labels | errors(labels["density"], logpdf)


def _false_peaks(methods):
    for labels, logpdf in _fits(methods, UNIMODAL, PEAK_SEEDS):
        yield labels | {"false_peak": has_false_peak(labels["density"], logpdf)}


def _mean_errors(results, error):
    """Means over the seeds, with a row for each density and n, and a column for each method."""
    return publish.pivot(results, ["density", "n"], "method", error)


def _ratios(means, peer, ours):
    """The peer's error over ours, with a row for each density and a column for each n."""
    theirs = means[list(ONE_COLUMN_PEERS)].min(axis=1) if peer == BEST_PEER else means[peer]
    return (theirs / means[ours]).unstack("n").reindex(means.index.unique("density"))


def _write_ratios(name, means_by_error, pairs):
    def summarise(ratios):
        figures = gmean(ratios), ratios.median(), ratios.min()
        return " / ".join(f"{figure:.2f}".replace("inf", "∞") for figure in figures)

    rows = {
        (error, ours, peer): _ratios(means, peer, ours).apply(summarise)
        for (error, means), (ours, peer) in product(means_by_error.items(), pairs)
    }
    table = pd.DataFrame(rows).T.rename_axis(["error", "estimator", "peer"])
    publish.write_table(name, table, note="Geometric mean / median / minimum over the densities.")


def _plot(means):
    axes = publish.figure(len(SEEDS))
    axes[0].figure.set_figheight(9.5)
    for ax, n in zip(axes, SEEDS, strict=True):
        for ours, marker in zip(OURS, "ox", strict=True):
            ratios = _ratios(means, TUNED_KDE, ours)[n]
            ax.semilogx(ratios, ratios.index, marker, label=ours)
        ax.axvline(1, color="black", linewidth=0.8)
        for border in (len(REAL), len(REAL) + len(STANDARD)):
            ax.axhline(border - 0.5, color="grey", linestyle=":")
        ax.grid(axis="y", alpha=0.3)
        ax.set(title=f"n = {n:,}", xlabel="tuned KDE's error over ours")
        ax.set_ylim(len(DENSITIES), -1)
        ax.label_outer()
    publish.write_figure("accuracy", axes)
