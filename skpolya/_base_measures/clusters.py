"""A base with a normal on each of many separate clusters, fitted in closed form."""

import numpy as np

from skpolya._base_measures.scoring import FittedBase
from skpolya._base_measures.starts import Scale, normal_mixture
from skpolya._types import Array

_MAX_CLUSTERS = 2000
_MIN_ROWS = 1.5  # A row alone is an outlier,
_RARE = 0.1  # unless it is this share of a typical row's cluster.
_AROUND = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_GAP_RATIO = 12.0  # Chance makes about one spacing in a hundred this much wider than those around.
_LEAST_EMPTY = 0.2  # The share of the range that gaps must take; less would only cost time.
_PLACE_SHARE = 0.5  # Of Schwarz's penalty. All of it would join clusters that touch.
_PRIOR_ROWS = 4.0  # How many rows' worth the typical variance counts in each cluster's own.


def _clusters(knots: Array, counts: Array, gaps: Array) -> tuple[float, Array]:
    """Cut the rows after the knots ``gaps``, and fit each part with a normal.

    Returns the log likelihood of rows and parts less a penalty, and each part's mean,
    deviation and count: (3, n_parts).
    """
    firsts = np.append(0, np.sort(gaps) + 1)
    lengths = np.diff(firsts, append=len(knots))
    sizes = np.add.reduceat(counts, firsts)
    means = np.add.reduceat(counts * knots, firsts) / sizes
    scatters = np.add.reduceat(counts * (knots - means.repeat(lengths)) ** 2, firsts)
    freedoms = sizes * (1 - 1 / lengths)
    if not freedoms.any():
        return -np.inf, np.zeros((3, 0))
    logs = np.log(scatters / np.maximum(freedoms, 1e-9) + 1e-200)
    typical = np.exp(np.average(logs + 1 / np.maximum(freedoms, 1), weights=freedoms))
    variances = (scatters + _PRIOR_ROWS * typical) / (freedoms + _PRIOR_ROWS)
    variances *= 1 + 1 / np.maximum(sizes, 1)  # A new row also differs by the error of the mean.
    fits = sizes * (np.log(sizes) - np.log(variances) / 2) - scatters / variances / 2
    places = np.log(np.ptp(knots) ** 2 * np.maximum(sizes, 1) ** 2 / variances + 1) / 2
    return float((fits - _PLACE_SHARE * places).sum()), np.array([means, np.sqrt(variances), sizes])


def _gaps(knots: Array) -> Array:
    """Return the knots that are followed by a gap far wider than the median of those around it."""
    widths = np.diff(knots)
    n_tried = min(_MAX_CLUSTERS, len(widths) // 2)
    widest = np.argpartition(-widths, n_tried)[:n_tried]
    around = np.sort(widths.take(widest[:, None] + _AROUND, mode="wrap"), axis=1)
    return widest[widths[widest] > _GAP_RATIO * around[:, len(_AROUND) // 2 - 1]]


def cluster_base(scale: Scale) -> FittedBase | None:
    """Return the best of several ways of cutting the rows at gaps; None if gaps take little room.

    One way takes the gaps that are wide for their place, which suits clusters of unlike widths.
    The others take the widest, which also finds clusters of very few rows.
    """
    summary = scale.summary
    if len(summary.knots) < 8:
        return None
    gaps, angles = _gaps(summary.knots), np.arctan(summary.knots)  # Outliers take little room.
    if len(gaps) < 2 or (angles[gaps + 1] - angles[gaps]).sum() < _LEAST_EMPTY * np.ptp(angles):
        return None
    counts = np.maximum(summary.counts(), 1e-9)
    widest = np.argsort(-np.diff(summary.knots), kind="stable")
    most = min(_MAX_CLUSTERS, len(widest) // 2, 4 * len(gaps))
    numbers = np.unique(np.geomspace(len(gaps) / 2, max(most, 1), 16).astype(np.intp))
    cuts = [gaps, *(widest[:number] for number in numbers)]
    merit, parts = max(
        (_clusters(summary.knots, counts, each) for each in cuts), key=lambda c: c[0]
    )
    if not np.isfinite(merit):
        return None
    typical = np.average(parts[2], weights=parts[2])
    means, deviations, sizes = parts[:, parts[2] >= min(_MIN_ROWS, _RARE * typical)]
    if len(sizes) < 3:
        return None
    weights = (sizes + 1) / (sizes + 1).sum()
    base = normal_mixture(scale.flat, np.array([means, deviations, weights]))
    return FittedBase.penalised(base, np.concatenate([sizes, 2 * (sizes + _PRIOR_ROWS), sizes]))
