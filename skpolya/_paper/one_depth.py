"""The posterior at one depth of one of the paper's priors: the work of one task."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from skpolya._paper.definitions import DPA, SPT
from skpolya._paper.evidence import log_evidence
from skpolya._paper.histogram import is_tractable
from skpolya._paper.leaf_functions import Splines
from skpolya._paper.pooling import Rows
from skpolya._paper.sampler import run_chains
from skpolya._paper.stored_draws import Curve, HistogramPosterior, SplinePosterior
from skpolya._paper.targets import make_target
from skpolya._tree.diagnostics import diagnose
from skpolya._types import Array

MAX_STEPS = 2**13  # A forest with more steps than this is tabulated as a continuous curve.
MAX_STORED = 2000  # Draws of one depth.
N_REWEIGHTED = 32  # Draws that correct the evidence. Each is evaluated on all the fine bins.


@dataclass(frozen=True, eq=False)
class DepthFit:
    """The mean density on [0, 1), the posterior, and how well the chains agreed, if any ran."""

    mean: Curve
    posterior: HistogramPosterior | SplinePosterior
    log_evidence: float
    evidence_gap: float = 0.0
    ess: float = np.inf
    r_hat: float = 1.0


def needs_chains(prior: DPA | SPT, n_rows: float) -> bool:
    """Say whether the posterior has to be sampled by Markov chains."""
    return prior.degree > 0 or not is_tractable(n_rows, prior.floor)


def fine_bins(splines: Splines) -> int:
    """Return how many bins a leaf needs to stand in for its rows. Steps get one each."""
    return int(min(splines.steps_per_leaf, 2**16 // splines.n_leaves or 1))


def fit_depth(prior: DPA | SPT, rows: Rows, n_draws: int, seed: np.random.SeedSequence) -> DepthFit:
    """Compute the posterior of ``prior`` given ``rows``, which are pooled in `fine_bins`."""
    rng = np.random.default_rng(seed)
    if needs_chains(prior, rows.counts.sum()):
        with np.errstate(all="ignore"):  # A proposal that overflows is rejected.
            return _sample(prior, rows, n_draws, rng)
    tree = prior.tree
    posterior = HistogramPosterior(tree.concentration, prior.floor, *rows.leaf_counts(tree.depth))
    histogram = posterior.solve()
    return DepthFit(Curve.steps(histogram.mean(rng)), posterior, histogram.log_evidence)


def _sample(prior: DPA | SPT, rows: Rows, n_draws: int, rng: np.random.Generator) -> DepthFit:
    splines, n_rows = prior.splines, rows.counts.sum()
    # Pooling biases the density by the square of the bins' width, so they shrink as n^(−1/4).
    per_leaf = max(8, int(np.clip(4 * n_rows**0.25, 128, 1024)) // splines.n_leaves)
    target = make_target(prior, rows, 2 * per_leaf if splines.depth < 7 else per_leaf)
    tuning, draws = run_chains(target, n_draws, rng)
    chart, states = tuning.chart, draws.reshape(-1, draws.shape[-1])
    evidence, gap = log_evidence(
        lambda points: chart.evaluate_many(points)[0], chart.to_points(draws), tuning.root, rng
    )
    # Reweighting a few draws from the chains' bins to the fine ones corrects the evidence.
    few, fine = rng.choice(states, N_REWEIGHTED), make_target(prior, rows, fine_bins(splines))
    evidence += logsumexp(fine.log_likelihood(few) - target.log_likelihood(few), b=1 / len(few))

    coefficients, floors = splines.normalise(*target.functions(states))
    n_points = max(64, 2 * splines.n_leaves)
    ess, r_hat = np.inf, 1.0
    for x in np.split((np.arange(n_points) + 0.5) / n_points, n_points // 64):
        sizes, ratios = diagnose(splines.evaluate(coefficients, floors, x).reshape(-1, n_draws, 64))
        ess, r_hat = min(ess, sizes.min()), max(r_hat, ratios.max())
    stored = rng.permutation(len(states))[:MAX_STORED]
    posterior = SplinePosterior(splines, coefficients[stored].astype(np.float32), floors[stored])
    return DepthFit(
        _mean_curve(splines, coefficients, floors), posterior, evidence, gap, ess, r_hat
    )


def _mean_curve(splines: Splines, coefficients: Array, floors: Array) -> Curve:
    """Tabulate the mean of the densities with these coefficients (n_draws, size) and floors."""
    n_steps = splines.n_leaves * splines.steps_per_leaf
    if n_steps <= MAX_STEPS:
        x, build = (np.arange(n_steps) + 0.5) / n_steps, Curve.steps
    else:
        n_cells = int(np.clip(128 * splines.n_leaves, 2048, 16384))
        x, build = np.arange(n_cells + 1) / n_cells, Curve.through
    heights = splines.evaluate(coefficients.mean(0)[None], floors.mean(keepdims=True), x)[0]
    # The mean is linear in the coefficients, except where the spline may be clipped.
    ends = np.flatnonzero(np.minimum(x, 1 - x) * splines.n_leaves < splines.n_extended)
    for block in np.array_split(ends, 1 + len(ends) * len(floors) // 2**20):
        heights[block] = splines.evaluate(coefficients, floors, x[block]).mean(axis=0)
    return build(heights)
