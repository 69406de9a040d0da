"""Fitting one column under the paper's priors: the settings, the depths and their weights."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from skpolya._laws.table import Table
from skpolya._paper.definitions import CPA, DPA, SPT, TPT, clip_degree, log_depth_prior, xi
from skpolya._paper.one_depth import DepthFit, fine_bins, fit_depth, needs_chains
from skpolya._paper.pooling import Rows
from skpolya._paper.stored_draws import (
    HistogramPosterior,
    PaperPosterior,
    SplinePosterior,
    compile_mixture,
    to_unit,
)
from skpolya._parallel import Workers
from skpolya._types import Array

MAX_DEPTH = 20
MAX_SAMPLED_DEPTH = 10  # The chains' mass matrix is dense.
MAX_SAMPLED_CONCENTRATION = 1e12  # Beyond, the log density is mostly rounding error.
MAX_SPLINE_DEGREE = 7  # Extrapolation amplifies rounding by about (2m)^m / m!.
MAX_HISTOGRAM_STEPS = 20_000  # With STORED_BYTES, this keeps a fit under 1.5 MB.
STORED_BYTES = 400_000
DEFAULT_DRAWS = (200, 800, 3200)  # Each is tried in turn until the chains agree.
MAX_DRAWS_TIMES_LEAVES = 2**18  # Longer chains would take too long at the greatest depths.
MARGIN = 20.0  # A depth this many nats behind the best is not fitted.
DEPTHS_AT_ONCE = 3  # The most promising go first, and usually rule out the rest.
MIN_WEIGHT = 1e-6  # A lighter depth is left out of the density.
MIN_CHECKED_WEIGHT = 1e-2  # The chains of a lighter one need not agree.
MIN_ESS, MAX_R_HAT, MAX_EVIDENCE_GAP = 100, 1.05, 1.0
_TOO_MANY_STEPS = (
    f"its histogram has over {MAX_HISTOGRAM_STEPS} steps. Give depth yourself, or narrow bounds."
)


@dataclass(frozen=True, eq=False)
class PaperFit:
    """The result of `fit_paper`.

    Attributes
    ----------
    density : the posterior mean.
    posterior : draws the density from the posterior.
    depths, depth_weights, log_marginal_likelihoods : (n_depths,) each. The last is for the
        density in the data's units, and leaves out the depth prior.
    ess, r_hat : the worst over a grid of the density, among the depths that carry weight.
        They are infinite and 1 if none of these needed a chain.
    problem : None, or why the fit cannot be trusted and what to change.
    """

    density: Table
    posterior: PaperPosterior
    depths: Array
    depth_weights: Array
    log_marginal_likelihoods: Array
    ess: float
    r_hat: float
    problem: str | None


@dataclass(frozen=True, eq=False)
class _Hierarchy:
    """The prior at each depth, for a sample of size ``n``. None is the theorems' value."""

    n: float
    spline: bool
    periodic: bool
    degree: int | None
    concentration: Array | None
    n_trees: int | None
    cutoff: float | None
    floor: float | None

    def at(self, depth: int) -> DPA | SPT:
        degree = clip_degree(xi(depth, self.n) if self.degree is None else self.degree, depth)
        given = np.ones(1) if self.concentration is None else self.concentration
        # Past 10·n² no split can move the evidence, while rounding would spoil the chains.
        limit = min(10 * self.n**2 + 1e3, MAX_SAMPLED_CONCENTRATION) if degree else 1e300
        tree = TPT(np.resize(np.minimum(given, limit), depth))
        if self.spline:
            floor = self.n**-0.5 if self.floor is None else self.floor
            return SPT(tree, degree, floor, self.periodic)
        cutoff = np.log(self.n) if self.cutoff is None else self.cutoff
        if self.n_trees is None:
            return CPA(tree, degree, cutoff, self.periodic)
        return DPA(tree, degree, self.n_trees, cutoff, self.periodic)

    def refusal(self, depth: int) -> str | None:
        """Say why ``depth`` cannot be fitted, if it cannot."""
        if self.concentration is not None and 1 < len(self.concentration) < depth:
            return (
                f"concentration has {len(self.concentration)} values, but depth {depth} needs one "
                "for each level. Give more values, or one for all levels, or a smaller depth."
            )
        prior = self.at(depth)
        if self.spline and not prior.floor > 0:
            return f"floor must be positive with prior='paper', got {prior.floor}."
        if prior.splines.n_extended > MAX_SPLINE_DEGREE:
            return (
                f"degree must be at most {MAX_SPLINE_DEGREE} for the spline Pólya tree with "
                f"prior='paper', got {self.degree}."
            )
        if depth > MAX_SAMPLED_DEPTH and needs_chains(prior, self.n):
            return (
                f"depth must be at most {MAX_SAMPLED_DEPTH} with prior='paper' wherever the "
                f"posterior is sampled, as it is at degree 1 or more; got {depth}."
            )
        return None


