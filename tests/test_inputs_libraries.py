"""The estimators among other libraries, and under their settings."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skpolya import PolyaForestDensity


def test_a_pyarrow_table_in_conditional(Estimator, rng):
    pa = pytest.importorskip("pyarrow")
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc"))
    model = Estimator().fit(X)
    np.testing.assert_array_equal(
        model.conditional(pa.table(X[["a", "c"]]), "b").mean(),
        model.conditional(X[["a", "c"]], "b").mean(),
    )


def test_a_subclass_with_fewer_parameters(Estimator, rng):
    class Positive(Estimator):
        def __init__(self, n_jobs=None):
            super().__init__(bounds=(0, None), n_jobs=n_jobs)

    X = rng.gamma(2, size=(80, 1))
    assert Positive().fit(X).score(X) == Estimator(bounds=(0, None)).fit(X).score(X)


@pytest.mark.parametrize(("d", "params"), [(1, {}), (1, {"prior": "paper"}), (2, {}), (3, {})])
def test_numpy_may_raise_on_every_error(Estimator, rng, d, params):
    X = rng.beta(2, 5, (150, d)).round(2)
    expected = Estimator(**params).fit(X).pdf(X)
    with np.errstate(all="raise"):
        model = Estimator(**params).fit(X)
        np.testing.assert_array_equal(model.pdf(X), expected)
        assert model.pdf(np.full((1, d), 1e200)) == 0
        assert np.isfinite(model.sample(50, 0)).all()
        laws = model.conditional(X[:5, 1:], 0) if d > 1 else model.marginal(0)
        assert np.isfinite([laws.mean(), laws.ppf(0.3), laws.std(), laws.pdf(1e200)]).all()
        if d < 3:
            assert np.isfinite(model.credible_band(X[:5])).all()


def test_the_ends_of_ppf_go_back_through_cdf(Estimator, rng):
    model = Estimator().fit(rng.normal(size=(50, 1)))
    assert model.cdf(model.ppf([0, 1])).tolist() == [0, 1]


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_verbose_under_any_back_end(rng, capsys, backend):
    with joblib.parallel_config(backend, n_jobs=2):
        PolyaForestDensity(verbose=np.True_).fit(rng.normal(size=(50, 3)))
    assert "column 3 of 3" in capsys.readouterr().out


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("concentration", [1e15, 1e200])
def test_a_rigid_tree_has_the_evidence_of_the_flat_density(Estimator, rng, degree, concentration):
    params = {"prior": "paper", "depth": 4, "degree": degree, "periodic": True}
    model = Estimator(concentration=concentration, **params).fit(rng.beta(2, 4, (500, 1)))
    assert model.log_marginal_likelihood_[0] == pytest.approx(0, abs=0.2 if degree else 1e-6)


def test_only_ratios_of_weights_matter_to_the_papers_prior_with_a_bandwidth(Estimator, rng):
    X, weights = rng.beta(2, 4, (200, 1)), rng.integers(1, 4, 200)
    model = Estimator(prior="paper", bandwidth=0.02, depth=4, degree=0)
    expected = model.fit(X, sample_weight=weights).score_samples(X)
    scores = model.fit(X, sample_weight=1000 * weights).score_samples(X)
    np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_degrees_are_refused_when_scoring_too(Estimator, rng):
    X = stats.norm([0.85, 0.04], 0.01).rvs((100, 2), random_state=rng)
    with pytest.raises(ValueError, match="radians"):
        Estimator(metric="haversine").fit(X).score_samples(np.degrees(X))
