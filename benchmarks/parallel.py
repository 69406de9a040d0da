"""The gain from two workers, on short fits and on long ones."""

from functools import partial
from time import sleep

from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from . import publish, store
from .contenders import estimator
from .timing import best_time
from .workloads import NAMES, shaped_rows

SIZES = ((1000, 1), (300, 3), (3000, 2), (3 * 10**7, 1), (10**6, 2), (50_000, 10), (5000, 100))


def measure():
    store.save("parallel", _times())
    store.save_machine("parallel")


def report():
    results = store.load("parallel").set_index(["rows", "columns"])
    table = results[["serial", "parallel"]].set_axis(["n_jobs=1", "n_jobs=2"], axis=1)
    gains = {
        "speed-up": results.serial / results.parallel,
        "first fit": results.serial / results.first_fit,
    }
    table = table.map(publish.duration).assign(**gains)
    publish.write_table(
        "parallel", table, dict.fromkeys(gains, "{:.2f}×"), store.load_machine("parallel")
    )


def _first_time(fit):
    """The time of a fit that finds no worker running."""
    get_reusable_executor().shutdown()
    sleep(0.3)  # Processes that are still ending would take the cores.
    return best_time(fit, budget=0)


def _times():
    for n, d in SIZES:
        X = shaped_rows(NAMES[0], n, d)
        serial, parallel = (partial(estimator("forest", n_jobs=k).fit, X) for k in (1, 2))
        row = {"rows": n, "columns": d}
        with threadpool_limits(1):
            row["serial"] = best_time(serial, budget=1)
            row["first_fit"] = min(
                _first_time(parallel) for _ in range(3 if row["serial"] < 1 else 1)
            )
            row["parallel"] = best_time(parallel, budget=1)
        yield row
