"""Families, their slopes and stacking, against SciPy and slow references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from skpolya._base_measures.families import FAMILIES
from skpolya._base_measures.measure import Base
from skpolya._tree.stacking import stack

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


@given(seeds)
def test_stacking_reaches_the_optimum(rng):
    logs, counts, charges = rng.normal(size=(4, 60)), rng.integers(1, 50, 60), 100 * rng.random(4)

    def loss(weights):
        return -counts @ np.log(weights @ np.exp(logs - charges[:, None] / counts.sum()))

    best = optimize.minimize(lambda x: loss(special.softmax(x)), np.zeros(4)).fun
    assert loss(stack(logs, counts, charges)) < best + 0.05
