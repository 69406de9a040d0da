"""The paper's priors, from validated rows to a fit."""

from functools import partial

from skpolya._data.reading import Reader, chunks
from skpolya._data.tally import Weights, pool
from skpolya._paper.hierarchy import fit_paper
from skpolya._tree.depths import Diagnostics, Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array


def fit_paper_prior(
    x: Array, weights: Weights, reader: Reader, settings: Settings, cutoff: float | None
) -> tuple[Fit, Array]:
    """Fit one of the paper's priors; also return each depth's log marginal likelihood."""
    parts = settings.workers.scan(partial(reader.tally, x, weights), chunks(weights, len(x)))
    column, recipe = pool(list(parts)), settings.recipe
    bounds, periodic = reader.bounds, reader.periodic
    if reader.kernel is None:
        values, counts = column.values, column.counts / reader.correlation
    else:
        (values, counts, _), _ = reader.kernel.smooth(column, bounds, periodic, reader.correlation)
    fit = fit_paper(
        values,
        counts,
        spline=recipe.spline,
        bounds=(bounds[0], bounds[1]),
        periodic=periodic,
        depths=settings.depths,
        degree=recipe.degree,
        concentration=recipe.concentration,
        n_trees=recipe.n_trees,
        cutoff=cutoff,
        floor=recipe.floor,
        n_draws=settings.n_draws,
        seed=settings.seed(),
        workers=settings.workers,
    )
    diagnostics = Diagnostics(fit.ess, fit.r_hat, fit.problem)
    result = Fit(fit.density, fit.posterior, fit.depths, fit.depth_weights, diagnostics)
    return result, fit.log_marginal_likelihoods
