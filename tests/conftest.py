import os

import numpy as np
import pytest
from hypothesis import settings

from skpolya import PolyaForestDensity, SplinePolyaTreeDensity

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Give each of xdist's workers one thread. More would compete for the same cores."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(params=[PolyaForestDensity, SplinePolyaTreeDensity], ids=["forest", "spline"])
def Estimator(request):
    """Each estimator in turn. They differ only in their trees' basis, so slow tests of the code
    round the trees take the forest alone."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
