"""Fits that are cut into tasks: which run where, and that nothing depends on it."""

import os
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest

import skpolya
from skpolya import PolyaForestDensity
from skpolya._parallel import Workers


@pytest.fixture
def small_tasks(monkeypatch):
    """Cut a few thousand rows as millions would be, and send out every task."""
    for name, value in {
        "tasks._SHORT_STAGE": 0,
        "tasks._SHORT_FIT": 0,
        "prepare_column.CHUNK": 1000,
        "prepare_column._MAX_DISTINCT": 500,
        "tasks._BLOCK": 700,
        "tensor._STRETCH": 1500,
    }.items():
        monkeypatch.setattr(f"skpolya._fitting.{name}", value)


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("case", ["plain", "ties", "weights", "bandwidth"])
def test_tasks_give_the_serial_result(rng, d, case):
    X = rng.gamma(3, size=(3500, d)).round(1 if case == "ties" else 15)
    weights = rng.random(len(X)) * (np.arange(len(X)) >= 1000) if case == "weights" else None
    params = {"bandwidth": 0.3} if case == "bandwidth" else {}
    serial, parallel = (
        PolyaForestDensity(n_jobs=n_jobs, **params).fit(X, sample_weight=weights).score_samples(X)
        for n_jobs in (1, 2)
    )
    np.testing.assert_allclose(parallel, serial, rtol=1e-9)


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("chunk", [1000, 600])  # Ten parts are pooled in two rounds.
def test_the_parts_of_a_periodic_column_agree(monkeypatch, rng, chunk):
    monkeypatch.setattr("skpolya._data.reading.CHUNK", chunk)
    x = np.sort(rng.vonmises(3, 2, 6000))[:, None]
    model = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True, n_jobs=2).fit(x)
    grid = np.linspace(-np.pi, np.pi, 400)
    truth = np.exp(2 * np.cos(grid - 3)) / (2 * np.pi * np.i0(2))
    assert np.trapezoid(np.abs(model.pdf(grid[:, None]) - truth), grid) < 0.06


def where():
    return os.getpid(), threading.get_ident()


def test_only_long_work_leaves_the_calling_thread():
    here, tasks = where(), [()] * 4
    assert set(Workers(2).map(where, tasks, "task", 0.2)) == {here}
    assert set(Workers(2).expecting(60).map(where, tasks, "task", 0.001)) == {here}
    assert set(Workers(2).scan(where, tasks, "task", 0.001)) == {here}
    away = Workers(2).expecting(60).map(os.getpid, tasks, "task", 0.2)
    assert here[0] not in away


@pytest.mark.parametrize("n_jobs", [2, None])
def test_rows_are_never_sent_to_processes(n_jobs):
    with joblib.parallel_config("loky", n_jobs=2):
        places = set(Workers(n_jobs).scan(where, [()] * 4, "task", 60))
    assert {process for process, _ in places} == {where()[0]}
    assert where() not in places


@pytest.mark.parametrize(
    ("module", "slow"),
    [("paper", ["sklearn"]), ("adaptive", ["sklearn", "scipy.optimize", "scipy.ndimage"])],
)
def test_workers_start_without_slow_imports(module, slow):
    code = f"import sys, skpolya._fitting.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded
    assert not set(slow) & set(loaded)


def test_every_public_name_loads():
    for name in skpolya.__all__:
        assert getattr(skpolya, name).__name__.endswith(name)
        assert name in dir(skpolya)
    with pytest.raises(AttributeError, match="KernelDensity"):
        _ = skpolya.KernelDensity


@pytest.mark.usefixtures("small_tasks")
def test_chunks_without_weight_change_nothing(rng):
    x = np.append(rng.vonmises(0, 2, 900), np.full(2000, 3.1))[:, None]
    model = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True)
    expected = model.fit(x[:900]).score_samples(x)
    model.fit(x, sample_weight=np.arange(len(x)) < 900)
    np.testing.assert_allclose(model.score_samples(x), expected, rtol=1e-9)
