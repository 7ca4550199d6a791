"""One network's weights, and what it computes from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.linalg.chunks import chunks
from arcsurv.neural.loss import LARGEST_EXPONENT

ROWS_AT_ONCE = 64  # few enough for their units to stay in the processor's cache


def count_weights(columns: int, hidden: int) -> int:
    """The weights of a network on that many input columns, the constant's included."""
    return hidden * (columns + 2) + 1


@dataclass(frozen=True, eq=False)
class Network:
    """eta_ik = c + sum_h v_h sigmoid(w_h'x_i + u_h z_k), where x_i starts with a constant 1.

    `theta` holds w (a row a unit), u, v and c, in that order.
    """

    theta: Floats
    hidden: int

    @property
    def w(self) -> Floats:
        return self.theta[: -2 * self.hidden - 1].reshape(self.hidden, -1)

    @property
    def u(self) -> Floats:
        return self.theta[-2 * self.hidden - 1 : -self.hidden - 1]

    @property
    def v(self) -> Floats:
        return self.theta[-self.hidden - 1 : -1]

    def units(self, X: Floats, z: Floats) -> Floats:
        """The hidden units' outputs, as rows x units x intervals."""
        subject, interval = (
            np.exp(-np.clip(part, -LARGEST_EXPONENT, LARGEST_EXPONENT))
            for part in (np.einsum("ij,hj->ih", X, self.w), np.outer(self.u, z))
        )
        units = subject[:, :, None] * interval
        units += 1
        return np.reciprocal(units, out=units)

    def output(self, units: Floats) -> Floats:
        """eta from the hidden units. Unlike BLAS, einsum keeps equal rows equal."""
        return self.theta[-1] + np.einsum("ihk,h->ik", units, self.v)

    def logits(self, X: Floats, z: Floats) -> Floats:
        """eta, the log odds of the hazard, as rows x intervals."""
        parts = (self.output(self.units(X[rows], z)) for rows in chunks(len(X), 1, ROWS_AT_ONCE))
        return np.vstack([np.empty((0, len(z))), *parts])


def average(networks: Sequence[Network]) -> Network:
    """The mean of the networks' log odds, which is itself a network with all their units."""
    parts = [(each.w.ravel(), each.u, each.v / len(networks)) for each in networks]
    bias = np.mean([each.theta[-1] for each in networks])
    theta = np.concatenate([*map(np.concatenate, zip(*parts)), [bias]])
    return Network(theta, sum(each.hidden for each in networks))
