"""Regions, modes and moments of laws, against SciPy's formulas and against dense grids."""

import doctest
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measures import middles
from scipy import signal, stats

from skpolya import CategoricalLaw, Law, PolyaForestDensity
from skpolya._laws.table import Table
from skpolya._laws.tracing import trace


class Mixtures:
    """A source with no knots: law k mixes a SciPy ``family`` at row k of the parameters."""

    knots = None

    def __init__(self, family, weights, locations, scales, support=(-np.inf, np.inf)):
        arrays = np.broadcast_arrays(*map(np.atleast_2d, (weights, locations, scales)))
        self.weights, self.locations, self.scales = arrays
        self.family, self.support, self.shape = family, support, (len(self.weights),)

    def logpdf(self, x, rows):
        t = (x[:, None] - self.locations[rows]) / self.scales[rows]
        with np.errstate(divide="ignore"):
            return np.log((self.family.pdf(t) * (self.weights / self.scales)[rows]).sum(axis=1))

    def cdf(self, x, rows):
        t = (x[:, None] - self.locations[rows]) / self.scales[rows]
        return (self.family.cdf(t) * self.weights[rows]).sum(axis=1)

    def sample(self, rows, rng):
        k = (self.weights[rows, :-1].cumsum(axis=1) < rng.random((len(rows), 1))).sum(axis=1)
        return self.locations[rows, k] + self.scales[rows, k] * self.family.rvs(len(rows), rng)


def steps(edges, shares):
    """The table of a histogram."""
    heights = np.log(np.divide(shares, np.diff(edges)))
    return Table.normalised(np.repeat(edges, 2)[1:-1].astype(float), heights.repeat(2))


def cells(values, lows, highs):
    return SimpleNamespace(values=np.array(values), lows=np.array(lows), highs=np.array(highs))


def mass(law, region, row=None):
    below = law.cdf(region) if row is None else law.cdf(region[..., None])[..., row]
    return np.diff(below).sum()


@pytest.mark.parametrize(
    "family",
    [stats.norm(), stats.t(4), stats.gamma(3), stats.expon(), stats.beta(2, 5), stats.lognorm(1)],
    ids=lambda family: family.dist.name,
)
def test_moments_of_scipys_families(family):
    scales = np.array([1e-150, 1e-3, 1, 1e150] if family.support()[1] > 1 else [1.0])
    law = Law(Mixtures(family, 1.0, 0.0, scales[:, None], family.support()), False)
    np.testing.assert_allclose(law.std(), scales * family.std(), rtol=2e-3)
    np.testing.assert_allclose(law.var(), scales**2 * family.var(), rtol=4e-3)
    np.testing.assert_allclose(law.entropy(), family.entropy() + np.log(scales), atol=2e-3)


@given(st.integers(0, 10**6), st.floats(0.05, 0.99))
def test_regions_and_modes_of_mixtures_match_a_dense_grid(seed, level):
    rng = np.random.default_rng(seed)
    weights = 0.02 + 0.92 * rng.dirichlet(np.ones(4), 3)
    source = Mixtures(
        stats.norm(), weights, rng.uniform(-9, 9, (3, 4)), rng.uniform(0.1, 2, (3, 4))
    )
    law, x = Law(source, False), middles(-20, 20, 20_000)
    for row, (f, region, modes) in enumerate(
        zip(law.pdf(x[:, None]).T, law.hdi(level), law.modes(0.002), strict=True)
    ):
        shortest = np.searchsorted(np.sort(f)[::-1].cumsum() * 0.002, level) * 0.002
        assert mass(law, region, row) == pytest.approx(level, abs=2e-3)
        assert np.diff(region).sum() == pytest.approx(shortest, rel=5e-3, abs=5e-3)
        assert np.all(np.diff(region.ravel()) > 0)
        peaks = x[signal.find_peaks(f)[0]]
        clear = x[signal.find_peaks(f, prominence=0.03)[0]]
        assert np.abs(modes[:, None] - peaks).min(axis=1).max() < 3e-3
        assert np.abs(clear[:, None] - modes).min(axis=1).max() < 3e-3
        assert np.all(np.diff(law.pdf(modes[:, None])[:, row]) <= 0)


def test_a_small_distant_peak_is_found_in_every_law_of_a_large_batch():
    places = np.column_stack([np.zeros(700), np.linspace(100, 2000, 700)])
    law = Law(Mixtures(stats.norm(), [0.98, 0.02], places, 1.0), False)
    np.testing.assert_allclose(law.modes(), places, atol=2e-3)
    np.testing.assert_allclose(law.var(), 1 + 0.98 * 0.02 * places[:, 1] ** 2, rtol=4e-3)
    assert {len(region) for region in law.hdi(0.999)} == {2}


