"""Circles, tori and the sphere."""

import numpy as np
import pytest
from measures import column, l1, mesh, middles
from scipy import stats
from sklearn.neighbors import KernelDensity

from benchmarks.truths import Tabulated
from skpolya import PolyaForestDensity

TURN = 2 * np.pi


def von_mises(kappa, mode=0.0, period=TURN):
    return Tabulated(
        lambda x: np.exp(kappa * (np.cos(x * TURN / period - mode) - 1)), -period / 2, period / 2
    )


@pytest.mark.parametrize("kappa", [0.01, 1.5, 2000])
@pytest.mark.parametrize("params", [{}, {"depth": 4}, {"bandwidth": 0.002}])
def test_a_circle(Estimator, rng, kappa, params):
    x = rng.vonmises(0, kappa, 2000)  # The mode lies on the seam, and half the rows outside.
    estimator = Estimator(periodic=True, bounds=(0, TURN), **params).fit(column(x))
    assert l1(estimator, von_mises(kappa)) < 0.1
    np.testing.assert_allclose(
        estimator.pdf(column(x + 3 * TURN)), estimator.pdf(column(x)), rtol=1e-9
    )
    density = estimator.pdf(column(np.linspace(-1, TURN - 1, 400_001)))
    assert np.abs(np.diff(density)).max() < 1e-3 * density.max()
    assert density[1:].mean() * TURN == pytest.approx(1, abs=1e-4)
    draws = estimator.sample(1000, 0)
    assert draws.min() >= 0 and draws.max() <= TURN


def test_whole_hours(Estimator, rng):
    hours = np.round(rng.vonmises(0, 1, 5000) * 24 / TURN) % 24
    estimator = Estimator(periodic=True, bounds=(0, 24)).fit(column(hours))
    assert l1(estimator, von_mises(1, period=24)) < 0.06


def test_the_papers_periodic_aggregate(Estimator, rng):
    X = column(rng.vonmises(1, 1, 300))
    estimator = Estimator(prior="paper", depth=3, degree=2, periodic=True, bounds=(0, TURN)).fit(X)
    before, after = estimator.pdf([[-1e-9], [1e-9]])
    assert before == pytest.approx(after, rel=1e-6)
    assert l1(estimator, von_mises(1, mode=1)) < 0.25


@pytest.mark.parametrize("both", [False, True])
def test_cylinder_and_torus(Estimator, rng, both):
    angle = rng.vonmises(0.3, 1, 3000)
    X = np.column_stack([angle, np.sin(angle) + 0.4 * rng.normal(size=3000)])
    bounds = [(0, TURN), (-np.pi, np.pi) if both else None]
    estimator = Estimator(periodic=[True, both], bounds=bounds).fit(X)
    y = np.linspace(-1, 1, 9)
    np.testing.assert_allclose(
        estimator.pdf(mesh([-1e-9], y)), estimator.pdf(mesh([1e-9], y)), rtol=1e-5
    )
    np.testing.assert_allclose(
        estimator.pdf(X + TURN * np.array([1, both])), estimator.pdf(X), rtol=1e-8
    )
    grid = mesh(middles(0, TURN, 120), middles(-np.pi, np.pi, 120))
    assert estimator.pdf(grid).mean() * TURN**2 == pytest.approx(1, abs=3e-3)
    assert estimator.conditional([[np.pi / 2 - TURN]], 1).mean()[0] == pytest.approx(1, abs=0.12)
    law = estimator.conditional([[0.1]], 0)
    x = middles(0, TURN, 5000)
    masses = law.pdf(x) * TURN / len(x)
    np.testing.assert_allclose(law.cdf(x[::50]), (masses.cumsum() - masses / 2)[::50], atol=1e-5)


def test_more_than_two_columns_cannot_wrap(Estimator):
    with pytest.raises(ValueError, match="one or two columns"):
        Estimator(periodic=True, bounds=(0, 1)).fit(np.eye(3))


def angles(vectors):
    return np.column_stack([np.arcsin(vectors[:, 2]), np.arctan2(vectors[:, 1], vectors[:, 0])])


@pytest.mark.parametrize("direction", [[0, 0, 1.0], [-0.6, 0, 0.8]], ids=["pole", "date line"])
@pytest.mark.parametrize("kappa", [1, 1e7], ids=["globe", "city"])
def test_the_sphere(rng, direction, kappa):
    truth = stats.vonmises_fisher(direction, kappa)
    train, test = truth.rvs(3000, random_state=rng), truth.rvs(3000, random_state=rng)
    estimator = PolyaForestDensity(metric="haversine").fit(angles(train))
    assert -0.01 < (truth.logpdf(test) - estimator.score_samples(angles(test))).mean() < 0.04
    draws = estimator.sample(5000, 0)
    assert stats.ks_2samp(draws[:, 0], angles(test)[:, 0]).statistic < 0.06


def test_a_bandwidth_on_the_sphere(Estimator, rng):
    X = angles(stats.vonmises_fisher([0.3, 0, np.sqrt(0.91)], 30).rvs(1000, random_state=rng))
    points = mesh(np.arcsin(middles(-1, 1, 150)), middles(-np.pi, np.pi, 40))
    ours = Estimator(metric="haversine", bandwidth=0.15).fit(X).pdf(points)
    theirs = np.exp(KernelDensity(metric="haversine", bandwidth=0.15).fit(X).score_samples(points))
    assert ours.mean() * 4 * np.pi == pytest.approx(1, abs=0.02)
    assert np.abs(ours - theirs).mean() * 4 * np.pi < 0.08


def test_degrees_are_refused(Estimator):
    with pytest.raises(ValueError, match="radians"):
        Estimator(metric="haversine").fit([[48.8, 2.3], [51.5, 0.0]])


def test_four_directions_tile_the_circle(Estimator, rng):
    X = rng.choice([0, 6, 12, 18], (1000, 1), p=[0.4, 0.3, 0.2, 0.1])
    density = Estimator(periodic=True, bounds=(0, 24)).fit(X).pdf(column(middles(-3, 21, 96)))
    shares = np.unique(X, return_counts=True)[1] / 1000
    np.testing.assert_allclose(density, shares.repeat(24) / 6, rtol=0.03)
