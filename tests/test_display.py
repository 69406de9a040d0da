"""Pictures show what the fit says: the artists are measured, not only found."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from measures import correlated, mesh
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpolya import DensityDisplay, PolyaForestDensity
from skpolya._display.mesh import Mesh

show = DensityDisplay.from_estimator


def fit(X, **parameters):
    return PolyaForestDensity(random_state=0, **parameters).fit(X)


def new_axes():
    return Figure().subplots()


@pytest.fixture
def ax():
    ax = new_axes()
    yield ax
    ax.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def pair():
    return fit(np.random.default_rng(0).normal(size=(1000, 2)) * [1, 5])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def enclosed(display, estimator):
    """The share of fresh draws inside each drawn contour, by the even-odd rule."""
    draws = np.asarray(estimator.sample(4000, 1))
    return [
        np.mean(sum(Path(ring).contains_points(draws) for ring in path.to_polygons()) % 2)
        for path in display.contours_.get_paths()
    ]


@pytest.mark.parametrize(("n", "artist"), [(100, "Line2D"), (1000, "StepPatch")])
def test_curve_band_and_rows(Estimator, rng, ax, n, artist):
    X = pd.DataFrame({"height": np.append(rng.normal(size=n), 1e9)})
    estimator = Estimator().fit(X)
    display = show(estimator, X, ax=ax, color="red")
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


def test_a_curve_resolves_distant_clusters(rng, ax):
    X = rng.normal(size=(1000, 1)) + 2000 * rng.integers(2, size=(1000, 1))
    estimator = fit(X)
    x, y = show(estimator, ax=ax, level=None).line_.get_data()
    near = np.linspace(-2, 2, 41) + np.array([[0], [2000]])
    np.testing.assert_allclose(np.interp(near, x, y), estimator.marginal(0).pdf(near), atol=0.003)
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.03)


def test_point_masses_are_stems_beside_a_readable_curve(rng, ax):
    x = np.concatenate([np.zeros(900), np.full(150, -999.0), rng.gamma(4, size=1950)])
    display = show(fit(x[:, None]), x[:, None], ax=ax)
    np.testing.assert_allclose(display.stems.values, [-999, 0])
    np.testing.assert_allclose(display.stems.shares, [0.05, 0.3], atol=0.005)
    grid, curve = display.line_.get_data()
    np.testing.assert_allclose(curve, 0.65 * stats.gamma(4).pdf(grid), atol=0.02)
    assert grid[0] > -5 and ax.get_ylim()[1] < 0.25
    assert {text.get_text() for text in ax.texts} == {"30%", "← 5% at -999"}
    ax.figure.draw_without_rendering()
    (((at, _), (_, height)),) = display.stems_.get_segments()
    share = height / ax.get_ylim()[1] * ax.child_axes[0].get_ylim()[1]
    assert (at, share) == pytest.approx((0, 0.3), abs=0.005)


def test_few_levels_are_bars_side_by_side(ax):
    shares = np.array([[0.5, 0.1, 0.4], [0.2, 0.6, 0.2]])
    rows = [np.repeat([1.0, 2, 3], (1000 * each).astype(int))[:, None] for each in shares]
    displays = [show(fit(X), X, ax=ax, name=name) for X, name in zip(rows, "ab", strict=True)]
    for display, expected, offset in zip(displays, shares, (-0.2, 0.2), strict=True):
        centres, heights = np.transpose(
            [(b.get_center()[0], b.get_height()) for b in display.bars_]
        )
        np.testing.assert_allclose(heights, expected, atol=0.01)
        np.testing.assert_allclose(centres, np.array([1, 2, 3]) + offset)
        lower, upper = np.array(display.band_.get_segments())[..., 1].T
        errors = np.sqrt(expected * (1 - expected) / 1000)
        np.testing.assert_allclose((upper - lower) / (2 * 1.645 * errors), 1, atol=0.3)
    assert legend(ax) == ["a", "b"]


@pytest.mark.parametrize("names", [("wide", "narrow"), (None, None)])
def test_several_fits_share_axes(rng, ax, names):
    fits = fit(rng.normal(0, 3, (300, 1))), fit(rng.normal(20, 0.3, (300, 1)))
    first, second = (show(each, ax=ax, name=name) for each, name in zip(fits, names, strict=True))
    assert legend(ax)[:2] == (list(names) if names[0] else ["fit 1", "fit 2"])
    assert first.line_.get_color() != second.line_.get_color()
    assert ax.get_xlim()[0] < -6 and ax.get_xlim()[1] > 20.5
    assert ax.get_ylim()[1] > second.density.max()


def test_contours_enclose_their_masses(pair, ax):
    display = show(pair, ax=ax, masses=[0.5, 0.9])
    np.testing.assert_allclose(display.density.ravel(), pair.pdf(mesh(*display.grid)))
    heights = pair.pdf(pair.sample(10_000, 1))
    np.testing.assert_allclose(
        [np.mean(heights > h) for h in display.contours_.levels], [0.9, 0.5], atol=0.02
    )
    np.testing.assert_allclose(enclosed(display, pair), [0.9, 0.5], atol=0.02)
    assert legend(ax) == ["50% of the mass", "90% of the mass"]


HARD = {
    "ridge": lambda z: np.column_stack([z[:, 0], z[:, 0] + 1e-3 * z[:, 1]]),
    "clusters": lambda z: z[:, :2] + 2000 * (z[:, 2:] > 0),
    "zeros at a bound": lambda z: z[:, :2].clip(0),
}


@pytest.mark.parametrize("case", HARD)
def test_contours_of_hard_densities_enclose_their_masses(rng, ax, case):
    X = HARD[case](rng.normal(size=(600, 3)))
    estimator = fit(X, bounds=(0, None) if X.min() == 0 else None)
    display = show(estimator, X, ax=ax)
    np.testing.assert_allclose(enclosed(display, estimator), [0.95, 0.8, 0.5], atol=0.025)
    heights = estimator.pdf(estimator.sample(4000, 1))
    above = [np.mean(heights > level) for level in display.contours_.levels]
    np.testing.assert_allclose(above, [0.95, 0.8, 0.5], atol=0.025)


def test_a_refined_mesh_keeps_its_area_and_its_points(rng):
    points = rng.random((200, 2))
    grid = Mesh.of_grid(np.array([0, 0.3, 1]), np.linspace(0, 1, 4), points)
    for _ in range(6):
        edges = np.unique(grid.edges(np.arange(len(grid.triangles))))
        grid = grid.split(edges[rng.random(len(edges)) < 0.4])
    corners = grid.nodes[grid.triangles]
    assert np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() == pytest.approx(2)
    np.testing.assert_allclose(np.column_stack([grid.interpolate(x) for x in grid.nodes.T]), points)
    assert grid.weights.min() >= 0
    # Euler's formula holds only if no node hangs on another triangle's edge.
    n_edges = len(np.unique(grid.edges(np.arange(len(grid.triangles)))))
    assert len(grid.nodes) - n_edges + len(grid.triangles) == 1


def test_levels_are_labelled_with_their_masses_and_replotted(pair, ax):
    densities = np.array([0.1, 0.6]) / (2 * np.pi * 5)
    display = show(pair, ax=ax, levels=densities, cmap="viridis")
    np.testing.assert_allclose(display.contours_.levels, densities)
    stated = [float(text.split("%")[0]) / 100 for text in legend(ax)]
    np.testing.assert_allclose(stated[::-1], enclosed(display, pair), atol=0.025)
    np.testing.assert_allclose(display.plot(new_axes()).contours_.levels, densities)
    display.plot(new_axes(), levels=3)
    np.testing.assert_allclose(enclosed(display, pair), [0.75, 0.5, 0.25], atol=0.025)


def test_a_display_built_by_hand(ax):
    x = np.linspace(-4, 4, 81)
    density = np.outer(*[stats.norm.pdf(x)] * 2)
    display = DensityDisplay(grid=(x, x), density=density).plot(ax)
    radii = [np.hypot(*path.vertices.T).mean() for path in display.contours_.get_paths()]
    np.testing.assert_allclose(radii, stats.chi(2).ppf([0.95, 0.8, 0.5]), rtol=0.02)
    curve = DensityDisplay(grid=(x,), density=density[40]).plot(new_axes())
    np.testing.assert_array_equal(curve.line_.get_ydata(), density[40])


def test_depths_at_any_width_and_replotting(Estimator, rng, ax):
    estimator = Estimator().fit(rng.normal(size=(100, 3)))
    display = show(estimator, kind="depths", columns=1, ax=ax).plot()
    pyplot.close(display.figure_)
    np.testing.assert_allclose(
        [bar.get_height() for bar in display.bars_], estimator.depth_weights_
    )
    x, y = display.plot(new_axes(), kind="density").line_.get_data()
    np.testing.assert_allclose(y, estimator.marginal(1).pdf(x))


def test_meta_estimators(rng, ax):
    X = pd.DataFrame(correlated(rng, 200, 3, 0.5) * 100, columns=["a", "b", "c"])
    density = PolyaForestDensity(random_state=0)
    pipeline = make_pipeline(PCA(1), density).fit(X)
    display = show(FrozenEstimator(pipeline), X, ax=ax)
    np.testing.assert_allclose(display.data_.get_xdata(), pipeline[0].transform(X)[:, 0])
    np.testing.assert_allclose(display.density, density.pdf(display.grid[0][:, None]))
    assert ax.get_xlabel() == "pca0"

    scaled = make_pipeline(StandardScaler(), density)
    search = GridSearchCV(scaled, {"polyaforestdensity__depth": [0, 2]}, cv=2).fit(X[["a"]])
    display = show(search, X[["a"]], ax=new_axes())
    np.testing.assert_allclose(
        display.density, search.best_estimator_[-1].pdf(display.grid[0][:, None])
    )
    assert display.ax_.get_xlabel() == "a (transformed)"


def test_misuse_is_explained(pair, rng, ax):
    for estimator, options, message in [
        (KernelDensity(), {}, "estimator must be"),
        (pair, {"masses": [50]}, "masses must be"),
        (pair, {"levels": [-1.0]}, "levels must be"),
        (pair, {"columns": ["z"]}, "columns must be"),
        (pair, {"columns": [0, 0]}, "distinct"),
        (fit(rng.normal(size=(30, 13))), {}, "at most 12 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            show(estimator, ax=ax, **options)
    for unfitted in (PolyaForestDensity(), GridSearchCV(PolyaForestDensity(), {})):
        with pytest.raises(NotFittedError):
            show(unfitted, ax=ax)


def test_a_map_across_the_date_line_is_in_one_piece(rng, ax):
    X = rng.normal([0.3, np.pi], 0.1, (400, 2))
    X[X[:, 1] > np.pi, 1] -= 2 * np.pi
    display = show(fit(X, metric="haversine"), X, ax=ax, masses=[0.9])
    (ring,) = display.contours_.get_paths()[0].to_polygons()
    assert Path(ring).contains_points(display.rows).mean() == pytest.approx(0.9, abs=0.05)
    assert 2.5 < ax.get_ylim()[0] < ax.get_ylim()[1] < 3.8


@pytest.mark.parametrize("order", [1, -1])
def test_bars_beside_a_curve_show_a_density(rng, ax, order):
    levels, smooth = (
        np.repeat([[0.0], [10], [20]], [500, 100, 400], axis=0),
        rng.normal(10, 8, (500, 1)),
    )
    bars, curve = [show(fit(X), ax=ax) for X in (levels, smooth)[::order]][::order]
    np.testing.assert_allclose([b.get_height() for b in bars.bars_], [0.05, 0.01, 0.04], atol=1e-3)
    assert curve.density.max() < ax.get_ylim()[1] < 0.08 and ax.get_ylabel() == "density"


@pytest.mark.parametrize("columns", ["price", ["price", "x"], ["x", "price"]])
def test_dollar_signs_in_levels_are_money_unless_they_hold_a_formula(columns, rng, ax):
    written = {
        "$$": r"\$\$",
        "$10-$20": r"\$10-\$20",
        "$5_$10": r"\$5_\$10",
        r"$2\sigma$": r"$2\sigma$",
        "under $5": "under $5",
    }
    table = pd.DataFrame({"price": rng.choice(list(written), 100), "x": rng.normal(size=100)})
    show(fit(table), table, columns=columns, ax=ax)
    ticks = ax.get_yticklabels() if columns[0] == "x" else ax.get_xticklabels()
    assert {tick.get_text() for tick in ticks} == set(written.values())
