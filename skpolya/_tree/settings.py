"""What the user chose, in the form that fitting uses."""

from dataclasses import dataclass, field

import numpy as np

from skpolya._parallel import Workers
from skpolya._tree.recipe import Recipe

MAX_DEPTH = 12


@dataclass(frozen=True)
class Settings:
    """The choices of an adaptive fit; None stands for "auto".

    Attributes
    ----------
    recipe : how the trees are built.
    depths : the depths to stack, in increasing order.
    n_draws : kept sweeps per chain.
    is_margin : the column is one of several.
    has_kernel : a numeric bandwidth has spread the rows.
    is_noiseless : that kernel is so wide that the spread rows may be followed closely.
    entropy, path : the seed, and this task's place among its descendants.
    """

    recipe: Recipe = field(default_factory=Recipe)
    depths: tuple[int, ...] | None = None
    n_draws: int | None = None
    is_margin: bool = False
    has_kernel: bool = False
    is_noiseless: bool = False
    entropy: int = 0
    path: tuple[int, ...] = ()
    workers: Workers = field(default_factory=Workers)

    def seed(self, *key: int) -> np.random.SeedSequence:
        """Return the seed of the task named by ``key``."""
        return np.random.SeedSequence(self.entropy, spawn_key=self.path + key)

    def deepest(self, limit: int) -> int:
        """Return the deepest depth given; else ``limit``, within the listed concentrations."""
        if self.depths:
            return self.depths[-1]
        listed = self.recipe.concentration
        return limit if listed is None or len(listed) == 1 else min(limit, len(listed))
