"""A score, and how each row moves it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arcsurv.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Estimate:
    """`influence()` gives w_i d(value)/dw_i for each row i. It is computed only on demand."""

    value: float
    influence: Callable[[], Floats]

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, lambda: self.influence() - other.influence())

    def __truediv__(self, other: "Estimate") -> "Estimate":
        scale = 1 / other.value if other.value else np.nan
        ratio = self.value * scale
        return Estimate(ratio, lambda: (self.influence() - ratio * other.influence()) * scale)

    def se(self, cluster: Ints | None) -> float:
        """The infinitesimal jackknife's standard error."""
        if np.isnan(self.value):
            return np.nan
        return float(np.linalg.norm(by_cluster(self.influence(), cluster)))


def undefined(rows: int) -> Estimate:
    """A score that the rows cannot give."""
    return Estimate(np.nan, lambda: np.full(rows, np.nan))


def weighted_mean(values: Floats, weights: Floats) -> Estimate:
    """The mean of values that are known for every row."""
    mean = float(np.average(values, weights=weights))
    return Estimate(mean, lambda: weights * (values - mean) / weights.sum())


def by_cluster(influence: Floats, cluster: Ints | None) -> Floats:
    """The influence of each independent unit. One cluster cannot show how clusters vary: NaN."""
    if cluster is None:
        return influence
    if (cluster == cluster[:1]).all():
        return np.full(1, np.nan)
    return np.asarray(np.bincount(cluster, influence), np.float64)
