"""What a stored model is held to: the answers that it gave when it was stored."""

import numpy as np

LEVELS = np.array([0.02, 0.2, 0.5, 0.8, 0.98])


def answers(estimator, X):
    """Return the exact answers at the rows ``X``, and those that rest on random draws."""
    rows, n_columns = np.asarray(X), X.shape[1]
    found = {
        "scores": estimator.score_samples(X),
        "sample": np.quantile(estimator.sample(20_000, 0), LEVELS, axis=0),
    }
    if n_columns < 3:
        found["band"] = np.array(estimator.credible_band(X))
    if estimator.metric != "haversine":
        found["marginals"] = np.array([estimator.marginal(k).ppf(LEVELS) for k in range(n_columns)])
        if n_columns > 1:
            found["conditionals"] = estimator.conditional(rows[:, 1:], 0).cdf(rows[:, 0])
    return found
