"""Held-out log density on real data, in one column and in several."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from . import datasets, publish, store
from .contenders import MULTI_COLUMN_PEERS, ONE_COLUMN_PEERS, OURS, TUNED_KDE

FLOOR = -20  # nats a column


def held_out(fit_and_score, X):
    """Mean log density a row over four folds; ``fit_and_score(train, test)`` gives each row's."""
    scores = [fit_and_score(X[train], X[test]) for train, test in KFold(4).split(X)]
    return float(np.maximum(np.concatenate(scores), FLOOR * X.shape[1]).mean())


def measure_peers():
    store.save("real_peers", _peer_scores(datasets.available()))


def measure():
    names, peers = datasets.available(), store.load("real_peers")
    if new := [name for name in names if name not in set(peers.dataset)]:
        store.save("real_peers", [*peers.to_dict("records"), *_peer_scores(new)])
    store.save("real", _scores(names, OURS, OURS))


def report():
    results = store.load("real", "real_peers")
    results = results[results.dataset.isin(store.load("real").dataset)]
    release = publish.pivot(store.load("real_release"), ["dataset", "columns"], "method", "score")
    summaries = {}
    for name, label, subset in (
        ("one_column", "one", results[results["columns"] == 1]),
        ("multi_column", "several", results[results["columns"] > 1]),
    ):
        scores = publish.pivot(subset, ["dataset", "columns"], "method", "score")
        publish.write_table(f"real_{name}", scores, "{:.3f}")
        widths = scores.index.get_level_values("columns")
        per_column = scores.div(widths, axis=0)
        peers = per_column.drop(columns=list(OURS))
        for ours in OURS:
            for peer, score in {
                TUNED_KDE: peers[TUNED_KDE],
                "best peer": peers.max(axis=1),
                "0.2.0": release[ours].reindex(scores.index) / widths,
            }.items():
                gains = (per_column[ours] - score).droplevel("columns")
                summaries[label, ours, peer] = {
                    "sets": len(gains),
                    "mean gain": gains.mean(),
                    "least gain": gains.min(),
                    "least on": gains.idxmin(),
                }
    summary = pd.DataFrame.from_dict(summaries, orient="index")
    absent = [name for name in datasets.CREDITS if name not in set(results.dataset)]
    publish.write_table(
        "real_summary",
        summary.rename_axis(["columns", "estimator", "over"]),
        dict.fromkeys(["mean gain", "least gain"], "{:+.3f}"),
        note=f"Not run: {', '.join(absent)}." if absent else None,
    )
    credits = pd.Series(datasets.CREDITS).rename_axis("dataset")
    publish.write_table("real_credits", credits.to_frame("credit"))


def _peer_scores(names):
    return _scores(names, ONE_COLUMN_PEERS, MULTI_COLUMN_PEERS)


def _scores(names, one_column, multi_column):
    for name in names:
        X = datasets.prepare(datasets.load(name))
        for method, fit in (one_column if X.shape[1] == 1 else multi_column).items():
            score = held_out(lambda train, test, fit=fit: fit(train)(test), X)
            yield {"dataset": name, "columns": X.shape[1], "method": method, "score": score}
