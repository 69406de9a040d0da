"""The outlier detector and the classifier."""

import pickle

import numpy as np
import pytest
from measures import correlated
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import jobs
from skpolya import PolyaClassifier, PolyaForestDensity, PolyaOutlierDetector


def curved(rng, n, d):
    """Rows near a curve, in units that differ by column."""
    return (
        np.sin(rng.normal(size=(n, 1)) * np.arange(1, d + 1) / 2) + rng.normal(0, 0.1, (n, d))
    ) * 10.0 ** np.arange(d)


def with_gaps(rng, X, share):
    return np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize(
    ("d", "before", "after"), [(1, 0, 0), (5, 0, 0), (5, 0, 0.2), (5, 0.2, 0.2)]
)
@pytest.mark.slow
def test_false_alarms_come_at_the_stated_rate(rng, d, before, after):
    detector = PolyaOutlierDetector().fit(with_gaps(rng, curved(rng, 3000, d), before))
    fresh = with_gaps(rng, curved(rng, 6000, d), after)
    assert 0.035 < np.mean(detector.predict(fresh) == -1) < 0.065
    assert stats.kstest(detector.p_values(fresh), "uniform").statistic < 0.08


@pytest.mark.parametrize("d", [1, 4])
def test_outliers_do_not_vouch_for_themselves(rng, d):
    X = correlated(rng, 600, d, 0.9)
    X[:6] = rng.uniform(4, 8, (6, d)) * rng.choice([-1, 1], (6, d))
    detector = PolyaOutlierDetector(contamination=0.01)
    assert np.flatnonzero(detector.fit_predict(X) == -1).tolist() == list(range(6))


def test_false_alarms_come_at_the_stated_rate_after_twenty_rows(rng):
    fresh = rng.normal(size=(500, 1))
    detectors = [PolyaOutlierDetector().fit(rng.normal(size=(20, 1))) for _ in range(30)]
    assert np.mean([each.predict(fresh) < 0 for each in detectors]) < 0.075


def test_explain_points_at_the_tampered_cell(rng):
    train, test = np.split(correlated(rng, 1700, 5, 0.9) * 10.0 ** np.arange(5), [1500])
    tampered = rng.integers(5, size=200)
    cells = np.arange(200), tampered
    test[cells] -= 2 * np.sign(test[cells]) * 10.0**tampered  # Ordinary, but for its neighbours.
    surprise = PolyaOutlierDetector().fit(train).explain(test)
    assert np.mean(surprise.argmax(axis=1) == tampered) > 0.95


def test_explain_marks_gaps_and_impossible_cells(rng):
    detector = PolyaOutlierDetector(bounds=(0, None)).fit(rng.gamma(5, size=(200, 3)))
    gap, impossible, ordinary = detector.explain([[np.nan, -1, 4]])[0]
    assert (gap, impossible) == (0, np.inf) and abs(ordinary) < 1
    assert detector.predict([[np.nan, -1, 4]]) == -1


@pytest.mark.parametrize("contamination", [0, 0.6, "auto"])
def test_contamination_is_checked(contamination):
    with pytest.raises(ValueError, match="contamination must be"):
        PolyaOutlierDetector(contamination).fit([[0], [1]])


def test_out_of_bag_scores_are_stored_and_replaced(rng):
    model = PolyaForestDensity().fit(curved(rng, 200, 3))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).oob_scores_, model.oob_scores_)
    assert model.fit(curved(rng, 100, 3)).oob_scores_.shape == (100,)
    assert not hasattr(model.fit(curved(rng, 100, 1)), "oob_scores_")


def test_probabilities_are_near_the_true_ones(rng):
    y = rng.choice(3, 4000, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(4000, 3)) * (1 + y[:, None]) + y[:, None]
    logs = [stats.norm.logpdf(X[2000:], k, 1 + k).sum(axis=1) for k in range(3)]
    truth = special.softmax(np.transpose(logs) + np.log([0.6, 0.3, 0.1]), axis=1)
    ours = PolyaClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert special.rel_entr(truth, ours).sum(axis=1).mean() < 0.03


@pytest.mark.parametrize("table", ["penguins", "mortgages"])
def test_raw_tables_are_classified_about_as_well_as_by_logistic_regression(table):
    package, name, label, _ = jobs.TABLES[table]
    frame = jobs.load(package, name)
    X, y, n = frame.drop(columns=label), frame[label].to_numpy(), len(frame) // 2
    peer = make_pipeline(jobs.as_numbers(X), LogisticRegression())
    ours, theirs = (
        log_loss(y[n:], model.fit(X[:n], y[:n]).predict_proba(X[n:]))
        for model in (PolyaClassifier(), peer)
    )
    assert ours < 1.25 * theirs


def test_both_work_in_a_search_over_a_pipeline(rng):
    X = rng.normal(size=(150, 2))
    y = np.where(np.hypot(*X.T) < 1.6, 1, -1)
    for model, grid, best in [
        (PolyaOutlierDetector(), {"polyaoutlierdetector__contamination": [0.01, 0.3]}, 1),
        (PolyaClassifier(), {"polyaclassifier__categorical_features": [None, [0, 1]]}, 0),
    ]:
        search = GridSearchCV(
            make_pipeline(StandardScaler(), model), grid, scoring="accuracy", cv=2
        )
        assert search.fit(X, y).best_index_ == best


def test_a_row_with_no_cell_gets_the_classes_shares(rng):
    y = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    model = PolyaClassifier().fit(rng.normal(size=(600, 2)) + 3 * y[:, None], y)
    np.testing.assert_allclose(
        model.predict_proba([[None, None]])[0], np.bincount(y) / 600, atol=0.02
    )
