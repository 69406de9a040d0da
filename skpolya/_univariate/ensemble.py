"""The adaptive fit of one column: bases, trees over them, weights, and the final table."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skpolya._base_measures.clusters import cluster_base
from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins, FittedBase
from skpolya._base_measures.search import search_bases
from skpolya._base_measures.starts import Scale, log_scale, own_scale
from skpolya._data.column import Column
from skpolya._data.units import Frame
from skpolya._tree.depths import Fit
from skpolya._tree.interpolation import interpolate
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.compile import compile_column
from skpolya._univariate.members import (
    MAX_CENSORED_DEPTH,
    Member,
    censored_depths,
    deepest_depth,
    depth_ranges,
    forest_members,
    grow_forests,
)
from skpolya._univariate.observations import Observations
from skpolya._univariate.posterior import ColumnPosterior
from skpolya._univariate.weights import HIDDEN_NATS, weigh

_SEARCH_BINS = (48, 160)  # The least and most bins on which bases are fitted.
_JUDGING_BINS = 320  # The least on which members are weighed.
_BINS_A_COMPONENT = 16
_NEGLIGIBLE = 0.05  # A member whose weight is under this over √n is lost in the noise.


def _blend(bases: list[Base], members: list[Member], weights: Array) -> Callable[[Array], Array]:
    """Return the density Σ w·g(z)·f_U(G(z)), with the members of each base merged into one."""
    periodic, shapes = (bases[0].periodic,), {}
    for base in {member.base for member in members}:
        own = [(w, m.heights) for w, m in zip(weights, members, strict=True) if m.base == base]
        n_bins = max(len(heights) for _, heights in own)
        middles = (np.arange(n_bins) + 0.5) / n_bins
        shapes[base] = np.zeros(n_bins)
        for weight, heights in own:
            is_coarse = 1 < len(heights) < n_bins
            shapes[base] += weight * (
                interpolate(heights, [middles], periodic) if is_coarse else heights
            )

    def pdf(z: Array) -> Array:
        total = np.zeros(len(z))
        for base, shape in shapes.items():
            if len(shape) == 1:
                total += shape * bases[base].pdf(z)
            else:
                u, density = bases[base].evaluate(z)
                total += density * interpolate(shape, [u], periodic)
        return total

    return pdf


def _masses(fits: list[FittedBase], bins: Bins) -> Array:
    return bins.across(np.array([fit.base.evaluate(bins.edges)[0] for fit in fits])).clip(0)


def _fit_bases(
    scales: list[Scale], observed: Observations, bin_rows: Callable[[int], Bins], brief: bool
) -> list[FittedBase]:
    """Return the fitted bases, best first. ``bin_rows`` counts the rows in about so many bins."""
    size = int(np.clip(5 * scales[0].summary.total ** 0.4, *_SEARCH_BINS))
    fits = search_bases(scales, bin_rows(size), brief)
    if observed.censored or (clusters := cluster_base(scales[0])) is None:
        return fits
    bins, rivals = bin_rows(_BINS_A_COMPONENT * clusters.base.n_components), [fits[0], clusters]
    merits = np.log(_masses(rivals, bins) + bins.background) @ bins.counts
    wins = merits[1] - clusters.penalty > merits[0] - fits[0].penalty
    return [clusters, *fits] if wins else [*fits, clusters]


def fit_column(
    column: Column,
    settings: Settings,
    observe: Callable[[Frame], Observations] | None = None,
) -> Fit:
    """Fit the adaptive prior to a summarised column.

    If some rows are censored, the summary is only a first guess at where they lie, and ``observe``
    gives what is known of them in the units of a frame.
    """
    frame, summary = column.summary.standardised(column.turn, column.periodic)
    observed = observe(frame) if observe else Observations(summary, None)
    n_rows, bounds = summary.total, frame.bounds
    scales = [own_scale(summary, bounds, frame.periodic)]
    flats = [scales[0].flat]
    if observe:  # Normals start where rows are seen, and no scale is fitted to a mere guess.
        scales.append(scales[0]._replace(summary=observed.exact))
    elif not frame.periodic:
        scales.append(log_scale(summary, bounds))
        flats = [scale.flat for scale in (scales[1:] if settings.is_margin else scales)]
    tail = flats[0] if frame.periodic else Base.single("student", [np.log(3)], 0, 1, bounds)
    # A handful of rows says little of their spread, so the tail then takes far more.
    tail_share = min(0.25 / n_rows + 2 / n_rows**2, 0.5)

    bin_rows = partial(observed.bins, tail=tail, tail_share=tail_share)
    fits = _fit_bases(scales, observed, bin_rows, settings.is_margin or settings.has_kernel)
    bases = flats + [fit.base for fit in fits]
    hidden = observed.hidden_share(fits[0].base)
    penalties = [HIDDEN_NATS * hidden] * len(flats) + [fit.penalty for fit in fits]

    # Trees grow over the flat bases and over the best of the others.
    planted, deepest = bases[: len(flats) + 1], deepest_depth(n_rows, settings)
    histograms = np.array([observed.histogram(base, 4 << deepest) for base in planted])
    censored = observed.censored and observed.censored.under(planted)
    ranges = (
        censored_depths(histograms, deepest, bin_rows(_JUDGING_BINS), settings)
        if censored
        else depth_ranges(histograms, deepest, len(flats), settings)
    )
    chains, owners = grow_forests(histograms, censored, ranges, frame.periodic, settings)

    n_leaves = 2 ** max((each[-1] for each in ranges if each), default=0)
    n_components = max(base.n_components for base in bases)
    bins = bin_rows(max(_JUDGING_BINS, 2 * n_leaves, _BINS_A_COMPONENT * n_components))
    bare = [
        Member(k, 0, np.ones(1), own, penalties[k])
        for k, own in enumerate(_masses(fits, bins), len(flats))
        if settings.depths is None or 0 in settings.depths
    ]
    u = [base.evaluate(bins.edges)[0] for base in planted]
    while True:
        members = bare + forest_members(chains, owners, bins, u, penalties)
        weights = weigh(members, bins, hidden)
        sampled = weights[len(bare) :] + 1e-300
        if not chains.lengthen(sampled):
            break

    weights = np.where(
        weights > min(_NEGLIGIBLE / np.sqrt(max(n_rows, 100)), weights.max() / 2), weights, 0.0
    )
    weights /= weights.sum()
    chosen = [members[k] for k in np.flatnonzero(weights)]
    blend = _blend(bases, chosen, (1 - tail_share) * weights[weights > 0])
    density = compile_column(
        column,
        frame,
        lambda z: blend(z) + tail_share * tail.pdf(z),
        [bases[k] for k in sorted({member.base for member in chosen})],
        max(member.depth for member in chosen),
    )
    origins = np.array([(member.base, member.depth) for member in members]).T
    depths = np.unique(origins[1])
    depth_weights = np.bincount(origins[1], weights)[depths]
    if censored and not settings.depths:
        # Within an interval any shape is possible, whatever fits the rest. So every base is drawn
        # under a forest, and one that is deeper than the fit could use.
        weights = np.bincount(origins[0], weights, len(bases))
        origins = np.array([range(len(bases)), [min(deepest, MAX_CENSORED_DEPTH)] * len(bases)])
        histograms = np.array([observed.histogram(base, 4 << deepest) for base in bases])
    posterior = ColumnPosterior(
        frame=frame,
        bases=tuple(bases),
        roots=(*(np.zeros(3 + len(flat.shapes)) for flat in flats), *(fit.root() for fit in fits)),
        histograms=histograms,
        members=origins,
        weights=weights,
        recipe=settings.recipe,
        tail=tail,
        tail_share=tail_share,
        cells=column.cells,
        n_rows=n_rows,
        censored=observed.censored,
    )
    return Fit(density, posterior, depths, depth_weights, chains.diagnose(sampled))
