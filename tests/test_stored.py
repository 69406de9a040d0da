"""The stored format: what a pickle holds, and that those of every release keep their answers."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from answers_of_a_model import LEVELS, answers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skpolya import PolyaClassifier, PolyaForestDensity, PolyaOutlierDetector
from skpolya._tree.shrinkage import Constants

FOLDER = Path(__file__).parent / "stored"
RELEASES = sorted(path.stem for path in FOLDER.glob("[0-9]*.pickle"))
ANSWERS = {key: value for path in FOLDER.glob("*.npz") for key, value in np.load(path).items()}


def load(release):
    return pickle.loads((FOLDER / f"{release}.pickle").read_bytes())


def classes_named(estimator):
    """Return what a pickle of the estimator imports from outside NumPy."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(estimator))).load()
    return {name for name in named if not name.startswith("numpy")}


@pytest.mark.parametrize("release", RELEASES)
def test_stored_models_keep_their_answers(release):
    for k, (estimator, X, scores) in enumerate(load(release)):
        now = answers(estimator, X)
        then = {name: ANSWERS[f"{release} {k} {name}"] for name in now}
        assert_allclose(now["scores"], scores, rtol=1e-9)
        below = (estimator.sample(20_000, 1) <= then["sample"][:, None]).mean(axis=1)
        assert np.abs(below - LEVELS[:, None]).max() < 0.02
        for column, quantiles in enumerate(then.get("marginals", [])):
            assert_allclose(estimator.marginal(column).cdf(quantiles), LEVELS, atol=1e-3)
        if "conditionals" in now:
            assert_allclose(now["conditionals"], then["conditionals"], atol=1e-5)
        if "band" in now:  # A limit is a quantile of a few hundred correlated draws.
            errors = np.abs(now["band"] - then["band"]) / np.ptp(then["band"], axis=0)
            assert errors.mean() < 0.08 and errors.max() < 0.3


@pytest.mark.parametrize("release", RELEASES)
def test_stored_models_are_whole_estimators(release):
    for estimator, X, scores in load(release):
        name = type(estimator).__name__
        assert estimator.get_params().keys() == type(estimator)().get_params().keys()
        assert repr(clone(estimator)) == repr(estimator) and repr(estimator).startswith(name)
        assert classes_named(estimator) == {f"skpolya.{name}"}
        assert_allclose(pickle.loads(pickle.dumps(estimator)).score_samples(X), scores, rtol=1e-9)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("tables-*.pickle")), ids=lambda path: path.stem)
def test_stored_models_of_raw_tables_keep_their_answers(path):
    for estimator, method, X, expected in pickle.loads(path.read_bytes()):
        assert_allclose(getattr(estimator, method)(X), expected, rtol=1e-5, atol=1e-5)


def test_an_old_pickle_loads_before_skpolya_is_imported():
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))[0][0])"
    shown = subprocess.check_output([sys.executable, "-c", code, FOLDER / "0.1.0.pickle"])
    assert shown.strip() == b"PolyaForestDensity()"


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_pickle_names_only_its_public_class(Estimator, rng, d):
    estimator = Estimator().fit(rng.normal(size=(50, d)))
    assert classes_named(estimator) == {f"skpolya.{Estimator.__name__}"}


@pytest.mark.parametrize("cls", [PolyaOutlierDetector, PolyaClassifier])
def test_the_jobs_use_the_stored_format(rng, cls):
    estimator = cls().fit(rng.normal(size=(50, 2)), rng.integers(2, size=50))
    assert classes_named(estimator) == {f"skpolya.{cls.__name__}"}


def test_retuning_the_prior_leaves_stored_bands_alone(monkeypatch, rng):
    X = rng.normal(size=(300, 1))
    model = PolyaForestDensity(depth=4).fit(X)
    stored, band = pickle.dumps(model), model.credible_band(X[:5])
    retuned = Constants(least_concentration=50.0, seam_concentration=9.0)
    monkeypatch.setattr(Constants.__new__, "__defaults__", tuple(retuned))
    assert_array_equal(pickle.loads(stored).credible_band(X[:5]), band)

    state = model.__getstate__()  # The control: the stored constants are those in use.
    state["records"]["_model"]["posterior"]["recipe"]["constants"] |= retuned._asdict()
    model.__setstate__(state)
    assert (np.array(model.credible_band(X[:5])) != band).any()


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="later release"):
        PolyaForestDensity().__setstate__({"format": 99})
