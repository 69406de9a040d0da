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
        if isinstance(self.density, Joint):
            result = self.density.logpdf(X)
        elif (gaps := np.isnan(X[:, 0])).any():
            result = np.where(gaps, 0.0, self.density.logpdf(np.where(gaps, 0.0, X[:, 0])))
        else:
            result = self.density.logpdf(X[:, 0])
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
        # On an even grid, these fall midway between the others.
        places = np.linspace(inside[0], inside[-1], _N_ANCHORS - 1)[1::2]
        anchors = inside[np.union1d(by_rank, inside[:-1].searchsorted(places))]
        ratios = self.band(anchors[:, None], level, simultaneous) / np.exp(
            self.logpdf(anchors[:, None])
        )
        return np.array([np.interp(x, anchors, ratio) for ratio in ratios])

    def _given(self, X: Array) -> Array:
        """Return rows to condition on, in the box's coordinates."""
        X = self.domain.enter(X)
        for row in self.domain.outside(X)[:1]:
            raise ValueError(
                f"Row {row} of X lies outside bounds, so nothing can be conditioned on it."
            )
        return X

    def _marginal(self, column: int) -> Table:
        return self.density if isinstance(self.density, Table) else self.density.marginal(column)

    def as_law(self, source: Any, column: int) -> Law:
        """Wrap a table, or a batch of laws, of a numeric ``column``."""
        recording = self.recordings[column]
        assert recording is not None
        return Law(source, self.domain.periodic[column], recording.cells)

    def law(self, column: int, X: Array | None) -> Law:
        """Return the law of a numeric ``column``, given the rest of each row of ``X`` if any."""
        if X is None:
            return self.as_law(self._marginal(column), column)
        assert isinstance(self.density, Joint)
        return self.as_law(self.density.conditional(column, self._given(X)), column)

    def level_probabilities(self, column: int, X: Array | None) -> Array:
        """As `law`, for a categorical column: (n_levels,) or (n, n_levels)."""
        assert isinstance(self.density, Joint)
        if X is None:
            return self.density.level_probabilities(column, None)[0]
        return self.density.level_probabilities(column, self._given(X))

    def select(self, columns: list[int]) -> Model:
        """Return the model of some columns, with the others integrated out."""
        if columns == list(range(len(self.recordings))):
            return self
        assert isinstance(self.density, Joint)
        box = self.domain
        domain = Domain(box.bounds[columns], box.periodic[columns], box.n_levels[columns])
        is_number = len(columns) == 1 and not domain.n_levels[0]
        density = self._marginal(columns[0]) if is_number else self.density.select(columns)
        return Model(domain, density, None, tuple(self.recordings[k] for k in columns), self.seed)

    def record(self, X: Array) -> Array:
        """Write drawn rows as the training rows were written, in place."""
        if self.domain.centre is None:
            for x, recording in zip(X.T, self.recordings, strict=True):
                x[:] = x if recording is None else recording.record(x)
        return X

    def fill(self, X: Array, rng: np.random.Generator | None) -> Array:
        """Fill each NaN in ``X``, in place, by its conditional mean or mode, or by a draw."""
        gaps = np.isnan(X)
        rows = np.flatnonzero(gaps.any(axis=1))
        if not len(rows):
            return X
        if isinstance(self.density, Joint):
            given = np.where(gaps.any(axis=1, keepdims=True), X, np.nan)
            filled = self.density.fill(self._given(given)[rows], rng, self.domain.periodic)
        elif rng is None:
            filled = np.full((len(rows), 1), self.law(0, None).mean())
        else:
            filled = self.sample(len(rows), rng)
        if rng is None:
            for x, recording in zip(filled.T, self.recordings, strict=True):
                x[:] = x if recording is None else recording.clip(x)
        X[gaps] = (filled if rng is None else self.record(filled))[gaps[rows]]
        return X
