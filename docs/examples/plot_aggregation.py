"""
The aggregation step
====================

The paper's Figure 6: a draw of a truncated Pólya tree of depth 3, the mean of three shifted
copies, and the limit of infinitely many. Without the edge step the two ends meet.
"""

import matplotlib.pyplot as plt
import numpy as np

from skpolya import priors

x = np.linspace(0, 1, 2000, endpoint=False)
heights = priors.sample_tpt((np.arange(8) + 0.5) / 8, depth=3, concentration=3, random_state=1)[0]

fig, ax = plt.subplots(layout="constrained")
ax.fill_between(x, priors.aggregate(heights, x, degree=0), color="0.85", label="one tree")
ax.plot(x, priors.aggregate(heights, x, n_trees=3), label="three shifted trees")
ax.plot(x, priors.aggregate(heights, x), "C3", label="infinite forest")
ax.set(xlim=(0, 1), ylim=(0, None), xlabel="x", ylabel="density")
ax.legend()
plt.show()
