"""The adaptive fit of one column: bases, trees over them, weights, and the final table."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skpolya._densities.posterior import ColumnPosterior
from skpolya._fitting.base_search import flat_base, search_bases
from skpolya._fitting.compile import compile_column
from skpolya._fitting.forests import Diagnostics, Fit, check_chains, last_useful_depths, run_forests
from skpolya._fitting.settings import Settings
from skpolya._fitting.stacking import stack
from skpolya._fitting.summary import Summary
from skpolya._fitting.ties import Column
from skpolya._math.bases import Base
from skpolya._types import Array

_BINS_PER_LEAF = 4
_SHALLOWEST = 3
P = dict(t=1.0, d=0.2, ln=0.5, F=-2.0, T=1.6, Tn=0.15, tail=0.25, A=-0.5, occ=1.0)


class _Member(NamedTuple):
    """A base, alone (depth 0) or under a forest.

    Attributes
    ----------
    base : its position in the list of bases.
    heights : (n_fine,) f_U on equal bins of [0, 1).
    held_out : (n_bins,) the log mass of each bin of the summary, with one of its rows left out.
    mixing : (2,) the chains' effective sample size and split R-hat.
    """

    base: int
    depth: int
    heights: Array
    held_out: Array
    charge: float
    mixing: Array | None = None


def _histogram(summary: Summary, u: Array, inside: Array, n_bins: int) -> Array:
    """Count the rows, at G(knots) = ``u``, in equal bins of [0, 1); skip those not ``inside``."""
    halves = np.concatenate([[0], (summary.below[1:] + summary.below[:-1]) / 2, [summary.total]])
    first, last = np.flatnonzero(inside)[[0, -1]] if inside.any() else (0, len(u) - 1)
    ends = halves[[first, last + 1]]
    kept = slice(first, last + 1)
    below = np.interp(np.arange(1, n_bins) / n_bins, u[kept], summary.below[kept], *ends)
    counts = np.diff(np.round(np.concatenate([ends[:1], below, ends[1:]]))).astype(np.int64)
    counts[n_bins // 2] += not counts.any()
    return counts


def _grow_forests(
    summary: Summary,
    u: Array,
    histograms: Array,
    charges: list[float],
    periodic: bool,
    settings: Settings,
) -> list[_Member]:
    """Run the trees over each base. ``u`` (n_bases, n_edges) is G at the summary's bin edges."""
    deepest = (histograms.shape[1] // _BINS_PER_LEAF).bit_length() - 1
    if settings.depths is None:
        shallowest = min(_SHALLOWEST, deepest)
        last = np.minimum(last_useful_depths(histograms, shallowest, deepest) + 1, deepest)
        depths = list(range(shallowest, last.max() + 1))
    else:
        last, depths = np.full(len(u), deepest), [depth for depth in settings.depths if depth]
    forests = [
        settings.recipe.forest(depth, histograms[last >= depth], (periodic,)) for depth in depths
    ]
    n_draws = 16 if settings.quick else 24
    members = []
    for depth, forest, run in zip(
        depths, forests, run_forests(forests, n_draws, settings), strict=True
    ):
        n_bins = forest.histograms.shape[1]
        heights = forest.mean_density(run.masses, max(512, 4 * n_bins))
        grid = np.linspace(0, 1, heights.shape[1] + 1)
        for k, base in enumerate(np.flatnonzero(last >= depth)):
            below = np.interp(u[base], grid, np.append(0, heights[k].cumsum()) * grid[1])
            # The rows sit on the edges, so a bin takes the mean of its two edges' corrections.
            log_ratios = np.log(run.held_out[k])[
                np.minimum(u[base] * n_bins, n_bins - 1).astype(np.intp)
            ]
            held_out = np.diff(below).clip(0) * np.exp((log_ratios[1:] + log_ratios[:-1]) / 2)
            charge = charges[base] + P["d"] * depth**2
            members.append(_Member(base, depth, heights[k], held_out, charge, run.mixing[k]))
    return members


def _weigh(members: list[_Member], counts: Array, background: Array) -> Array:
    """Stack the forests, then weigh their stack and the bare bases by tempered likelihood."""
    log_masses = np.log(np.array([member.held_out for member in members]) + background)
    charges = np.array([member.charge for member in members])
    is_forest = np.array([member.depth > 0 for member in members])
    blends = np.eye(len(members))[~is_forest]
    if is_forest.any():
        blends = np.vstack([blends, np.zeros(len(members))])
        blends[-1, is_forest] = stack(log_masses[is_forest], counts, charges[is_forest])
    merits = np.log(blends @ np.exp(log_masses)) @ counts - blends @ charges
    temperature = P["T"] + P["Tn"] * np.log(max(counts.sum(), 200) / 200)
    return softmax(merits / temperature) @ blends


def fit_column(column: Column, settings: Settings) -> Fit:
    """Fit the adaptive prior to a summarised column."""
    frame, summary = column.summary.standardised(column.turn, column.periodic)
    n_rows = summary.total
    flat = flat_base(summary, frame.bounds, frame.periodic)
    tail = flat if frame.periodic else Base.single("student", [np.log(3)], 0, 1, frame.bounds)
    tail_share = P["tail"] / n_rows if n_rows >= 8 else 0.5

    fits = search_bases(summary, flat, tail, tail_share, settings.quick)
    bases = [flat] + [fit.base for fit in fits]
    edges, counts = summary.bins(frame.bounds)
    u = np.array([base.evaluate(edges)[0] for base in bases])
    charges = [fit.charge() for fit in fits]
    members = [
        _Member(k, 0, np.ones(1), np.diff(u[k]).clip(0), charge)
        for k, charge in enumerate(charges, start=1)
        if settings.depths is None or 0 in settings.depths
    ]

    # Trees grow over the flat base and over the best of the others.
    deepest = int(np.clip(np.log2(n_rows) / 2 + 2.5, _SHALLOWEST, 11))
    deepest = settings.depths[-1] if settings.depths else settings.deepest(deepest)
    histograms = np.array(
        [
            _histogram(summary, g, pdf > 0, _BINS_PER_LEAF * 2**deepest)
            for g, pdf in (base.evaluate(summary.knots) for base in bases[:2])
        ]
    )
    if deepest:
        entry = P["t"] + P["ln"] * np.log(max(n_rows, 200) / 200)
        entries = [entry + P["F"] + 1 + 0.4 * np.log(n_rows), entry + P["A"] + charges[0]]
        members += _grow_forests(summary, u[:2], histograms, entries, frame.periodic, settings)
    background = tail_share * np.diff(tail.evaluate(edges)[0]).clip(0) + 1e-15
    weights = _weigh(members, counts, background)
    forests = [k for k, member in enumerate(members) if member.depth]
    diagnostics = Diagnostics(np.inf, 1.0, None)
    if forests:
        mixing = np.array([members[k].mixing for k in forests])
        diagnostics = check_chains(mixing, weights[forests] + 1e-300, settings.n_draws)

    origins, member_depths = np.array([(member.base, member.depth) for member in members]).T
    posterior_weights = weights
    weights = np.where(weights > 0.02 / np.sqrt(max(n_rows, 100)), weights, 0.0)
    weights /= weights.sum()
    n_fine = max(len(member.heights) for member in members)
    middles = (np.arange(n_fine) + 0.5) / n_fine
    shapes: dict[int, Array] = {}
    for member, weight in zip(members, weights, strict=True):
        if weight:
            own = (np.arange(len(member.heights)) + 0.5) / len(member.heights)
            heights = np.interp(middles, own, member.heights, period=1 if frame.periodic else None)
            shapes[member.base] = shapes.get(member.base, 0) + weight * heights
    padded = np.concatenate([middles[-1:] - 1, middles, middles[:1] + 1])
    shapes = {k: np.pad(v, 1, "wrap" if frame.periodic else "edge") for k, v in shapes.items()}

    def smooth_pdf(z: Array) -> Array:
        total = np.zeros(len(z))
        for k, shape in shapes.items():
            cdf, pdf = bases[k].evaluate(z)
            total += pdf * np.interp(cdf, padded, shape)
        return (1 - tail_share) * total + tail_share * tail.evaluate(z)[1]

    density = compile_column(column, frame, smooth_pdf, [bases[k] for k in shapes])
    posterior = ColumnPosterior(
        frame,
        tuple(bases),
        (np.zeros((3, 3)), *(fit.root() for fit in fits)),
        histograms,
        np.array([origins, member_depths]),
        posterior_weights,
        settings.recipe,
        tail,
        tail_share,
        column.atoms,
        n_rows,
        column.bounds,
    )
    depths = np.unique(member_depths)
    depth_weights = np.bincount(member_depths, weights)[depths]
    return Fit(density, posterior, depths, depth_weights, diagnostics)
