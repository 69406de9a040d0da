"""The adaptive fit of one column: bases, trees over them, weights, and the final table."""

from collections.abc import Callable

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._base_measures.search import flat_base, search_bases
from skpolya._data.column import Column
from skpolya._tree.depths import SHALLOWEST, Fit
from skpolya._tree.interpolation import interpolate
from skpolya._tree.settings import MAX_DEPTH, Settings
from skpolya._types import Array
from skpolya._univariate.compile import compile_column
from skpolya._univariate.members import Member, forest_members, histogram, plant, weigh
from skpolya._univariate.posterior import ColumnPosterior


def _blend(bases: list[Base], members: list[Member], weights: Array) -> Callable[[Array], Array]:
    """Return the density Σ w·g(z)·f_U(G(z)), with the members of each base merged into one."""
    periodic, shapes = (bases[0].periodic,), {}
    for base in {member.base for member in members}:
        own = [(w, m.heights) for w, m in zip(weights, members, strict=True) if m.base == base]
        n_bins = max(len(heights) for _, heights in own)
        middles = (np.arange(n_bins) + 0.5) / n_bins
        shapes[base] = np.sum([w * interpolate(each, [middles], periodic) for w, each in own], 0)

    def pdf(z: Array) -> Array:
        total = np.zeros(len(z))
        for base, shape in shapes.items():
            u, density = bases[base].evaluate(z)
            total += density * (interpolate(shape, [u], periodic) if len(shape) > 1 else shape)
        return total

    return pdf


def fit_column(column: Column, settings: Settings) -> Fit:
    """Fit the adaptive prior to a summarised column."""
    frame, summary = column.summary.standardised(column.turn, column.periodic)
    n_rows, bounds = summary.total, frame.bounds
    flat = flat_base(summary, bounds, frame.periodic)
    tail = flat if frame.periodic else Base.single("student", [np.log(3)], 0, 1, bounds)
    # A handful of rows says little of their spread, so the tail then takes far more.
    tail_share = min(0.25 / n_rows + 2 / n_rows**2, 0.5)

    fits = search_bases(summary, flat, tail, tail_share, settings.is_margin or settings.has_kernel)
    bases = [flat] + [fit.base for fit in fits]
    edges, counts = summary.bins(bounds)
    u = np.array([base.evaluate(edges)[0] for base in bases])
    charges = [0.4 * np.log(n_rows)] + [fit.charge() for fit in fits]
    bare = [
        Member(k, 0, np.ones(1), np.diff(u[k]).clip(0), charges[k])
        for k in range(1, len(bases))
        if settings.depths is None or 0 in settings.depths
    ]

    # Trees grow over the flat base and over the best of the others.
    limit = 8 if settings.is_noiseless else MAX_DEPTH
    deepest = settings.deepest(int(np.clip(np.log2(n_rows) / 2 + 2.5, SHALLOWEST, limit)))
    histograms = np.array([histogram(summary, base, deepest) for base in bases[:2]])
    entries = np.add(charges[:2], [0, 0.5]) + 0.5 * np.log(max(n_rows / 200, 1))
    chains, carriers = plant(histograms, frame.periodic, settings)
    background = tail_share * np.diff(tail.evaluate(edges)[0]).clip(0) + 1e-15
    while True:
        members = bare + forest_members(chains, carriers, u, entries)
        weights = weigh(members, counts, background)
        sampled = weights[len(bare) :] + 1e-300
        if not chains.lengthen(sampled):
            break

    kept = np.where(weights > 0.02 / np.sqrt(max(n_rows, 100)), weights, 0.0)
    kept /= kept.sum()
    chosen = [members[k] for k in np.flatnonzero(kept)]
    blend = _blend(bases, chosen, (1 - tail_share) * kept[kept > 0])
    density = compile_column(
        column,
        frame,
        lambda z: blend(z) + tail_share * tail.evaluate(z)[1],
        [bases[k] for k in sorted({member.base for member in chosen})],
        max(member.depth for member in chosen),
    )
    origins = np.array([(member.base, member.depth) for member in members]).T
    posterior = ColumnPosterior(
        frame=frame,
        bases=tuple(bases),
        roots=(np.zeros((3, 3)), *(fit.root() for fit in fits)),
        histograms=histograms,
        members=origins,
        weights=weights,
        recipe=settings.recipe,
        tail=tail,
        tail_share=tail_share,
        cells=column.cells,
        n_rows=n_rows,
    )
    depths = np.unique(origins[1])
    depth_weights = np.bincount(origins[1], kept)[depths]
    return Fit(density, posterior, depths, depth_weights, chains.diagnose(sampled))
