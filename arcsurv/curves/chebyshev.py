"""A few points that stand for many rows, where a result is smooth in their linear predictors."""

from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from arcsurv.arrays import Floats
from arcsurv.linalg.chunks import IN_MEMORY, chunks

_TAILS = (20, 200, 2000)  # rows at each end of a predictor that may be taken exactly, as outliers
_STRIP = 1.3  # exp(-exp(eta)) is bounded within pi / 2 of the real line; this leaves a margin


class Surrogate:
    """Chebyshev interpolation over the rows of `etas`, if that needs fewer points than there are.

    Survival and absolute risk are analytic in each eta, so the error falls geometrically with the
    degree (Trefethen, 2013, Approximation Theory and Approximation Practice, chapter 8).

    Parameters
    ----------
    etas : ndarray
        A row a subject and a column a linear predictor.
    error : float
        What may be lost of a result that is at most 1.

    Attributes
    ----------
    points : ndarray
        Where to compute the result: the rows that are taken exactly, then the grid.
    """

    def __init__(self, etas: Floats, error: float) -> None:
        self.points, self._etas, self._exact = etas, etas, np.arange(len(etas))
        self._inner = self._exact[:0]
        choices = [_box(etas, tail, error) for tail in _TAILS if 20 * tail < len(etas)]
        if not choices:
            return
        cost, low, high, sizes = min(choices, key=lambda choice: choice[0])
        if not 2 * cost < len(etas):
            return
        self._middle, self._half = (low + high) / 2, _half_width(low, high)
        inner = ((etas >= low) & (etas <= high)).all(axis=1)
        self._exact, self._inner = np.flatnonzero(~inner), np.flatnonzero(inner)
        nodes = [chebyshev.chebpts1(int(size)) for size in sizes]
        self._inverses = [np.linalg.inv(chebyshev.chebvander(x, len(x) - 1)) for x in nodes]
        grid = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))
        self.points = np.vstack([etas[self._exact], self._middle + self._half * grid])

    def to_rows(self, values: Floats) -> Floats:
        """The rows' results, from those at the points: a row each, of any length."""
        if not len(self._inner):
            return values
        results, exact = np.empty((len(self._etas), values.shape[1])), len(self._exact)
        results[self._exact] = values[:exact]
        on_grid = values[exact:].reshape(len(self._inverses[0]), -1)
        for block in chunks(len(self._inner), on_grid.shape[1], IN_MEMORY):
            first, rest = self._weights(block)
            partial = (first @ on_grid).reshape(*rest.shape, -1)
            results[self._inner[block]] = np.matmul(rest[:, None], partial)[:, 0]
        return results

    def to_points(self, weights: Floats) -> Floats:
        """Weights on the points that give the same sums as these on the rows, a column a sum."""
        if not len(self._inner):
            return weights
        size = len(self.points) - len(self._exact)
        on_grid = np.zeros((size, weights.shape[1]))
        for block in chunks(len(self._inner), on_grid.size // len(self._inverses[0]), IN_MEMORY):
            first, rest = self._weights(block)
            spread = _row_products(rest, weights[self._inner[block]])
            on_grid += (first.T @ spread).reshape(on_grid.shape)
        return np.vstack([weights[self._exact], on_grid])

    def _weights(self, block: slice) -> tuple[Floats, Floats]:
        """Some rows' weights on the nodes of the first predictor, and on the grid of the rest."""
        scaled = (self._etas[self._inner[block]] - self._middle) / self._half
        first, *others = (
            chebyshev.chebvander(x, len(inverse) - 1) @ inverse
            for x, inverse in zip(scaled.T, self._inverses)
        )
        return first, reduce(_row_products, others, np.ones((len(first), 1)))


def _box(etas: Floats, tail: int, error: float) -> tuple[float, Floats, Floats, Floats]:
    """The points that are needed, the ends of a grid that leaves out `tail`, and its sizes."""
    low, high = np.partition(etas, [tail, -tail], axis=0)[[tail, -tail]]
    sizes = np.ceil(-np.log(error) / np.arcsinh(_STRIP / _half_width(low, high)))
    return float(np.prod(sizes)) + 2 * tail * len(sizes), low, high, sizes


def _half_width(low: Floats, high: Floats) -> Floats:
    return np.maximum((high - low) / 2, 1e-3)


def _row_products(a: Floats, b: Floats) -> Floats:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)
