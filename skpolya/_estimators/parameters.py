"""From an estimator's parameters to the values that fitting takes."""

from numbers import Integral
from typing import Any

import numpy as np

from skpolya._checks import (
    as_list,
    check_choice,
    check_flag,
    check_int,
    check_number,
    is_auto,
    refuse,
)
from skpolya._data.bandwidth import Kernel
from skpolya._data.domain import Domain
from skpolya._data.kernels import LOG_PROFILES
from skpolya._estimators.schema import Schema, column_name
from skpolya._multivariate.tensor import MAX_PAIR_DEPTH
from skpolya._parallel import Workers
from skpolya._random import generator
from skpolya._tree.aggregation import MAX_DEGREE
from skpolya._tree.recipe import Recipe
from skpolya._tree.settings import MAX_DEPTH, Settings
from skpolya._types import Array

MAX_COLUMNS = 2000
MAX_PAIR_DEGREE = 5
MAX_DRAWS = 100_000
_ROWS_PER_MARGIN = 1000  # Fitting a margin takes as long as joining this many of its cells.
_SMALL_TABLE = 50_000  # Cells that take about a second to join, and so repay worker processes.
_AUTO = '"auto" or '


def _read_depths(params: dict[str, Any], n_columns: int) -> tuple[int, ...] | None:
    if is_auto(params["depth"]):
        return None
    name, limit = (
        ("depth, with two columns,", MAX_PAIR_DEPTH) if n_columns == 2 else ("depth", MAX_DEPTH)
    )
    least = 1 if params["prior"] == "paper" else 0
    also = '"auto", or a list of such ints, or '
    depths = {check_int(name, each, least, limit, also) for each in as_list(params["depth"])}
    if not depths:
        raise refuse("depth", params["depth"], "at least one depth")
    return tuple(sorted(depths))


def _read_concentration(value: Any, depths: tuple[int, ...] | None) -> Array | None:
    if is_auto(value):
        return None
    levels = np.array(
        [check_number("concentration", a, '"auto", or for each level ') for a in as_list(value)]
    )
    needed = max(depths[-1] if depths else 1, 1)
    if len(levels) != 1 and len(levels) < needed:
        raise refuse("concentration", value, f"one number, or one for each of {needed} levels")
    return levels


def _read_workers(params: dict[str, Any], n_rows: int, n_columns: int) -> Workers:
    n_jobs, verbose = params["n_jobs"], params["verbose"]
    if n_jobs == 0 or not isinstance(n_jobs, Integral | None):
        raise refuse("n_jobs", n_jobs, "None or an int other than 0")
    if not isinstance(verbose, bool | np.bool_):
        check_int("verbose", verbose, 0)
    size = (n_columns - 1) * (n_rows + _ROWS_PER_MARGIN)
    is_small = params["prior"] != "paper" and size < _SMALL_TABLE
    return Workers(params["n_jobs"], bool(verbose), is_small)


def read_settings(params: dict[str, Any], n_rows: int, n_columns: int) -> Settings:
    """Check the parameters of the prior and of the sampler."""
    depths = _read_depths(params, n_columns)
    degree, n_trees, n_draws = params["degree"], params.get("n_trees"), params["n_draws"]
    name, limit = (
        ("degree, with two columns,", MAX_PAIR_DEGREE) if n_columns == 2 else ("degree", MAX_DEGREE)
    )
    floor = params.get("floor", "auto")
    recipe = Recipe(
        spline="floor" in params,
        degree=None if is_auto(degree) else check_int(name, degree, 0, limit, _AUTO),
        n_trees=None if n_trees is None else check_int("n_trees", n_trees, 1, 10**18, "None or "),
        floor=None if is_auto(floor) else check_number("floor", floor, _AUTO),
        concentration=_read_concentration(params["concentration"], depths),
    )
    return Settings(
        recipe=recipe,
        depths=depths,
        n_draws=None if is_auto(n_draws) else check_int("n_draws", n_draws, 4, MAX_DRAWS, _AUTO),
        entropy=int(generator(params["random_state"]).integers(2**63)),
        workers=_read_workers(params, n_rows, n_columns),
    )


