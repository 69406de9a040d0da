"""Bases read off a column's quantiles: flat ones for the trees, and starts for Fisher scoring."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skpolya._base_measures.families import FAMILIES
from skpolya._base_measures.measure import Base
from skpolya._data.summary import Summary
from skpolya._types import Array

# The logarithmic scales that are compared are asinh((z − a)/ε). The pole a lies at one of these
# quantiles, or beyond the outermost by one of these shares of its distance from the median.
_POLE_LEVELS = np.array([0.003, 0.02, 0.08, 0.25, 0.5, 0.75, 0.92, 0.98, 0.997])
_POLE_STEPS = np.array([0.03, 0.15, 0.6, 2.5])
_N_SOFTNESSES = 9  # Values of ε, from the tightest spacing of the quantiles up.
_MAX_SOFTNESS = 8.0  # In deviations. The scale is then as good as linear.
_LEVELS = (np.arange(48) + 0.5) / 48  # The quantiles on which they are judged.
_MAX_EVIDENCE = 100  # Rows' worth. With more, the choice would jump from one scale to the next.
_BEND_PRICE = 100.0  # Over n: nats against a sharp bend, which a few rows can favour by chance.
_BULK_REACH = 1.5  # Rows this many central ranges from the middle are outliers to a flat base.
_END_RANKS = np.array([0, 4, 20])  # The outermost rows, and the next, whose spacings are compared.
_MAX_THINNING = 6.0  # The most by which that ratio widens a shoulder.
_NEAR_BOUND = 8.0  # Rows that stop within so many spacings of a bound are taken to reach it.
_SHOULDER = 0.35  # A flat base's shoulder, in spacings of the outermost rows.
_LEAST_SHOULDER = 2.0  # In deviations over n: a few rows may stop abruptly by chance.
_EDGE_ROWS = 10  # Mixtures are also tried cut off at an end, if this many outermost rows
_ABRUPT = 0.05  # have at least this density.
_START_WIDTH = 0.8  # A starting normal's deviation, over the central 60% of its stretch.


class Scale(NamedTuple):
    """A standardised column on its own scale or a logarithmic one, and a flat base there."""

    summary: Summary
    flat: Base


def _flat_base(summary: Summary, bounds: Array) -> Base:
    """Return a flat base over the bulk of the rows: the paper's setting, on a fitted interval.

    It falls off sharply where the rows stop abruptly, and gently where they thin out.
    """
    low, high = summary.quantile([0.02, 0.98])
    bulk = np.abs(summary.knots - (low + high) / 2) <= _BULK_REACH * (high - low) + 2
    knots, below = summary.knots[bulk], summary.below[bulk]
    ranks = _END_RANKS * min(1, (below[-1] - below[0]) / 2 / _END_RANKS[-1])
    ends, shoulders = [], []
    for ranks_in, bound in zip((below[0] + ranks, below[-1] - ranks), bounds, strict=True):
        x = np.interp(ranks_in, below, knots)
        outer, inner = np.abs(np.diff(x)) / np.maximum(np.diff(ranks), 1)
        thinning = min(max(outer / (inner or 1.0), 1), _MAX_THINNING)
        shoulders.append(np.hypot(_SHOULDER * outer * thinning, _LEAST_SHOULDER / summary.total))
        ends.append(bound if abs(bound - x[0]) <= _NEAR_BOUND * outer else x[0])
    half = (ends[1] - ends[0]) / 2 or 1.0
    shapes = np.log(np.maximum(np.divide(shoulders, half), 1e-9))
    return Base.single("plateau", list(shapes), (ends[0] + ends[1]) / 2, half, bounds)


def own_scale(summary: Summary, bounds: Array, periodic: bool) -> Scale:
    """Return the scale on which the column was given."""
    if not periodic:
        return Scale(summary, _flat_base(summary, bounds))
    flat = Base.single("uniform", [], bounds.mean(), 4 * np.ptp(bounds), bounds)
    return Scale(summary, replace(flat, periodic=True))


def log_scale(summary: Summary, bounds: Array) -> Scale:
    """Return the scale asinh((z − a)/ε) on which the rows look most nearly normal.

    It is Johnson's SU transformation, which is logarithmic in long tails and linear without them.
    Its parameters are averaged over a grid by their likelihood, so that they never jump.
    """
    z = summary.quantile(_LEVELS)
    inner = summary.quantile(_POLE_LEVELS)
    poles = np.concatenate(
        [inner[0] * (1 + _POLE_STEPS[::-1]), inner, inner[-1] * (1 + _POLE_STEPS)]
    )
    logs = np.linspace(
        np.log(max((z[4:] - z[:-4]).min(), 1e-9)), np.log(_MAX_SOFTNESS), _N_SOFTNESSES
    )
    y = (z - poles[:, None, None]) * np.exp(-logs)[:, None]
    misfits = np.log(np.arcsinh(y).std(axis=2) + 1e-300) + logs + np.log1p(y * y).mean(axis=2) / 2
    bends = np.log1p(1 / np.hypot(poles[:, None], np.exp(logs)))
    price = _BEND_PRICE / summary.total
    weights = softmax(-min(summary.total, _MAX_EVIDENCE) * misfits - price * bends)
    places = np.arange(len(poles))
    pole = np.array(
        [np.interp(weights.sum(axis=1) @ places, places, poles), np.exp(weights.sum(axis=0) @ logs)]
    )
    warp, warped = summary.standardised(bounds, False, pole[:, None])
    return Scale(warped, replace(_flat_base(warped, warp.bounds), bounds=bounds, warp=warp))


def cut_scale(scale: Scale) -> Scale | None:
    """Return ``scale`` with its bounds moved in to where the rows stop abruptly, if they do."""
    summary, flat = scale
    if flat.periodic or summary.total < 2 * _EDGE_ROWS:
        return None
    ends = flat.components[0] + flat.components[1] * [-1, 1]
    ranks = np.interp(ends, summary.knots, summary.below) + np.array([_EDGE_ROWS, -_EDGE_ROWS])
    spacings = (summary.quantile(ranks / summary.total) - ends) / _EDGE_ROWS
    cuts = ends - spacings
    is_abrupt = np.abs(spacings) * summary.total * _ABRUPT < 1
    is_abrupt &= (cuts > flat.bounds[0]) & (cuts < flat.bounds[1])
    if not is_abrupt.any():
        return None
    return Scale(summary, replace(flat, bounds=np.where(is_abrupt, cuts, flat.bounds)))


def family_start(name: str, scale: Scale) -> Base:
    """Start a family with a support that covers the flat base's.

    Its shape is a rough match to how far the rows lean to one side, clipped to where scoring is
    stable. The climb decides the fit, so these numbers only set how long it takes.
    """
    flat = scale.flat
    if name == "uniform":
        return (
            flat
            if flat.periodic
            else Base.single(name, [], flat.bounds.mean(), np.ptp(flat.bounds), flat.bounds)
        )
    middle, half = flat.components[:2, 0]
    half *= 1 + np.exp(flat.shapes).sum() / 2
    low, high = np.maximum(np.abs(scale.summary.quantile([0.05, 0.95])), 1e-9)
    side = 1.0 if high >= low else -1.0  # Mirror the family if the long tail is on the left.
    near, lean = max(half - side * middle, 1e-9), abs(np.log(high / low))
    location, width = 0.0, 1.0
    shapes = [start for start, _, _ in FAMILIES[name].shapes]
    if name == "beta":
        mean = min(max(near / (2 * half), 0.1), 0.9)
        size = min(max(mean * (1 - mean) * (2 * half) ** 2 - 1, 2), 30)
        shapes = list(np.log([size * mean, size * (1 - mean)]))
        location, width = 2 * half * mean - near, 2 * half * np.sqrt(mean * (1 - mean) / (size + 1))
    elif name == "lognormal":
        shapes = [min(max(lean / 1.65, 0.02), 19)]
        width = near * shapes[0] if lean > 2 else max(1.0, near * shapes[0])
    components = np.array([[side * location], [side * width], [1.0]])
    return replace(flat, family=name, shapes=np.array(shapes), components=components)


def normal_mixture(flat: Base, components: Array) -> Base:
    """Return these normals on the scale of ``flat``, and within its bounds."""
    return replace(flat, family="normal", shapes=np.zeros(0), components=components)


def mixture_starts(scale: Scale, sizes: list[int]) -> list[Base]:
    """For each size, start a normal on each of that many stretches of the rows.

    The stretches hold equal shares of the square root of the density, which is between equal
    counts and equal widths. Far outliers count as near ones.
    """
    summary = scale.summary
    ranks = summary.total * np.sin(np.linspace(0, np.pi / 2, 64)) ** 2
    widths = np.diff(np.arctan(np.interp(ranks, summary.below, summary.knots) / 3))
    along = np.append(0, np.sqrt(np.diff(ranks) * widths.clip(1e-12)).cumsum())
    starts = []
    for size in sizes:
        cuts = np.interp(np.arange(size + 1) * (along[-1] / size), along, ranks) / summary.total
        shares = cuts[1:] - cuts[:-1]
        low, middle, high = summary.quantile(cuts[:-1] + shares * np.array([[0.2], [0.5], [0.8]]))
        deviations = _START_WIDTH * np.maximum(high - low, 1e-12)
        starts.append(normal_mixture(scale.flat, np.array([middle, deviations, shares])))
    return starts
