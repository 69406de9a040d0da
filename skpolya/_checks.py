"""Checks of single parameters and arguments. Each error names the culprit and what is allowed."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def refuse(name: str, value: Any, allowed: str) -> ValueError:
    return ValueError(f"{name} must be {allowed}; got {value!r}.")


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refuse(name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def check_int(name: str, value: Any, low: int, high: float = np.inf, also: str = "") -> int:
    """Accept a whole number from ``low`` to ``high``; ``also`` tells what else the caller takes."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high:,}"
        raise refuse(name, value, f"{also}an int {span}")
    return int(value)


def check_number(
    name: str, value: Any, also: str = "", zero: bool = False, infinite: bool = False
) -> float:
    """Accept a positive finite number, and ``zero`` or an ``infinite`` one if asked to."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < np.inf or (zero and number == 0) or (infinite and number == np.inf):
            return number
    raise refuse(name, value, f"{also}a {'non-negative' if zero else 'positive'} number")


def as_list(value: Any) -> list[Any]:
    """Return the items of a sequence, or a list of the one value."""
    is_single = isinstance(value, str) or not np.iterable(value)
    return [value] if is_single else list(value)
