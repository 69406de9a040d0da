"""Bayesian density estimation with shifted Pólya tree ensembles."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from skpolya._storage.migration import serve_old_names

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

# The names load on first use, so that worker processes start without importing scikit-learn.
_HOMES = {
    "CategoricalLaw": "skpolya._laws.categorical",
    "DensityDisplay": "skpolya._display.density_display",
    "Law": "skpolya._laws.law",
    "PolyaForestDensity": "skpolya._estimators.polya",
    "PolyaClassifier": "skpolya._estimators.classifier",
    "PolyaOutlierDetector": "skpolya._estimators.outliers",
    "SplinePolyaTreeDensity": "skpolya._estimators.polya",
}

if TYPE_CHECKING:
    from skpolya import priors
    from skpolya._display.density_display import DensityDisplay
    from skpolya._estimators.classifier import PolyaClassifier
    from skpolya._estimators.outliers import PolyaOutlierDetector
    from skpolya._estimators.polya import PolyaForestDensity, SplinePolyaTreeDensity
    from skpolya._laws.categorical import CategoricalLaw
    from skpolya._laws.law import Law
else:

    def __getattr__(name: str) -> Any:
        if name == "priors":
            return import_module("skpolya.priors")
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'skpolya' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
