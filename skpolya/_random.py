"""Seeds, in every form that scikit-learn and NumPy users hold them."""

import numpy as np

type Seed = int | np.random.RandomState | np.random.Generator | None


def generator(random_state: Seed) -> np.random.Generator:
    """Return a generator. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, int | np.integer):
        if random_state < 0:
            raise ValueError(f"random_state must not be negative; got {random_state}.")
        return np.random.default_rng(random_state)
    if random_state is None or random_state is np.random:
        return np.random.default_rng(np.random.randint(2**31 - 1, size=4))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    raise ValueError(
        f"random_state must be an int, a RandomState, a Generator or None; got {random_state!r}."
    )
