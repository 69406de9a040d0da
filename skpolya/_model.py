"""A fitted density in the user's coordinates: all that a fitted estimator stores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skpolya._data.domain import Domain
from skpolya._data.recording import Recording
from skpolya._laws import bands
from skpolya._laws.law import Law
from skpolya._laws.table import Table
from skpolya._multivariate.joint import Joint
from skpolya._multivariate.pair_draws import PlanePosterior
from skpolya._paper.stored_draws import PaperPosterior
from skpolya._records import stored
from skpolya._types import Array
from skpolya._univariate.posterior import ColumnPosterior

_N_ANCHORS = 4096


@stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    """The posterior mean ``density`` on a ``domain``; the ``posterior`` is None past two columns.

    ``recordings`` tell how each numeric column was written down. ``seed`` fixes the draws behind a
    band, so that asking twice gives the same one.
    """

    domain: Domain
    density: Table | Joint
    posterior: ColumnPosterior | PaperPosterior | PlanePosterior | None
    recordings: tuple[Recording | None, ...]
    seed: int

    def logpdf(self, X: Array) -> Array:
        """Evaluate the log density at the rows of ``X`` (n, d)."""
        X = self.domain.enter(X)
        result = self.density.logpdf(X[:, 0] if isinstance(self.density, Table) else X)
        result[self.domain.outside(X)] = -np.inf
        return result

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (n_samples, d) rows."""
        rows = self.density.sample(n_samples, rng)
        return self.domain.leave(rows.reshape(n_samples, len(self.domain.bounds)))

    def draw(self, X: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw densities at the rows of ``X``: (n_draws, n)."""
        assert self.posterior is not None
        inner = np.asarray(self.domain.enter(X), dtype=float)
        if isinstance(self.posterior, PlanePosterior):
            # The mean of a ratio over a sample from the density is what normalises that draw.
            nodes = self.density.sample(_N_ANCHORS, np.random.default_rng(self.seed))
            ratios = self.posterior.draw_ratios(np.vstack([nodes, inner]), n_draws, rng)
            draws = ratios[:, _N_ANCHORS:] * np.exp(self.logpdf(X))
            draws /= ratios[:, :_N_ANCHORS].mean(axis=1, keepdims=True)
        else:
            draws = self.posterior.draw(inner[:, 0], n_draws, rng)
            draws[:, self.domain.outside(inner)] = 0
        return draws

    def band(self, X: Array, level: float, simultaneous: bool) -> Array:
        """Return the lower and upper limits of a credible band at the rows of ``X``: (2, n)."""
        pdf = np.exp(self.logpdf(X))
        if X.shape[1] == 1 and len(X) > 2 * _N_ANCHORS:
            return pdf * self._relative_band(self.domain.enter(X)[:, 0], pdf, level, simultaneous)
        n_draws = int(np.clip(40 / (1 - level), 200, 4000)) * (3 - X.shape[1])

        def draw(rows: slice) -> Array:
            return self.draw(X[rows], n_draws, np.random.default_rng(self.seed))

        return bands.credible_band(draw, n_draws, pdf, level, simultaneous) * (pdf > 0)

    def _relative_band(self, x: Array, pdf: Array, level: float, simultaneous: bool) -> Array:
        """Interpolate the band over the density from anchors even in rank and in position."""
        inside = np.sort(x[pdf > 0]).astype(float)
        if not len(inside):
            return np.ones((2, len(x)))
        by_rank = np.linspace(0, len(inside) - 1, _N_ANCHORS // 2).astype(np.intp)
        by_place = inside[:-1].searchsorted(np.linspace(inside[0], inside[-1], _N_ANCHORS // 2))
        anchors = inside[np.union1d(by_rank, by_place)]
        ratios = self.band(anchors[:, None], level, simultaneous) / np.exp(
            self.logpdf(anchors[:, None])
        )
        return np.array([np.interp(x, anchors, ratio) for ratio in ratios])

    def _law(self, source: Any, column: int) -> Law:
        recording = self.recordings[column]
        assert recording is not None
        return Law(source, self.domain.periodic[column], recording.cells)

    def marginal(self, column: int) -> Law:
        """Return the law of one column."""
        table = self.density if isinstance(self.density, Table) else self.density.marginal(column)
        return self._law(table, column)

    def conditional(self, others: Array, column: int) -> Law:
        """Return the laws of ``column`` given the rows of ``others`` (n, d − 1)."""
        assert isinstance(self.density, Joint)
        filler = np.clip(0.0, *self.domain.bounds[column])
        X = self.domain.enter(np.insert(np.asarray(others, dtype=float), column, filler, axis=1))
        outside = self.domain.outside(X)
        if len(outside):
            raise ValueError(
                f"Row {outside[0]} of X lies outside bounds, so nothing can be conditioned on it."
            )
        return self._law(self.density.conditional(column, X), column)
