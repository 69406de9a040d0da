"""Scores of the training rows by fits that did not see them."""

import numpy as np
from sklearn.base import clone

from skpolya._estimators.polya import PolyaForestDensity
from skpolya._types import Array

_N_FOLDS = 5


def held_out_scores(density: PolyaForestDensity, rows: Array) -> Array:
    """Return an honest log density for each of the encoded ``rows`` that ``density`` was fitted to.

    A table has its out-of-bag scores. One numeric column has no bags, but is cheap to refit.
    """
    if density._out_of_bag is not None:
        return density.oob_scores_.copy()
    scores, known = np.zeros(len(rows)), np.flatnonzero(~np.isnan(rows[:, 0]))
    if len(known) < 2:
        return density._model.logpdf(rows)
    # Folds that interleave in rank leave no stretch empty, and ignore the order of the rows.
    ranked = known[rows[known, 0].argsort()]
    for fold in range(min(_N_FOLDS, len(known))):
        unseen = ranked[fold::_N_FOLDS]
        scores[unseen] = clone(density).fit(np.delete(rows, unseen, 0)).score_samples(rows[unseen])
    return scores
