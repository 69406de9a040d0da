"""Bayesian density estimation with shifted Pólya tree ensembles."""

from importlib.metadata import version

from skpolya import priors
from skpolya._densities.laws import Law
from skpolya._display import DensityDisplay
from skpolya._estimators.estimators import PolyaForestDensity, SplinePolyaTreeDensity

__version__ = version("skpolya")
__all__ = ["DensityDisplay", "Law", "PolyaForestDensity", "SplinePolyaTreeDensity", "priors"]
