"""What is known of a column's rows: exact values, and intervals that hold the others."""

from typing import NamedTuple

import numpy as np

from skpolya._arrays import whole_counts
from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins
from skpolya._data.summary import Summary
from skpolya._records import stored
from skpolya._tree.recipe import Censored
from skpolya._types import Array

_REACHED = 1e-12  # Where a base is under this share of its peak, rows are left to the tail.


@stored("censored rows")
class CensoredRows(NamedTuple):
    """Intervals, with ``ends`` (2, n_intervals) that may be infinite, and their counts."""

    ends: Array
    counts: Array

    def under(self, bases: list[Base]) -> Censored:
        """Carry the intervals to [0, 1] by each base."""
        ends = [base.evaluate(self.ends.ravel())[0].reshape(2, -1) for base in bases]
        counts = whole_counts(np.append(0, self.counts.cumsum()))
        counts[self.counts.argmax()] += not counts.any()  # A chain needs a row.
        return Censored(np.array(ends), counts)


class Observations(NamedTuple):
    """The rows of a standardised column, and the least and greatest of its exact values."""

    exact: Summary
    censored: CensoredRows | None = None
    extremes: Array = np.zeros(0)

    def bins(self, size: int, tail: Base, tail_share: float) -> Bins:
        """Count the exact rows in about ``size`` bins, which are followed by the intervals."""
        (edges, counts), spans = self.exact.thinned(size).bins(tail.bounds), None
        if self.censored is not None:
            ends = np.hstack([[edges[:-1], edges[1:]], self.censored.ends])
            edges, counts = np.unique(ends), np.append(counts, self.censored.counts)
            spans = edges.searchsorted(ends)
        bins = Bins(edges, counts, counts, spans)
        background = tail_share * bins.across(tail.evaluate(edges)[0]).clip(0) + 1e-15
        return bins._replace(background=background)

    def histogram(self, base: Base, n_bins: int) -> Array:
        """Count the exact rows that ``base`` reaches in equal bins of G(x)."""
        knots, below, total = self.exact
        u, pdf = base.evaluate(knots)
        first, last = np.flatnonzero(pdf >= _REACHED * pdf.max())[[0, -1]]
        halves = np.concatenate([[0], (below[1:] + below[:-1]) / 2, [total]])
        ends, kept = halves[[first, last + 1]], slice(first, last + 1)
        inner = np.interp(np.arange(1, n_bins) / n_bins, u[kept], below[kept], *ends)
        counts = whole_counts(np.concatenate([ends[:1], inner, ends[1:]]))
        counts[n_bins // 2] += not counts.any()  # A chain needs a row, however light the rows are.
        return counts

    def hidden_share(self, base: Base) -> float:
        """Return the chance that one row is censored, and that a draw of ``base`` lies in its
        interval: how much of the density's shape the rows cannot show."""
        if self.censored is None:
            return 0.0
        ends, counts = self.censored.under([base])
        total = counts.sum() + self.exact.total
        return float((ends[0, 1] - ends[0, 0]) @ counts / total)
