"""The members that are fitted under one view, and the density that a choice of weights makes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skpolya._multivariate.coordinates import View
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.student import StudentMixture, join
from skpolya._multivariate.tree_tasks import DEEPEST, Batch
from skpolya._multivariate.trial import Pooled
from skpolya._multivariate.weighing import Members
from skpolya._types import Array

_TAIL_FREEDOM = 4.0  # Of the faint bump under the trees, which sets the scores far from the rows.


@dataclass
class Candidates:
    """First the members whose cells share a shape, then the trees cut at each of ``depths``."""

    view: View
    pooled: list[Pooled]
    batches: list[Batch]
    depths: Array

    @property
    def n_trees(self) -> int:
        return sum(len(batch.plan.folds) for batch in self.batches)

    def n_cells(self) -> Array:
        """Return the number of cells in all the trees, at each depth."""
        counts = [(batch.whole.shares(self.depths) > 0).sum(axis=0) for batch in self.batches]
        return np.sum([0 * self.depths, *counts], axis=0)

    def members(self, n_rows: int, cell_price: float) -> Members:
        """Return the members, as judged on the first ``n_rows`` of the trial."""
        scores = [each.scores[:n_rows] for each in self.pooled]
        if self.batches:
            sums = [batch.scores[: len(self.depths), :n_rows] for batch in self.batches]
            n_scoring = np.sum([batch.n_scoring[:n_rows] for batch in self.batches], axis=0)
            scores += list(np.logaddexp.reduce(sums) - np.log(n_scoring))
        # A nat for each step from the simplest member settles ties.
        steps = [-1 if each.ridge is None else int(each.depths.any()) for each in self.pooled]
        sizes = np.append(np.zeros(len(self.pooled)), self.n_cells())
        return Members(
            np.reshape(scores, (-1, n_rows)),
            self.view.penalty + np.append(steps, self.depths),
            cell_price * sizes,
            self.view.cell_bytes * sizes,
        )

    def depth_weights(self, weights: Array, counts: Array) -> Array:
        """Turn the members' ``weights`` into one for each depth; ``counts`` are the trial's."""
        totals = np.zeros(DEEPEST + 1)
        for weight, each in zip(weights, self.pooled, strict=False):
            shares = np.resize(counts, each.depths.size) / counts.sum() / len(each.depths)
            totals += weight * np.bincount(each.depths.ravel(), shares, len(totals))
        if self.batches:
            totals[self.depths] += weights[len(self.pooled) :]
        return totals

    def part(
        self,
        weights: Array,
        refit: Callable[[View, Pooled], list[StudentMixture]],
        tail_share: float,
        fold: int | None,
    ) -> Mapped:
        """Average the members: as fitted without a ``fold``, or else to all the rows.

        Where cells are in use, the root lies under them with heavy tails and ``tail_share``.
        """
        weights, mixtures, n_pooled = weights / weights.sum(), [], len(self.pooled)
        is_root = [not each.depths.any() for each in self.pooled] + [False] * len(self.depths)
        if any(is_root) and weights[~np.array(is_root)].any():
            root = self.pooled[0].bagged[fold or 0]
            mixtures.append(replace(root, weights=root.weights * tail_share, freedom=_TAIL_FREEDOM))
            weights = weights * (1 - tail_share)
        for weight, each in zip(weights, self.pooled, strict=False):
            if weight:
                fits = refit(self.view, each) if fold is None else [each.bagged[fold]]
                mixtures += [replace(m, weights=m.weights * weight / len(fits)) for m in fits]
        n_trees = sum(np.sum(b.plan.folds == fold) for b in self.batches) or self.n_trees
        for batch in self.batches:
            trees = batch.whole if fold is None else batch.bagged
            masses = trees.shares(self.depths) @ weights[n_pooled:] / n_trees
            if fold is not None:
                masses[batch.plan.folds[trees.trees] != fold] = 0
            if masses.any():
                mixtures.append(replace(trees.bumps, weights=masses).take(np.flatnonzero(masses)))
        return Mapped(self.view.maps, join(mixtures))
