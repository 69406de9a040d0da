"""Compiling a density, given as a function, into a `Table`."""

from collections.abc import Callable

import numpy as np

from skpolya._laws.table import Table
from skpolya._types import Array

TOLERANCE = 4e-4  # On the log density, at the middle of a cell.
_MAX_KNOTS = 40_000


def tabulate(
    pdf: Callable[[Array], Array],
    knots: Array,
    tail_scales: tuple[float, float],
    tolerance: float = TOLERANCE,
) -> Table:
    """Quarter the cells between ``knots`` until the log of ``pdf`` is nearly linear in each."""

    def log_pdf(x: Array) -> Array:
        return np.log(pdf(x).clip(1e-300, 1e300))

    knots = np.unique(knots)
    all_knots, all_values = [knots], [log_pdf(knots)]
    x, y = (np.column_stack([each[:-1], each[1:]]) for each in (knots, all_values[0]))
    quarters = np.linspace(0, 1, 5)
    for _ in range(8):
        fine_x, fine_y = (each[:, :1] + np.diff(each) * quarters for each in (x, y))
        inner = log_pdf(fine_x[:, 1:4].ravel()).reshape(-1, 3)
        error = np.abs(inner - fine_y[:, 1:4]).max(axis=1)
        fine_y[:, 1:4] = inner
        mass = np.diff(x)[:, 0] * np.exp(fine_y.max(axis=1))
        # A cell with next to no mass may be coarser, and one at a jump is left once it has none.
        rough = error > tolerance * np.maximum(1, np.minimum(1e-4 / (mass + 1e-300), 100))
        all_knots.append(fine_x[rough, 1:4].ravel())
        all_values.append(inner[rough].ravel())
        again = error > np.where(mass > 1e-6, 12 * tolerance, 0.5)
        if not again.any() or sum(map(len, all_knots)) + 12 * again.sum() > _MAX_KNOTS:
            break
        x, y = (
            np.column_stack([each[again, :-1].ravel(), each[again, 1:].ravel()])
            for each in (fine_x, fine_y)
        )
    knots, first = np.unique(np.concatenate(all_knots), return_index=True)
    return Table.normalised(knots, np.concatenate(all_values)[first], tail_scales)