def test_a_faint_wide_part_that_sets_the_variance_takes_few_points():
    source = Mixtures(stats.norm(), [1 - 1e-4, 1e-4], 0.0, [1e-6, 1.0])
    assert Law(source, False).var() == pytest.approx(1e-4, rel=5e-3)
    ((_, outline),) = trace(source, np.zeros(0))
    assert len(outline.x) < 1000


def test_a_table_with_tails_against_quadrature(rng):
    knots = np.sort(rng.uniform(-2, 2, 30))
    law = Law(Table.normalised(knots, rng.normal(size=30), (0.5, 2.0)), False)
    t = middles(-16, 16, 400_000)
    x, f = np.sinh(t), law.pdf(np.sinh(t))
    masses = f * np.cosh(t) * 32 / 400_000
    assert law.var() == pytest.approx(masses @ (x - masses @ x) ** 2, rel=5e-3)
    assert law.entropy() == pytest.approx(-masses @ np.log(f), abs=2e-3)
    np.testing.assert_allclose(np.sort(law.modes(0)), x[signal.find_peaks(f)[0]], atol=1e-3)
    region = law.hdi(0.7)
    assert mass(law, region) == pytest.approx(0.7, abs=2e-3)
    assert np.ptp(law.logpdf(region)) < 2e-3


def test_a_short_tail_beside_a_vast_range():
    table = Table.normalised(np.array([0, 1, 1, 1e20]), np.array([0, 0, -100, -100.0]), (3.0, 0.0))
    law = Law(table, False)  # Half of the mass is flat, and half is the tail of a Pareto law.
    assert law.entropy() == pytest.approx(np.log(2) + stats.lomax(3, 0, 3).entropy() / 2, abs=5e-3)
    np.testing.assert_allclose(mass(law, law.hdi(0.9)), 0.9, atol=2e-3)


def test_ripples_are_not_modes():
    law = Law(steps(np.arange(6), [0.3, 0.1, 0.1005, 0.1, 0.3995]), False)
    assert law.modes().tolist() == pytest.approx([4.5, 0.5])
    assert law.modes(min_mass=0).tolist() == pytest.approx([4.5, 0.5, 2.5])
    assert law.modes(min_mass=1).tolist() == pytest.approx([4.5])


def test_a_flat_law():
    law = Law(steps([2, 12], [1.0]), False)
    np.testing.assert_allclose(law.hdi(0.8), [[3, 11]], atol=1e-5)
    assert law.modes().tolist() == [7]
    assert (law.var(), law.entropy()) == pytest.approx((100 / 12, np.log(10)))
    assert law.interval(0.8) == pytest.approx((3, 11))


def test_levels_are_wholes_and_their_modes_are_recorded_values():
    edges = np.array([0, 0.5, 1.5, 2.5, 3.5])  # A bound halves the first cell.
    table = steps(edges, [0.3, 0.4, 0.1, 0.2])
    law = Law(table, False, cells([0.0, 1, 2, 3], edges[:-1], edges[1:]))
    assert law.modes().tolist() == [1, 3]
    np.testing.assert_allclose(law.hdi(0.5), [[0, 1.5]], atol=1e-8)
    np.testing.assert_allclose(law.hdi(0.75), [[0, 1.5], [2.5, 3.5]], atol=1e-8)


def test_a_rare_point_mass_in_a_law_without_knots():
    source = Mixtures(stats.uniform(), [0.9985, 0.0015], [0, 500 - 1e-6], [[1, 2e-6]] * 50)
    law = Law(source, False, cells([500.0], [500 - 1e-6], [500 + 1e-6]))
    assert {modes[0] for modes in law.modes()} == {500}
    np.testing.assert_allclose(law.var(), 1 / 12 + 0.9985 * 0.0015 * 499.5**2, rtol=3e-3)


@pytest.mark.parametrize("centre", [0.0, 0.5, 12.0, 23.0])
def test_a_periodic_law_is_summarised_round_the_circle(centre):
    knots, circle, hour = np.linspace(0, 24, 1001), stats.vonmises(4), 2 * np.pi / 24
    law = Law(Table.normalised(knots, 4 * np.cos((knots - centre) * hour)), True)

    def offsets(x):
        return (np.asarray(x) - centre + 12) % 24 - 12

    np.testing.assert_allclose(
        offsets([law.mean(), law.median(), *law.modes()]), [0] * 3, atol=0.013
    )
    reach = circle.ppf(0.95) / hour
    np.testing.assert_allclose(offsets(law.interval(0.9)), [-reach, reach], atol=1e-3)
    region = law.hdi(0.9)
    assert len(region) == (1 if centre == 12 else 2)
    assert np.diff(region).sum() == pytest.approx(2 * reach, abs=1e-3)
    hours = circle.ppf(middles(0, 1, 500)) / hour
    assert law.std() == pytest.approx(stats.circstd(hours, 24), rel=2e-3)


