"""Equal-area coordinates on the unit sphere, centred where the data are."""

import numpy as np

from skpolya._types import Array

BOUNDS = np.array([[-1.0, 1.0], [-np.pi, np.pi]])  # The sine of latitude, and longitude.


def to_vectors(angles: Array) -> Array:
    """Turn (latitude, longitude) rows, in radians, into unit vectors: (n, 3)."""
    latitude, longitude = np.asarray(angles, dtype=float).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def to_angles(vectors: Array) -> Array:
    """Invert `to_vectors`."""
    x, y, z = vectors.T
    return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def _rotation(centre: Array) -> Array:
    """Return the rows "out", "east" and "north" at ``centre``, a (latitude, longitude) pair."""
    return to_vectors(centre * [[1, 1], [0, 1], [1, 1]] + [[0, 0], [0, np.pi / 2], [np.pi / 2, 0]])


def project(angles: Array, centre: Array) -> Array:
    """Turn ``centre`` to (0, 0), and apply Lambert's cylindrical map, whose Jacobian is 1."""
    x, y, z = _rotation(centre) @ to_vectors(angles).T
    return np.column_stack([z.clip(-1, 1), np.arctan2(y, x)])


def unproject(points: Array, centre: Array) -> Array:
    """Invert `project`."""
    local = np.column_stack([np.arcsin(points[:, 0]), points[:, 1]])
    return to_angles(to_vectors(local) @ _rotation(centre))


def travel(angles: Array, steps: Array) -> Array:
    """Move each point along a great circle by its (north, east) step, in radians."""
    north, east = (
        to_vectors(angles + np.array([np.pi / 2, 0])),
        to_vectors(angles * [0, 1] + [0, np.pi / 2]),
    )
    distance = np.hypot(*steps.T)[:, None]
    heading = steps[:, :1] * north + steps[:, 1:] * east
    return to_angles(np.cos(distance) * to_vectors(angles) + np.sinc(distance / np.pi) * heading)
