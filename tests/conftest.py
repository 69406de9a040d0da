import numpy as np
import pytest
from hypothesis import settings

from skpolya import PolyaForestDensity, SplinePolyaTreeDensity

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(params=[PolyaForestDensity, SplinePolyaTreeDensity], ids=["forest", "spline"])
def Estimator(request):
    """Each estimator in turn. They differ only in their trees' basis, so slow tests of the code
    round the trees take the forest alone."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
