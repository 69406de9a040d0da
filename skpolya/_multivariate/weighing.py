"""Weights for the members of a table's density, from rows that they did not see."""

from typing import NamedTuple

import numpy as np

from skpolya._arrays import log_sum
from skpolya._tree.stacking import stack
from skpolya._types import Array

_LEAST_WEIGHT = 0.02  # A lighter member is not worth its time to score.
_N_ERRORS = 2.5  # Standard errors by which a gain is beyond doubt.
_WORST_ROW = 5.0  # Nats. No row counts for more in that test, or one outlier would decide it.
_EM_STEPS = 6  # Enough to share a dropped member's weight among the others.
_MOST_BYTES = 18e6  # Deeper cuts are dropped until the trees fit in this.


class Members(NamedTuple):
    """Densities that compete for weight.

    Attributes
    ----------
    scores : (m, n) log densities of rows that each did not see.
    penalties : (m,) nats that each pays for having more freedom than those rows can check.
    prices : (m,) nats a row that each must add, for the time that it takes to score.
    n_bytes : (m,) the size of those that are trees cut at one depth, and 0 for the others.
    """

    scores: Array
    penalties: Array
    prices: Array
    n_bytes: Array

    def take(self, chosen: Array) -> Members:
        return Members(*(field[chosen] for field in self))

    def penalised(self, total: float) -> Array:
        """Return the scores, less the penalties spread over ``total`` rows."""
        return self.scores - self.penalties[:, None] / total

    def stacked(self, counts: Array, total: float) -> Array:
        """Return the rows' penalised log density under the best mean of the members."""
        logs = self.penalised(total)
        return log_sum(logs + np.log(stack(logs, counts))[:, None])


def choose_weights(members: Members, counts: Array, total: float) -> Array:
    """Stack the members, then drop one by one those that gain less than their price."""
    logs, shares = members.penalised(total), counts / counts.sum()
    weights, densities = stack(logs, counts), np.exp(logs - logs.max(axis=0)) + 1e-100
    # A cheap member of little weight stays if a few rows depend on it.
    is_needed = (densities * weights[:, None] / (weights @ densities)).max(axis=1) > 0.5
    is_light = weights < min(_LEAST_WEIGHT, weights.max())
    weights[is_light & ~(is_needed & (members.n_bytes == 0))] = 0
    while True:
        weights /= weights.sum()
        kept = np.flatnonzero(weights)
        if len(kept) == 1:
            return weights
        own, sizes = densities[kept], members.n_bytes[kept]
        rivals = weights[kept] * (1 - np.eye(len(kept)))  # Each row lacks one member.
        for _ in range(_EM_STEPS):
            rivals *= shares / (rivals @ own) @ own.T
        surplus = (np.log(weights[kept] @ own) - np.log(rivals @ own)) @ shares
        surplus -= members.prices[kept] + 1 / counts.sum()
        if surplus.min() >= 0:
            if sizes.sum() <= _MOST_BYTES or not sizes.any():
                return weights
            surplus = np.where(sizes > 0, surplus / sizes.clip(1), np.inf)
        weights[kept] = rivals[surplus.argmin()]


def plainly_better(members: Members, groups: list[Array], counts: Array, total: float) -> Array:
    """Admit the first group of members, then each that alone beats those before it beyond doubt."""
    first, *others = (group for group in groups if group.any())
    allowed = first.copy()
    for group in others:
        new, old = (members.take(each).stacked(counts, total) for each in (group, allowed))
        gains = (new - old).clip(-_WORST_ROW, _WORST_ROW)
        mean = np.average(gains, weights=counts)
        error = np.linalg.norm(counts * (gains - mean)) / counts.sum()
        allowed |= group & (mean > _N_ERRORS * error)
    return allowed


def gain_of_trees(members: Members, counts: Array, total: float) -> float:
    """Return the nats a row that the trees add to the other members."""
    if members.n_bytes.all():
        return np.inf
    others = members.take(members.n_bytes == 0).stacked(counts, total)
    return float(np.average(members.stacked(counts, total) - others, weights=counts))
