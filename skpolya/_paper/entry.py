"""The paper's priors, from validated rows to a fit."""

from skpolya._data.bandwidth import Kernel
from skpolya._data.domain import Domain
from skpolya._data.reading import chunk_of, chunks
from skpolya._data.tally import Tally, Weights, pool, tally
from skpolya._paper.hierarchy import fit_paper
from skpolya._tree.depths import Diagnostics, Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array


def fit_paper_prior(
    X: Array,
    weights: Weights,
    domain: Domain,
    kernel: Kernel | None,
    settings: Settings,
    cutoff: float | None,
) -> tuple[Fit, Array]:
    """Fit one of the paper's priors; also return each depth's log marginal likelihood."""

    def read(rows: slice) -> Tally:
        return tally(*chunk_of(X[:, 0], weights, domain, rows))

    tasks = [(rows,) for rows in chunks(weights, len(X))]
    column = pool(list(settings.workers.scan(read, tasks)))
    bounds, periodic, recipe = domain.bounds[0], bool(domain.periodic[0]), settings.recipe
    values, counts, _ = column if kernel is None else kernel.smooth(column, bounds, periodic)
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
    return Fit(
        fit.density, fit.posterior, fit.depths, fit.depth_weights, diagnostics
    ), fit.log_marginal_likelihoods
