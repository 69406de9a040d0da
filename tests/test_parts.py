"""Families, tables, mixtures, kernels and stacking, against SciPy and slow references."""

import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import skpolya
from skpolya._densities.locate import make_locator
from skpolya._densities.mapped import NormalScores, stretch
from skpolya._densities.student import StudentMixture
from skpolya._densities.table import Table
from skpolya._fitting.distinct import find_distinct
from skpolya._fitting.stacking import stack
from skpolya._fitting.tasks import Workers
from skpolya._math import kernels
from skpolya._math.bases import Base
from skpolya._math.families import FAMILIES

seeds = st.integers(0, 2**32).map(np.random.default_rng)
OPEN = np.array([-np.inf, np.inf])


def standard(law):
    return law.dist(*law.args, loc=-law.mean() / law.std(), scale=1 / law.std())


SCIPY = {
    "normal": ([], stats.norm()),
    "student": ([np.log(3)], stats.t(3)),
    "subbotin": ([np.log(4)], standard(stats.gennorm(4))),
    "johnson": ([0.5, 0], stats.johnsonsu(-0.5, 1, -np.tanh(0.5), 1 / np.cosh(0.5))),
    "lognormal": ([0.5], stats.lognorm(0.5, -2, 2)),
    "gamma": ([0.5], standard(stats.gamma(4))),
    "beta": (np.log([2, 5]), standard(stats.beta(2, 5))),
    "pareto": ([-0.3], stats.genpareto(-0.3)),
    "truncated": ([0.5], stats.truncnorm(-0.5, np.inf, 0.5)),
    "uniform": ([], stats.uniform(-1, 2)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_families(name):
    (shapes, law), y = SCIPY[name], np.linspace(-6, 6, 200)
    np.testing.assert_allclose(
        FAMILIES[name].evaluate(y, *shapes), [law.cdf(y), law.pdf(y)], atol=1e-12
    )


@given(seeds, st.sampled_from(list(FAMILIES)), st.sampled_from(["open", "cut", "wrapped"]))
def test_a_bases_slopes_are_its_derivatives(rng, name, ends):
    components = [
        rng.normal(size=3),
        rng.uniform(0.5, 1, 3) * [rng.choice([-1, 1]), 1, 1],
        rng.dirichlet([3] * 3),
    ]
    bounds = OPEN if ends == "open" else np.array([-2.5, 2.5])
    base = Base(name, np.array(SCIPY[name][0]), np.array(components), bounds, ends == "wrapped")
    edges = np.concatenate([bounds[:1], np.linspace(-2, 2, 9), bounds[1:]])
    masses, slopes = base.bin_masses(edges)
    np.testing.assert_allclose(masses, np.diff(base.evaluate(edges)[0]), atol=1e-12)
    step = 1e-6 * rng.normal(size=len(slopes))
    np.testing.assert_allclose(
        base.moved(step).bin_masses(edges)[0] - masses, step @ slopes, atol=1e-9
    )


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


@given(seeds, st.integers(2, 5))
def test_a_student_mixture(rng, d):
    roots = rng.normal(size=(3, d, d))
    shapes, means, weights = (
        roots @ roots.mT + np.eye(d),
        rng.normal(size=(3, d)),
        rng.dirichlet([1] * 3),
    )
    mixture = StudentMixture(weights, means, np.linalg.inv(np.linalg.cholesky(shapes)), 5.0)
    X = 2 * rng.normal(size=(10, d))

    def literal(columns):
        laws = (
            stats.multivariate_t(m[columns], s[columns, columns], df=5)
            for m, s in zip(means, shapes, strict=True)
        )
        return np.log(weights @ [law.pdf(X[:, columns]) for law in laws])

    np.testing.assert_allclose(mixture.logpdf(X.T), literal(slice(None)))
    logs, locations, scales = mixture.conditional(X.T, 0)
    np.testing.assert_allclose(special.logsumexp(logs, axis=0), literal(slice(1, None)))
    logs += stats.t.logpdf(X[:, 0], 4 + d, locations, scales)
    np.testing.assert_allclose(special.logsumexp(logs, axis=0), literal(slice(None)))


@pytest.mark.parametrize("freedom", [4, 200, 1e6])
def test_normal_scores_have_the_slope_and_inverse_they_claim(freedom):
    knots, x = np.linspace(-9, 9, 500), np.linspace(-5, 5, 41)
    scores = NormalScores(Table.normalised(knots, -(knots**2) / 2), 2.6)

    def mapped(x):
        z, log_slope = scores.forward(x)
        z, more = stretch(z, scores.knee, freedom)
        return z, np.exp(log_slope + more)

    np.testing.assert_allclose(
        (mapped(x + 1e-4)[0] - mapped(x - 1e-4)[0]) / 2e-4, mapped(x)[1], rtol=1e-4
    )
    np.testing.assert_allclose(scores.backward(mapped(x)[0], freedom), x, atol=1e-7)


@pytest.mark.parametrize("d", [1, 2, 30])
def test_kernel_variances(d):
    variances = {
        "gaussian": 1,
        "tophat": 1 / (d + 2),
        "epanechnikov": 1 / (d + 4),
        "exponential": d + 1,
    }
    for name, variance in variances.items():
        assert kernels.deviation(name, d) ** 2 == pytest.approx(variance, rel=1e-4)


@given(seeds)
def test_stacking_reaches_the_optimum(rng):
    logs, counts, charges = rng.normal(size=(4, 60)), rng.integers(1, 50, 60), 100 * rng.random(4)

    def loss(weights):
        return -counts @ np.log(weights @ np.exp(logs - charges[:, None] / counts.sum()))

    best = optimize.minimize(lambda x: loss(special.softmax(x)), np.zeros(4)).fun
    assert loss(stack(logs, counts, charges)) < best + 0.05


def test_imports_run_one_way():
    layers = [
        "_types",
        "_checks",
        "_random",
        "_math",
        "priors",
        "_sampling",
        "_densities",
        "_fitting",
        "_estimators",
        "_display",
        "__init__",
    ]
    root = Path(skpolya.__file__).parent
    for path in root.rglob("*.py"):
        rank = layers.index(path.relative_to(root).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("skpolya."):
                assert layers.index(node.module.split(".")[1]) <= rank, (path, node.module)


@given(seeds, st.sampled_from([5, 300, 2**18 + 5]), st.integers(2, 4), st.sampled_from([3, 200]))
@settings(max_examples=12)
def test_distinct_rows_match_unique(rng, n, d, n_levels):
    X = rng.integers(0, [n_levels, 40, 2, 5][:d], (n, d))
    counts = rng.integers(1, 3, n) * (np.arange(n) > 0)
    rows, which = np.unique(X[1:], axis=0, return_inverse=True)
    places, totals = find_distinct(X, counts * 1.0, Workers())
    np.testing.assert_array_equal(X[places], rows)
    np.testing.assert_array_equal(totals, np.bincount(which.ravel(), counts[1:]))
