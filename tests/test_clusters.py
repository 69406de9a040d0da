"""The base of separate clusters, against sums and integrals that are written out."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from skpolya import PolyaForestDensity
from skpolya._base_measures import clusters

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds, st.integers(1, 7), st.integers(1, 7))
def test_the_two_passes_sum_over_every_partition(rng, n_pieces, span):
    span = min(span, n_pieces)
    logs = rng.normal(0, 3, (2, n_pieces, span))
    expected, total = np.zeros(logs.shape), 0.0
    for prior, is_cut in product(range(2), product([0, 1], repeat=n_pieces - 1)):
        ends = [0, *np.flatnonzero(is_cut) + 1, n_pieces]
        runs = [(prior, first, stop - first - 1) for first, stop in pairwise(ends)]
        if all(extra < span for _, _, extra in runs):
            weight = np.exp(sum(logs[run] for run in runs))
            total += weight
            for run in runs:
                expected[run] += weight
    chances, log_sum = clusters.sum_partitions(logs)
    np.testing.assert_allclose(chances, expected / total, atol=1e-12)
    assert log_sum == pytest.approx(np.log(total / 2))


@given(seeds)
def test_a_run_has_the_moments_of_its_rows(rng):
    x = 1e6 + np.sort(rng.normal(size=30))
    cuts = np.sort(rng.choice(29, 6, replace=False))
    runs, _ = clusters.find_runs(x, np.ones(30), cuts)
    ends = [0, *cuts + 1, 30]
    for first, extra in product(range(7), repeat=2):
        if first + extra < 7:
            rows = x[ends[first] : ends[first + extra + 1]]
            found = [each[first, extra] for each in runs]
            expected = [len(rows), rows.mean(), len(rows) * rows.var()]
            np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


def test_a_runs_evidence_integrates_out_its_mean_and_precision():
    rows, rate = np.array([0.3, 0.35, 0.5, 0.62]), 0.05
    means, precisions = np.linspace(-6, 7, 2001), np.linspace(1e-6, 600, 1501)
    errors = (rows - means[:, None, None]) * np.sqrt(precisions)[:, None]
    likelihood = (stats.norm.pdf(errors) * np.sqrt(precisions)[:, None]).prod(axis=-1)
    prior = stats.gamma.pdf(precisions, clusters._SHAPE, scale=1 / rate)
    expected = integrate.trapezoid(integrate.trapezoid(likelihood * prior, precisions), means)
    expected *= stats.t.pdf(rows.mean(), 2, scale=clusters._PLACE_SCALE)
    expected *= clusters._CONCENTRATION * special.factorial(len(rows) - 1)
    runs = clusters.Runs(*np.reshape([4.0, rows.mean(), 4 * rows.var()], (3, 1, 1)))
    found = clusters.log_evidences(runs, np.full((1, 1, 1), rate))
    assert np.exp(found.item()) == pytest.approx(expected, rel=1e-3)


def test_small_distant_groups_keep_their_own_widths(Estimator):
    centres, widths = np.array([-5, 0, 4, 9]), np.array([0.15, 1, 0.2, 0.4])
    shares, losses = [0.07, 0.8, 0.07, 0.06], []
    for rng in map(np.random.default_rng, range(12)):
        group = rng.choice(4, 2070, p=shares)
        train, test = np.split(rng.normal(centres[group], widths[group])[:, None], [70])
        truth = np.log(stats.norm.pdf(test, centres, widths) @ shares)
        losses.append(np.mean(truth - Estimator().fit(train).score_samples(test)))
    assert np.mean(losses) < 0.2


@pytest.mark.parametrize("distance", [1e3, 1e9, 1e15, 1e30])
@pytest.mark.parametrize("n_far", [1, 3, 10])
def test_a_far_group_takes_no_more_than_its_share(rng, distance, n_far):
    x = np.append(rng.normal(size=30), distance + rng.normal(size=n_far) * max(1, 1e-14 * distance))
    near = np.diff(PolyaForestDensity().fit(x[:, None]).cdf([-10, 10])).item()
    assert near > 30 / len(x) - 0.06
