"""What every estimator shares: its tags, the stored format, and its public name."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

import skpolya._model  # noqa: F401  Importing the records makes their kinds known.
from skpolya._storage.state import from_state, to_state


def public[Class: type](cls: Class) -> Class:
    """Make pickles name this class as ``skpolya.Name``, wherever it is defined."""
    cls.__module__ = "skpolya"
    return cls


class StoredEstimator(BaseEstimator):
    """An estimator that takes missing cells, and is pickled in the stored format."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_state(state))
