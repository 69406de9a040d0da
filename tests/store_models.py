"""Store models of each kind for this release, with their answers, for later releases to match."""

import pickle
from pathlib import Path

import numpy as np
from answers_of_a_model import answers

from skpolya import (
    PolyaClassifier,
    PolyaForestDensity,
    PolyaOutlierDetector,
    SplinePolyaTreeDensity,
    __version__,
)

rng = np.random.default_rng(0)
x = rng.beta(2, 4, (60, 1))
pair = np.hstack([x, x**2 + 0.02 * rng.normal(size=(60, 1))])
fits = [
    (PolyaForestDensity(), np.maximum(x, 0.25)),
    (SplinePolyaTreeDensity(depth=3, periodic=True, bounds=(0, 1)), x),
    (PolyaForestDensity(prior="paper", depth=[1, 2], degree=1, n_trees=3), x),
    (SplinePolyaTreeDensity(prior="paper", depth=2, degree=0), x),
    (PolyaForestDensity(), pair),
    (PolyaForestDensity(metric="haversine"), pair),
    (PolyaForestDensity(bounds=[(0, 1), None, None]), np.hstack([pair, pair[:, 1:] + x[::-1]])),
]
cases = [(estimator.fit(X), X[:8], estimator.score_samples(X[:8])) for estimator, X in fits]
censored = PolyaForestDensity().fit_intervals(
    x[:, 0].clip(0, 0.4), np.where(x > 0.4, np.inf, x)[:, 0]
)
cases.append((censored, x[:8], censored.score_samples(x[:8])))
given = {
    f"{__version__} {k} {name}": value
    for k, (estimator, X, _) in enumerate(cases)
    for name, value in answers(estimator, X).items()
}
folder = Path(__file__).parent / "stored"
with (folder / f"{__version__}.pickle").open("xb") as file:
    pickle.dump(cases, file)

# A raw table, with labels and gaps, and what each estimator answers for it.
labels = np.where(x[:, 0] > 0.3, "high", "low")
table = np.column_stack([pair.round(2).astype(object), labels[::-1].astype(object)])
table[::7, 1] = None
density, detector = PolyaForestDensity().fit(table), PolyaOutlierDetector().fit(table)
rows = np.vstack([table[:5], [[0.9, None, "other"]]])
calls = [
    (density, "score_samples"),
    (detector, "decision_function"),
    (detector, "explain"),
    (PolyaClassifier().fit(table, labels), "predict_proba"),
]
with (folder / f"tables-{__version__}.pickle").open("xb") as file:
    pickle.dump([(each, name, rows, getattr(each, name)(rows)) for each, name in calls], file)
np.savez(folder / f"{__version__}-answers.npz", **given)
