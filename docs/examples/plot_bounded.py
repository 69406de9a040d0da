"""
Bounded and periodic data
=========================

A kernel leaks mass past a bound, and halves the density there. ``bounds`` keeps the mass inside,
and ``periodic`` joins the two ends.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.neighbors import KernelDensity

from skpolya import DensityDisplay, SplinePolyaTreeDensity

rng = np.random.default_rng(0)
shares = np.append(rng.beta(1, 4, 1200), rng.beta(6, 1, 800))[:, None]
hours = np.append(rng.normal(23, 2, 1200), rng.normal(9, 1.5, 800))[:, None] % 24

fig, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for ax, X, high, periodic, name in zip(
    axes, (shares, hours), (1, 24), (False, True), ("share", "hour"), strict=True
):
    model = SplinePolyaTreeDensity(bounds=(0, high), periodic=periodic).fit(X)
    DensityDisplay.from_estimator(model, X, ax=ax)
    x = np.linspace(-0.08, 1.08, 300)[:, None] * high
    kde = KernelDensity(bandwidth=0.03 * high).fit(X)
    ax.plot(x, np.exp(kde.score_samples(x)), "C1--", label="KernelDensity")
    ax.set(xlim=x[[0, -1], 0], xlabel=name)
    ax.legend()
plt.show()
