"""Choosing depths and running their chains, in one column or two."""

from typing import Any, NamedTuple

import numpy as np

from skpolya._fitting.settings import Settings
from skpolya._math.basis import Axis, restrict, shifted_basis
from skpolya._math.tree import sum_children
from skpolya._sampling.chains import Forest, Run, coarsen, run_chains
from skpolya._sampling.shrinkage import log_evidence, markov_shrinkage
from skpolya._types import Array

DEPTH_CHARGE = 0.2  # Depth L pays this times L² nats: deep members draw false peaks cheaply.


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


def last_useful_depths(histograms: Array, shallowest: int, deepest: int) -> Array:
    """Return, for each histogram, the depth past which a plain tree's exact evidence stalls."""
    n_axes = histograms.ndim - 1
    leaves = coarsen(histograms, 2**deepest)
    boxes = [shifted_basis(Axis(deepest, 0, None, "periodic"), 0, 2**deepest)] * n_axes
    unturned = [box._replace(leaf=np.arange(2**deepest)) for box in boxes]
    order = restrict(unturned, (np.zeros(1, np.intp),) * n_axes).leaf.argsort()
    left, right = sum_children(leaves.reshape(len(leaves), -1)[:, order])
    prior = markov_shrinkage(float(leaves[0].sum()) + 1, n_axes)
    depths = np.arange(shallowest, deepest + 1)
    evidence = np.array(
        [
            log_evidence(prior, left[:, :size], right[:, :size])
            for size in 2 ** (n_axes * depths) - 1
        ]
    )
    return depths[(evidence - 0.5 * depths[:, None]).argmax(axis=0)]


def run_forests(forests: list[Forest], n_draws: int, settings: Settings) -> list[Run]:
    """Run the chains, a task for each depth; a large depth is a task for each shift.

    ``n_draws`` is the first length to try, unless the user has set one.
    """
    n_draws, extend = settings.n_draws or n_draws, settings.n_draws is None
    sizes = [np.count_nonzero(f.histograms) + 2 ** (len(f.axes) * f.axes[0].depth) for f in forests]
    groups = [
        [forest._replace(shifts=(shift,)) for shift in forest.shifts] if size > 2**13 else [forest]
        for forest, size in zip(forests, sizes, strict=True)
    ]
    tasks = [
        (part, n_draws, extend, settings.seed(part.axes[0].depth, part.shifts[0]))
        for group in groups[::-1]  # The longest first.
        for part in group[::-1]
    ]
    workers = settings.workers.worth(n_draws * sum(sizes) / 1e6, threads=True)
    results = workers.map(run_chains, tasks, "chain")
    runs = []
    for group in groups:
        masses, held_out, mixing = zip(*(results.pop() for _ in group), strict=True)
        runs.append(
            Run(
                np.hstack(masses),
                np.mean(held_out, axis=0),
                np.mean(mixing, axis=0) * [len(group), 1],
            )
        )
    return runs


def check_chains(mixing: Array, weights: Array, n_draws: int | None) -> Diagnostics:
    """Average the members' figures, (n_members, 2), by their weights, and judge the result."""
    ess, r_hat = np.average(mixing, axis=0, weights=weights)
    problem = None
    if ess < 6 or r_hat > 1.5 or (n_draws and n_draws < 8):
        problem = (
            f"The chains are too short: the density's effective sample size is {ess:.1f} and its "
            f"split R-hat {r_hat:.2f}. Set n_draws to {max(4 * (n_draws or 250), 32)} or more."
        )
    return Diagnostics(float(ess), float(r_hat), problem)
