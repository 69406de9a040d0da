"""Standardised parametric families, from which base measures are built.

Each is a function from points y and shape parameters to the distribution function and the density.
Shapes broadcast against y. They are unconstrained, and location and scale are chosen to be nearly
orthogonal to them, which is what lets a few scoring steps fit any of them. A fitted model stores a
family's name and shapes, so a name keeps its meaning for good, whether or not the search still
tries it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from skpolya._types import Array

type Pair = tuple[Array, Array]

_ROOT_TAU = np.sqrt(2 * np.pi)
_LEAST_EXPONENT = -460.0  # Arithmetic slows down as it underflows.


def normal_pdf(y: Array) -> Array:
    """Return the standard normal density, or 1e−200 where it is less."""
    result = y * y
    result *= -0.5
    np.exp(np.maximum(result, _LEAST_EXPONENT, out=result), out=result)
    result /= _ROOT_TAU
    return result


def normal(y: Array) -> Pair:
    return special.ndtr(y), normal_pdf(y)


def student(y: Array, log_freedom: Array) -> Pair:
    freedom = np.exp(log_freedom)
    log_kernel = -(freedom + 1) / 2 * np.log1p(y * y / freedom)
    pdf = np.exp(log_kernel - special.betaln(0.5, freedom / 2) - log_freedom / 2)
    return special.stdtr(freedom, y), pdf


def subbotin(y: Array, log_power: Array) -> Pair:
    """exp(−|y|^p): Laplace at p = 1, normal at p = 2, flat-topped beyond."""
    power = np.exp(log_power)
    rate = np.exp((special.gammaln(3 / power) - special.gammaln(1 / power)) / 2)
    energy = np.minimum(np.abs(rate * y), 1e6) ** power
    cdf = 0.5 + 0.5 * np.sign(y) * special.gammainc(1 / power, energy)
    return cdf, rate / 2 * np.exp(-energy - special.gammaln(1 + 1 / power))


def johnson(y: Array, skew: Array, log_tail: Array) -> Pair:
    """Johnson's SU: sinh of a normal, with median 0 and unit slope there."""
    tail = np.exp(log_tail)
    slope = tail * np.cosh(skew)
    inner = slope * y + np.sinh(skew)
    cdf, pdf = normal((np.arcsinh(inner) - skew) / tail)
    return cdf, pdf * np.cosh(skew) / np.hypot(1, inner)


def lognormal(y: Array, skew: Array) -> Pair:
    skew = np.where(skew, skew, 1e-9)
    inside = skew * y > -1
    stretch = np.log1p(np.where(inside, skew * y, 0.0))
    cdf, pdf = normal(stretch / skew)
    return np.where(inside, cdf, skew < 0), inside * pdf * np.exp(-stretch)


def gamma(y: Array, skew: Array) -> Pair:
    """The gamma law of shape 1/skew², with mean 0 and variance 1."""
    shape = 1 / skew**2
    t = shape + y / skew
    inside = t > 0
    t = np.where(inside, t, 1.0)
    pdf = np.exp((shape - 1) * np.log(t) - t - special.gammaln(shape)) / skew
    return inside * special.gammainc(shape, t), inside * pdf


def beta(y: Array, log_a: Array, log_b: Array) -> Pair:
    a, b = np.exp(log_a), np.exp(log_b)
    deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
    t = a / (a + b) + deviation * y
    inside = (t > 0) & (t < 1)
    safe = np.where(inside, t, 0.5)
    log_pdf = (a - 1) * np.log(safe) + (b - 1) * np.log1p(-safe) - special.betaln(a, b)
    return special.betainc(a, b, t.clip(0, 1)), inside * deviation * np.exp(log_pdf)


def pareto(y: Array, tail: Array) -> Pair:
    """The generalised Pareto law from y = 0; exponential at ``tail`` = 0."""
    tail = np.where(tail, tail, 1e-9)
    stretch = np.log1p(np.maximum(tail * np.maximum(y, 0), 1e-15 - 1))
    return -np.expm1(-stretch / tail), (y > 0) * np.exp(-stretch / tail - stretch)


def truncated(y: Array, mode: Array) -> Pair:
    """A unit normal about ``mode``, cut off below y = 0."""
    above, pdf = normal(mode - np.maximum(y, 0))
    total = special.ndtr(mode)
    return 1 - above / total, (y > 0) * pdf / total


def uniform(y: Array) -> Pair:
    return (y / 2 + 0.5).clip(0, 1), 0.5 * (np.abs(y) < 1)


def plateau(y: Array, log_left: Array, log_right: Array) -> Pair:
    """Flat on [−1, 1], and half of a normal curve beyond each end, of these log deviations."""
    left, right = np.exp(log_left), np.exp(log_right)
    before, after = np.minimum(y + 1, 0) / left, np.maximum(y - 1, 0) / right
    shoulders = left * special.ndtr(before) + right * (special.ndtr(after) - 0.5)
    total = 2 + _ROOT_TAU * (left + right) / 2
    cdf = (y + 1).clip(0, 2) + _ROOT_TAU * shoulders
    return cdf / total, normal_pdf(before + after) * (_ROOT_TAU / total)


class Family(NamedTuple):
    """A family with, for each shape, its starting value and the limits of its range.

    ``extremity`` takes the shapes. It is at most 0 for a mild member, and about 1 for one that
    stops at a cliff or has a very heavy tail.
    """

    evaluate: Callable[..., Pair]
    shapes: tuple[tuple[float, float, float], ...] = ()
    extremity: Callable[..., float] = lambda *_: 0.0


FAMILIES = {
    "normal": Family(normal),
    "student": Family(student, ((1.5, -1.5, 4.0),)),
    "subbotin": Family(subbotin, ((0.7, -0.5, 3.0),), lambda log_power: 0.7 * (log_power - 1.6)),
    "johnson": Family(johnson, ((0.0, -4.0, 4.0), (-0.7, -2.0, 2.0))),
    "lognormal": Family(lognormal, ((0.2, -20.0, 20.0),), lambda skew: abs(skew) - 1),
    "gamma": Family(gamma, ((0.3, 0.02, 5.0),)),
    "beta": Family(beta, ((1.0, -2.0, 4.0),) * 2, lambda *logs: 1 - min(logs) / np.log(2)),
    "pareto": Family(pareto, ((0.2, -0.9, 10.0),)),
    "truncated": Family(truncated, ((0.0, -6.0, 3.0),)),
    "uniform": Family(uniform),
    "plateau": Family(plateau, ((-2.0, -40.0, 2.0),) * 2),
}