def _ceilings(hierarchy: _Hierarchy, rows: Rows) -> dict[int, float]:
    """Return an optimistic log posterior weight for each depth that the depth prior can afford.

    At degree 0 it comes from the best histogram's likelihood, a true bound. A spline is granted
    the likelihood of a histogram four times finer, and that histogram's last gain once more.
    """
    n_rows, rows = rows.counts.sum(), rows.pooled(2 ** (MAX_DEPTH + 2))
    bounds, unbiased = {}, {}
    for depth in range(MAX_DEPTH + 2, 0, -1):
        rows = rows.pooled(2**depth)
        bounds[depth] = rows.counts @ np.log(rows.counts / n_rows * 2**depth)
        unbiased[depth] = bounds[depth] - (len(rows.counts) - 1) / 2
    ceilings = {}
    for depth in range(1, MAX_DEPTH + 1):
        coarse, fine = unbiased[depth + 1], unbiased[depth + 2]
        fit = max(fine, 2 * fine - coarse) if hierarchy.at(depth).degree else bounds[depth]
        ceilings[depth] = fit + log_depth_prior(depth, hierarchy.spline)
    return ceilings


def _disagreement(depth: int, fit: DepthFit, n_draws: int) -> str | None:
    """Say how the chains of one depth disagree, if they do."""
    if not (fit.r_hat <= MAX_R_HAT and fit.ess >= MIN_ESS):
        what = f"density (R-hat {fit.r_hat:.2f}, effective sample size {fit.ess:.0f})"
    elif not fit.evidence_gap <= MAX_EVIDENCE_GAP:
        what = f"log marginal likelihood (by {fit.evidence_gap:.1f})"
    else:
        return None
    return (
        f"The chains at depth {depth} do not agree on the {what}. Raise n_draws above {n_draws}, "
        "or lower the depth or the degree."
    )


class _Search:
    """The depths fitted so far."""

    def __init__(
        self, hierarchy: _Hierarchy, rows: Rows, seed: np.random.SeedSequence, workers: Workers
    ) -> None:
        self.hierarchy, self.rows, self.seed, self.workers = hierarchy, rows, seed, workers
        self.fits: dict[int, DepthFit] = {}
        self.n_draws: dict[int, int] = {}

    def fit(self, depths: list[int], n_draws: int) -> None:
        """Fit, or refit, each of ``depths`` in a task with its own seed."""
        depths, tasks = sorted(depths, reverse=True), []  # The longest first.
        for depth in depths:
            prior = self.hierarchy.at(depth)
            rows = self.rows.pooled(fine_bins(prior.splines) << depth)
            key = (*self.seed.spawn_key, depth)
            seed = np.random.SeedSequence(self.seed.entropy, spawn_key=key)
            tasks.append((prior, rows, n_draws, seed))
        fits = self.workers.map(fit_depth, tasks, "depth")
        self.fits.update(zip(depths, fits, strict=True))
        self.n_draws.update(dict.fromkeys(depths, n_draws))

    def explore(self, n_draws: int) -> str | None:
        """Fit every depth that can matter. If a limit is in the way, say so."""
        ceilings = _ceilings(self.hierarchy, self.rows)
        limit = next((d for d in ceilings if self.hierarchy.refusal(d)), MAX_DEPTH + 1)
        reason = self.hierarchy.refusal(limit)
        if limit == 1:
            raise ValueError(reason)
        while True:
            hopes = {depth: ceilings[depth] for depth in range(1, limit)}
            best = max((self.scores() or hopes).values())
            waiting = [d for d in hopes if hopes[d] > best - MARGIN and d not in self.fits]
            if not waiting:
                break
            waiting = sorted(sorted(waiting, key=hopes.__getitem__)[-DEPTHS_AT_ONCE:])
            self.fit(waiting, n_draws)
            for depth in reversed(waiting):
                if len(self.fits[depth].mean.values) > MAX_HISTOGRAM_STEPS:
                    ceilings[depth] = self.scores()[depth]
                    limit, reason = depth, _TOO_MANY_STEPS
            self.fits = {depth: fit for depth, fit in self.fits.items() if depth < limit}
        if self.weights().get(limit - 1, 0) > 0.5 and ceilings.get(limit, -np.inf) > best:
            return f"Depth {limit} may fit better, but was left out: {reason}"
        return None

    def scores(self) -> dict[int, float]:
        """Return each depth's log posterior weight, up to a constant, in order of depth."""
        return {
            depth: self.fits[depth].log_evidence + log_depth_prior(depth, self.hierarchy.spline)
            for depth in sorted(self.fits)
        }

    def weights(self, least: float = 0.0) -> dict[int, float]:
        """Return the posterior probabilities of the depths that have at least ``least``."""
        scores = self.scores()
        pairs = zip(scores, softmax(list(scores.values())), strict=True)
        return {depth: weight for depth, weight in pairs if weight >= least}

    def problems(self) -> dict[int, str]:
        """Describe each depth that carries weight, or might, and whose chains disagree."""
        scores = self.scores()
        least = max(scores.values()) + np.log(MIN_CHECKED_WEIGHT)
        return {
            depth: problem
            for depth, fit in sorted(self.fits.items())
            if scores[depth] + fit.evidence_gap >= least
            and (problem := _disagreement(depth, fit, self.n_draws[depth]))
        }


