"""The table of one column, against quadrature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from skpolya._arrays import make_locator
from skpolya._laws.drawn_tables import DrawnTables
from skpolya._laws.table import Table

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds, st.sampled_from(["normal", "standard_cauchy", "random"]))
def test_the_locator_is_searchsorted(rng, law):
    knots = np.sort(getattr(rng, law)(size=rng.integers(2, 3000)).round(rng.integers(1, 9)))
    x = np.concatenate([getattr(rng, law)(size=5000), knots, [0.0, 1.0]])
    if law != "random":
        x = np.append(x, [-np.inf, -1.7e308, 1.7e308, np.inf])
    locate = make_locator(knots, 10**6, squash=law != "random")
    np.testing.assert_array_equal(locate(x), knots.searchsorted(x, "right"))


@given(seeds, st.tuples(*[st.sampled_from([0.0, 0.7])] * 2))
def test_a_table_agrees_with_quadrature(rng, tails):
    knots = np.sort(np.append(rng.uniform(-2, 2, 5).round(1), [-3, 3]))  # Some repeat: jumps.
    table = Table.normalised(knots, 2 * rng.normal(size=7).round(), tails)
    edges = [-np.inf, *knots, np.inf]

    def integral(power, stop):
        def function(x):
            return x**power * np.exp(table.logpdf(np.array([x]))[0])

        cuts = np.minimum(edges, stop)
        return sum(integrate.quad(function, a, b)[0] for a, b in zip(cuts, cuts[1:]) if a < b)  # noqa: B905, RUF007

    x = rng.uniform(-4, 4)
    assert integral(0, np.inf) == pytest.approx(1)
    assert integral(1, np.inf) == pytest.approx(table.mean(), abs=1e-7)
    assert integral(0, x) == pytest.approx(table.cdf(np.array([x]))[0], abs=1e-8)
    q = np.append(rng.random(20), [0, 1e-9, 1 - 1e-9, 1])
    np.testing.assert_allclose(table.cdf(table.ppf(q)), q, atol=1e-11)


@given(seeds, st.tuples(*[st.sampled_from([0.0, 0.7])] * 2))
def test_drawn_tables_are_each_a_table(rng, tails):
    knots = np.sort(np.append(rng.uniform(-2, 2, 5).round(1), [-3, 3]))
    tables = [Table.normalised(knots, 2 * rng.normal(size=7).round(), tails) for _ in range(3)]
    drawn = DrawnTables.of(tables[0], lambda x: 5 * np.exp([each.logpdf(x) for each in tables]), 3)
    x = np.append(rng.uniform(-4, 4, 30), [-np.inf, np.inf])
    q = np.append(rng.random(30), [0, 1e-4, 1 - 1e-4, 1])
    np.testing.assert_allclose(drawn.mean(), [each.mean() for each in tables], atol=1e-4)
    for k, table in enumerate(tables):
        for method, points in [("logpdf", x), ("cdf", x), ("ppf", q)]:
            found = getattr(drawn, method)(points, np.full(len(points), k))
            np.testing.assert_allclose(found, getattr(table, method)(points), 1e-3, 1e-4)
