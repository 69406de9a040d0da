"""Long columns, which are counted in buckets, against the same columns sorted."""

import numpy as np
import pytest

from skpolya import PolyaForestDensity
from skpolya._data.sketch import lottery, sketch
from skpolya._data.tally import tally
from skpolya._multivariate.distinct import find_distinct

N = 600_000
SMOOTH = {
    "normal": lambda rng: rng.normal(size=N),
    "single precision": lambda rng: rng.normal(size=N).astype(np.float32),
    "six decimals": lambda rng: rng.normal(size=N).round(6),
    "integers": lambda rng: rng.integers(0, 10**12, N),
    "timestamps": lambda rng: 1.7e9 + rng.gamma(2, size=N),
    "evenly spaced": lambda rng: np.linspace(0, 1, N),
    "cauchy": lambda rng: rng.standard_cauchy(N),
    "pole": lambda rng: rng.random(N) ** 8,
    "far cluster": lambda rng: rng.normal(size=N) + 1e4 * (rng.random(N) < 0.1),
    "narrow spike": lambda rng: np.append(rng.normal(size=N), rng.normal(1, 1e-7, 300)),
    "gap": lambda rng: rng.random(N) + (rng.random(N) < 0.5) * 1.01,
    "outliers": lambda rng: np.append(rng.normal(size=N), [1e300, -1e300]),
}
TIED = {
    "rounded": lambda x: x.round(2),
    "doubled": lambda x: x.repeat(2),
    "a fifth doubled": lambda x: np.append(x, x[: N // 5]),
    "evenly spaced and tripled": lambda x: np.linspace(0, 1, N // 3).repeat(3),
    "point mass": lambda x: np.append(x, np.ones(N // 1000)),
    "small heaps": lambda x: np.append(x[4000:], x[:4000].round(1)),
    "constant": np.zeros_like,
}


@pytest.mark.parametrize("case", SMOOTH)
def test_the_cumulative_count_is_that_of_the_rows(rng, case):
    x = SMOOTH[case](rng)
    values, counts, _ = sketch(x, None, True)
    ordered = np.sort(x)
    assert len(values) < N / 2
    assert counts.sum() == len(x)
    np.testing.assert_array_equal(values[[0, -1]], ordered[[0, -1]])
    # Half of a bucket's rows lie below its middle, up to binomial noise.
    truth = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2
    assert (np.abs(counts.cumsum() - counts / 2 - truth) <= 3 * np.sqrt(counts)).all()


@pytest.mark.parametrize("case", SMOOTH)
def test_the_fit_is_that_of_the_sorted_column(monkeypatch, rng, case):
    X = SMOOTH[case](rng)[:, None]
    sketched = PolyaForestDensity(random_state=0).fit(X).score_samples(X[::20])
    monkeypatch.setattr("skpolya._data.sketch._LONG", np.inf)
    exact, reseeded = (
        PolyaForestDensity(random_state=seed).fit(X).score_samples(X[::20]) for seed in (0, 1)
    )
    # Within the chains' own noise and half the least sampling error of a log density.
    gaps, noise = sketched - exact, np.median(np.abs(reseeded - exact))
    assert np.median(np.abs(gaps)) < noise + 0.5 / np.sqrt(N)
    assert abs(gaps.mean()) < 2e-4


@pytest.mark.parametrize("case", TIED)
def test_ties_that_matter_are_left_to_the_sort(rng, case):
    assert sketch(TIED[case](rng.normal(size=N)), None, True) is None


def test_weights_are_summed(rng):
    x = rng.normal(size=N)
    weights = np.exp(x / 2) * rng.random(N)
    weights *= weights.sum() / (weights @ weights)
    values, counts, _ = sketch(x, weights, False)
    exact = tally(x, weights, False)
    truth = np.interp(values, exact.values, exact.counts.cumsum() - exact.counts / 2)
    assert len(values) < N / 4
    assert np.abs(counts.cumsum() - counts / 2 - truth).max() < 40


def test_a_lottery_draws_its_share_and_keeps_equal_values_together(rng):
    x = rng.normal(size=100_000).astype(np.float32)
    drawn = lottery(np.tile(x, 2), 0.1)
    assert len(drawn) == pytest.approx(20_000, rel=0.04)
    first, second = np.split(drawn, 2)
    np.testing.assert_array_equal(second, first + len(x))
    assert len(lottery(x, 1.5)) == len(x)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_neither_order_nor_the_form_of_repeats_matters(rng, d):
    X = rng.gamma(3, size=(N, d)).cumsum(axis=1)
    times = rng.choice(3, N, p=[0.01, 0.98, 0.01])
    model = PolyaForestDensity(depth=4)
    expected = model.fit(X, sample_weight=times).score_samples(X[:500])
    model.fit(rng.permutation(X.repeat(times, axis=0)))
    np.testing.assert_allclose(model.score_samples(X[:500]), expected, rtol=1e-6)


@pytest.mark.parametrize(("d", "rounded"), [(2, False), (2, True), (3, False), (3, True)])
@pytest.mark.parametrize("weighted", [False, True])
def test_dependence_is_learnt_as_from_sorted_rows(monkeypatch, rng, d, rounded, weighted):
    X, test = np.split(rng.gamma(3, size=(N + 20_000, d)).cumsum(axis=1), [N])
    if rounded:
        X[:, 0] = X[:, 0].round(1)
    weights = np.exp(-X[:, 0] / 4) if weighted else None
    test_weights = np.exp(-test[:, 0] / 4) if weighted else None
    model = PolyaForestDensity(depth=5)
    sketched = model.fit(X, sample_weight=weights).score_samples(test)
    monkeypatch.setattr("skpolya._data.sketch._LONG", np.inf)
    gaps = sketched - model.fit(X, sample_weight=weights).score_samples(test)
    assert abs(np.average(gaps, weights=test_weights)) < 0.01


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_without_ties_are_not_all_sorted(monkeypatch, rng, d, weighted):
    X = rng.gamma(3, size=(N, d)).cumsum(axis=1)
    weights = rng.integers(1, 3, N) + 0.5 if weighted else np.ones(N)
    # One more row, of no weight, changes nothing.
    model = PolyaForestDensity(depth=4).fit(np.vstack([X, X[:1]]), sample_weight=[*weights, 0])
    expected, sizes = model.score_samples(X[:500]), []

    def sort(rows, *rest):
        sizes.append(len(rows))
        return find_distinct(rows, *rest)

    monkeypatch.setattr("skpolya._multivariate.points.find_distinct", sort)
    monkeypatch.delattr("skpolya._multivariate.points.tally")
    model.fit(X, sample_weight=weights if weighted else None)
    assert sum(sizes) < N / 2
    np.testing.assert_allclose(model.score_samples(X[:500]), expected, rtol=1e-6)


def test_a_periodic_column_is_sketched_across_its_seam(rng):
    x = rng.vonmises(3, 2, N)[:, None]
    model = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True).fit(x)
    grid = np.linspace(-np.pi, np.pi, 400)
    truth = np.exp(2 * np.cos(grid - 3)) / (2 * np.pi * np.i0(2))
    assert np.trapezoid(np.abs(model.pdf(grid[:, None]) - truth), grid) < 0.01
