"""Time and peak memory beside scikit-learn's KernelDensity and KDEpy."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from . import publish, store
from .contenders import ESTIMATORS, estimator
from .kde import bandwidth_grid
from .timing import best_time, clusters, peak_memory


class GridKDE:
    """KDEpy's FFTKDE, interpolated: ISJ on 4,096 points, or bandwidth 0.1 on 256 × 256."""

    def fit(self, X):
        from KDEpy import FFTKDE

        if X.shape[1] == 1:
            grid, density = FFTKDE(bw="ISJ").fit(X[:, 0]).evaluate(4096)
            self.pdf = lambda rows: np.interp(rows[:, 0], grid, density)
        else:
            grid, density = FFTKDE(bw=0.1).fit(X).evaluate(256)
            axes = [np.unique(column) for column in grid.T]
            self.pdf = RegularGridInterpolator(axes, density.reshape(256, 256))
        return self

    def score_samples(self, X):
        """The density itself: the peer is spared the logarithm."""
        return self.pdf(X)


PEERS = {
    "GridSearchCV(KernelDensity)": lambda X: GridSearchCV(
        KernelDensity(), {"bandwidth": bandwidth_grid(X)}, cv=5
    ),
    "KernelDensity": lambda X: KernelDensity(),
    "KernelDensity(bandwidth=0.1)": lambda X: KernelDensity(bandwidth=0.1),
    "KDEpy": lambda X: GridKDE(),
}


def fit_and_score(model, X):
    return lambda: model.fit(X).score_samples(X)


def score(model, X):
    return partial(model.fit(X).score_samples, X)


def score_one(model, X):
    return partial(model.fit(X).score_samples, X[:1])


def sample(model, X):
    return partial(model.fit(X).sample, 10**6)


class Job(NamedTuple):
    """``set_up(model, X)`` returns the call to time; ``target`` is the speed-up aimed for."""

    set_up: Callable
    shape: tuple[int, int]
    peer: str
    target: float | None = None


JOBS = {
    "fit and score 1,000 rows": Job(fit_and_score, (1000, 1), "GridSearchCV(KernelDensity)", 5),
    "fit and score 10,000 rows": Job(fit_and_score, (10**4, 1), "KernelDensity", 15),
    "fit and score 10⁷ rows": Job(fit_and_score, (10**7, 1), "KDEpy", 2),
    "score 10⁶ rows": Job(score, (10**6, 1), "KDEpy", 4),
    "score one row": Job(score_one, (1000, 1), "KernelDensity", 1),
    "sample 10⁶ rows": Job(sample, (1000, 1), "KernelDensity", 1),
    "fit and score 30,000 × 2": Job(fit_and_score, (30000, 2), "KernelDensity(bandwidth=0.1)", 10),
    "fit and score 3,000 × 10": Job(fit_and_score, (3000, 10), "GridSearchCV(KernelDensity)", 5),
    "fit and score 1,000 rows, on a grid": Job(fit_and_score, (1000, 1), "KDEpy"),
    "fit and score 10⁶ rows": Job(fit_and_score, (10**6, 1), "KDEpy"),
    "fit and score 10⁶ × 2": Job(fit_and_score, (10**6, 2), "KDEpy"),
}


def measure():
    store.save("speed", _timings())
    store.save_machine("speed")


def report():
    results, machine = store.load("speed"), store.load_machine("speed")
    times, peaks = (
        publish.pivot(results, ["job", "peer"], "method", key) for key in ("seconds", "peak_bytes")
    )
    table = times.map(publish.duration).rename(columns={"peer": "its time"})
    for name in ESTIMATORS:
        table[f"{name} speed-up"] = times["peer"] / times[name]
    table["target"] = [JOBS[job].target for job, _ in table.index]
    formats = dict.fromkeys(table.columns[times.shape[1] :], lambda x: f"{publish.significant(x)}×")
    targeted = table.target.notna()
    publish.write_table("speed", table[targeted], formats, machine)
    publish.write_table(
        "speed_untargeted", table[~targeted].drop(columns="target"), formats, machine
    )
    peaks = peaks.rename(columns={"peer": "its peak"})
    publish.write_table("speed_memory", peaks, publish.size, machine)


def _timings():
    for name, job in JOBS.items():
        X = clusters(*job.shape)
        models = {"peer": PEERS[job.peer](X)} | {key: estimator(key) for key in ESTIMATORS}
        for method, model in models.items():
            call = job.set_up(model, X)
            yield {
                "job": name,
                "peer": job.peer,
                "method": method,
                "seconds": best_time(call, min_runs=3, budget=1),
                "peak_bytes": peak_memory(call),
            }
