"""Pair plots, and pictures of categorical columns."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from measures import correlated, mesh

from skpolya import DensityDisplay, PolyaForestDensity

show = DensityDisplay.from_estimator


@pytest.fixture(scope="module")
def table():
    """Two numbers with gaps, and two labels; the first label sets the mean of ``a``."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(correlated(rng, 900, 2, 0.7), columns=["a", "b"])
    X["side"] = rng.choice(["left", "right"], 900, p=[0.3, 0.7])
    X["size"] = np.where(X["b"] > 0, "large", "small")
    X["a"] += 8 * (X["side"] == "right")
    X.loc[::10, "b"] = np.nan
    return X


@pytest.fixture(scope="module")
def model(table):
    return PolyaForestDensity(random_state=0).fit(table)


def test_each_panel_is_a_marginal_of_the_one_fit(model, table):
    display = show(model, table, ax=Figure().subplots(), grid_resolution=20)
    display.figure_.draw_without_rendering()
    panels, axes = display.panels, display.ax_
    assert set(panels) == {(i, j) for i in range(4) for j in range(i + 1)}
    assert [ax.get_xlabel() for ax in axes[-1]] == list(table)
    assert [ax.get_ylabel() for ax in axes[1:, 0]] == list(table)[1:]

    x, y = panels[1, 1].line_.get_data()
    np.testing.assert_allclose(y, model.marginal("b").pdf(x))
    points = pd.DataFrame(mesh(*panels[1, 0].grid), columns=["a", "b"])
    expected = model.marginal(["a", "b"]).pdf(points)
    np.testing.assert_allclose(panels[1, 0].density.ravel(), expected, rtol=1e-3)
    np.testing.assert_array_equal(panels[1, 0].data_.get_offsets(), table[["a", "b"]].dropna())

    heights = [bar.get_height() for bar in panels[2, 2].bars_]
    np.testing.assert_allclose(
        heights, table["side"].value_counts(normalize=True).sort_index(), atol=0.02
    )
    boxes = [path.get_extents() for path in panels[2, 0].boxes_[0].get_paths()]
    np.testing.assert_allclose([box.intervalx for box in boxes], [[-2, 2], [6, 10]], atol=0.4)
    np.testing.assert_allclose([box.intervaly.mean() for box in boxes], [0, 1], atol=1e-9)
    assert [label.get_text() for label in axes[2, 0].get_yticklabels()] == ["left", "right"]
    areas = np.array([p.get_extents().width ** 2 for p in panels[3, 2].boxes_[0].get_paths()])
    np.testing.assert_allclose(areas / areas.sum(), [0.15, 0.15, 0.35, 0.35], atol=0.04)


@pytest.mark.parametrize("by_array", [True, False])
def test_two_fits_share_a_pair_plot(model, table, by_array):
    other, ax = PolyaForestDensity().fit(table[["a", "b"]] + 20), Figure().subplots()
    options = {"kind": "pairs", "columns": ["b", "a"], "grid_resolution": 20}
    first = show(model, ax=ax, name="first", **options)
    second = show(other, ax=first.ax_ if by_array else ax, name="second", **options)
    assert second.ax_[1, 0] is first.ax_[1, 0]
    texts = [text.get_text() for text in first.ax_[0, 0].get_legend().get_texts()]
    assert texts[:2] == ["first", "second"] and len(texts) == 5
    low, high = first.ax_[1, 0].get_xlim()
    assert low < -2 and high > 22
    with pytest.raises(ValueError, match=r"shape \(4, 4\)"):
        show(model, ax=first.ax_, grid_resolution=5)


def test_fits_with_different_levels_line_up():
    ax = Figure().subplots()
    for levels in (["a", "b"], ["b", "c"]):
        X = pd.DataFrame({"label": levels * 50})
        display = show(PolyaForestDensity().fit(X), X, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    np.testing.assert_allclose([bar.get_center()[0] for bar in display.bars_], [1.2, 2.2])
