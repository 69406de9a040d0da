"""The search for base measures: every family, then mixtures grown one normal at a time."""

from dataclasses import replace

import numpy as np

from skpolya._base_measures.families import FAMILIES
from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins, FittedBase, fit_base
from skpolya._data.summary import Summary
from skpolya._types import Array

_MAX_ISLANDS = 100
_HOPELESS = 12.0  # A base this many nats behind the best would get no weight.


def flat_base(summary: Summary, bounds: Array, periodic: bool) -> Base:
    """Return a uniform base over the bulk of the rows: the paper's setting, on a fitted interval.

    It ends just past the rows where they stop abruptly, and further out where they thin out.
    """
    if periodic:
        return replace(
            Base.single("uniform", [], bounds.mean(), 4 * np.ptp(bounds), bounds), periodic=True
        )
    low, high = summary.quantile([0.02, 0.98])
    bulk = np.abs(summary.knots - (low + high) / 2) <= 1.5 * (high - low) + 2
    knots, below = summary.knots[bulk], summary.below[bulk]
    ranks = np.array([0, 4, 20]) * min(1, (below[-1] - below[0]) / 40)
    ends = []
    for ranks_in, bound in zip((below[0] + ranks, below[-1] - ranks), bounds, strict=True):
        x = np.interp(ranks_in, below, knots)
        outer, inner = -np.diff(x) / np.maximum(np.diff(ranks), 1)
        end = x[0] + 0.6 * outer * np.clip(outer / (inner or 1.0), 1, 6)
        ends.append(bound if abs(bound - x[0]) <= 8 * abs(outer) else end)
    return Base.single("uniform", [], np.mean(ends), (0.5 + 1e-12) * np.ptp(ends) or 1.0, bounds)


def _starting_base(name: str, summary: Summary, flat: Base) -> Base:
    """Start a family on a standardised column, with a support that covers the flat base's."""
    middle, half = flat.components[:2, 0]
    low, high = np.maximum(np.abs(summary.quantile([0.05, 0.95])), 1e-9)
    side = 1.0 if high >= low else -1.0  # Mirror the family if the long tail is on the left.
    near, lean = max(half - side * middle, 1e-9), abs(np.log(high / low))
    location, scale = 0.0, 1.0
    shapes = [start for start, _, _ in FAMILIES[name].shapes]
    if name == "uniform":
        return flat
    if name in ("pareto", "truncated"):
        location, scale = -near, near / 0.7  # Both have their median near 0.7.
    elif name == "beta":
        mean = np.clip(near / (2 * half), 0.1, 0.9)
        size = np.clip(mean * (1 - mean) * (2 * half) ** 2 - 1, 2, 30)
        shapes = list(np.log([size * mean, size * (1 - mean)]))
        location, scale = 2 * half * mean - near, 2 * half * np.sqrt(mean * (1 - mean) / (size + 1))
    elif name == "lognormal":
        shapes = [np.clip(lean / 1.65, 0.02, 19)]
        scale = near * shapes[0] if lean > 2 else max(1.0, near * shapes[0])
    elif name == "gamma":
        shapes = [np.clip(lean / 1.1, 0.05, 3)]
        location = min(shapes[0] / 3, 0.5)
        scale = max(1.0, (near + location) * shapes[0])
    start = Base.single(name, shapes, side * location, side * scale, flat.bounds)
    return replace(start, periodic=flat.periodic)


