"""Student mixtures on mapped columns: the part of a joint density that a forest makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import stdtr

from skpolya._arrays import choose, log_sum, map_chunks
from skpolya._laws.slices import Slice
from skpolya._multivariate.maps import (
    ClassMap,
    Folded,
    Levels,
    Map,
    Steps,
    class_owners,
    encode,
    stretch,
    stretch_starts,
)
from skpolya._multivariate.sections import FARTHEST_IMAGE, StudentSlice
from skpolya._multivariate.step_law import StepSlice
from skpolya._multivariate.student import StudentMixture
from skpolya._parallel import blocks_of
from skpolya._records import stored
from skpolya._types import Array

_NO_SPILL = 1e-11  # The mass past a bound that is not worth folding back.
_MANY_ABSENT = 8  # Columns that every row lacks, from which it pays to drop them from each cell.


@stored("mapped")
@dataclass(frozen=True, eq=False)
class Mapped:
    """Student mixtures, one for each ν, on mapped columns. Their weights sum to 1 together."""

    maps: tuple[Map, ...]
    mixtures: tuple[StudentMixture, ...]

    @cached_property
    def _ranks(self) -> Array:
        """The position of each column among those of its kind: numeric, or categorical."""
        is_categorical = np.array([isinstance(each, ClassMap) for each in self.maps])
        return np.where(is_categorical, is_categorical.cumsum(), (~is_categorical).cumsum()) - 1

    def _positions(self, column: int) -> Array:
        """Return where the cells' tables hold a categorical column."""
        return np.flatnonzero(class_owners(self.maps) == self._ranks[column])

    @cached_property
    def _images(self) -> list[tuple[dict[int, int], list[StudentMixture]]]:
        """Each image of the rows, as a number for each folded column, with the cells that reach it.

        The first is the rows themselves.
        """
        folded = {k: each for k, each in enumerate(self.maps) if isinstance(each, Folded)}
        images: list[tuple[dict[int, int], list[StudentMixture]]] = [({}, list(self.mixtures))]
        for numbers in product(range(-FARTHEST_IMAGE, FARTHEST_IMAGE + 1), repeat=len(folded)):
            moved = {k: number for k, number in zip(folded, numbers, strict=True) if number}
            reaching = []
            for mixture in self.mixtures if moved else ():
                spill = mixture.weights.copy()
                for k, number in moved.items():
                    ends = folded[k].forward(folded[k].image(folded[k].bounds, number))[0]
                    mean, root = mixture.means[:, self._ranks[k]], mixture.roots[:, self._ranks[k]]
                    distance = np.maximum(ends.min() - mean, mean - ends.max())
                    tail = stdtr(mixture.freedom, -distance / np.linalg.norm(root, axis=1))
                    spill = np.minimum(spill, mixture.weights * tail)
                if (spill > _NO_SPILL).any():
                    reaching.append(mixture.take(np.flatnonzero(spill > _NO_SPILL)))
            if reaching:
                images.append((moved, reaching))
        return images

    def _terms(self, X: Array) -> Iterator[tuple[StudentMixture, Array, Array, Array]]:
        """Yield the terms that sum to the density: a mixture, its z and classes, a log Jacobian."""
        starts = stretch_starts(self.maps)
        for moved, mixtures in self._images:
            rows, lacking = X.copy() if moved else X, np.zeros(len(X), bool)
            for k, number in moved.items():
                rows[:, k] = self.maps[k].image(X[:, k], number)  # type: ignore[union-attr]
                lacking |= np.isnan(X[:, k])
            if lacking.all() and moved:  # A missing value is integrated over the whole line, once.
                continue
            z, classes, log_jacobian = encode(self.maps, rows)
            log_jacobian[lacking] = -np.inf
            for mixture in mixtures:
                stretched, more = stretch(z, starts, mixture.freedom)
                yield mixture, stretched, classes, log_jacobian + more

    def _without_absent(self, X: Array, column: int) -> tuple[Mapped, Array, int]:
        """Blank ``column``. Drop the other columns that all rows lack, if there are many."""
        X = np.array(X, dtype=float)
        X[:, column] = np.nan
        needed = np.union1d(np.flatnonzero(~np.isnan(X).all(axis=0)), [column])
        if len(needed) > max(1, len(self.maps) - _MANY_ABSENT):
            return self, X, column
        return self.select(needed.tolist()), X[:, needed], int(needed.searchsorted(column))

    def logpdf(self, X: Array) -> Array:
        if len(self.maps) > _MANY_ABSENT and np.isnan(X[:1]).sum() >= _MANY_ABSENT:
            needed = np.flatnonzero(~np.isnan(X).all(axis=0))
            if 0 < len(needed) <= len(self.maps) - _MANY_ABSENT:
                return self.select(needed.tolist()).logpdf(X[:, needed])

        def evaluate(X: Array) -> Array:
            terms = self._terms(X)
            return log_sum(np.array([m.logpdf(z, classes) + more for m, z, classes, more in terms]))

        return map_chunks(evaluate, X, max(2**11, 2**18 // X.shape[1]))

    def class_logs(self, column: int, X: Array) -> Array:
        """Return the log density of each row with each class in ``column``: (n, n_classes)."""
        part, X, column = self._without_absent(X, column)
        logs = []
        for mixture, z, classes, more in part._terms(X):
            assert mixture.tables is not None
            tables = np.exp(mixture.tables[:, part._positions(column)], dtype=float)
            logs.append(mixture.weighted_logpdf(z, classes, tables) + more[:, None])
        return log_sum(np.array(logs))

    def slices(self, column: int, X: Array) -> list[Slice]:
        """Return the law of a numeric ``column`` given the rest of each row of ``X``."""
        own = self.maps[column]
        assert not isinstance(own, Levels)
        if isinstance(own, Steps):
            return [StepSlice(self.class_logs(column, X), own)]
        part, X, column = self._without_absent(X, column)
        return [
            StudentSlice(mixture, z, classes, more, part._ranks[column], own)
            for mixture, z, classes, more in part._terms(X)
        ]

    def select(self, columns: Sequence[int]) -> Mapped:
        """Return the density of these columns, in this order."""
        categorical = [k for k in columns if isinstance(self.maps[k], ClassMap)]
        numeric = self._ranks[[k for k in columns if k not in categorical]]
        classes = np.concatenate([np.zeros(0, np.intp), *map(self._positions, categorical)])
        mixtures = tuple(mixture.select(numeric, classes) for mixture in self.mixtures)
        return Mapped(tuple(self.maps[k] for k in columns), mixtures)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (n_samples, d) rows, grouped by cell."""
        masses = np.array([mixture.weights.sum() for mixture in self.mixtures])
        sizes, X = rng.multinomial(n_samples, masses / masses.sum()), []
        for mixture, size in zip(self.mixtures, sizes, strict=True):
            z, cells = mixture.sample(size, rng)
            columns = np.empty((len(self.maps), size))
            for k, (each, x) in enumerate(zip(self.maps, columns, strict=True)):
                if not isinstance(each, ClassMap):
                    x[:] = each.backward(z[:, self._ranks[k]], mixture.freedom)
                    continue
                assert mixture.tables is not None
                tables = np.exp(mixture.tables[:, self._positions(k)].T, dtype=float)
                for (rows,) in blocks_of(size, 2**13):
                    x[rows] = each.draw(choose(tables[:, cells[rows]], rng), rng)
            X.append(columns.T)
        return np.concatenate(X)
