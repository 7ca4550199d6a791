"""The top of a ranking, for the greedy samplers."""

import numpy as np

from arcsurv.arrays import Floats, Ints


def highest(scores: Floats, n: int, rng: np.random.Generator) -> Ints:
    """The places of the `n` highest scores, best first. Chance, not row order, breaks ties."""
    n = min(n, len(scores))
    contenders = rng.permutation(np.flatnonzero(scores >= np.partition(scores, -n)[-n]))
    return contenders[np.argsort(-scores[contenders], kind="stable")[:n]]
