"""Time and peak memory beside scikit-learn's KernelDensity and KDEpy, on real shapes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
lazy from KDEpy import FFTKDE

from . import publish, store
from .contenders import ESTIMATORS, estimator
from .kde import bandwidth_grid
from .timing import best_time, peak_memory
from .workloads import NAMES, raw_column, shaped_rows, some_shapes


class GridKDE:
    """KDEpy's FFTKDE with the ISJ bandwidth on 4,096 points, interpolated."""

    def fit(self, X):
        self.grid, self.density = FFTKDE(bw="ISJ").fit(X[:, 0]).evaluate(4096)
        return self

    def score_samples(self, X):
        """The density itself: the peer is spared the logarithm."""
        return np.interp(X[:, 0], self.grid, self.density)


SEARCH, NARROW = "GridSearchCV(KernelDensity)", "KernelDensity(bandwidth=0.1)"
PEERS = {
    SEARCH: lambda X: GridSearchCV(KernelDensity(), {"bandwidth": bandwidth_grid(X)}, cv=5),
    "KernelDensity": lambda X: KernelDensity(),
    NARROW: lambda X: KernelDensity(bandwidth=0.1),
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
    """``set_up(model, X)`` returns the call to time, on rows of ``size`` from ``n_shapes`` shapes.

    ``aim`` is the speed-up aimed for. A job whose peer is slow gets fewer shapes.
    """

    set_up: Callable
    size: tuple[int, int]
    n_shapes: int
    peer: str
    aim: float | None = None


JOBS = {
    "fit and score 100 rows": Job(fit_and_score, (100, 1), 12, SEARCH),
    "fit and score 1,000 rows": Job(fit_and_score, (1000, 1), 12, SEARCH, 10),
    "fit and score 1,000 rows, on a grid": Job(fit_and_score, (1000, 1), 12, "KDEpy"),
    "fit and score 10,000 rows": Job(fit_and_score, (10**4, 1), 6, "KernelDensity", 30),
    "fit and score 10⁶ rows": Job(fit_and_score, (10**6, 1), 12, "KDEpy", 0.7),
    "fit and score 10⁷ rows": Job(fit_and_score, (10**7, 1), 4, "KDEpy", 3),
    "score 10⁶ rows": Job(score, (10**6, 1), 6, "KDEpy", 4),
    "score one row": Job(score_one, (1000, 1), 12, "KernelDensity", 1),
    "sample 10⁶ rows": Job(sample, (1000, 1), 12, "KernelDensity", 1),
    "fit and score 30,000 × 2": Job(fit_and_score, (30000, 2), 3, NARROW, 15),
    "fit and score 3,000 × 10": Job(fit_and_score, (3000, 10), 3, SEARCH, 5),
}
# The size and the number of shapes of each comparison of rounded with unrounded rows.
ROUNDED = ((1000, 1, 12), (10**4, 1, 12), (10**6, 1, 6), (10**7, 1, 2), (10**5, 2, 2))
RAW_ROWS = 10**4  # Every raw column is this long.
MEMORY_ROWS = 10**6


def measure():
    warm_up = shaped_rows(NAMES[0], 300)
    for model in (GridKDE(), *map(estimator, ESTIMATORS)):
        model.fit(warm_up).score_samples(warm_up)
    store.save("speed", _timings())
    store.save("speed_rounded", _rounded_timings())
    store.save("speed_memory", _peaks())
    store.save_machine("speed")


def report():
    results, machine = store.load("speed"), store.load_machine("speed")
    logs = np.log(publish.pivot(results, ["job", "shape"], "method", "seconds"))
    times = np.exp(logs.groupby("job", sort=False).mean())
    table = times.map(publish.duration).rename(columns={"peer": "peer's time"})
    table.insert(0, "peer", [JOBS[job].peer for job in table.index])
    table.insert(1, "shapes", logs.groupby("job").size())
    ratios = {f"{name} speed-up": times["peer"] / times[name] for name in ESTIMATORS}
    ratios["aim"] = [JOBS[job].aim for job in table.index]
    publish.write_table("speed", table.assign(**ratios), dict.fromkeys(ratios, _times), machine)

    results = store.load("speed_rounded").set_index(["rows", "columns"])
    logs = np.log(results[["unrounded", "rounded"]]).eval("ratio = rounded - unrounded")
    groups = logs.groupby(["rows", "columns"], sort=False)
    table = np.exp(groups.mean()).assign(**{"worst ratio": np.exp(groups.ratio.max())})
    table.insert(0, "shapes", groups.size())
    formats = dict.fromkeys(["unrounded", "rounded"], publish.duration)
    publish.write_table("speed_rounded", table, formats | {"ratio": _times, "worst ratio": _times})

    peaks = publish.pivot(store.load("speed_memory"), ["job"], "method", "peak_bytes")
    publish.write_table("speed_memory", peaks.rename(columns={"peer": "KDEpy"}), publish.size)


def _times(ratio):
    return f"{publish.significant(ratio)}×"


def _calls(job, shape):
    """Yield each method's name and its call, on the same rows."""
    X = shaped_rows(shape, *job.size)
    models = {"peer": PEERS[job.peer](X)} | {name: estimator(name) for name in ESTIMATORS}
    for method, model in models.items():
        yield method, job.set_up(model, X)


def _timings():
    for name, job in JOBS.items():
        for shape in some_shapes(job.n_shapes):
            for method, call in _calls(job, shape):
                yield {"job": name, "shape": shape, "method": method, "seconds": best_time(call)}


def _rounded_timings():
    for n, d, n_shapes in ROUNDED:
        for shape in some_shapes(n_shapes):
            is_raw = d == 1 and n <= RAW_ROWS
            rounded = raw_column(shape)[:n, None] if is_raw else shaped_rows(shape, n, d, True)
            yield {"rows": n, "columns": d, "shape": shape} | {
                kind: best_time(partial(estimator("forest").fit, X))
                for kind, X in (("unrounded", shaped_rows(shape, n, d)), ("rounded", rounded))
            }


def _peaks():
    for name, job in JOBS.items():
        if job.size[0] >= MEMORY_ROWS:
            for method, call in _calls(job, NAMES[0]):
                yield {"job": name, "method": method, "peak_bytes": peak_memory(call)}