def read_cutoff(params: dict[str, Any]) -> float | None:
    """Check U."""
    cutoff = params.get("cutoff", "auto")
    return None if is_auto(cutoff) else check_number("cutoff", cutoff, _AUTO, infinite=True)


def read_kernel(params: dict[str, Any]) -> Kernel | None:
    """Check KernelDensity's parameters; return the kernel if the bandwidth is a number."""
    name = check_choice("kernel", params["kernel"], LOG_PROFILES)
    check_choice("algorithm", params["algorithm"], ("auto", "ball_tree", "kd_tree"))
    check_number("atol", params["atol"], zero=True)
    check_number("rtol", params["rtol"], zero=True)
    check_int("leaf_size", params["leaf_size"], 1)
    check_flag("breadth_first", params["breadth_first"])
    bandwidth = params["bandwidth"]
    if isinstance(bandwidth, str) and bandwidth in ("auto", "scott", "silverman"):
        return None
    return Kernel(name, check_number("bandwidth", bandwidth, '"auto", "scott", "silverman" or '))


def read_resolutions(params: dict[str, Any], n_columns: int) -> list[float | None]:
    """Check ``resolution``; None stands for "auto"."""
    widths = [
        None if is_auto(each) else check_number("resolution", each, _AUTO, zero=True)
        for each in as_list(params["resolution"])
    ]
    if len(widths) not in (1, n_columns):
        allowed = f"one width, or one for each of the {n_columns} columns"
        raise refuse("resolution", params["resolution"], allowed)
    is_other = not isinstance(params["bandwidth"], str) or params["metric"] == "haversine"
    if any(widths) and (is_other or params["prior"] == "paper"):
        raise ValueError(
            'resolution cannot be set with a numeric bandwidth, metric="haversine" or '
            'prior="paper". Leave it at "auto".'
        )
    return widths * (n_columns // len(widths))


def read_correlation(params: dict[str, Any]) -> float | None:
    """Check ``autocorrelation_time``; None stands for "auto"."""
    time = params["autocorrelation_time"]
    if is_auto(time):
        return None
    if check_number("autocorrelation_time", time, _AUTO) < 1:
        raise refuse("autocorrelation_time", time, '"auto" or at least 1')
    return float(time)


def is_spherical(params: dict[str, Any], n_columns: int) -> bool:
    """Check the metric, and tell whether it is the sphere's."""
    metric, options = params["metric"], params["metric_params"]
    if options is not None and not isinstance(options, dict):
        raise refuse("metric_params", options, "None or a dict")
    if metric in ("euclidean", "l2", "minkowski", "p") and options in (None, {}, {"p": 2}):
        return False
    if metric != "haversine" or options:
        raise ValueError(
            f"metric={metric!r} with metric_params={options!r} is not supported: the metric "
            'must be Euclidean or "haversine". The fit adapts to the scale of each column.'
        )
    if n_columns != 2:
        raise ValueError(
            f'metric="haversine" needs two columns, latitude and longitude in radians; '
            f"X has {n_columns}."
        )
    if params["bounds"] is not None or any(as_list(params["periodic"])):
        raise ValueError(
            'metric="haversine" covers the whole sphere: leave out bounds and periodic.'
        )
    return True


def _read_bounds(value: Any, n_columns: int) -> Array:
    """Read one pair or one for each column, where None is an open side or an open column."""
    allowed = (
        f"None, a pair (low, high) with low < high, or one for each of the {n_columns} columns"
    )
    pairs = [None] if value is None else as_list(value)
    if len(pairs) == 2 and not any(np.iterable(side) for side in pairs):
        pairs = [pairs]
    try:
        sides = [(None, None) if pair is None else as_list(pair) for pair in pairs]
        bounds = np.array(
            [
                [-np.inf if low is None else low, np.inf if high is None else high]
                for low, high in sides
            ],
            dtype=float,
        )
        bounds = np.broadcast_to(bounds, (n_columns, 2)).copy()
    except TypeError, ValueError:
        raise refuse("bounds", value, allowed) from None
    if not (bounds[:, 0] < bounds[:, 1]).all():
        raise refuse("bounds", value, allowed)
    # No training row may lie further out, so such a bound stands for an open side.
    return np.where(bounds * [-1, 1] >= 1e300, [-np.inf, np.inf], bounds)


def read_domain(params: dict[str, Any], n_levels: Array) -> Domain:
    """Check ``bounds`` and ``periodic``, which categorical columns ignore."""
    is_paper, n_columns = params["prior"] == "paper", len(n_levels)
    bounds = _read_bounds(
        (0, 1) if is_paper and params["bounds"] is None else params["bounds"], n_columns
    )
    flags = [check_flag("periodic", flag) for flag in as_list(params["periodic"])]
    if len(flags) not in (1, n_columns):
        raise refuse(
            "periodic", params["periodic"], f"one flag, or one for each of the {n_columns} columns"
        )
    periodic = np.resize(flags, n_columns) & (n_levels == 0)
    bounds[n_levels > 0] = -np.inf, np.inf
    if periodic.any() and n_columns > 2:
        raise ValueError(
            f"periodic columns are supported with one or two columns; X has {n_columns}. "
            "Replace an angle by its sine and cosine instead."
        )
    if np.isinf(bounds[periodic]).any():
        raise refuse(
            "bounds", params["bounds"], "finite for a periodic column, since they give its period"
        )
    if is_paper and np.isinf(bounds).any():
        raise refuse("bounds", params["bounds"], 'finite under prior="paper"')
    return Domain(bounds, periodic, n_levels)


def check_width(params: dict[str, Any], shape: tuple[int, ...]) -> None:
    """Refuse more columns than the prior takes."""
    if shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has shape {shape}; the limit is {MAX_COLUMNS:,} columns. "
            "If it is transposed, pass X.T; otherwise reduce it first, for example by PCA."
        )
    if check_choice("prior", params["prior"], ("adaptive", "paper")) == "paper" and shape[1] > 1:
        raise ValueError(
            f'prior="paper" is defined for one column, but X has {shape[1]}. Use prior="adaptive".'
        )


