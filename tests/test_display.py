import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from measures import mesh

from skpolya import DensityDisplay


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize(("n", "artist"), [(100, "Line2D"), (1000, "StepPatch")])
def test_curve_band_and_rows(Estimator, rng, ax, n, artist):
    X = pd.DataFrame({"height": np.append(rng.normal(size=n), 1e9)})
    estimator = Estimator().fit(X)
    display = DensityDisplay.from_estimator(estimator, X, ax=ax, color="red")
    x, y = display.line_.get_data()
    points = pd.DataFrame({"height": x})
    np.testing.assert_allclose(y, estimator.pdf(points))
    np.testing.assert_allclose(display.band, estimator.credible_band(points))
    assert x.max() < 10
    assert (type(display.data_).__name__, ax.get_xlabel(), display.line_.get_color()) == (
        artist,
        "height",
        "red",
    )


def test_contours_enclose_their_masses(Estimator, rng, ax):
    estimator = Estimator().fit(rng.normal(size=(1000, 2)) * [1, 5])
    display = DensityDisplay.from_estimator(estimator, ax=ax, masses=[0.5, 0.9])
    np.testing.assert_allclose(display.density.ravel(), estimator.pdf(mesh(*display.grid)))
    heights = estimator.pdf(estimator.sample(10_000, 1))
    np.testing.assert_allclose(
        [np.mean(heights > h) for h in display.contours_.levels], [0.9, 0.5], atol=0.02
    )


def test_depths_at_any_width(Estimator, rng, ax):
    estimator = Estimator().fit(rng.normal(size=(100, 3)))
    display = DensityDisplay.from_estimator(estimator, kind="depths", ax=ax)
    np.testing.assert_allclose(
        [bar.get_height() for bar in display.bars_], estimator.depth_weights_
    )
    with pytest.raises(ValueError, match="one or two columns"):
        DensityDisplay.from_estimator(estimator, ax=ax)
