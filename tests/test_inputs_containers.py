"""The forms that data, seeds and fitted models come in, and the errors for bad ones."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skpolya import PolyaForestDensity


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "float32": lambda X: X.astype(np.float32),
    "object": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": _read_only,
    "fortran": np.asfortranarray,
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1] * 3).add_prefix("c"),
    "nullable": lambda X: pd.DataFrame(X).add_prefix("c").astype("Int64"),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("d", [1, 2, 3])
def test_containers_give_the_result_of_float64(rng, d):
    X = rng.normal(0, 40, (120, d)).round().clip(-127, 127)
    expected = PolyaForestDensity().fit(X).score_samples(X)
    for name, convert in CONTAINERS.items():
        data = convert(X.copy())
        scores = PolyaForestDensity().fit(data).score_samples(data)
        np.testing.assert_array_equal(scores, expected, err_msg=name)
        np.testing.assert_array_equal(np.asarray(data, dtype=float), X, err_msg=name)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names_are_checked(Estimator, rng, frame):
    X = frame({"a": rng.normal(size=50), "b": rng.normal(size=50)})
    with pytest.raises(ValueError, match="feature names"):
        Estimator().fit(X).score_samples(X[["b", "a"]])


GOOD = np.arange(6.0).reshape(-1, 1)


@pytest.mark.parametrize(
    ("X", "weights", "error", "message"),
    [
        (GOOD, [1, 1, 1, 1, 1, -1], ValueError, "Negative values"),
        (GOOD, np.zeros(6), ValueError, "at least one non-zero"),
        (GOOD, [1, 1, 1, 1, 1, np.nan], ValueError, "sample_weight contains NaN"),
        (GOOD, np.ones(5), ValueError, r"sample_weight.shape == \(5,\), expected \(6,\)"),
        (GOOD, np.ones((6, 2)), ValueError, "must be 1D array or scalar"),
        (GOOD + np.nan, None, ValueError, "no value in column 0"),
        (GOOD + np.inf, None, ValueError, "X contains infinity"),
        (GOOD * 1e307, None, ValueError, "the limit is"),
        (GOOD[:, 0], None, ValueError, "Expected 2D array"),
        (GOOD[:0], None, ValueError, "0 sample"),
        (sparse.csr_array(GOOD), None, TypeError, "[Ss]parse data"),
    ],
)
def test_a_failed_fit_changes_nothing(Estimator, X, weights, error, message):
    fresh, fitted = Estimator(), Estimator().fit([[0, 1], [2, 0]])
    before = fitted.score([[1, 1]])
    for estimator in (fresh, fitted):
        with pytest.raises(error, match=message):
            estimator.fit(X, sample_weight=weights)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert not hasattr(fresh, "n_features_in_")
    assert fitted.score([[1, 1]]) == before


def test_a_second_fit_equals_a_fresh_one(Estimator, rng):
    estimator = Estimator(prior="paper").fit(rng.random((30, 1)))
    X = 1e4 * rng.normal(size=(100, 3))
    estimator.set_params(prior="adaptive").fit(X)
    np.testing.assert_array_equal(estimator.score_samples(X), Estimator().fit(X).score_samples(X))
    assert not hasattr(estimator, "log_marginal_likelihood_")


_LOADER = """
import pickle, sys, joblib, numpy as np
folder = sys.argv[1]
for cases in (pickle.load(open(folder + "/a", "rb")), joblib.load(folder + "/b", mmap_mode="r")):
    for estimator, X, scores, samples, draws in cases:
        np.testing.assert_array_equal(estimator.score_samples(X), scores)
        np.testing.assert_array_equal(estimator.sample(20, 3), samples)
        if draws is not None:
            np.testing.assert_array_equal(estimator.sample_densities(X, 5, 0), draws)
"""


def test_stored_models_load_in_a_new_process(Estimator, rng, tmp_path):
    cases = []
    for d, params in [(1, {}), (1, {"prior": "paper"}), (2, {}), (4, {})]:
        X = rng.beta(2, 3, (80, d))
        estimator = Estimator(**params).fit(X)
        draws = estimator.sample_densities(X, 5, 0) if d < 3 else None
        cases.append((estimator, X, estimator.score_samples(X), estimator.sample(20, 3), draws))
    (tmp_path / "a").write_bytes(pickle.dumps(cases))
    joblib.dump(cases, tmp_path / "b")
    result = subprocess.run(
        [sys.executable, "-c", _LOADER, tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("d", [1, 2, 3])
def test_scoring_from_threads(Estimator, rng, d):
    estimator, X = Estimator().fit(rng.normal(size=(200, d))), rng.normal(size=(20_000, d))
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(estimator.score_samples, [X] * 6):
            np.testing.assert_array_equal(scores, estimator.score_samples(X))


@pytest.mark.parametrize("d", [1, 2, 3])
def test_sample_sizes_and_seeds(Estimator, rng, d):
    estimator = Estimator().fit(rng.normal(size=(60, d)))
    assert estimator.sample(0).shape == (0, d)
    assert estimator.sample().shape == (1, d)
    for seed in (int, np.random.RandomState, np.random.default_rng):
        np.testing.assert_array_equal(
            estimator.sample(4, seed(1)), estimator.sample(4, random_state=seed(1))
        )
    assert (estimator.sample(4) != estimator.sample(4)).all()


def test_an_unfitted_estimator_is_truthy(Estimator):
    estimator = Estimator()
    assert (estimator or None) is estimator


def test_nanosecond_timestamps_count_as_their_floats(Estimator, rng):
    X = rng.integers(0, [3, 20_000], (600, 2)) + np.array([0, 1_700_000_000 * 10**9])
    expected = Estimator().fit(X * 1.0).score_samples(X)
    np.testing.assert_array_equal(Estimator().fit(X).score_samples(X), expected)
