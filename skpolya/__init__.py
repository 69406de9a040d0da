"""Bayesian density estimation with shifted Pólya tree ensembles."""

from importlib.metadata import version

from skpolya._storage.migration import serve_old_names

# The names load on first use, so that worker processes start without importing scikit-learn.
lazy from skpolya import priors
lazy from skpolya._display.density_display import DensityDisplay
lazy from skpolya._estimators.classifier import PolyaClassifier
lazy from skpolya._estimators.outliers import PolyaOutlierDetector
lazy from skpolya._estimators.polya import PolyaForestDensity, SplinePolyaTreeDensity
lazy from skpolya._laws.categorical import CategoricalLaw
lazy from skpolya._laws.law import Law

serve_old_names()

__version__ = version("skpolya")
__all__ = [
    "CategoricalLaw",
    "DensityDisplay",
    "Law",
    "PolyaClassifier",
    "PolyaForestDensity",
    "PolyaOutlierDetector",
    "SplinePolyaTreeDensity",
    "priors",
]
