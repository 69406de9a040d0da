"""Held-out log density and cost on large real tables, and as the rows grow to a million.

The peers' results are stored, since one needs torch and the other an older skpolya. With either
installed, ``python -m benchmarks.large flow`` (or ``0.2.0``) redoes its own.
"""

import os
import pickle
import sys
from time import process_time

import numpy as np
import pandas as pd

from skpolya import PolyaForestDensity

from . import forest_picture, large_tables, publish, store
from .flow import fit_flow
from .real import FLOOR

OURS, RELEASE, FLOW = "forest", "0.2.0", "flow"
FURTHER = "SKPOLYA_LARGE_TABLES"  # May name an .npz file of further tables, already prepared.
SIZES = (10**4, 10**5, 10**6)


def fit_forest(train):
    return PolyaForestDensity().fit(train).score_samples


def tables():
    """Yield each table's name, its rows to fit, and its rows to test."""
    for name in large_tables.SOURCES:
        yield name, *large_tables.split(name)
    for name, X in np.load(os.environ[FURTHER]).items() if FURTHER in os.environ else ():
        yield name, *np.split(X.astype(float), [len(X) * 4 // 5])


def curved(n, seed):
    """Rows near a curved surface of three dimensions in ten columns."""
    mixing, rng = np.random.default_rng(1).normal(size=(3, 10)), np.random.default_rng([n, seed])
    return np.sin(rng.normal(size=(n, 3)) @ mixing) + rng.normal(0, 0.03, (n, 10))


def _run(fit, train, test):
    start = process_time()
    score = fit(train)
    fitted = process_time()
    value = np.maximum(score(test), FLOOR * test.shape[1]).mean()
    seconds = (process_time() - fitted) / len(test)
    return {"score": float(value), "fit": fitted - start, "score a row": seconds}, score


def _results(method):
    for name, train, test in tables():
        figures, _ = _run(fit_flow if method == FLOW else fit_forest, train, test)
        yield {
            "table": name,
            "rows": len(train),
            "columns": train.shape[1],
            "method": method,
        } | figures


def _growth():
    for n in SIZES:
        figures, score = _run(fit_forest, curved(n, 0), curved(20_000, 1))
        yield {"rows": n} | figures | {"stored": len(pickle.dumps(score.__self__))}


def measure():
    store.save("large", _results(OURS))
    store.save("large_growth", _growth())
    store.save_machine("large")


def report():
    results = store.load("large", "large_peers")
    results = results[results.table.isin(store.load("large").table)]
    scores, fits, calls = (
        publish.pivot(results, ["table", "rows", "columns"], "method", key)
        for key in ("score", "fit", "score a row")
    )
    gains = (scores[OURS] - scores[RELEASE]) / scores.index.get_level_values("columns")
    publish.write_table(
        "large_scores",
        scores.assign(**{"gain a column": gains}),
        dict.fromkeys(scores, "{:.2f}") | {"gain a column": "{:+.3f}"},
        f"The mean gain over {RELEASE} is {gains.mean():+.3f} nats a row and column.",
    )
    costs = pd.concat(
        [
            fits[[OURS, RELEASE]].add_prefix("fit, "),
            calls[[OURS, RELEASE]].add_prefix("score a row, "),
        ],
        axis=1,
    )
    fit, call = (np.exp(np.log(each[OURS] / each[RELEASE]).mean()) for each in (fits, calls))
    publish.write_table(
        "large_costs",
        costs.droplevel(["rows", "columns"]),
        publish.duration,
        f"In geometric mean, a fit takes {fit:.2f} times as long as in {RELEASE}, and scoring "
        f"{call:.1f} times. {store.load_machine('large')}",
    )
    formats = dict.fromkeys(["fit", "score a row"], publish.duration)
    growth = store.load("large_growth").set_index("rows")
    publish.write_table(
        "large_growth", growth, formats | {"score": "{:.2f}", "stored": publish.size}
    )
    forest_picture.draw()


if __name__ == "__main__":
    (peer,) = sys.argv[1:]
    others = store.load("large_peers").query("method != @peer")
    store.save("large_peers", [*others.to_dict("records"), *_results(peer)])
