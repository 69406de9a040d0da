"""The manual's picture of one tree at two depths, and of the forest, on earthquakes near Fiji."""

import numpy as np
lazy from matplotlib.figure import Figure

from skpolya import PolyaForestDensity
lazy from skpolya._multivariate.bumps import fit_trees
lazy from skpolya._multivariate.cell_shapes import Rows
lazy from skpolya._multivariate.partition import grow

from . import datasets, publish


def _outlines(X, depth, seed):
    """Return the ellipses, at two deviations, of one tree's cells: (n_cells, 2, n_points)."""
    rows = Rows(X, np.zeros((len(X), 0), int), np.ones(len(X)), np.zeros(0, int))
    bags, floor = rows.counts[None], np.full(2, 1e-9)
    partition = grow(rows, None, bags, floor, depth, 8, np.inf, np.random.default_rng(seed))
    trees = fit_trees(partition, rows, bags, floor, None)
    cells = trees.bumps.take(np.flatnonzero(trees.shares(np.array([depth]))))
    angles = np.linspace(0, 2 * np.pi, 60)
    return cells.means[..., None] + 2 * cells.roots @ [np.cos(angles), np.sin(angles)]


def draw():
    X = datasets.load("quakes_lonlat")[:, ::-1]
    figure = Figure((11, 3.6), layout="constrained")
    axes = figure.subplots(1, 4, sharex=True, sharey=True)
    panels = [("One tree, depth 2", 2, 0), ("The same tree, depth 5", 5, 0), ("Another tree", 5, 1)]
    for axis, (title, depth, seed) in zip(axes, panels, strict=False):
        axis.plot(*X.T, ".", color="0.6", markersize=2)
        for outline in _outlines(X, depth, seed):
            axis.plot(*outline, linewidth=1)
        axis.set(title=title, xlabel="longitude")
    grid = np.stack(np.meshgrid(*np.linspace(X.min(0) - 2, X.max(0) + 2, 200).T), axis=-1)
    scores = PolyaForestDensity().fit(X).score_samples(grid.reshape(-1, 2)).reshape(200, 200)
    axes[3].contourf(grid[..., 0], grid[..., 1], scores.clip(-11), 24)
    axes[3].set(title="The forest's log density", xlabel="longitude")
    axes[0].set(ylabel="latitude", xlim=grid[0, [0, -1], 0], ylim=grid[[0, -1], 0, 1])
    figure.savefig(publish.FRAGMENTS / "forest.png", dpi=100)
