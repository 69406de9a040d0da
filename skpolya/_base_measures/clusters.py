"""A base with a normal on each separate cluster, averaged over all the ways of cutting the rows.

The sorted rows are cut at gaps into runs. Each run is normal, with its own mean and variance, and a
partition has the prior of a Dirichlet process. A run's evidence is in closed form, so one pass each
way along the gaps sums over every partition.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from skpolya._arrays import whole_counts
from skpolya._base_measures.scoring import OCCAM_SHARE, FittedBase
from skpolya._base_measures.starts import Scale, normal_mixture
from skpolya._types import Array

_FEW_KNOTS = 8  # Fewer show no clusters.
_SPAN = 24  # Rows are cut into this many pieces if they allow, and a run joins at most this many.
_MAX_CLUSTERS = 2000
_AROUND = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_GAP_RATIO = 12.0  # Chance makes about one spacing in a hundred this much wider than those around.
_LEAST_EMPTY = 0.2  # Such gaps earn more cuts if they take this share of the range,
_CUTS_A_GAP = 4  # and this many each, since clusters of very few rows hide their gaps.
_CONCENTRATION = 4.0  # Of the Dirichlet process: more expects more clusters.
_PLACE_SCALE = 2.0  # A run's mean is Student with 2 degrees of freedom and this scale.
_SHAPE = 1.5  # Of the gamma prior of a run's precision: more draws the clusters' widths together.
_WIDTHS = np.array([1, 2.5, 6, 15])  # Their typical width is one of these times that of a piece.
# A few rows bunch by chance, so a typical width well under _NARROW pays this many nats of prior.
_NARROW_PRICE, _NARROW = 4.5, 0.12
_PRECISION = 1e-12  # Of its mean: the least deviation that floating point can tabulate.
_UNLIKELY = 0.003  # A run with a smaller chance is left out. Keeping more only costs time.
_PRICE = 3.0  # Nats, besides the Occam factor: less finds more clusters, true and false.


class Runs(NamedTuple):
    """Runs of rows: their counts, their means, and their sums of squares about those.

    Entry (i, k) of each array is the run of the pieces i to i + k.
    """

    sizes: Array
    means: Array
    scatters: Array


def _cuts(knots: Array) -> Array:
    """Return the knots that may end a run: before the widest gaps, and any wide for its place."""
    widths = np.diff(knots)
    n_tried = min(_MAX_CLUSTERS, len(widths) // 2)
    widest = np.argpartition(-widths, n_tried)[:n_tried]
    widest = widest[np.argsort(-widths[widest], kind="stable")]
    around = np.sort(widths.take(widest[:, None] + _AROUND, mode="wrap"), axis=1)
    gaps = widest[widths[widest] > _GAP_RATIO * around[:, len(_AROUND) // 2 - 1]]
    empty = (np.arctan(knots[gaps + 1]) - np.arctan(knots[gaps])).sum()  # Outliers take little.
    if empty < _LEAST_EMPTY * (np.arctan(knots[-1]) - np.arctan(knots[0])):
        gaps = gaps[:0]
    return np.union1d(gaps, widest[: max(_SPAN - 1, _CUTS_A_GAP * len(gaps))])


def find_runs(knots: Array, counts: Array, cuts: Array) -> tuple[Runs, float]:
    """Cut the rows into pieces after the knots ``cuts``, and join neighbouring pieces into runs.

    Also returns the typical variance of a piece. Rows that share a knot are taken to have it.
    """
    firsts = np.append(0, cuts + 1)
    lengths = np.append(firsts[1:], len(knots)) - firsts
    sizes = np.add.reduceat(counts, firsts)
    means = np.add.reduceat(counts * knots, firsts) / sizes
    scatters = np.add.reduceat(counts * (knots - means.repeat(lengths)) ** 2, firsts)
    freedoms = sizes * (1 - 1 / lengths)
    logs = np.log(scatters / np.maximum(freedoms, 1) + 1e-200) + 1 / np.maximum(freedoms, 1)
    typical = np.exp(logs @ freedoms / freedoms.sum())
    scatters += (sizes - 1 - freedoms) * typical

    pieces = np.arange(len(firsts))[:, None] + np.arange(min(_SPAN, len(firsts)))
    size, mean, scatter = np.take([sizes, means, scatters], pieces, axis=1, mode="clip")
    offsets, totals = mean - mean[:, :1], size.cumsum(axis=1)
    shifts = (size * offsets).cumsum(axis=1) / totals
    scatter = (scatter + size * offsets**2).cumsum(axis=1) - totals * shifts**2
    return Runs(totals, mean[:, :1] + shifts, scatter.clip(0)), float(typical)


def log_evidences(runs: Runs, rates: Array) -> Array:
    """Return each run's factor in a partition's prior and likelihood: (n_priors, n_pieces, span).

    The prior of its precision has one of the ``rates``, (n_priors, 1, 1). That of its mean is taken
    as flat within the mean's error.
    """
    shapes = _SHAPE + (runs.sizes - 1) / 2
    logs = np.log(_CONCENTRATION) + gammaln(runs.sizes)
    logs -= np.log(_PLACE_SCALE) + 1.5 * np.log(2 + (runs.means / _PLACE_SCALE) ** 2)
    logs -= ((runs.sizes - 1) * np.log(2 * np.pi) + np.log(runs.sizes)) / 2
    logs += gammaln(shapes) - gammaln(_SHAPE)
    return logs + _SHAPE * np.log(rates) - shapes * np.log(rates + runs.scatters / 2)


def sum_partitions(logs: Array) -> tuple[Array, float]:
    """Sum the product of the runs' factors over all partitions, and average that over the priors.

    ``logs`` is as from `log_evidences`. Returns each entry's posterior chance, and the log sum.
    """
    n_priors, n_pieces, span = logs.shape
    first, extra = np.arange(n_pieces)[:, None], np.arange(span)
    logs = np.where(first + extra < n_pieces, logs, -np.inf)
    by_last = np.where(extra <= first, logs[:, first - extra, extra], -np.inf)
    # Row span + k sums over the partitions of the first k + 1 pieces; and, beside that, the last.
    steps = np.concatenate([by_last, logs[:, ::-1]]).transpose(1, 2, 0)[:, ::-1]
    sums = np.zeros((span + n_pieces, 2 * n_priors))
    for k, step in enumerate(steps):
        np.logaddexp.reduce(sums[k : k + span] + step, out=sums[k + span])
    before, after = sums[span - 1 : -1, :n_priors].T, sums[-2::-1, n_priors:].T
    total = np.logaddexp.reduce(sums[-1, :n_priors])
    chances = np.exp(before[..., None] + logs + after[:, first + extra] - total)
    return chances, float(total - np.log(n_priors))


def _merged(means: Array, variances: Array, sizes: Array) -> Array:
    """Merge normals whose deviations are within a factor of two, and means within two of those.

    Returns (3, n_merged) means, deviations and sizes.
    """
    octaves = np.round(np.log2(variances) / 2)
    _, cell = np.unique(octaves + 1j * np.round(means / 2 ** (octaves + 1)), return_inverse=True)
    totals = np.bincount(cell, sizes)
    centres = np.bincount(cell, sizes * means) / totals
    spreads = np.bincount(cell, sizes * (variances + (means - centres[cell]) ** 2)) / totals
    return np.array([centres, np.sqrt(spreads), totals])


def cluster_base(scale: Scale) -> FittedBase | None:
    """Return the mixture of the runs' predictive normals, each weighted by its chance and size.

    Its Occam factor is how much better the runs fit their rows than the evidence says.
    """
    counts = whole_counts(np.append(0, scale.summary.counts().cumsum()))  # Ties leave fractions.
    knots, counts, n_rows = scale.summary.knots[counts > 0], counts[counts > 0], counts.sum()
    if len(knots) < _FEW_KNOTS:
        return None
    runs, typical = find_runs(knots, counts, _cuts(knots))
    widths = np.sqrt(typical) * _WIDTHS
    rates = _SHAPE * widths[:, None, None] ** 2
    logs = log_evidences(runs, rates)
    logs[:, 0] -= (_NARROW_PRICE * (_NARROW / np.hypot(_NARROW, widths)) ** 2)[:, None]  # Once.
    chances, evidence = sum_partitions(logs)
    evidence += gammaln(_CONCENTRATION) - gammaln(_CONCENTRATION + n_rows)

    variances = (2 * rates + runs.scatters) / (2 * _SHAPE + runs.sizes - 1)
    variances *= 1 + 1 / runs.sizes  # A new row also differs by the error of the mean.
    variances += (_PRECISION * runs.means) ** 2
    fits = runs.sizes * np.log(runs.sizes / n_rows / np.sqrt(2 * np.pi * variances))
    occam = (chances * (fits - runs.scatters / variances / 2)).sum() - evidence

    kept = np.nonzero(chances > _UNLIKELY)
    components = _merged(runs.means[kept[1:]], variances[kept], (chances * runs.sizes)[kept])
    information = np.outer([1, 2, 1], components[2]).ravel()
    components[2] /= components[2].sum()
    base = normal_mixture(scale.flat, components)
    return FittedBase(base, information, OCCAM_SHARE * max(occam, 0.0) + _PRICE)
