"""The law of a numeric column that cells hold as classes, given the rest of each of some rows."""

import numpy as np

from skpolya._arrays import choose, log_sum
from skpolya._multivariate.maps import Steps
from skpolya._types import Array

_N_NODES = 2048  # Quantiles whose average is the mean of a class.


class StepSlice:
    """For each of n rows, the column's margin with its own weight on each piece.

    ``logs`` (n, n_classes) holds the log density of each row with each class.
    """

    def __init__(self, logs: Array, steps: Steps) -> None:
        self.log_mass, self._steps = log_sum(logs.T), steps
        self._logs = logs - self.log_mass[:, None]
        self._shares = np.exp(self._logs)
        self._below = self._shares.cumsum(axis=1) - self._shares

    def logpdf(self, x: Array, rows: Array) -> Array:
        classes, logs = self._steps.forward(x)
        return logs + self._logs[rows, classes]

    rough_logpdf = logpdf

    def cdf(self, x: Array, rows: Array) -> Array:
        classes, ranks = self._steps.edges.searchsorted(x), self._steps.ranks
        within = (self._steps.margin.cdf(x) - ranks[classes]) / np.diff(ranks)[classes]
        return self._below[rows, classes] + self._shares[rows, classes] * within

    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]:
        classes = (self._below[rows, 1:] < q[:, None]).sum(axis=1)
        within = (q - self._below[rows, classes]) / self._shares[rows, classes]
        x = self._steps.quantile(classes, within.clip(0, 1))
        return x, x

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        return self._steps.draw(choose(self._shares[rows].T, rng), rng)

    def mean(self) -> Array:
        classes, nodes = np.divmod(np.arange(self._steps.n_classes * _N_NODES), _N_NODES)
        x = self._steps.quantile(classes, (nodes + 0.5) / _N_NODES)
        return self._shares @ x.reshape(-1, _N_NODES).mean(axis=1)

    def landmarks(self) -> Array:
        edges = self._steps.edges
        return np.concatenate([self._steps.margin.knots, edges, np.nextafter(edges, np.inf)])
