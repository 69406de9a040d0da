"""What the outlier detector and the classifier share: the density that they are thin over."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from skpolya._estimators.pickling import StoredEstimator
from skpolya._estimators.polya import PolyaForestDensity
from skpolya._estimators.schema import check_table
from skpolya._types import Array


class DensityWrapper(StoredEstimator):
    """An estimator with a fitted ``density_``, which is stored inside its own state."""

    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    def _new_density(self, **parameters: Any) -> PolyaForestDensity:
        shared = {"categorical_features": self.categorical_features, "n_jobs": self.n_jobs}
        return PolyaForestDensity(random_state=self.random_state, **shared | parameters)

    def _keep(self, X: ArrayLike, density: PolyaForestDensity) -> None:
        validate_data(self, check_table(X, self), skip_check_array=True)
        density._out_of_bag = None
        self.density_ = density

    def _table(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, check_table(X, self), reset=False, skip_check_array=True)

    def _rows(self, X: ArrayLike) -> Array:
        table = self._table(X)
        return self.density_._encoded(table)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "density_" in state["attributes"]:
            state["density"] = state["attributes"].pop("density_").__getstate__()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "density" in state:
            self.density_ = PolyaForestDensity()
            self.density_.__setstate__(state["density"])
