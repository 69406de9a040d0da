"""A mesh of triangles that can be refined locally, and that keeps track of some points in it."""

from typing import NamedTuple

import numpy as np

from skpolya._types import Array

_SHIFT = 2**31  # An edge is known by the one integer low·_SHIFT + high, from its nodes' numbers.


def lattice(x: Array, y: Array) -> Array:
    """Return the points of a grid, (len(x)·len(y), 2), with ``y`` varying fastest."""
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)


class Mesh(NamedTuple):
    """Triangles that meet edge to edge, and where some points lie in them.

    Attributes
    ----------
    nodes : (n, 2) the corners.
    triangles : (m, 3) the numbers of each triangle's nodes.
    homes, weights : (k,) each point's triangle, and (k, 3) its barycentric coordinates there.
    """

    nodes: Array
    triangles: Array
    homes: Array
    weights: Array

    @classmethod
    def of_grid(cls, x: Array, y: Array, points: Array) -> Mesh:
        """Cut each rectangle of a grid in two, and place ``points`` (k, 2), which lie inside."""
        a = np.arange(len(x) * len(y)).reshape(len(x), -1)[:-1, :-1].ravel()
        b, c, d = a + len(y), a + len(y) + 1, a + 1
        triangles = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, d, c])])
        i, j = (axis[1:-1].searchsorted(each) for axis, each in zip((x, y), points.T, strict=True))
        u, v = (points[:, 0] - x[i]) / np.diff(x)[i], (points[:, 1] - y[j]) / np.diff(y)[j]
        homes = i * (len(y) - 1) + j + len(a) * (v > u)
        weights = np.column_stack([1 - np.maximum(u, v), np.abs(u - v), np.minimum(u, v)])
        return cls(lattice(x, y), triangles, homes, weights)

    def interpolate(self, values: Array) -> Array:
        """Return at the points the function that is linear between ``values`` at the nodes."""
        return (values[self.triangles[self.homes]] * self.weights).sum(axis=1)

    def edges(self, chosen: Array) -> Array:
        """Return the keys (m, 3) of the edges that leave each corner of ``chosen`` triangles."""
        starts = self.triangles[chosen].astype(np.int64)
        stops = np.roll(starts, -1, axis=1)
        return np.minimum(starts, stops) * _SHIFT + np.maximum(starts, stops)

    @staticmethod
    def ends(edges: Array) -> Array:
        """Return the two nodes of each of ``edges``: (m, 2)."""
        return np.column_stack(np.divmod(edges, _SHIFT))

    def split(self, edges: Array) -> Mesh:
        """Add a node in the middle of each of the sorted ``edges``, and halve their triangles."""
        ends, first_new = self.ends(edges), len(self.nodes)
        nodes = np.vstack([self.nodes, self.nodes[ends].mean(axis=1)])
        is_end = np.zeros(len(nodes), bool)
        is_end[ends] = True
        mesh = self._replace(nodes=nodes)
        for _ in range(3):  # A triangle has up to three edges to split, one at a time.
            near = np.flatnonzero(is_end[mesh.triangles].sum(axis=1) > 1)
            keys = mesh.edges(near)
            found = edges.searchsorted(keys).clip(0, len(edges) - 1)
            is_marked = edges[found] == keys
            cut = np.flatnonzero(is_marked.any(axis=1))
            corners = is_marked[cut].argmax(axis=1)
            mesh = mesh._halve(near[cut], corners, first_new + found[cut, corners])
        return mesh

    def _halve(self, cut: Array, corners: Array, middles: Array) -> Mesh:
        """Halve the triangles ``cut`` at the nodes ``middles``, on the edges after ``corners``."""
        triangles, homes, weights = self.triangles.copy(), self.homes.copy(), self.weights.copy()
        nexts, added = (corners + 1) % 3, triangles[cut]
        triangles[cut, nexts] = middles
        added[np.arange(len(cut)), corners] = middles

        order = np.full(len(triangles), -1)
        order[cut] = np.arange(len(cut))
        moved = np.flatnonzero(order[homes] >= 0)
        k = order[homes[moved]]
        first, second = weights[moved, corners[k]], weights[moved, nexts[k]]
        stays = first >= second
        weights[moved, corners[k]] = np.where(stays, first - second, 2 * first)
        weights[moved, nexts[k]] = np.where(stays, 2 * second, second - first)
        homes[moved[~stays]] = len(triangles) + k[~stays]
        return Mesh(self.nodes, np.vstack([triangles, added]), homes, weights)
