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
        "_estimators.parameters._SMALL_TABLE": 0,
        "_data.reading.CHUNK": 1000,
        "_data.reading._MAX_DISTINCT": 500,
        "_parallel._BLOCK": 700,
    }.items():
        monkeypatch.setattr(f"skpolya.{name}", value)


@pytest.fixture
def pools(monkeypatch):
    """The number of workers in each pool of processes that a fit has used."""
    sizes = []

    class Counted(joblib.Parallel):
        def __init__(self, n_jobs, **options):
            super().__init__(n_jobs, **options)
            sizes.extend([] if "backend" in options else [joblib.effective_n_jobs(n_jobs)])

    monkeypatch.setattr("skpolya._parallel.Parallel", Counted)
    return sizes


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("case", ["plain", "ties", "weights", "bandwidth"])
def test_tasks_give_the_serial_result(rng, pools, d, case):
    X = rng.gamma(3, size=(3500, d)).round(1 if case == "ties" else 15)
    weights = rng.random(len(X)) * (np.arange(len(X)) >= 1000) if case == "weights" else None
    params = {"bandwidth": 0.3} if case == "bandwidth" else {}
    model = PolyaForestDensity(depth=[3, 4], **params)
    serial = model.fit(X, sample_weight=weights).score_samples(X)
    assert not pools
    parallel = model.set_params(n_jobs=2).fit(X, sample_weight=weights).score_samples(X)
    assert set(pools) == ({2} if d > 1 else set())  # One column's short chains share a task.
    np.testing.assert_allclose(parallel, serial, rtol=1e-9)


def test_the_papers_depths_give_the_serial_result(Estimator, rng, pools):
    X, model = rng.beta(2, 4, (300, 1)), Estimator(prior="paper")
    serial = model.fit(X).score_samples(X)
    np.testing.assert_allclose(model.set_params(n_jobs=2).fit(X).score_samples(X), serial, 1e-10)
    assert set(pools) == {2}


def test_a_small_fit_starts_no_processes(rng, pools):
    PolyaForestDensity(n_jobs=2).fit(rng.normal(size=(300, 3)))
    assert not pools


@pytest.mark.usefixtures("small_tasks")
def test_the_parts_of_a_periodic_column_agree(rng):
    x = np.sort(rng.vonmises(3, 2, 6000))[:, None]
    model = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True, n_jobs=2).fit(x)
    grid = np.linspace(-np.pi, np.pi, 400)
    truth = np.exp(2 * np.cos(grid - 3)) / (2 * np.pi * np.i0(2))
    assert np.trapezoid(np.abs(model.pdf(grid[:, None]) - truth), grid) < 0.06


def where():
    return os.getpid(), threading.get_ident()


def test_one_job_runs_in_line_under_any_back_end():
    with joblib.parallel_config("loky", n_jobs=2):
        assert set(Workers(1).map(where, [()] * 4, "task")) == {where()}
        assert set(Workers(1).scan(where, [()] * 4)) == {where()}
        assert os.getpid() not in Workers(None).map(os.getpid, [()] * 4, "task")


@pytest.mark.parametrize("n_jobs", [2, None])
def test_rows_are_never_sent_to_processes(n_jobs):
    with joblib.parallel_config("loky", n_jobs=2):
        places = set(Workers(n_jobs).scan(where, [()] * 4))
    assert {process for process, _ in places} == {where()[0]}
    assert where() not in places


def test_workers_start_without_scikit_learn():
    code = "import sys, skpolya._multivariate.blend, skpolya._paper.entry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded
    assert "sklearn" not in loaded


def test_every_public_name_loads():
    for name in skpolya.__all__:
        assert getattr(skpolya, name).__name__.endswith(name)
        assert name in dir(skpolya)
    with pytest.raises(AttributeError, match="KernelDensity"):
        _ = skpolya.KernelDensity


@pytest.mark.usefixtures("small_tasks")
def test_chunks_without_weight_change_nothing(rng):
    x = np.append(rng.vonmises(0, 2, 400), np.full(2000, 3.1))[:, None]
    model = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True)
    expected = model.fit(x[:400]).score_samples(x)
    model.fit(x, sample_weight=np.arange(len(x)) < 400)
    np.testing.assert_allclose(model.score_samples(x), expected, rtol=1e-9)


def test_tasks_run_on_a_local_dask_cluster(rng):
    from distributed import Client, LocalCluster, get_task_stream

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        for d, params in [(1, {}), (1, {"prior": "paper"}), (2, {}), (3, {"n_jobs": 1}), (3, {})]:
            X = rng.beta(2, 4, (300, d))
            with joblib.parallel_config(backend="dask"), get_task_stream() as stream:
                scores = PolyaForestDensity(**params).fit(X).score_samples(X)
            assert bool(stream.data) == ("n_jobs" not in params)
            np.testing.assert_allclose(
                scores, PolyaForestDensity(**params).fit(X).score_samples(X), rtol=1e-10
            )
