"""
One bandwidth cannot suit every scale
=====================================

A sharp edge, a broad slope and a narrow peak, from 2,000 rows. The bandwidth that
cross-validation picks blurs the edge and leaves the slope noisy.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from skpolya import DensityDisplay, PolyaForestDensity

rng = np.random.default_rng(0)
slope, peak = stats.halfnorm(0, 2.5), stats.logistic(4, 0.08)
u = rng.random(2000)
X = np.where(rng.random(2000) < 0.8, slope.ppf(u), peak.ppf(u))[:, None]
x = np.linspace(-1, 8, 1000)

search = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.01, 1, 20)}).fit(X)
forest = PolyaForestDensity().fit(X)

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), sharey=True, layout="constrained")
left.plot(x, np.exp(search.score_samples(x[:, None])), "C1", label="estimate")
DensityDisplay.from_estimator(forest, ax=right)
for ax, title in [(left, "GridSearchCV(KernelDensity())"), (right, "PolyaForestDensity()")]:
    ax.plot(x, 0.8 * slope.pdf(x) + 0.2 * peak.pdf(x), "k--", lw=0.8, label="truth")
    ax.set(title=title, xlim=(-1, 8), xlabel="x", ylabel="")
    ax.legend(loc="upper left")
left.set_ylabel("density")
plt.show()
