"""Seeds, in every form that scikit-learn and NumPy users hold them."""

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | np.random.Generator | None


def generator(random_state: Seed) -> np.random.Generator:
    """Return a generator. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, int | np.integer):
        if random_state < 0:
            raise ValueError(f"random_state must not be negative; got {random_state}.")
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))
