"""Raw tables: labels, gaps and dates, in every container, in and out."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skpolya import PolyaForestDensity

N = 240


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=N)
    columns = {
        "kind": np.array(["ant", "bee", "cat"], object)[kind],
        "size": (10 + 4 * kind + rng.normal(size=N)).round(1),
        "legs": rng.poisson(3 + kind),
        "wild": rng.random(N) < 0.2 + 0.3 * kind,
        "debt": (rng.lognormal(size=N) * (rng.random(N) < 0.6)).round(2),
    }
    frame = pd.DataFrame(columns, index=np.arange(N)[::-1] * 2)
    frame.iloc[:15, 0], frame.iloc[10:30, 1] = None, np.nan
    return frame


@pytest.fixture(scope="module")
def model(frame):
    return PolyaForestDensity().fit(frame)


CONTAINERS = {
    "pandas": lambda frame: frame,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda frame: frame.astype(
        {"kind": pd.CategoricalDtype(["cat", "bee", "ant", "x"], True)}
    ),
    "polars": pl.from_pandas,
    "enum": lambda frame: pl.from_pandas(frame).cast({"kind": pl.Enum(["cat", "bee", "ant"])}),
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"kind": pl.Categorical}),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "objects": lambda frame: frame.to_numpy(object),
}


def types_of(table):
    if isinstance(table, np.ndarray):
        return table.dtype
    return table.schema.types if isinstance(table, pa.Table) else list(table.dtypes)


def as_objects(table):
    table = table.to_pandas() if hasattr(table, "to_pandas") else table
    return np.asarray(table, object)


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_goes_in_and_comes_out(frame, model, name):
    table = CONTAINERS[name](frame)
    own = pickle.loads(pickle.dumps(PolyaForestDensity().fit(table)))
    assert_array_equal(own.score_samples(table), model.score_samples(frame))
    for result, expected in [
        (own.synthesize(30, 0), model.synthesize(30, 0)),
        (own.impute(table), model.impute(frame)),
    ]:
        assert type(result) is type(table)
        assert_array_equal(as_objects(result), as_objects(expected))
        assert types_of(result) == types_of(table)


def test_rows_as_lists_and_masks(frame, model):
    rows = frame.to_numpy(object).tolist()
    assert_array_equal(
        PolyaForestDensity().fit(rows).score_samples(rows), model.score_samples(frame)
    )
    X = frame[["size", "debt"]].to_numpy()
    masked = np.ma.array(np.nan_to_num(X, nan=1e20), mask=np.isnan(X))
    expected = PolyaForestDensity().fit(X).score_samples(X)
    assert_array_equal(PolyaForestDensity().fit(masked).score_samples(masked), expected)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("params", [{}, {"bandwidth": 0.1}, {"prior": "paper", "depth": 2}])
def test_gaps_in_one_column_are_left_out(Estimator, rng, gap, params):
    x = rng.random(50).tolist()
    model, rows = Estimator(**params).fit([[each] for each in [gap, *x]]), [[0.5], [gap]]
    expected = Estimator(**params).fit(np.c_[x]).score_samples(rows[:1])[0]
    assert model.score_samples(rows).tolist() == [expected, 0]
    assert model.impute(rows)[1, 0] == pytest.approx(model.marginal(0).mean())


@pytest.mark.parametrize("features", [["legs"], [2], [False, False, True]])
def test_categorical_features(frame, features):
    X = frame[["size", "debt", "legs"]]
    model = PolyaForestDensity(categorical_features=features).fit(X)
    assert model.categories_[:2] == [None, None]
    assert_array_equal(model.categories_[2], np.unique(X.legs))
    assert model.sample(5, 0).dtype == float
    assert np.isin(model.sample(50, 0)[:, 2], X.legs).all()


def test_a_categorical_columns_laws(frame, model):
    law = model.marginal("kind")
    assert_allclose(
        law.pmf(["ant", "bee", "cat"]), frame.kind.value_counts(True).sort_index(), atol=0.03
    )
    laws = model.conditional(frame.drop(columns="kind")[30:], "kind")
    assert np.mean(laws.mode() == frame.kind[30:].to_numpy()) > 0.9
    assert set(model.sample(100, 0)[:, 0]) == {"ant", "bee", "cat"}


def test_an_unseen_level_is_rare(frame, model):
    rows = frame[30:]
    scores = model.score_samples(rows.assign(kind="dog"))
    assert np.isfinite(scores).all()
    assert np.median(model.score_samples(rows) - scores) > 3


@pytest.mark.parametrize("columns", [["debt", "kind"], ["size"], ["wild"], [3, 1, 0]])
def test_a_marginal_is_the_table_with_the_rest_missing(frame, model, columns):
    part = model.marginal(columns)
    names = list(part.feature_names_in_)
    blanked = frame.assign(**{name: None for name in frame if name not in names})
    assert_allclose(part.score_samples(frame[names]), model.score_samples(blanked), atol=2e-3)
    assert list(part.synthesize(3, 0)) == names
    assert pickle.loads(pickle.dumps(part)).score(frame[names]) == part.score(frame[names])


def test_a_marginal_can_be_refitted(rng):
    X = rng.random((100, 3)).round(1)
    params = {"bounds": [None, (0, 1), None], "resolution": [0.1, 0.1, "auto"]}
    part = PolyaForestDensity(categorical_features=[2], **params).fit(X).marginal([2, 1])
    refitted = clone(part).fit(X[:, [2, 1]])
    assert refitted.score_samples([[0.5, 1.5]]) == -np.inf
    assert_array_equal(refitted.categories_[0], part.categories_[0])


def test_impute_keeps_what_was_there(frame, model):
    before = frame.copy()
    for filled in (model.impute(frame), model.impute(frame, sample=True, random_state=0)):
        assert not filled.isna().any(axis=None)
        pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame, check_dtype=False)
    pd.testing.assert_frame_equal(frame, before)


def test_impute_gives_conditional_means_and_draws(frame, model):
    rows = frame.iloc[[40] * 3000].assign(size=None, legs=pd.NA)
    law = model.marginal(["kind", "size", "wild", "debt"]).conditional(
        rows[["kind", "wild", "debt"]][:1], "size"
    )
    assert model.impute(rows[:1])["size"].item() == pytest.approx(law.mean()[0], abs=0.01)
    drawn = model.impute(rows, sample=True, random_state=0)
    assert drawn["size"].std() == pytest.approx(law.std()[0], rel=0.15)
    assert drawn.legs.dtype == frame.legs.dtype
    assert_allclose(drawn["size"], drawn["size"].round(1))


def test_synthetic_rows_are_written_as_the_table_was(frame, model):
    rows = model.synthesize(5000, 0)
    assert rows.debt.min() == 0
    assert np.mean(rows.debt == 0) == pytest.approx(np.mean(frame.debt == 0), abs=0.025)
    assert_array_equal(rows[["size", "debt"]], rows[["size", "debt"]].round({"size": 1, "debt": 2}))
    assert_allclose(*(each.groupby("kind")["size"].mean() for each in (rows, frame)), atol=0.3)
    assert model.synthesize(0).dtypes.equals(frame.dtypes)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, bool])
def test_synthetic_arrays_keep_their_type(rng, dtype):
    X = (rng.integers(0, 6, (200, 2)) * 51).astype(dtype)
    rows = PolyaForestDensity().fit(X).synthesize(500, 0)
    assert rows.dtype == dtype and np.isin(rows, X).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (None, "no value in column 5 .'extra'"),
        (pd.Timestamp("2020-01-01"), "dates or times in column 5 .'extra'"),
        (pd.Timestamp("2020-01-01", tz="UTC"), "dates or times in column 5 .'extra'"),
        (datetime.date(2020, 1, 1), "dates or times in column 5 .'extra'"),
        (pd.Timedelta(days=1), "dates or times in column 5 .'extra'"),
        (np.inf, "infinity"),
    ],
)
def test_a_column_that_cannot_be_fitted_is_named(frame, values, message):
    with pytest.raises(ValueError, match=message):
        PolyaForestDensity().fit(frame.assign(extra=values))


def test_text_in_a_numeric_column_is_named(frame, model):
    with pytest.raises(ValueError, match=r"numbers in column 1 \('size'\)"):
        model.score_samples(frame.assign(size="large"))


@pytest.mark.parametrize(
    ("lower", "upper", "message"),
    [
        ([0, 3], [1, 2], "Interval 1, from 3.0 to 2.0, is reversed"),
        ([0, np.inf], [1, np.inf], "is empty"),
        ([0, -3], [1, 0], "empty within the bounds"),
        ([0, 1], [1, None], "missing end"),
        ([0, 1], [1], "inconsistent numbers"),
    ],
)
def test_bad_intervals_are_named(Estimator, lower, upper, message):
    with pytest.raises(ValueError, match=message):
        Estimator(bounds=(0, None)).fit_intervals(lower, upper)


def test_imputed_means_stay_within_repeated_extremes(rng):
    X = np.column_stack([np.full(200, 2021), np.arange(200) < 3, rng.normal(size=200)])
    filled = PolyaForestDensity().fit(X).impute([[np.nan, np.nan, x] for x in range(-3, 4)])
    assert (filled[:, 0] == 2021).all()
    assert 0 <= filled[:, 1].min() <= filled[:, 1].max() < 0.3


def test_draws_of_a_rounded_column_are_not_biased_by_its_gaps(rng):
    a = rng.normal(size=3000)
    b = (a + rng.normal(size=3000)).round(1)
    X = np.column_stack([a, np.where(a > 0.5, np.nan, b)])
    model = PolyaForestDensity().fit(X)
    assert model.synthesize(20_000, 0)[:, 1].mean() == pytest.approx(b.mean(), abs=0.1)
    assert model.impute(X, True, 0)[a > 0.5, 1].mean() == pytest.approx(b[a > 0.5].mean(), abs=0.3)


@pytest.mark.parametrize("params", [{"bandwidth": 0.3}, {"prior": "paper", "bounds": (-1, 20)}])
def test_no_fit_synthesizes_negative_amounts(rng, params):
    rows = PolyaForestDensity(**params).fit(rng.exponential(size=(300, 1)).round(2)).synthesize(999)
    assert rows.min() >= 0
    assert_array_equal(rows, rows.round(2))


def test_unusual_pandas_types(frame):
    dictionary = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
    X = frame[30:].astype({"size": "Sparse[float64]", "debt": pd.ArrowDtype(pa.decimal128(9, 2))})
    X["kind"] = pd.array(
        pa.array(frame.kind[30:].tolist()).dictionary_encode().cast(dictionary.pyarrow_dtype),
        dictionary,
    )
    rows = PolyaForestDensity().fit(X).synthesize(50, 0)
    assert set(rows.kind) == {"ant", "bee", "cat"} and rows.debt.min() == 0


def test_synthetic_values_stay_near_a_column_that_begins_late(Estimator, rng):
    years = np.arange(300.0)
    readings = np.where(years > 150, (years - 200) / 100 + rng.normal(0, 0.1, 300), np.nan)
    X = np.column_stack([years, readings, np.exp(years / 50) + rng.normal(size=300)])
    low, high = np.nanmin(readings), np.nanmax(readings)
    drawn = Estimator().fit(X).synthesize(20_000, 0)[:, 1]
    assert 2 * low - high - 1e-9 <= drawn.min() < drawn.max() <= 2 * high - low + 1e-9
