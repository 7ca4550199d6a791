"""The network's inputs: the design's columns, made roughly normal, and the strata."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from arcsurv.arrays import Floats
from arcsurv.frame import Frame
from arcsurv.neural.intervals import weighted_quantiles

_FEW_VALUES = 5
_POWERS = np.arange(-20, 31) / 5  # -4 to 6, which is symmetric about no change
_SHARES = (np.arange(101) + 0.5) / 101  # the quantiles that stand for a column
_FENCE = 15.0  # five times the range of the middle 90%, which is scaled to 3
_FAR = 1e100


def yeo_johnson(x: Floats, power: Floats) -> Floats:
    """((1 + x)^power - 1) / power for x >= 0, mirrored with 2 - power below."""
    size = np.log1p(np.abs(x))
    return np.sign(x) * size * exprel(np.where(x >= 0, power, 2 - power) * size)


def best_power(x: Floats) -> float:
    """The power under which the sorted `x` is most likely to be normal."""
    if x[0] == x[-1]:
        return 1.0
    variance = yeo_johnson(x, _POWERS[:, None]).var(axis=1)
    jacobian = (_POWERS - 1) * np.mean(np.sign(x) * np.log1p(np.abs(x)))
    return float(_POWERS[np.argmax(jacobian - np.log(variance) / 2)])


@dataclass(frozen=True, eq=False)
class Inputs:
    """What turns a frame into inputs, as at the fit. Each array has one number a column.

    A column is centred and scaled robustly before it is transformed, so that its origin and its
    unit do not matter; and it is fenced in, so that one wild value cannot flatten the rest.
    """

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    power: Floats
    mean: Floats
    gain: Floats  # 1 / standard deviation, or 0 for a constant

    @classmethod
    def learn(cls, frame: Frame, weights: Floats, normalise: bool) -> Self:
        X = frame.with_strata_as_columns()
        shapes = np.array([_shape(x, weights, normalise) for x in X.T]).reshape(-1, 5)
        shaped = _reshape(X, *shapes.T)
        mean = np.average(shaped, axis=0, weights=weights)
        sd = np.sqrt(np.average((shaped - mean) ** 2, axis=0, weights=weights))
        centre, scale, low, high, power = shapes.T
        return cls(centre, scale, low, high, power, mean, 1 / np.where(sd > 0, sd, np.inf))

    def of(self, frame: Frame) -> Floats:
        """A constant 1, then the standardised columns."""
        X = frame.with_strata_as_columns()
        shaped = _reshape(X, self.centre, self.scale, self.low, self.high, self.power)
        return np.column_stack([np.ones(len(X)), (shaped - self.mean) * self.gain])


def count_inputs(frame: Frame) -> int:
    """How many columns `Inputs.of` gives."""
    return frame.X.shape[1] + frame.n_strata


def _shape(x: Floats, weights: Floats, normalise: bool) -> tuple[float, ...]:
    """One column's centre, scale, fences and power."""
    values = np.unique(x)
    if not normalise or len(values) <= _FEW_VALUES:
        return values[0], values[-1] - values[0] or 1.0, -_FAR, _FAR, 1.0
    # Of the distinct values, so that a column that is mostly zeros has a spread too.
    tail = max(1, len(values) // 20)
    lower, upper = values[tail], values[-1 - tail]
    sample = weighted_quantiles(x, weights, _SHARES)
    centre, scale = sample[len(sample) // 2], (upper - lower) / 3
    low = min((lower - centre) / scale, 0) - _FENCE
    high = max((upper - centre) / scale, 0) + _FENCE
    return centre, scale, low, high, best_power(_fenced(sample, centre, scale, low, high))


def _fenced(X: Floats, centre: Any, scale: Any, low: Any, high: Any) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((X - centre) / scale, low, high)


def _reshape(X: Floats, *shape: Floats) -> Floats:
    *fences, power = shape
    X, transformed = _fenced(X, *fences), power != 1
    X[:, transformed] = yeo_johnson(X[:, transformed], power[transformed])
    return X
