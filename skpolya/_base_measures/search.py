"""The search for base measures: a few families and a range of mixtures, then added normals."""

from dataclasses import replace

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins, Climb, FittedBase, fit_bases
from skpolya._base_measures.starts import Scale, cut_scale, family_start, mixture_starts
from skpolya._types import Array

_BRIEF_FAMILIES = ("normal", "lognormal")
_FAMILIES = (*_BRIEF_FAMILIES, "subbotin", "beta")
_SIZES = (2, 4, 6, 13)  # How many normals the mixtures start with, on each scale.
_SIZE_EXPONENT = 0.35  # A column of n rows tries sizes up to n to this power.
_EDGES_A_COMPONENT = 4  # Of a histogram. A mixture that has fewer
_WIGGLE_PRICE = 0.02  # pays this many nats for each row.
_FEW_ROWS = 8  # Fewer cannot tell one family from another.
_N_STEPS = 8  # Of Fisher scoring, in each round. Later steps move along ridges, and gain little.
_N_CENSORED_STEPS = 40  # Censored rows give rougher starts.
_MAX_ROUNDS = 4  # Of added normals.
_MAX_ADDED = 4  # In a round.
_SIGNIFICANT = 2.0  # Nats of deviance that earn a run of bins a normal.
_WORTH_A_ROUND = 3.0  # Nats that a round must gain for another to follow.
WEIGHTLESS = 9.0  # Nats behind the best, past which a base adds only time and chance spikes.


def _excesses(climb: Climb, bins: Bins, n_most: int) -> Array:
    """Find the separate runs of bins whose excess of rows is most significant, best first.

    Returns a normal for each: (3, n_found) locations, scales and weights.
    """
    total, n_bins, warp = bins.counts.sum(), len(bins.counts), climb.fit.base.warp
    below, fitted = (np.append(0, each.cumsum()) for each in (bins.counts, total * climb.masses))
    widths = np.unique((max(n_bins // 2, 1) ** np.linspace(0, 1, 10)).astype(np.intp))
    firsts = np.arange(n_bins)
    stops = np.minimum(firsts + widths[:, None], n_bins)
    seen, expected = below[stops] - below[:-1], np.maximum(fitted[stops] - fitted[:-1], 1e-9)
    deviance = seen * np.log(np.maximum(seen / expected, 1)) - np.maximum(seen - expected, 0)
    # Short runs are the most numerous, so chance favours them.
    deviance = deviance * (seen >= 4) + np.log(widths / widths[-1])[:, None] / 2
    edges = bins.edges.clip(*bins.edges[np.isfinite(bins.edges)][[0, -1]])
    edges = edges if warp is None else warp.convert(edges)[0]
    normals: list[list[float]] = []
    while len(normals) < n_most and deviance.max() > _SIGNIFICANT:
        best = divmod(deviance.argmax(), n_bins)
        ranks = below[best[1]] + seen[best] * np.array([0.16, 0.5, 0.84])
        low, location, high = np.interp(ranks, below, edges)
        weight = min(max(seen[best] - expected[best], 1) / total, 0.5)
        normals.append([location, max(0.45 * (high - low), 1e-12), weight])
        deviance[(firsts < stops[best]) & (stops > best[1])] = -1.0
    return np.reshape(normals, (-1, 3)).T


def _additions(climb: Climb, bins: Bins) -> list[Base]:
    """Return the base with one more normal, and with one on each of several excesses."""
    normals, base, starts = _excesses(climb, bins, _MAX_ADDED), climb.fit.base, []
    for n_added in sorted({min(1, normals.shape[1]), normals.shape[1]} - {0}):
        components = np.hstack([base.components, normals[:, :n_added]])
        components[2] /= components[2].sum()
        starts.append(replace(base, components=components))
    return starts


def _merit(climb: Climb) -> float:
    return climb.merit


def _best(climbs: list[Climb]) -> list[FittedBase]:
    """Return the fits that may earn weight, best first."""
    climbs = sorted(climbs, key=_merit, reverse=True)
    return [each.fit for each in climbs if each.merit > climbs[0].merit - WEIGHTLESS]


def _censored_climbs(families: list[Base], mixtures: list[Base], bins: Bins) -> list[Climb]:
    """Fit overlapping bins. A mixture with about as many parameters as there are edges can match
    any counts by wiggling, so it wins only if all the others contradict the rows."""
    n_edges = bins.n_telling()
    modest = [base for base in mixtures if base.n_components <= n_edges / _EDGES_A_COMPONENT]
    rich = [base for base in mixtures[len(modest) :] if base.n_components < n_edges]
    climbs, price = (
        fit_bases(families + modest, bins, _N_CENSORED_STEPS),
        _WIGGLE_PRICE * bins.counts.sum(),
    )
    for fit, merit, masses in fit_bases(rich, bins, _N_CENSORED_STEPS) if rich else []:
        climbs.append(Climb(fit._replace(penalty=fit.penalty + price), merit - price, masses))
    return climbs


def search_bases(scales: list[Scale], bins: Bins, brief: bool) -> list[FittedBase]:
    """Return the bases that may earn weight, best first. A ``brief`` search tries fewer.

    Families start on the first of the ``scales``, and most mixtures on the last.
    """
    n_rows, flat = bins.counts.sum(), scales[0].flat
    names = list(_BRIEF_FAMILIES if brief else _FAMILIES)
    if flat.periodic or n_rows < _FEW_ROWS:
        names = ["normal"]
    if np.isfinite(flat.bounds).all() and n_rows >= _FEW_ROWS:
        names.append("uniform")
    most = min(n_rows**_SIZE_EXPONENT, n_rows / 5)
    sizes = [size for size in _SIZES if size <= most]
    starts = [family_start(name, scales[0]) for name in names]
    if bins.spans is not None:
        return _best(_censored_climbs(starts, mixture_starts(scales[-1], sizes), bins))
    starts += mixture_starts(scales[-1], sizes[:: 1 + brief])
    if scales[-1].flat.warp is not None:
        starts += mixture_starts(scales[0], sizes[brief :: 1 + brief])
    if cut := cut_scale(scales[0]):
        starts += mixture_starts(cut, sizes[1::2])
    climbs = fit_bases(starts, bins, _N_STEPS)
    lead = max(climbs[len(names) :], key=_merit, default=None)
    for _ in range(1 if brief else _MAX_ROUNDS):
        if lead is None or not (starts := _additions(lead, bins)):
            break
        grown = fit_bases(starts, bins, _N_STEPS)
        best = max(grown, key=_merit)
        lead = best if best.merit > max(map(_merit, climbs)) + _WORTH_A_ROUND else None
        climbs += grown
    return _best(climbs)
