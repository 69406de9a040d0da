"""The laws of one categorical column."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from skpolya._laws.source import sample_shape
from skpolya._parallel import blocks_of
from skpolya._random import Seed, generator
from skpolya._types import Array

_BLOCK = 2**18  # Probabilities that are worked on at once.


class CategoricalLaw:
    """The probabilities of a categorical column's levels, or a batch of such laws.

    An estimator's ``marginal`` returns one law, and ``conditional`` one for each row. Arguments
    broadcast against `shape`, as those of `Law` do.

    Parameters
    ----------
    levels : array-like of shape (n_levels,)
        The distinct labels.
    probabilities : array-like of shape (n_levels,) or (n, n_levels)
        Non-negative, and summing to 1 over the levels.

    Attributes
    ----------
    levels, probabilities : ndarray
    shape : tuple
        ``()`` for one law, and ``(n,)`` for a batch of n.

    Examples
    --------
    >>> from skpolya import CategoricalLaw
    >>> laws = CategoricalLaw(["cat", "dog"], [[0.9, 0.1], [0.4, 0.6]])
    >>> laws.pmf("dog").tolist(), laws.mode().tolist()
    ([0.1, 0.6], ['cat', 'dog'])
    """

    def __init__(self, levels: ArrayLike, probabilities: ArrayLike) -> None:
        self.levels = _as_labels(levels)
        self.probabilities = np.asarray(probabilities, dtype=float)
        if self.probabilities.ndim > 2 or self.probabilities.shape[-1:] != self.levels.shape:
            raise ValueError(
                "levels must have shape (n_levels,), and probabilities (n_levels,) or "
                f"(n, n_levels); got {self.levels.shape} and {self.probabilities.shape}."
            )
        totals = self.probabilities.sum(axis=-1)
        if self.probabilities.min(initial=0) < 0 or not np.allclose(totals, 1, atol=1e-4):
            raise ValueError("probabilities must be non-negative and sum to 1 over the levels.")
        self._codes = {level: code for code, level in enumerate(self.levels.tolist())}
        if len(self._codes) < len(self.levels):
            raise ValueError("levels must be distinct.")
        self.shape = self.probabilities.shape[:-1]

    def __repr__(self) -> str:
        levels = np.array2string(self.levels, separator=", ", threshold=8)
        return f"CategoricalLaw(shape={self.shape}, levels={levels})"

    def _table(self) -> tuple[Array, Array]:
        """Return the probabilities with a row for each law, and those rows' numbers in `shape`."""
        table = self.probabilities.reshape(-1, len(self.levels))
        return table, np.arange(len(table)).reshape(self.shape)

    def pmf(self, x: Any) -> Any:
        """Return the probability of each label.

        Parameters
        ----------
        x : label or array-like of labels
            Broadcast against `shape`. One that is not among `levels` has probability 0.

        Returns
        -------
        probabilities : float or ndarray
        """
        labels = _as_labels(x)
        found = (self._codes.get(label, -1) for label in labels.ravel().tolist())
        codes = np.fromiter(found, np.intp, labels.size).reshape(labels.shape)
        table, rows = self._table()
        return np.where(codes < 0, 0.0, table[rows, codes])[()]

    def logpmf(self, x: Any) -> Any:
        """Return the log of the probability of each label.

        Parameters
        ----------
        x : label or array-like of labels
            Broadcast against `shape`. One that is not among `levels` gives ``-inf``.

        Returns
        -------
        log_probabilities : float or ndarray
        """
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x))

    def mode(self) -> Any:
        """Return the likeliest level; of several, the first.

        Returns
        -------
        level : label or ndarray of shape `shape`
        """
        return self.levels[self.probabilities.argmax(axis=-1)]

    def entropy(self) -> Any:
        """Return the entropy, −Σ p log p, in nats.

        Returns
        -------
        entropy : float or ndarray of shape `shape`
        """
        table, rows = self._table()
        entropies = np.empty(len(table))
        for (block,) in _blocks(table):
            entropies[block] = entr(table[block]).sum(axis=1)
        return entropies[rows]

    def sample(self, n_samples: int | tuple[int, ...] = (), random_state: Seed = None) -> Any:
        """Draw labels from each law.

        Parameters
        ----------
        n_samples : int or tuple of int, default=()
            How many to draw from each. By default one, with no axis for it.
        random_state : int, RandomState, Generator or None, default=None

        Returns
        -------
        labels : label or ndarray of shape (n_samples, *shape)
        """
        table = self._table()[0]
        uniforms = generator(random_state).random(sample_shape(n_samples, self.shape))
        by_law = uniforms.reshape(uniforms.size // max(len(table), 1), len(table))
        codes = np.empty(by_law.shape, np.intp)
        for (block,) in _blocks(table):
            # The distribution function of law k is laid on [k, k + 1], so one search serves all.
            below = table[block].cumsum(axis=1)
            starts = np.arange(len(below))
            ends = below / below[:, -1:] + starts[:, None]
            targets = np.minimum(starts + by_law[:, block], np.nextafter(starts + 1.0, 0))
            codes[:, block] = ends.ravel().searchsorted(targets, "right") % len(self.levels)
        return self.levels[codes.reshape(uniforms.shape)]


def _blocks(table: Array) -> list[tuple[slice]]:
    """Cut the laws into blocks, so that no temporary is as large as a vast ``table``."""
    return blocks_of(len(table), 1 + _BLOCK // table.shape[1])


def _as_labels(labels: Any) -> Array:
    """Return an array of ``labels``, without turning the numbers among strings into strings."""
    array = np.asarray(labels)
    is_coerced = array.dtype.kind == "U" and not isinstance(labels, np.ndarray)
    return np.asarray(labels, dtype=object) if is_coerced else array
