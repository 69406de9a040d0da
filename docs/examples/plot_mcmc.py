"""
Summarising MCMC output
=======================

Successive steps of a Metropolis chain are alike, and a rejected move repeats a row. Taken as
independent, the rows give a rough curve inside a band that is too narrow.
``autocorrelation_time="auto"`` estimates from their order how many rows are worth one.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from skpolya import DensityDisplay, PolyaForestDensity

rng = np.random.default_rng(0)
target = stats.gamma(3)
chain, x = np.empty((10_000, 1)), 3.0
for step in range(len(chain)):
    proposal = x + 0.6 * rng.normal()
    if proposal > 0 and rng.random() < (proposal / x) ** 2 * np.exp(x - proposal):
        x = proposal
    chain[step] = x

grid = np.linspace(0, 10, 300)
fig, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, time in zip(axes, (1.0, "auto"), strict=True):
    model = PolyaForestDensity(bounds=(0, None), autocorrelation_time=time).fit(chain)
    ax.plot(grid, target.pdf(grid), "k--", lw=0.8, label="target")
    DensityDisplay.from_estimator(model, chain, ax=ax)
    ax.set(title=f"autocorrelation_time={time!r}", xlabel="parameter", xlim=(0, 10))
plt.show()

# %%
# The summaries of the second fit, with the error that comes from the chain's finite length. The
# target's mean is 3 and its mode is 2.
law, draws = model.marginal(0), model.sample_laws(500, random_state=0)
print(f"mean {law.mean():.2f} ± {draws.mean().std():.2f}")
print(f"mode {law.modes()[0]:.2f} ± {np.std([modes[0] for modes in draws.modes()]):.2f}")
print("90% highest-density region", law.hdi(0.9).round(2))
