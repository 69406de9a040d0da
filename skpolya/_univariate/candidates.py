"""The base measures of one column, from which its ensemble is built."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpolya._base_measures.clusters import cluster_base
from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins, FittedBase
from skpolya._base_measures.search import WEIGHTLESS, search_bases
from skpolya._base_measures.starts import log_scale, own_scale
from skpolya._data.column import Column
from skpolya._data.units import Frame
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.observations import Observations

_SEARCH_BINS = (48, 160)  # The least and most bins on which bases are fitted.
BINS_A_COMPONENT = 16  # Enough to judge a mixture.


class Candidates(NamedTuple):
    """A column in standard units, with the bases that may earn weight.

    Attributes
    ----------
    n_rows : the effective number of rows.
    tail, tail_share : the heavy-tailed component under every member, and its mass.
    flats : the flat bases.
    fits : the fitted bases, best first.
    """

    frame: Frame
    observed: Observations
    n_rows: float
    tail: Base
    tail_share: float
    flats: list[Base]
    fits: list[FittedBase]

    @property
    def bases(self) -> list[Base]:
        return self.flats + [fit.base for fit in self.fits]

    @property
    def hidden(self) -> float:
        """The share of the density's shape that censoring hides."""
        return self.observed.hidden_share(self.fits[0].base)

    def roots(self) -> tuple[Array, ...]:
        """Return `FittedBase.root` for each of `bases`. A flat one is taken as known."""
        known = (np.zeros(flat.components.size + len(flat.shapes)) for flat in self.flats)
        return *known, *(fit.root() for fit in self.fits)

    def bins(self, size: int) -> Bins:
        """Count the rows in about ``size`` bins."""
        return self.observed.bins(size, self.tail, self.tail_share)

    def histograms(self, n_bases: int, depth: int) -> Array:
        """Count the exact rows under the first few bases, finely enough for trees to ``depth``."""
        return np.array(
            [self.observed.histogram(base, 4 << depth) for base in self.bases[:n_bases]]
        )


def masses_of(fits: list[FittedBase], bins: Bins) -> Array:
    """Return the mass that each base gives each bin: (n_fits, n_bins)."""
    return bins.across(np.array([fit.base.evaluate(bins.edges)[0] for fit in fits])).clip(0)


def _with_clusters(found: Candidates, clusters: FittedBase) -> Candidates:
    """Add a base that was fitted apart from the search: first if it is the best, else last, if
    it may earn weight."""
    best, bins = found.fits[0], found.bins(BINS_A_COMPONENT * clusters.base.n_components)
    merits = np.log(masses_of([best, clusters], bins) + bins.background) @ bins.counts
    lead = (merits[1] - clusters.penalty) - (merits[0] - best.penalty)
    if lead < -WEIGHTLESS:
        return found
    return found._replace(fits=[clusters, *found.fits] if lead > 0 else [*found.fits, clusters])


def find_candidates(
    column: Column, settings: Settings, observe: Callable[[Frame], Observations] | None
) -> Candidates:
    """Standardise a column and fit its bases. See `fit_column` for ``observe``."""
    frame, summary = column.summary.standardised(column.window, column.periodic)
    observed = observe(frame) if observe else Observations(summary)
    n_rows, bounds = summary.total, frame.bounds
    scales = [own_scale(summary, bounds, frame.periodic)]
    flats = [scales[0].flat]
    if observe:  # Normals start where rows are seen, and no scale is fitted to a mere guess.
        scales.append(scales[0]._replace(summary=observed.exact))
    elif not frame.periodic:
        scales.append(log_scale(summary, bounds))
        flats = [scale.flat for scale in (scales[1:] if settings.is_margin else scales)]
    tail = flats[0] if frame.periodic else Base.single("student", [np.log(3)], 0, 1, bounds)
    # A handful of rows says little of their spread, so the tail then takes far more.
    tail_share = min(0.25 / n_rows + 2 / n_rows**2, 0.5)

    bins = observed.bins(int(np.clip(5 * n_rows**0.4, *_SEARCH_BINS)), tail, tail_share)
    fits = search_bases(scales, bins, settings.is_margin or settings.has_kernel)
    found = Candidates(frame, observed, n_rows, tail, tail_share, flats, fits)
    clusters = None if observe else cluster_base(scales[0])
    return found if clusters is None else _with_clusters(found, clusters)
