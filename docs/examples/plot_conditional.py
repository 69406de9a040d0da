"""
Conditional quantiles
=====================

A joint density holds every quantile regression, and its curves never cross.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from skpolya import PolyaForestDensity

rng = np.random.default_rng(0)
x = rng.uniform(0, 6, 4000)
y = np.sin(x) + (0.1 + 0.06 * x) * rng.normal(size=4000)
model = PolyaForestDensity().fit(np.column_stack([x, y]))

grid, levels = np.linspace(0.05, 5.95, 200), np.array([[0.05], [0.5], [0.95]])
quantiles = model.conditional(grid[:, None], column=1).ppf(levels)
truth = stats.norm.ppf(levels, np.sin(grid), 0.1 + 0.06 * grid)

fig, ax = plt.subplots(layout="constrained")
ax.scatter(x, y, s=2, color="0.75")
ax.plot(grid, quantiles.T, label=["5%", "median", "95%"])
ax.plot(grid, truth.T, "k--", lw=0.7, label=["truth", "_", "_"])
ax.set(xlabel="x", ylabel="y")
ax.legend()
plt.show()
