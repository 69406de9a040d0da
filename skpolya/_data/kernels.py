"""KernelDensity's six radial kernels, at bandwidth 1, in any number of dimensions."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from skpolya._types import Array

LOG_PROFILES: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda r: -(r**2) / 2,
    "tophat": np.zeros_like,
    "epanechnikov": lambda r: np.log1p(-(r**2)),
    "exponential": np.negative,
    "linear": lambda r: np.log1p(-r),
    "cosine": lambda r: np.log(np.cos(np.pi / 2 * r)),
}


@lru_cache(maxsize=64)
def _radial_law(kernel: str, n_columns: int) -> tuple[Array, Array]:
    """Tabulate the distribution function of the distance from the centre."""
    reach = {"gaussian": 7 + np.sqrt(n_columns), "exponential": 25 + 2 * n_columns}.get(kernel, 1)
    edges = np.linspace(0, reach, 2**13 + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    logs = LOG_PROFILES[kernel](middles) + (n_columns - 1) * np.log(middles)
    below = np.append(0, np.exp(logs - logs.max()).cumsum())
    return below / below[-1], edges


def radius(kernel: str, n_columns: int, q: Array) -> Array:
    """Return quantiles of the distance from the kernel's centre."""
    return np.interp(q, *_radial_law(kernel, n_columns))


def deviation(kernel: str, n_columns: int) -> float:
    """Return the kernel's standard deviation along one axis."""
    below, edges = _radial_law(kernel, n_columns)
    return float(np.sqrt(np.diff(below) @ ((edges[1:] + edges[:-1]) / 2) ** 2 / n_columns))