def test_a_cell_across_the_seam():
    table = steps([0, 0.5, 1.5, 2.5, 3], [0.3, 0.1, 0.3, 0.3])
    law = Law(table, True, cells([0.0, 1, 2], [-0.5, 0.5, 1.5], [0.5, 1.5, 2.5]))
    assert law.modes().tolist() == [0]
    np.testing.assert_allclose(law.hdi(0.2), [[0, 0.5], [2.5, 3]], atol=1e-8)


def test_the_region_of_two_fitted_peaks_skips_their_gap(Estimator, rng):
    x = np.append(rng.normal(0, 0.5, 1200), rng.normal(5, 0.5, 2800))
    law = Estimator(random_state=0).fit(x[:, None]).marginal(0)
    with np.errstate(all="raise"):
        np.testing.assert_allclose(law.hdi(), [[-0.66, 0.66], [4.07, 5.93]], atol=0.1)
        np.testing.assert_allclose(law.modes(), [5, 0], atol=0.1)
        assert law.std() == pytest.approx(x.std(), rel=0.01)


def test_fitted_times_around_midnight(rng):
    X = np.column_stack([rng.normal(0, 1.5, 1500) % 24, rng.normal(size=1500)])
    estimator = PolyaForestDensity(bounds=[(0, 24), None], periodic=[True, False], random_state=0)
    estimator.fit(X)
    for law in (estimator.marginal(0), estimator.conditional([[-0.5], [0.5]], 0)):
        assert np.all(np.abs((np.array([law.mean(), law.median()]) + 12) % 24 - 12) < 0.25)
        np.testing.assert_allclose(law.std(), 1.5, atol=0.15)
    for region, modes in zip(law.hdi(), law.modes(), strict=True):
        np.testing.assert_allclose(region, [[0, 2.47], [21.53, 24]], atol=0.4)
        assert abs((modes[0] + 12) % 24 - 12) < 0.6


def test_an_empty_batch():
    law = Law(Mixtures(stats.norm(), np.ones((0, 1)), 0.0, 1.0), False)
    assert (law.hdi(), law.modes(), law.std().shape) == ([], [], (0,))


def test_misuse_is_explained():
    law = Law(steps([0, 1], [1.0]), False)
    for call, message in [
        (lambda: law.hdi(90), "level must be"),
        (lambda: law.hdi([0.5, 0.9]), "level must be"),
        (lambda: law.interval(95), "confidence must be"),
        (lambda: law.modes(-1), "min_mass must be"),
        (lambda: law.sample(-1), "n_samples must be"),
        (lambda: CategoricalLaw(["a", "b"], [1.0]), "must have shape"),
        (lambda: CategoricalLaw(["a", "b"], [0.5, 0.6]), "sum to 1"),
        (lambda: CategoricalLaw(["a", "a"], [0.5, 0.5]), "distinct"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_categorical_laws():
    table = np.array([[0.2, 0.8, 0.0], [0.0, 0.3, 0.7]])
    laws, one = CategoricalLaw(["a", 2, "c"], table), CategoricalLaw(["a", 2, "c"], table[0])
    assert (laws.shape, one.shape) == ((2,), ())
    assert laws.pmf([["a"], [2], ["2"], [None]]).tolist() == [[0.2, 0], [0.8, 0.3], [0, 0], [0, 0]]
    assert laws.logpmf(["a", "new"]).tolist() == [np.log(0.2), -np.inf]
    assert (laws.mode().tolist(), one.mode(), one.pmf("a")) == ([2, "c"], 2, 0.2)
    np.testing.assert_allclose(laws.entropy(), stats.entropy(table, axis=1))
    draws = laws.sample(20_000, 0)
    shares = np.array([(draws == level).mean(axis=0) for level in laws.levels]).T
    np.testing.assert_allclose(shares, table, atol=0.01)
    assert not shares[table == 0].any()
    assert laws.sample().shape == (2,) and one.sample(random_state=0) in ("a", 2)


@pytest.mark.parametrize("cls", [Law, CategoricalLaw])
def test_the_docstring_example(cls):
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, "example", None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
