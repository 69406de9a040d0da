"""The adaptive prior's Gibbs sampler, against enumeration and importance sampling."""

from itertools import product

import numpy as np
import pytest
from scipy import signal, stats
from scipy.special import betaln

from skpolya._tree.chains import mixes_badly, run_chains
from skpolya._tree.depths import Chains
from skpolya._tree.diagnostics import diagnose
from skpolya._tree.nodes import lay_out
from skpolya._tree.recipe import Censored, Recipe
from skpolya._tree.settings import Settings
from skpolya._tree.shrinkage import Constants, draw_concentrations, markov_shrinkage
from skpolya._tree.spline_basis import expand
from skpolya._tree.tree_draws import draw_densities


@pytest.mark.parametrize("counts", [[9, 0, 3, 4], [3000, 2800, 1500, 1530]])
def test_concentrations_follow_their_exact_law(rng, counts):
    prior = markov_shrinkage(Constants(), sum(counts))
    left, right = np.array([[sum(counts[:2]), *counts[::2]], [sum(counts[2:]), *counts[1::2]]])
    a = np.minimum(prior.concentrations, 1e9)[:, None]
    logs = betaln(a + left, a + right) - betaln(a, a)
    likelihood = np.exp(logs - logs.max(axis=0))
    exact = np.zeros((len(a),) * 3)
    for i, j, k in product(range(len(a)), repeat=3):
        chance = prior.root[i] * prior.transition[i, j] * prior.transition[i, k]
        exact[i, j, k] = chance * likelihood[i, 0] * likelihood[j, 1] * likelihood[k, 2]
    n_trees, halves = 100_000, [left[0], right[0]]
    children = np.concatenate([np.tile(halves, n_trees), np.tile(counts, n_trees)])
    roots, lower = np.split(
        draw_concentrations(rng, prior, lay_out((2,) * n_trees), children), [n_trees]
    )
    draws = np.column_stack([roots, lower.reshape(-1, 2)])
    seen = np.zeros(exact.shape)
    np.add.at(seen, tuple(prior.concentrations.searchsorted(draws).T), 1e-5)
    assert np.abs(seen - exact / exact.sum()).max() < 0.005