def _insertion(fit: FittedBase, bins: Bins) -> Base:
    """Add a normal on the run of bins whose excess of rows is the most significant."""
    total, n_bins = bins.counts.sum(), len(bins.counts)
    seen, expected = (np.append(0, each.cumsum()) for each in (bins.counts, total * fit.masses))
    widths = np.unique((max(n_bins // 2, 1) ** np.linspace(0, 1, 10)).astype(np.intp))
    stops = np.minimum(np.arange(n_bins) + widths[:, None], n_bins)
    seen, expected = seen[stops] - seen[:-1], expected[stops] - expected[:-1] + 1e-9
    deviance = seen * np.log(np.maximum(seen / expected, 1)) - np.maximum(seen - expected, 0)
    # Short runs are the most numerous, so chance favours them.
    deviance = deviance * (seen >= 4) + np.log(widths)[:, None] / 2
    best = np.unravel_index(deviance.argmax(), deviance.shape)
    run = slice(best[1], stops[best])
    edges = bins.edges.clip(*bins.edges[np.isfinite(bins.edges)][[0, -1]])
    below = np.append(0, (bins.counts[run] + 1e-9).cumsum())
    low, location, high = np.interp(
        below[-1] * np.array([0.16, 0.5, 0.84]), below, edges[run.start : run.stop + 1]
    )
    weight = min(max(seen[best] - expected[best], 1) / total, 0.5)
    components = fit.base.components * np.array([[1], [1], [1 - weight]])
    new = [location, max(0.45 * (high - low), 1e-12), weight]
    return replace(fit.base, components=np.column_stack([components, new]))


def _division(fit: FittedBase, bins: Bins) -> Base:
    """Divide in two the component that fits its own rows worst."""
    base = fit.base
    _, slopes = base.bin_masses(bins.edges)
    n_components = base.components.shape[1]
    own = slopes[2 * n_components : 3 * n_components] + base.components[2, :, None] * fit.masses
    own = own.clip(0)
    rows = own / fit.masses * bins.counts
    misfit = np.abs((rows - own * bins.counts.sum()).cumsum(axis=1)).max(axis=1)
    k = int((misfit / np.sqrt(rows.sum(axis=1) + 1)).argmax())
    location, scale, weight = base.components[:, k] * [1, 0.7, 0.5]
    components = np.column_stack([base.components, [location + scale, abs(scale), weight]])
    components[:, k] = location - scale * (k > 0 or base.family == "normal"), scale, weight
    return replace(base, components=components)


def _grow(fit: FittedBase, bins: Bins, n_more: int, patience: int) -> list[FittedBase]:
    """Add up to ``n_more`` normals while they pay for themselves, and return every rung."""
    rungs: list[FittedBase] = []
    best, n_idle = fit.merit(), 0
    while len(rungs) < n_more and n_idle < patience:
        starts = [fit_base(start(fit, bins), bins, n_steps=5) for start in (_insertion, _division)]
        fit = fit_base(max(starts, key=lambda each: each.objective).base, bins)
        rungs.append(fit)
        merit = fit.merit()
        n_idle = 0 if merit > best else n_idle + 1
        best = max(best, merit)
    return rungs


def _islands(summary: Summary, flat: Base) -> Base | None:
    """Start with a normal on each stretch between gaps, if there are too many to add one by one."""
    gaps = summary.gaps()
    cuts = np.concatenate(
        [[0], (summary.below[gaps] + summary.below[gaps + 1]) / 2, [summary.total]]
    )
    sizes = np.diff(cuts)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_ISLANDS])
    kept = kept[sizes[kept] >= 2.5]
    if len(kept) < 4:
        return None
    levels = cuts[kept] + sizes[kept] * np.array([[0.25], [0.5], [0.75]])
    low, middle, high = summary.quantile(levels / summary.total)
    components = np.array([middle, (high - low).clip(1e-12) / 1.2, sizes[kept] / sizes[kept].sum()])
    return replace(flat, family="normal", components=components)


def search_bases(
    summary: Summary, flat: Base, tail: Base, share: float, brief: bool
) -> list[FittedBase]:
    """Return the bases that may earn weight on a standardised column, best first.

    ``tail`` is the tail component and ``share`` its mass. A ``brief`` search tries fewer.
    """
    islands = _islands(summary, flat)
    size = int(np.clip(5 * summary.total**0.45, 48, 128 if brief else 400))
    size = max(size, 0 if islands is None else 16 * islands.components.shape[1])
    edges, counts = summary.thinned(size).bins(flat.bounds)
    bins = Bins(edges, counts, share * np.diff(tail.evaluate(edges)[0]).clip(0) + 1e-15)
    if flat.periodic:
        names = ["normal", "uniform"]
    elif summary.total < 8:  # Too few rows to tell one shape from another.
        names = ["normal"]
    else:
        names = ["normal", "johnson", "lognormal", "uniform"] if brief else list(FAMILIES)
    fits: list[FittedBase] = []
    for name in names:
        target = max((fit.objective for fit in fits), default=-np.inf) - _HOPELESS
        fits.append(fit_base(_starting_base(name, summary, flat), bins, target))
    leads = fits[:1]
    if len(fits) > 1 and not brief:
        leads.append(max(fits[1:], key=FittedBase.merit))
    if islands is not None:
        fits.append(fit_base(islands, bins, n_steps=10))
        if fits[-1].merit() > max(fit.merit() for fit in fits[:-1]) + 10 * islands.n_parameters:
            leads = fits[-1:]
    n_more = min(2 if brief else 11, int(summary.total // 5) - 1)
    for lead in leads:
        fits += _grow(lead, bins, n_more, 1 if brief else 2)
    merits = np.array([fit.merit() for fit in fits])
    return [fits[k] for k in np.argsort(-merits) if merits[k] > merits.max() - _HOPELESS]
