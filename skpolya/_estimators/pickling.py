"""What every estimator shares: the stored format, and its public name."""

from typing import Any, TypeVar

from sklearn.base import BaseEstimator

import skpolya._model  # noqa: F401  Importing the records makes their kinds known.
from skpolya._storage.state import from_state, to_state

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Make pickles name this class as ``skpolya.Name``, wherever it is defined."""
    cls.__module__ = "skpolya"
    return cls


class StoredEstimator(BaseEstimator):
    """An estimator that is pickled in the stored format."""

    def __getstate__(self) -> dict[str, Any]:
        return to_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_state(state))
