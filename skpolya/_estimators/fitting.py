"""From checked rows and parameters to a fitted model, under either prior and at any width."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._data import kernels, sphere
from skpolya._data.bandwidth import Kernel, reference_width
from skpolya._data.column import Column
from skpolya._data.domain import Domain
from skpolya._data.reading import Reader
from skpolya._data.recording import Recording
from skpolya._data.tally import Weights
from skpolya._model import Model
from skpolya._multivariate.blend import fit_joint
from skpolya._multivariate.out_of_bag import OutOfBag
from skpolya._multivariate.points import spread, untie
from skpolya._paper.entry import fit_paper_prior
from skpolya._tree.depths import Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.censoring import fit_intervals
from skpolya._univariate.ensemble import fit_column

_ENTROPY_DRAWS = 256
_HISTOGRAM_ROWS = 1000  # The least that a histogram of shares or percentages is worth.


class Reading(NamedTuple):
    """How the user wants the rows read.

    Attributes
    ----------
    kernel : spreads every row, if the bandwidth is a number.
    resolutions : the width of each column's values, or None to find it.
    correlation : how many consecutive rows are worth one.
    """

    kernel: Kernel | None
    resolutions: list[float | None]
    correlation: float

    def reader(self, domain: Domain, k: int) -> Reader:
        """Return the reader of the numeric column ``k``."""
        place = domain.bounds[k], bool(domain.periodic[k])
        return Reader(*place, self.kernel, self.resolutions[k], self.correlation)


class Result(NamedTuple):
    """A model, and what else its fit found.

    Attributes
    ----------
    out_of_bag : honest answers for the training rows of a table.
    evidence : each depth's log marginal likelihood, under the paper's priors.
    """

    model: Model
    fit: Fit
    out_of_bag: OutOfBag | None = None
    evidence: Array | None = None


def _model(fit: Fit, domain: Domain, recordings: list[Recording | None], seed: int) -> Model:
    return Model(domain, fit.density, fit.posterior, tuple(recordings), seed)


def _recording(x: Array, column: Column, fit: Fit | None, reading: Reading) -> Recording:
    """Describe the values ``x``, which were read as ``column`` and then fitted."""
    if reading.kernel or fit is None:
        return Recording.untied(x, column.bounds, column.periodic)
    return column.recording(fit.density.cdf, fit.density.ppf)


def sphere_domain(X: Array, weights: Weights) -> Domain:
    """Return equal-area coordinates centred on the mean direction of (latitude, longitude) rows."""
    direction = np.average(sphere.to_vectors(X), axis=0, weights=weights.of(slice(None)))
    # Rounding makes the centre, and so the fit, independent of the order of the sum.
    centre = sphere.to_angles(direction.round(9)[None])[0]
    return Domain(sphere.BOUNDS, np.array([False, True]), np.zeros(2, int), centre)


def _fit_table(
    X: Array, weights: Weights, domain: Domain, reading: Reading, settings: Settings
) -> Result:
    # Held-out rows judge the forest, and a row's neighbours in time would vouch for it. So rows are
    # kept about half an autocorrelation time apart, which loses little evidence.
    if (step := int(reading.correlation / 2)) > 1:
        weights = weights.every(step, len(X), np.random.default_rng(settings.seed(105)))
        reading = reading._replace(correlation=reading.correlation / step)
    X = domain.enter(X)
    if reading.kernel is None or domain.n_levels.all():
        readers = [None if n else reading.reader(domain, k) for k, n in enumerate(domain.n_levels)]
        points = untie(X, weights, readers, reading.correlation, settings)
    else:
        points, is_wide = spread(X, weights, domain, reading.kernel, reading.correlation, settings)
        settings = replace(settings, is_noiseless=is_wide)
    fit, margins, out_of_bag = fit_joint(X, points, domain, settings)
    recordings = [
        column and _recording(X[:, k], column, margins.get(k), reading)
        for k, column in enumerate(points.columns)
    ]
    return Result(_model(fit, domain, recordings, settings.entropy), fit, out_of_bag)


def fit_adaptive(
    X: Array, weights: Weights, domain: Domain, reading: Reading, settings: Settings
) -> Result:
    """Fit the default prior to rows (n, d) that lie in ``domain``."""
    settings = replace(settings, has_kernel=reading.kernel is not None)
    if X.shape[1] > 1 or domain.n_levels[0]:
        return _fit_table(X, weights, domain, reading, settings)
    column = reading.reader(domain, 0).read(X[:, 0], weights, settings.workers)
    fit = fit_column(column, replace(settings, is_noiseless=column.is_noiseless))
    return Result(
        _model(fit, domain, [_recording(X[:, 0], column, fit, reading)], settings.entropy), fit
    )


def fit_censored(
    lower: Array,
    upper: Array,
    weights: Weights,
    domain: Domain,
    reading: Reading,
    settings: Settings,
) -> Result:
    """Fit the default prior to one column whose rows lie in intervals."""
    given, order = weights.of(slice(None)), lower.argsort()
    counts = np.ones(len(lower)) if given is None else given
    if (
        not weights.whole
        and (lower < upper).all()
        and (lower[order[1:]] >= upper[order[:-1]]).all()
    ):
        # These are the heights of a histogram, so the number of bins is not the number of rows.
        assert weights.raw is not None
        counts = counts * (np.clip(weights.raw.sum(), _HISTOGRAM_ROWS, 2**53) / counts.sum())
    counts = counts / reading.correlation
    used = counts > 0
    fit = fit_intervals(lower[used], upper[used], counts[used], domain, settings)
    ends = np.append(lower[used], upper[used])
    recording = Recording.untied(ends, domain.bounds[0], bool(domain.periodic[0]))
    recording = replace(recording, cells=fit.posterior.cells, unit=0.0)
    return Result(_model(fit, domain, [recording], settings.entropy), fit)


def fit_paper(
    X: Array,
    weights: Weights,
    domain: Domain,
    reading: Reading,
    settings: Settings,
    cutoff: float | None,
) -> Result:
    """Fit one of the paper's priors."""
    reader = reading.reader(domain, 0)
    fit, evidence = fit_paper_prior(X[:, 0], weights, reader, settings, cutoff)
    recording = Recording.untied(X[:, 0], reader.bounds, reader.periodic)
    return Result(_model(fit, domain, [recording], settings.entropy), fit, evidence=evidence)


def comparable_bandwidth(model: Model, n_rows: float, kernel: str) -> float:
    """Return Silverman's bandwidth for the round normal that has the fitted density's entropy."""
    n_columns = int(np.sum(model.domain.n_levels == 0)) or 1
    rows = model.sample(_ENTROPY_DRAWS, np.random.default_rng(0))
    rows[:, model.domain.n_levels > 0] = np.nan
    deviation = np.exp(-model.logpdf(rows).mean() / n_columns) / np.sqrt(2 * np.pi * np.e)
    return float(
        reference_width(deviation, n_rows, n_columns) / kernels.deviation(kernel, n_columns)
    )
