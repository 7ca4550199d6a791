"""Simple random sampling."""

import numpy as np

from arcsurv.active.sampling.samplers.chances import chances, draw
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Bools, Floats, Ints


class RandomSampler:
    """Every row has the same chance of a label."""

    def select(self, state: State, n: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Draw `n` rows, and give each row's chance."""
        return at_random(state.probability, state.available, n, rng)

    def target(self, state: State) -> Floats:
        """The chances of a label that this sampler aims at, with a mean of 1."""
        return np.ones(len(state.available))


def at_random(
    probability: Floats, available: Bools, n: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """A batch that needs no fit, and each row's chance of being in it.

    Rows whose chance so far is lower than the others', such as added patients, catch up first.
    """
    pool = np.flatnonzero(available)
    if np.ptp(probability[pool]) > 1e-12:
        q = chances(np.ones(len(available)), probability, available, n)
        return draw(q, available, n, rng), q
    return rng.choice(pool, n, replace=False), np.full(len(available), n / len(pool))
