"""Simple random sampling."""

import numpy as np

from arcsurv.active.sampling.state import State
from arcsurv.arrays import Bools, Floats, Ints


class RandomSampler:
    """Every available row has the same chance."""

    def select(self, state: State, n: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Draw `n` rows, and give each row's chance."""
        return at_random(state.available, n, rng)


def at_random(available: Bools, n: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A batch that needs no fit, and each row's chance of being in it."""
    pool = np.flatnonzero(available)
    return rng.choice(pool, n, replace=False), np.full(len(available), n / len(pool))
