"""Warming up and running the chains of one depth."""

from dataclasses import dataclass, replace

import numpy as np

from skpolya._paper.moves import (
    Chart,
    Mixture,
    along_ridge,
    gibbs_step,
    hamiltonian_step,
    jump_step,
    ridge_step,
)
from skpolya._paper.targets import SplineTarget, Target
from skpolya._types import Array

N_CHAINS = 16
ACCEPTANCE = 0.8  # Of Hamiltonian steps, at which their size is aimed.
TEMPERING = 3.0  # Each stage of the warm-up multiplies the likelihood's power by this.
PATH_LENGTH = 2.0  # In posterior standard deviations, as the mass matrix measures them.
CLIPPED_PATH_LENGTH = 6.0  # Where SPT's ends are clipped, the posterior is wider than that.
MAX_LEAPFROG_STEPS = 48
MAX_JUMP_DIMS = 65  # In more dimensions a jump is seldom accepted.


@dataclass(frozen=True, eq=False)
class Tuning:
    """The coordinates, a root of the inverse mass matrix, each chain's step size, and the law
    from which jumps are proposed, if there is one."""

    chart: Chart
    root: Array
    steps: Array
    jumps: Mixture | None = None


def local_root(chart: Chart, points: Array) -> Array:
    """Return a root of the inverse of the log density's mean curvature at ``points``."""
    n_dims = points.shape[1]
    nudges = 1e-6 * np.eye(n_dims + 1, n_dims)
    curvature = np.zeros((n_dims, n_dims))
    # A nudge across a kink shows a huge curvature, so trust no more than the prior can give.
    limit = 1e-3 * max(chart.target.prior.tree.concentration.max() / 10, 1)
    for point in points:
        gradients = chart.evaluate_many(point + nudges)[1]
        curvature += np.nan_to_num(gradients[-1] - gradients[:-1]).clip(-limit, limit) / 1e-6
    values, vectors = np.linalg.eigh((curvature + curvature.T) / (2 * len(points)))
    return vectors / np.sqrt(np.abs(values) + 1e-12)