def check_takes_intervals(params: dict[str, Any]) -> None:
    """Refuse the parameters that intervals leave no room for."""
    if read_kernel(params) or any(read_resolutions(params, 1)) or is_spherical(params, 1):
        raise ValueError("fit_intervals takes no bandwidth or resolution: the intervals give them.")
    check_choice("prior, in fit_intervals,", params["prior"], ("adaptive",))


def check_categories(params: dict[str, Any], schema: Schema) -> None:
    """Refuse categorical columns where only numbers make sense."""
    for k in np.flatnonzero(schema.n_levels)[:1].tolist():
        if params["prior"] == "paper" or params["metric"] == "haversine":
            raise ValueError(
                f'{column_name(schema.labels, k)} is categorical, but prior="paper" and '
                'metric="haversine" take only numbers.'
            )


def of_columns(params: dict[str, Any], domain: Domain, columns: list[int]) -> dict[str, Any]:
    """Return the parameters that go by column, for a fit to these ``columns`` alone."""
    changed = {
        name: [as_list(params[name])[k] for k in columns]
        for name in ("periodic", "resolution")
        if len(as_list(params[name])) > 1
    }
    if params["bounds"] is not None:
        changed["bounds"] = [tuple(pair) for pair in domain.bounds[columns].tolist()]
    if not isinstance(params["categorical_features"], str | None):
        changed["categorical_features"] = (domain.n_levels[columns] > 0).tolist()
    return changed
