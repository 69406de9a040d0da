"""Student mixtures on mapped columns, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from skpolya._laws.table import Table
from skpolya._multivariate.distinct import find_distinct
from skpolya._multivariate.mapped import NormalScores, stretch
from skpolya._multivariate.student import StudentMixture

seeds = st.integers(0, 2**32).map(np.random.default_rng)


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


@given(seeds, st.sampled_from([5, 300, 5000]), st.integers(2, 4), st.sampled_from([3, 200]))
@settings(max_examples=12)
def test_distinct_rows_match_unique(rng, n, d, n_levels):
    X = rng.integers(0, [n_levels, 40, 2, 5][:d], (n, d))
    counts = rng.integers(1, 3, n) * (np.arange(n) > 0)
    rows, which = np.unique(X[1:], axis=0, return_inverse=True)
    places, totals = find_distinct(X, counts * 1.0)
    np.testing.assert_array_equal(X[places], rows)
    np.testing.assert_array_equal(totals, np.bincount(which.ravel(), counts[1:]))
