"""The two public estimators: their parameters and their documentation."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from skpolya._estimators.density import BasePolyaDensity
from skpolya._estimators.pickling import public
from skpolya._random import Seed

_DOC = """{summary}

Parameters
----------
prior : {{"adaptive", "paper"}}, default="adaptive"
    ``"adaptive"`` learns base measures, shrinkage and weights from the data. ``"paper"`` is the
    paper's prior, exactly: one column on ``bounds``, (0, 1) by default, at least 3 rows, and the
    theorems' value for every ``"auto"``.
depth : int, list of int or "auto", default="auto"
    L, the depth of the trees, or several to average over. At most 12, or 9 an axis with two
    columns. Depth 0 is the base measure alone.
degree : int or "auto", default="auto"
    m, the number of aggregation steps: at most 12, or 5 with two columns. It is lowered at depths
    where 2^(L−1) > m fails.
concentration : float, list of float or "auto", default="auto"
    a_l, the Beta parameter of the splits: one number, or one for each level. Larger is smoother.
    ``"auto"`` learns one for each node.
{own}
bounds : pair, list of pairs or None, default=None
    ``(low, high)`` for all columns or for each. None or an infinity leaves a side open.
periodic : bool or list of bool, default=False
    Whether each column wraps round, with ``bounds`` as its period. For one or two columns.
categorical_features : "from_dtype", list or None, default="from_dtype"
    The columns that hold labels: their names, their positions or a mask. ``"from_dtype"`` takes
    the categorical, string and boolean ones, and None takes none.
resolution : float, list or "auto", default="auto"
    The width that a recorded value stands for, such as 0.1 for readings to one decimal: one for
    all columns, or one for each. ``"auto"`` reads it from the ties, value by value.
autocorrelation_time : float or "auto", default=1.0
    How many consecutive rows are worth one independent row. ``"auto"`` estimates it from their
    order, for MCMC output and time series.
bandwidth : float or {{"auto", "scott", "silverman"}}, default="auto"
    A number spreads each row by ``kernel``, as KernelDensity does. Each string lets the data
    choose the smoothing, which is usually far more accurate.
kernel : str, default="gaussian"
    One of KernelDensity's six kernels, for a numeric ``bandwidth``.
metric : {{"euclidean", "haversine"}}, default="euclidean"
    ``"haversine"`` takes (latitude, longitude) in radians, and gives a density per unit area of
    the unit sphere. ``"l2"``, ``"minkowski"`` and ``"p"`` mean ``"euclidean"``.
metric_params : dict or None, default=None
    Only ``{{}}`` and, with a Euclidean metric, ``{{"p": 2}}`` are accepted. They change nothing.
algorithm, atol, rtol, breadth_first, leaf_size
    KernelDensity's options for its search tree. They are accepted and change nothing.
n_draws : int or "auto", default="auto"
    Kept sweeps for each chain, from 4 to 100,000. ``"auto"`` runs longer where chains mix badly.
n_jobs : int or None, default=None
    The number of joblib workers. The result does not depend on it.
verbose : int, default=0
    If positive, print a line as each task finishes.
random_state : int, RandomState, Generator or None, default=0
    Seeds the sampler. By default the same data give the same density.

Attributes
----------
depths_, depth_weights_ : ndarray of shape (n_depths,)
    The depths tried and their weights. With two columns they are those within the tensor forest;
    with more, the mean over the margins.
log_marginal_likelihood_ : ndarray of shape (n_depths,)
    Of each depth, without the depth prior. Only under ``prior="paper"``.
ess_, r_hat_ : float
    The effective sample size and split R-hat of the density.
oob_scores_ : ndarray of shape (n_samples,)
    With several columns, each training row's log density under the trees that did not see it.
    They are computed when first read; past 262,144 rows, from ``X`` itself, without a copy.
categories_ : list of length n_features
    The levels of each categorical column, and None for each numeric one.
resolution_ : ndarray of shape (n_features,)
    The typical width that a value stood for; 0 for a column without ties.
autocorrelation_time_ : float
    The time given or estimated.
bandwidth_ : float
    The bandwidth given, or that of a comparable kernel.
n_features_in_ : int
    The number of columns.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if the data had names.

Examples
--------
>>> import numpy as np
>>> from skpolya import {name}
>>> X = np.random.default_rng(0).normal(size=(2000, 1))
>>> {name}().fit(X).pdf([[0.0]]).round(1)
array([0.4])
"""


@public
class PolyaForestDensity(BasePolyaDensity):
    __doc__ = _DOC.format(
        name="PolyaForestDensity",
        summary="Density estimation by a forest of shifted Pólya trees (DPA and CPA).",
        own="""n_trees : int or None, default=None
    q, the number of shifted trees in each aggregation step. An int gives DPA, and None the
    infinite forest, CPA.
cutoff : float or "auto", default="auto"
    U, which caps the coefficients at the two ends under ``prior="paper"``. The adaptive prior has
    no U.""",
    )

    def __init__(
        self,
        *,
        prior: str = "adaptive",
        depth: int | Sequence[int] | str = "auto",
        degree: int | str = "auto",
        concentration: ArrayLike = "auto",
        n_trees: int | None = None,
        cutoff: float | str = "auto",
        bounds: Any = None,
        periodic: bool | Sequence[bool] = False,
        categorical_features: Any = "from_dtype",
        resolution: float | Sequence[float | str] | str = "auto",
        autocorrelation_time: float | str = 1.0,
        bandwidth: float | str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        n_draws: int | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.prior = prior
        self.depth = depth
        self.degree = degree
        self.concentration = concentration
        self.n_trees = n_trees
        self.cutoff = cutoff
        self.bounds = bounds
        self.periodic = periodic
        self.categorical_features = categorical_features
        self.resolution = resolution
        self.autocorrelation_time = autocorrelation_time
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.n_draws = n_draws
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


@public
class SplinePolyaTreeDensity(BasePolyaDensity):
    __doc__ = _DOC.format(
        name="SplinePolyaTreeDensity",
        summary="Density estimation by spline Pólya trees (SPT), whose ends are polynomials.",
        own="""floor : float or "auto", default="auto"
    τ, which is added to the spline before it is normalised. ``"auto"`` is 1/n under the adaptive
    prior.""",
    )

    def __init__(
        self,
        *,
        prior: str = "adaptive",
        depth: int | Sequence[int] | str = "auto",
        degree: int | str = "auto",
        concentration: ArrayLike = "auto",
        floor: float | str = "auto",
        bounds: Any = None,
        periodic: bool | Sequence[bool] = False,
        categorical_features: Any = "from_dtype",
        resolution: float | Sequence[float | str] | str = "auto",
        autocorrelation_time: float | str = 1.0,
        bandwidth: float | str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        n_draws: int | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.prior = prior
        self.depth = depth
        self.degree = degree
        self.concentration = concentration
        self.floor = floor
        self.bounds = bounds
        self.periodic = periodic
        self.categorical_features = categorical_features
        self.resolution = resolution
        self.autocorrelation_time = autocorrelation_time
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.n_draws = n_draws
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
