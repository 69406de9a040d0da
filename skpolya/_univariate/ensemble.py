"""The adaptive fit of one column: bases, trees over them, weights, and the final table."""

from collections.abc import Callable

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._data.cells import Cells
from skpolya._data.column import Column
from skpolya._data.units import Frame
from skpolya._tree.depths import Diagnostics, Fit
from skpolya._tree.interpolation import interpolate
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.candidates import BINS_A_COMPONENT, Candidates, find_candidates, masses_of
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
from skpolya._univariate.open_ends import find_open_ends
from skpolya._univariate.posterior import ColumnPosterior
from skpolya._univariate.weights import HIDDEN_NATS, weigh

_JUDGING_BINS = 320  # The fewest on which members are weighed.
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


def _ensemble(
    found: Candidates, settings: Settings
) -> tuple[list[Member], Array, Array, Diagnostics]:
    """Grow trees over the flat bases and the best of the others, and weigh all the members.

    Also returns the histograms under those bases, and how well the chains mixed.
    """
    n_flat, deepest = len(found.flats), deepest_depth(found.n_rows, settings)
    planted, histograms = found.bases[: n_flat + 1], found.histograms(n_flat + 1, deepest)
    censored = found.observed.censored and found.observed.censored.under(planted)
    if censored:
        ranges = censored_depths(histograms, deepest, found.bins(_JUDGING_BINS), settings)
    else:
        ranges = depth_ranges(histograms, deepest, n_flat, settings)
    chains, owners = grow_forests(histograms, censored, ranges, found.frame.periodic, settings)

    n_leaves = 2 ** max((each[-1] for each in ranges if each), default=0)
    n_components = max(base.n_components for base in found.bases)
    bins = found.bins(max(_JUDGING_BINS, 2 * n_leaves, BINS_A_COMPONENT * n_components))
    hidden = found.hidden
    penalties = [HIDDEN_NATS * hidden] * n_flat + [fit.penalty for fit in found.fits]
    bare = [
        Member(k, 0, np.ones(1), masses, penalties[k])
        for k, masses in enumerate(masses_of(found.fits, bins), n_flat)
        if settings.depths is None or 0 in settings.depths
    ]
    u = [base.evaluate(bins.edges)[0] for base in planted]
    while True:
        members = bare + forest_members(chains, owners, bins, u, penalties)
        weights = weigh(members, bins, hidden)
        sampled = weights[len(bare) :] + 1e-300
        if not chains.lengthen(sampled):
            break
    least = min(_NEGLIGIBLE / np.sqrt(max(found.n_rows, 100)), weights.max())
    weights[weights < least] = 0.0
    return members, weights / weights.sum(), histograms, chains.diagnose(sampled)


def _posterior(
    found: Candidates,
    origins: Array,
    weights: Array,
    histograms: Array,
    cells: Cells,
    settings: Settings,
) -> ColumnPosterior:
    """Keep what is needed to draw members, whose bases and depths are ``origins``."""
    _, censored, extremes = found.observed
    if censored and not settings.depths:
        # Within an interval any shape is possible, whatever fits the rest. So every base is drawn
        # under a forest, which may be deeper than the fit could use.
        n_bases, depth = len(found.bases), deepest_depth(found.n_rows, settings)
        depth = min(depth, MAX_CENSORED_DEPTH)
        weights = np.bincount(origins[0], weights, n_bases)
        origins = np.array([np.arange(n_bases), np.full(n_bases, depth)])
        histograms = found.histograms(n_bases, depth)
    return ColumnPosterior(
        frame=found.frame,
        bases=tuple(found.bases),
        roots=found.roots(),
        histograms=histograms,
        members=origins,
        weights=weights,
        recipe=settings.recipe,
        tail=found.tail,
        tail_share=found.tail_share,
        cells=cells,
        n_rows=found.n_rows,
        censored=censored,
        open_ends=find_open_ends(extremes, censored.ends, found.fits[0].base) if censored else (),
    )


def fit_column(
    column: Column,
    settings: Settings,
    observe: Callable[[Frame], Observations] | None = None,
) -> Fit:
    """Fit the adaptive prior to a summarised column.

    If some rows are censored, the summary is only a first guess at where they lie, and ``observe``
    gives what is known of them in the units of a frame.
    """
    found = find_candidates(column, settings, observe)
    members, weights, histograms, diagnostics = _ensemble(found, settings)
    chosen = [members[k] for k in np.flatnonzero(weights)]
    blend = _blend(found.bases, chosen, (1 - found.tail_share) * weights[weights > 0])
    density = compile_column(
        column,
        found.frame,
        lambda z: blend(z) + found.tail_share * found.tail.pdf(z),
        [found.bases[k] for k in sorted({member.base for member in chosen})],
        max(member.depth for member in chosen),
        found.hidden,
    )
    origins = np.array([(member.base, member.depth) for member in members]).T
    posterior = _posterior(found, origins, weights, histograms, column.cells, settings)
    depths = np.unique(origins[1])
    return Fit(density, posterior, depths, np.bincount(origins[1], weights)[depths], diagnostics)