def prior_densities(forest, rng, size):
    """Draw from the prior of a forest's first tree, node by node."""
    n_bins, prior = forest.histograms.shape[1], forest.prior

    def leaves(level, chances):
        if level == forest.axes[0].depth:
            return np.ones((size, 1))
        if isinstance(prior, np.ndarray):
            a = np.full(size, prior[level])
        else:
            states = (rng.random((size, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
            a, chances = prior.concentrations[states], prior.transition[states]
        share = rng.beta(a, a)[:, None]
        return np.hstack(
            [share * leaves(level + 1, chances), (1 - share) * leaves(level + 1, chances)]
        )

    (basis,) = forest.bases(forest.shifts[0], n_bins)
    masses = leaves(0, getattr(prior, "root", None))[:, basis.leaf]
    for leaf in np.flatnonzero(np.bincount(basis.leaf) > 1):
        pieces = basis.leaf == leaf
        masses[:, pieces] *= rng.dirichlet(forest.seam_concentration * basis.share[pieces], size)
    return (expand([basis], masses) + forest.floor) / (1 + forest.floor)


BINS = np.array([0, 0, 1, 2, 2, 3, 5, 6, 14, 15, 15, 29])


def compare(sampled, literal, periodic, rng):
    """Return the L1 error of the chain's mean and its worst leave-one-out log error."""
    histogram = np.bincount(BINS, minlength=32)[None]
    forest, other = (
        r.forest(3, histogram, (periodic,))._replace(shifts=(1,)) for r in (sampled, literal)
    )
    densities = prior_densities(other, rng, 150_000)
    weights = densities[:, BINS].prod(axis=1)
    mean = weights @ densities / weights.sum()
    held_out = [
        weights.sum() / np.delete(densities[:, BINS], i, 1).prod(axis=1).sum() for i in range(12)
    ]
    # A deeper forest and a shallower one run beside it, and must not disturb it.
    deeper, shallower = (
        sampled.forest(depth, histogram[:, ::-1], (periodic,))._replace(shifts=(1,))
        for depth in (4, 2)
    )
    batch = [deeper, forest, shallower]
    run = run_chains(batch, 2500, np.zeros(3, bool), np.random.SeedSequence(0))[1]
    ours = forest.mean_density(run.masses[0], 32)
    return np.abs(ours - mean).mean(), np.abs(
        np.log((ours * run.held_out[0])[BINS] / held_out)
    ).max()


@pytest.mark.parametrize(
    ("recipe", "periodic"),
    [
        (Recipe(), False),
        (Recipe(n_trees=2, concentration=np.array([1.0, 2, 3, 4])), False),
        (Recipe(), True),
        (Recipe(spline=True, floor=0.3), False),
    ],
    ids=["CPA", "DPA", "periodic", "SPT"],
)
def test_chains_match_importance_sampling(rng, recipe, periodic):
    l1, held_out = compare(recipe, recipe, periodic, rng)
    assert l1 < 0.025
    assert held_out < 0.1


@pytest.mark.parametrize("recipe", [Recipe(), Recipe(spline=True, floor=0.3)], ids=["CPA", "SPT"])
def test_intervals_match_importance_sampling(rng, recipe):
    ends, counts = np.array([[0, 0.2, 0.55], [0.3, 0.25, 1]]), np.array([4, 2, 5])
    histogram = np.bincount(BINS[6:], minlength=32)[None]
    forest = recipe.forest(3, histogram, (False,), Censored(ends[None], counts))
    forest = forest._replace(shifts=(1,))
    densities = prior_densities(forest, rng, 150_000)
    overlaps = np.diff((32 * ends[..., None] - np.arange(32)).clip(0, 1), axis=0)[0] / 32
    masses = densities @ overlaps.T
    weights = densities[:, BINS[6:]].prod(axis=1) * (masses**counts).prod(axis=1)
    weights /= weights.sum()
    mean = weights @ densities

    (run,) = run_chains([forest], 2500, np.zeros(1, bool), np.random.SeedSequence(0))
    ours = forest.mean_density(run.masses[0], 32)
    assert np.abs(ours - mean).mean() < 0.025
    held_out = overlaps @ ours * run.held_out_intervals[0]
    np.testing.assert_allclose(held_out, 1 / (weights @ (1 / masses)), rtol=0.1)
    draws = draw_densities(forest, 10_000, 32, np.inf, rng)
    assert np.abs(draws.mean(axis=0) - mean).mean() < 0.025
    assert np.abs(draws.std(axis=0) - np.sqrt(weights @ (densities - mean) ** 2)).mean() < 0.025


def test_a_wrong_prior_is_noticed(rng):
    assert compare(Recipe(), Recipe(concentration=np.ones(1)), False, rng)[0] > 0.05


@pytest.mark.parametrize("rho", [0, 0.8])
def test_diagnostics_of_an_autoregression(rng, rho):
    draws = signal.lfilter([1], [1, -rho], rng.normal(size=(4, 5000, 10)), axis=1)
    ess, r_hat = diagnose(draws)
    assert stats.gmean(ess) == pytest.approx(20_000 * (1 - rho) / (1 + rho), rel=0.1)
    assert r_hat.max() < 1.01
    draws[0] += 2 * draws.std()
    assert diagnose(draws)[1].min() > 1.2


def test_only_chains_with_weight_run_longer():
    counts = (1e8 * stats.norm.pdf(np.linspace(-5, 5, 64), -1)).astype(np.int64)[None] + 1
    forests = [Recipe(spline=True).forest(depth, counts, (False,)) for depth in (3, 4)]
    chains = Chains(forests, 16, Settings())
    first, second = chains.runs
    assert all(mixes_badly(run.mixing, 2).all() for run in chains.runs)
    assert chains.lengthen(np.array([0.0, 1.0]))
    assert chains.runs[0] is first
    assert not np.array_equal(chains.runs[1].masses, second.masses)
    assert not chains.lengthen(np.array([0.0, 1.0]))
    assert not Chains(forests, 16, Settings(n_draws=16)).lengthen(np.ones(2))


@pytest.mark.parametrize(
    ("ess", "r_hat", "warns"), [(6.1, 1.49, False), (5.9, 1.0, True), (100, 1.51, True)]
)
def test_each_threshold_is_a_problem(ess, r_hat, warns):
    chains = Chains([Recipe().forest(3, np.ones((1, 32), int), (False,))], 16, Settings())
    chains.runs[0].mixing[:] = ess, r_hat
    assert bool(chains.diagnose(np.ones(1)).problem) is warns