def _thinned(
    part: HistogramPosterior | SplinePosterior, weight: float
) -> HistogramPosterior | SplinePosterior:
    """Keep as many stored draws as fit in a ``weight`` share of `STORED_BYTES`."""
    if isinstance(part, HistogramPosterior):
        return part
    size = 1 + int(weight * STORED_BYTES / (part.coefficients[0].nbytes + 8))
    return replace(part, coefficients=part.coefficients[:size], floors=part.floors[:size])


def fit_paper(
    values: Array,
    counts: Array,
    *,
    spline: bool,
    bounds: tuple[float, float],
    periodic: bool,
    depths: tuple[int, ...] | None,
    degree: int | None,
    concentration: Array | None,
    n_trees: int | None,
    cutoff: float | None,
    floor: float | None,
    n_draws: int | None,
    seed: np.random.SeedSequence,
    workers: Workers,
) -> PaperFit:
    """Fit SPT if ``spline``, else DPA with ``n_trees`` trees, or CPA if that is None.

    ``values`` (n_distinct,) are sorted and within the finite ``bounds``, and ``counts`` are their
    positive counts. Any other None takes the value in the paper's theorems.
    """
    n = float(counts.sum())
    if n < 3 - 1e-9:
        raise ValueError(f"prior='paper' needs at least 3 rows, got n_samples={n:g}.")
    whole = np.diff(np.rint(counts.cumsum()), prepend=0).astype(np.int64)
    rows = Rows(to_unit(values[whole > 0], bounds), whole[whole > 0])
    hierarchy = _Hierarchy(n, spline, periodic, degree, concentration, n_trees, cutoff, floor)
    search, limit = _Search(hierarchy, rows, seed, workers), None
    first, *longer = DEFAULT_DRAWS if n_draws is None else (n_draws,)
    if depths is None:
        limit = search.explore(first)
    elif refusal := next(filter(None, map(hierarchy.refusal, depths)), None):
        raise ValueError(refusal)
    else:
        search.fit(sorted(set(depths)), first)
    for length in longer:
        affordable = [d for d in search.problems() if length << d <= MAX_DRAWS_TIMES_LEAVES]
        search.fit(affordable, length)

    fitted, kept = search.weights(), search.weights(MIN_WEIGHT)
    fits, weights = [search.fits[d] for d in kept], np.array([*kept.values()]) / sum(kept.values())
    parts = tuple(_thinned(fit.posterior, w) for fit, w in zip(fits, weights, strict=True))
    evidences = np.array([search.fits[depth].log_evidence for depth in fitted])
    checked = [search.fits[depth] for depth in search.weights(MIN_CHECKED_WEIGHT)]
    return PaperFit(
        density=compile_mixture([fit.mean for fit in fits], weights, bounds),
        posterior=PaperPosterior(bounds, weights, parts),
        depths=np.array([*fitted]),
        depth_weights=np.array([*fitted.values()]),
        log_marginal_likelihoods=evidences - whole.sum() * np.log(bounds[1] - bounds[0]),
        ess=float(min(fit.ess for fit in checked)),
        r_hat=float(max(fit.r_hat for fit in checked)),
        problem=next(iter(search.problems().values()), limit),
    )