def tune(target: Target, recent: Array, power: float, steps: Array) -> Tuning:
    """Fit coordinates and a mass matrix to ``recent`` states (n_states, n_dims).

    A coordinate turns linear at about twice its conditional deviation under the likelihood.
    """
    forces = target.evaluate(recent, power, with_prior=False)[1]
    chart = Chart(target, power, 2 / (np.sqrt(np.mean(forces**2, axis=0)) + 1e-3))
    points = chart.to_points(recent[-max(2, 2048 // recent.shape[1]) :])
    return Tuning(chart, local_root(chart, points), steps)


def fit_jumps(chart: Chart, history: Array) -> Mixture:
    """Fit one Gaussian to each chain's ``history`` (n_sweeps, n_chains, n_dims)."""
    n_sweeps, _, n_dims = history.shape
    centres, roots = [], []
    for points in chart.to_points(history).swapaxes(0, 1):
        centres.append(points.mean(axis=0))
        guess = local_root(chart, points[:: 1 + n_sweeps // 12])
        spread = np.concatenate([points - centres[-1], np.sqrt(n_dims) * guess.T])
        root = np.transpose(np.linalg.qr(spread / np.sqrt(n_sweeps + n_dims), mode="r"))
        roots.append(root * np.sign(root.diagonal()))
    return Mixture(np.array(centres), np.array(roots), np.linalg.inv(roots))


def sweep(tuning: Tuning, states: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Apply every step once. Returns the states and the Hamiltonian chances of acceptance."""
    chart, target = tuning.chart, tuning.chart.target
    if chart.power == 1:
        states = gibbs_step(target, states, rng)
    length = PATH_LENGTH
    if isinstance(target, SplineTarget):
        states, length = ridge_step(target, states, chart.power, rng), CLIPPED_PATH_LENGTH
    n_steps = int(min(np.ceil(length / np.median(tuning.steps)), MAX_LEAPFROG_STEPS))
    steps = tuning.steps * rng.uniform(0.4, 1.4, len(states))
    points = chart.to_points(states)
    if tuning.jumps is not None:
        points = jump_step(chart, points, tuning.jumps, rng)
    points, chances = hamiltonian_step(chart, points, tuning.root, steps, n_steps, rng)
    return chart.to_states(points), chances


def adapt(
    tuning: Tuning, states: Array, n_sweeps: int, rng: np.random.Generator
) -> tuple[Tuning, Array]:
    """Sweep, adjusting the step sizes. Also returns the states: (n_sweeps, n_chains, n_dims)."""
    history = []
    for done in range(n_sweeps):
        states, chances = sweep(tuning, states, rng)
        steps = tuning.steps * np.exp((chances - ACCEPTANCE) * 2 / np.sqrt(1 + done))
        tuning = replace(tuning, steps=steps.clip(1e-6, 1.5))
        history.append(states)
    return tuning, np.stack(history)


def replace_strays(chart: Chart, history: Array, rng: np.random.Generator) -> Array:
    """Give other chains' ``history`` (n_sweeps, n_chains, n_dims) to those in negligible modes.

    Such a chain is far below the best in both likelihood and posterior density. It happens under
    SPT, where a clipped end feels no pull from its rows.
    """
    n_dims = history.shape[-1]
    fits = np.mean([chart.target.log_likelihood(states) for states in history], axis=0)
    densities = np.mean([chart.evaluate(chart.to_points(s))[0] for s in history], axis=0)
    best = np.nan_to_num(densities, nan=-np.inf).argmax()
    shortfalls = np.minimum(chart.power * (fits[best] - fits), densities[best] - densities)
    kept = shortfalls < 10 + 2 * np.sqrt(n_dims)
    kept[best] = True
    return history[:, np.where(kept, np.arange(N_CHAINS), rng.choice(kept.nonzero()[0], N_CHAINS))]


def warm_up(target: Target, n_sweeps: int, rng: np.random.Generator) -> tuple[Tuning, Array]:
    """Carry independent prior draws to the posterior, by raising the likelihood's power to 1.

    Under SPT, the even chains are then sent to one mode and the odd chains to the other.
    """
    history, steps = target.draw_prior(N_CHAINS, rng)[None], np.full(N_CHAINS, 0.3)
    n_stages = int(np.ceil(np.log(target.n_rows) / np.log(TEMPERING)))
    # Powers and relative lengths. Two longer stages at the full power end the warm-up: the first
    # starts from the two modes, and the second replaces no chain.
    stages = [(TEMPERING**-k, 1) for k in range(n_stages, -1, -1)] + [(1.0, 2), (1.0, 3)]
    for power, length in stages:
        tuning = tune(target, history.reshape(-1, history.shape[-1]), power, steps)
        states = history[-1]
        if length == 2 and isinstance(target, SplineTarget):
            places = np.resize([np.log(target.prior.floor) - 1, 3.0], N_CHAINS)
            states = along_ridge(target, states, places)
        tuning, history = adapt(tuning, states, length * max(4, n_sweeps // 25), rng)
        steps = tuning.steps
        if length < 3:
            history = replace_strays(tuning.chart, history[len(history) // 2 :], rng)
    if isinstance(target, SplineTarget) and history.shape[-1] <= MAX_JUMP_DIMS:
        tuning = replace(tuning, jumps=fit_jumps(tuning.chart, history))
        tuning, history = adapt(tuning, history[-1], len(history), rng)
    return replace(tuning, steps=np.minimum(tuning.steps, np.median(tuning.steps))), history[-1]


def run_chains(target: Target, n_draws: int, rng: np.random.Generator) -> tuple[Tuning, Array]:
    """Warm up, then keep ``n_draws`` sweeps of each chain: shape (n_chains, n_draws, n_dims)."""
    tuning, states = warm_up(target, n_draws, rng)
    draws = np.empty((N_CHAINS, n_draws, states.shape[1]))
    for index in range(n_draws):
        draws[:, index] = states = sweep(tuning, states, rng)[0]
    return tuning, draws
