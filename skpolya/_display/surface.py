"""A density of two columns on a mesh of triangles, fine wherever a contour needs it to be."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpolya._display.mesh import Mesh
from skpolya._types import Array

_TOLERANCE = 0.06  # The error in the log density at which a contour is visibly out of place.
_PIXEL = 1e-3  # A triangle thinner than this share of the picture is not refined for its looks.
_MISPLACED = 0.003  # The share of the mass that may lie on the wrong side of some contour.
_MAX_ROUNDS, _MAX_NEW_NODES = 20, 40_000  # They bound the time that a very thin ridge takes.
_DEPTH = 300.0  # Log densities this far below the contours are raised, so that all are finite.


class Surface(NamedTuple):
    """A log density that is linear on each of ``triangles`` (m, 3).

    Attributes
    ----------
    nodes, logs : (n, 2) and (n,) the corners, and the log density there.
    heights, drawn : the log density at draws from it, and the surface's height there; both sorted.
    unseen : the mass of the point masses and peaks that lie beyond the mesh.
    """

    nodes: Array
    logs: Array
    triangles: Array
    heights: Array
    drawn: Array
    unseen: float = 0.0

    def level(self, mass: float) -> float:
        """Return the density on the contour that encloses ``mass``."""
        return float(np.exp(np.quantile(self.heights, 1 - mass)))

    def mass(self, level: float) -> float:
        """Return the mass that the contour at the density ``level`` encloses."""
        return 1 - float(self.heights.searchsorted(np.log(level))) / len(self.heights)

    def cut(self, level: float) -> float:
        """Return the height at which the surface encloses what the density does at ``level``.

        That is log(level), but for a ridge that is too thin for the mesh.
        """
        shifts = self.drawn - self.heights
        return float(np.log(level) + np.interp(np.log(level), self.heights, shifts))


def grid_surface(x: Array, y: Array, density: Array) -> Surface:
    """Return the surface of a density that is known only on a grid."""
    mesh, logs = Mesh.of_grid(x, y, np.zeros((0, 2))), np.log(density.ravel().clip(1e-300))
    masses = (density * np.outer(np.gradient(x), np.gradient(y))).ravel()
    heights = np.quantile(logs, np.linspace(0, 1, 2001), weights=masses, method="inverted_cdf")
    return Surface(mesh.nodes, logs, mesh.triangles, heights, heights)


def refine_surface(
    logpdf: Callable[[Array], Array],
    x: Array,
    y: Array,
    draws: Array,
    heights: Array,
    levels: Array,
) -> Surface:
    """Refine the grid ``x`` by ``y`` until the contours at the log ``levels`` are in place.

    ``draws`` from the density, with log densities ``heights``, find what lies between the nodes.
    Only a third of them steer the refinement, so that the rest measure the mass of the result
    without bias. The grid's points are the first nodes.
    """
    low, high = np.array([x[0], y[0]]), np.array([x[-1], y[-1]])
    inside = ((draws >= low) & (draws <= high)).all(axis=1)
    mesh, true, floor = Mesh.of_grid(x, y, draws[inside]), heights[inside], levels[0] - _DEPTH
    logs, steers = logpdf(mesh.nodes).clip(floor), np.arange(len(true)) % 3 == 0
    budget, tried = len(logs) + _MAX_NEW_NODES, np.zeros(0, np.int64)

    def middle_logs(edges: Array) -> Array:
        middles = mesh.nodes[mesh.ends(edges)].mean(axis=1)
        return logpdf(middles).clip(floor) if len(edges) else np.zeros(0)

    for _ in range(_MAX_ROUNDS):
        sides = levels.searchsorted(logs)[mesh.triangles]
        is_crossed = sides != np.roll(sides, -1, axis=1)
        crossed = np.flatnonzero(is_crossed.any(axis=1))
        crossed = crossed[_thickness(mesh.nodes[mesh.triangles[crossed]] / (high - low)) > _PIXEL]
        edges = np.setdiff1d(mesh.edges(crossed)[is_crossed[crossed]], tried)
        middles, tried = middle_logs(edges), np.append(tried, edges)
        is_bent = np.abs(middles - logs[mesh.ends(edges)].mean(axis=1)) > _TOLERANCE

        drawn = mesh.interpolate(logs)
        is_wrong = levels.searchsorted(drawn) != levels.searchsorted(true)
        is_wrong &= steers & (np.abs(drawn - true) > _TOLERANCE)
        is_wrong &= is_wrong.sum() > _MISPLACED * steers.sum()
        others = np.setdiff1d(mesh.edges(mesh.homes[is_wrong]), edges[is_bent])
        edges = np.append(edges[is_bent], others)
        if not len(edges) or len(logs) + len(edges) > budget:
            break
        order = edges.argsort()
        logs = np.append(logs, np.append(middles[is_bent], middle_logs(others))[order])
        mesh = mesh.split(edges[order])
    unseen = np.mean(~inside & (heights >= levels[0]))
    beyond = np.delete(heights[~inside], np.s_[::3])
    true, drawn = (np.sort(np.append(h[~steers], beyond)) for h in (true, mesh.interpolate(logs)))
    return Surface(mesh.nodes, logs, mesh.triangles, true, drawn, float(unseen))


def _thickness(corners: Array) -> Array:
    """Return the least height of each triangle, given its ``corners`` (m, 3, 2)."""
    sides = corners - np.roll(corners, 1, axis=1)
    doubled_areas = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    return doubled_areas / np.linalg.norm(sides, axis=2).max(axis=1).clip(1e-300)
