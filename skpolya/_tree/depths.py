"""Choosing depths and running their chains, in one column or two."""

from typing import Any, NamedTuple

import numpy as np

from skpolya._tree.chains import Run, mixes_badly, run_chains
from skpolya._tree.recipe import Forest, coarsen
from skpolya._tree.settings import Settings
from skpolya._types import Array

SHALLOWEST = 3  # The first depth that allows cubic pieces.
DEPTH_PENALTY = 0.2  # In two columns, depth L pays this times L² nats against false peaks.
_LEAST_VARIANCE = 50  # Of a fourth difference. Fewer rows make it far from normal.
_ROUNDING_VARIANCE = 20  # What rounding fractional counts to whole ones adds to that variance.
_LEAST_ESS, _MOST_R_HAT, _LEAST_DRAWS = 6, 1.5, 8  # Past these, the user is warned.
_LARGE = 2**13  # Bins and leaves from which a sweep's arithmetic outweighs NumPy's overhead.
_WORTH_LENGTHENING = 0.1  # The share of the weight that earns longer chains.


class Diagnostics(NamedTuple):
    """The effective sample size and split R-hat of a density, and what to tell the user, if any."""

    ess: float
    r_hat: float
    problem: str | None


class Fit(NamedTuple):
    """A fitted density, its posterior (None if it has none), and the weight of each depth."""

    density: Any
    posterior: Any
    depths: Array
    depth_weights: Array
    diagnostics: Diagnostics


def _has_detail(counts: Array) -> bool:
    """Whether fourth differences of ``counts`` (n[, n]) are too large for a smooth density.

    Their z-scores are tested against wider normals, in all places or in a few. A false alarm costs
    only time, and more of it with more rows, so the bar rises with them.
    """
    squares = []
    for lines in (counts, counts.T)[: counts.ndim]:
        parts = [lines[k : len(lines) - 4 + k : 2] for k in range(5)]
        outer, inner = parts[0] + parts[4], parts[1] + parts[3]
        variance = outer + 16 * inner + 36 * parts[2]
        full = variance > _LEAST_VARIANCE
        squares.append(
            (outer - 4 * inner + 6 * parts[2])[full] ** 2.0 / (variance[full] + _ROUNDING_VARIANCE)
        )
    z2 = np.minimum(np.concatenate(squares), 1000)
    for share, spread in ((1, 1.15), (1, 2), (0.1, 4), (0.01, 10), (1 / (len(z2) + 100), 30)):
        ratios = np.exp(z2 / 2 * (1 - 1 / spread)) / np.sqrt(spread)
        if np.log(1 - share + share * ratios).sum() > np.log10(counts.sum() / 1000 + 2):
            return True
    return False


def useful_depths(histogram: Array, deepest: int, is_noiseless: bool) -> range:
    """Return up to four depths, ending one past the finest scale that shows detail.

    A ``is_noiseless`` histogram has little noise to smooth away, so the last depth is enough.
    """
    last, counts = min(SHALLOWEST + histogram.ndim, deepest), histogram[None]
    for depth in range(deepest, last - 1, -1):
        counts = coarsen(counts, 2**depth)
        if depth >= SHALLOWEST and _has_detail(counts[0]):
            last = min(depth + 1, deepest)
            break
    return range(last if is_noiseless else min(max(SHALLOWEST, last - 3), last), last + 1)


def _size(forest: Forest) -> int:
    """Return the number of occupied bins and leaves in the trees of one shift."""
    n_leaves = 2 ** (len(forest.axes) * forest.axes[0].depth)
    return int(np.count_nonzero(forest.histograms) + len(forest.histograms) * n_leaves)


def _run(forests: list[Forest], n_draws: int, needed: list[Array], settings: Settings) -> list[Run]:
    """Run the chains: a task for each shift of a large forest, and one for all the small ones."""
    order = sorted(range(len(forests)), key=lambda k: -forests[k].axes[0].depth)
    large = [k for k in order if _size(forests[k]) > _LARGE]
    groups: list[tuple[list[int], tuple[int, ...]]] = [
        ([k], (shift,)) for k in large for shift in forests[k].shifts
    ]
    if small := [k for k in order if k not in large]:
        groups.append((small, forests[0].shifts))
    tasks = [
        (
            [forests[k]._replace(shifts=shifts) for k in group],
            n_draws,
            np.concatenate([needed[k] for k in group]),
            settings.seed(forests[group[0]].axes[0].depth, shifts[0]),
        )
        for group, shifts in groups
    ]
    parts: list[list[Run]] = [[] for _ in forests]
    results = settings.workers.map(run_chains, tasks, "chain")
    for (group, _), runs in zip(groups, results, strict=True):
        for k, run in zip(group, runs, strict=True):
            parts[k].append(run)
    return [_joined(runs) for runs in parts]


def _joined(runs: list[Run]) -> Run:
    """Join the runs of one forest's shifts."""
    if len(runs) == 1:
        return runs[0]
    masses, *rest = zip(*runs, strict=True)
    held_out, held_out_intervals, mixing = (np.mean(each, axis=0) for each in rest)
    return Run(np.hstack(masses), held_out, held_out_intervals, mixing * [len(runs), 1])


class Chains:
    """The chains of some forests. A member is one forest over one of its histograms.

    They first run for ``n_draws``, unless the user has set a length.
    """

    def __init__(self, forests: list[Forest], n_draws: int, settings: Settings) -> None:
        self.forests, self._n_draws, self._settings = forests, settings.n_draws or n_draws, settings
        self._needed = [np.zeros(len(forest.histograms), bool) for forest in forests]
        self.runs = _run(forests, self._n_draws, self._needed, settings)

    def lengthen(self, weights: Array) -> bool:
        """Rerun for longer the members that mix badly and have weight. Say whether there were any.

        Members that mix worst usually fit badly and get no weight, so few are rerun.
        """
        if self._settings.n_draws or not self.forests:
            return False
        starts = np.cumsum([len(needed) for needed in self._needed])[:-1]
        again = []
        for k, is_heavy in enumerate(
            np.split(weights > _WORTH_LENGTHENING * weights.sum(), starts)
        ):
            wanting = is_heavy & mixes_badly(self.runs[k].mixing, len(self.forests[k].shifts))
            if (wanting & ~self._needed[k]).any():
                self._needed[k] |= wanting
                again.append(k)
        if again:
            forests, needed = [self.forests[k] for k in again], [self._needed[k] for k in again]
            for k, run in zip(
                again, _run(forests, self._n_draws, needed, self._settings), strict=True
            ):
                self.runs[k] = run
        return bool(again)

    def diagnose(self, weights: Array) -> Diagnostics:
        """Average the members' figures by their weights, and judge the result."""
        if not self.forests:
            return Diagnostics(np.inf, 1.0, None)
        mixing, n_draws = np.vstack([run.mixing for run in self.runs]), self._settings.n_draws
        ess, r_hat = np.average(mixing, axis=0, weights=weights)
        problem = None
        if ess < _LEAST_ESS or r_hat > _MOST_R_HAT or (n_draws and n_draws < _LEAST_DRAWS):
            enough = max(4 * (n_draws or 250), 32)
            problem = (
                f"The chains are too short: the density's effective sample size is {ess:.1f} and "
                f"its split R-hat {r_hat:.2f}. Set n_draws to {enough} or more."
            )
        return Diagnostics(float(ess), float(r_hat), problem)
