"""
Anomaly scores
==============

The rows of lowest density are flagged. The outliers are among the training rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from skpolya import DensityDisplay, PolyaForestDensity

moons, _ = make_moons(1500, noise=0.07, random_state=0)
outliers = np.random.default_rng(0).uniform([-1.5, -1], [2.5, 1.5], (20, 2))
X = np.vstack([moons, outliers])

model = PolyaForestDensity().fit(X)
flagged = model.score_samples(X).argsort()[:20]

ax = DensityDisplay.from_estimator(model, X, masses=[0.5, 0.97]).ax_
ax.scatter(*outliers.T, marker="x", color="k", s=20)
ax.scatter(*X[flagged].T, facecolors="none", edgecolors="C3", s=120)
ax.set_title("Planted outliers (crosses) and the 20 lowest scores (circles)")
plt.show()
