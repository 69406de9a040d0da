"""Families, their slopes and stacking, against SciPy and slow references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from skpolya._base_measures.batch import Batch
from skpolya._base_measures.families import FAMILIES
from skpolya._base_measures.measure import Base
from skpolya._base_measures.scoring import Bins, bin_masses, fit_bases
from skpolya._data.units import Frame
from skpolya._tree.stacking import stack

seeds = st.integers(0, 2**32).map(np.random.default_rng)
ENDS = st.sampled_from(["open", "cut", "wrapped"])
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


@pytest.mark.parametrize("name", SCIPY)
def test_families(name):
    (shapes, law), y = SCIPY[name], np.linspace(-6, 6, 200)
    np.testing.assert_allclose(
        FAMILIES[name].evaluate(y, *shapes), [law.cdf(y), law.pdf(y)], atol=1e-12
    )


def test_a_plateau_is_flat_between_normal_shoulders():
    y = np.linspace(-4, 6, 20_001)
    shape = np.exp(-((np.minimum(y + 1, 0) / 0.2) ** 2) / 2 - (np.maximum(y - 1, 0) / 0.7) ** 2 / 2)
    below = integrate.cumulative_trapezoid(shape, y, initial=0)
    found = FAMILIES["plateau"].evaluate(y, *np.log([0.2, 0.7]))
    np.testing.assert_allclose(found, np.array([below, shape]) / below[-1], atol=1e-6)


def random_base(rng, name, ends):
    size = rng.integers(1, 4)
    components = [
        rng.normal(size=size),
        rng.uniform(0.5, 1, size) * [rng.choice([-1, 1]), 1, 1][:size],
        rng.dirichlet([3] * size),
    ]
    bounds = OPEN if ends == "open" else np.array([-2.5, 2.5])
    warp = Frame(0.3, 1.5, bounds, False, np.array([[-1.0], [0.5]]))
    is_warped = ends != "wrapped" and rng.random() < 0.5
    shapes = np.array(SCIPY[name][0], float)
    return Base(
        name, shapes, np.array(components), bounds, ends == "wrapped", warp if is_warped else None
    )


@given(seeds, st.lists(st.sampled_from(list(SCIPY)), min_size=1, max_size=4), ENDS, st.booleans())
def test_a_batch_gives_each_bases_masses_and_their_derivatives(rng, names, ends, overlapping):
    bases = [random_base(rng, name, ends) for name in names]
    edges = np.concatenate([bases[0].bounds[:1], np.linspace(-2, 2, 9), bases[0].bounds[1:]])
    spans = np.sort(rng.integers(11, size=(2, 10)), axis=0) if overlapping else None
    bins, batch = Bins(edges, np.ones(10), np.zeros(10), spans), Batch(bases, edges)
    masses, slopes = bin_masses(batch, batch.start, bins, [True] * len(bases))
    step = 1e-6 * rng.normal(size=len(slopes))
    for k, (base, own) in enumerate(zip(bases, batch.stretches, strict=True)):
        np.testing.assert_allclose(masses[k], bins.across(base.evaluate(edges)[0]), atol=1e-12)
        moved = batch.base(batch.moved(batch.start, step), k)
        change = bins.across(moved.evaluate(edges)[0]) - masses[k]
        np.testing.assert_allclose(change, step[own] @ slopes[own], atol=1e-9)


@given(seeds, st.sampled_from(list(SCIPY)), ENDS)
def test_a_bases_density_is_the_slope_of_its_distribution_function(rng, name, ends):
    base, x = random_base(rng, name, ends), rng.uniform(-2.4, 2.4, 20)
    slope = (base.evaluate(x + 1e-7)[0] - base.evaluate(x - 1e-7)[0]) / 2e-7
    np.testing.assert_allclose([base.evaluate(x)[1], base.pdf(x)], [slope, slope], atol=1e-6)


def test_scoring_reaches_the_binned_likelihoods_maximum():
    edges = np.concatenate([[-np.inf], np.linspace(-3, 3, 40), [np.inf]])
    laws = {"normal": stats.norm(0.3, 0.7), "johnson": SCIPY["johnson"][1]}
    for name, law in laws.items():
        masses = np.diff(law.cdf(edges))
        starts = [
            Base.single(each, [start for start, *_ in FAMILIES[each].shapes], 0, 1, OPEN)
            for each in laws
        ]
        climbs = fit_bases(starts, Bins(edges, 1e4 * masses, np.full(41, 1e-15)), 20)
        best = max(climbs, key=lambda climb: climb.merit)
        assert best.fit.base.family == name
        assert 1e4 * stats.entropy(masses, best.masses) < 0.1


@given(seeds)
def test_stacking_reaches_the_optimum(rng):
    logs, counts, charges = rng.normal(size=(4, 60)), rng.integers(1, 50, 60), 100 * rng.random(4)

    def loss(weights):
        return -counts @ np.log(weights @ np.exp(logs - charges[:, None] / counts.sum()))

    best = optimize.minimize(lambda x: loss(special.softmax(x)), np.zeros(4)).fun
    assert loss(stack(logs, counts, charges)) < best + 0.05
