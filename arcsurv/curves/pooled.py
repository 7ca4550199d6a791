"""The mean of several imputations' curves."""

from collections.abc import Callable, Sequence

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.base import Curves
from arcsurv.numerics import critical_value


class PooledCurves(Curves):
    """The mean survival or risk, with limits that add the variance between imputations."""

    def __init__(self, members: Sequence[Curves]) -> None:
        first = members[0]
        follow_up = np.min([member.follow_up for member in members], axis=0)
        super().__init__(first.index, first.positions, follow_up)
        self.members = members
        self.stepwise, self.cause, self.quantity = first.stepwise, first.cause, first.quantity

    def _mean(self, value_of: Callable[[Curves], Floats]) -> Floats:
        return sum(map(value_of, self.members[1:]), value_of(self.members[0])) / len(self.members)

    def _spread(self, values: Floats) -> Floats:
        """Deviations whose squares sum to Rubin's variance between imputations."""
        m = len(self.members)
        return (values - values.mean(axis=0)) * np.sqrt((1 + 1 / m) / (m - 1))

    def cumhaz_of(self, rows: Ints, times: Floats) -> Floats:
        # Measured from the first, so that a survival near 0 or 1 keeps its digits.
        first, *others = self.members
        least, total = first.cumhaz_of(rows, times), np.zeros(())
        for count, member in enumerate(others, 1):
            own = member.cumhaz_of(rows, times)
            lower = np.minimum(least, own)
            with np.errstate(invalid="ignore"):
                total = total + (total + count) * np.expm1(lower - least) + np.expm1(lower - own)
            least = lower
        return least - np.log1p(np.nan_to_num(total) / len(self.members))

    def variance_terms(self, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
        own, gradients = zip(*(member.variance_terms(rows, times) for member in self.members))
        between = self._spread(np.array([member.cumhaz_of(rows, times) for member in self.members]))
        within = np.concatenate(gradients, axis=2) / np.sqrt(len(self.members))
        return np.mean(own, axis=0), np.concatenate([within, np.moveaxis(between, 0, 2)], axis=2)

    def _bounds(self, rows: Ints, times: Floats, alpha: float) -> tuple[Floats, Floats]:
        """Rubin's rules on each side, so that the limits keep the skew of each model's own."""
        values = np.array([self._shown(each.cumhaz_of(rows, times[None])) for each in self.members])
        between = ((critical_value(alpha) * self._spread(values)) ** 2).sum(axis=0)
        within = np.zeros((2, *between.shape))
        for member, value in zip(self.members, values):
            within += (np.array(member._bounds(rows, times, alpha)) - value) ** 2 / len(values)
        below, above = np.sqrt(within + between)
        mean = values.mean(axis=0)
        return np.maximum(mean - below, 0), np.minimum(mean + above, 1)

    def _given(self, time: float) -> Curves:
        if self.cause is None:
            return super()._given(time)
        return PooledCurves([member._given(time) for member in self.members])

    @property
    def risk_strata(self) -> Ints | None:
        return self.members[0].risk_strata

    def log_risk(self, rows: Ints, time: float) -> Floats:
        return self._mean(lambda member: member.log_risk(rows, time))

    def _knots(self, rows: Ints) -> Floats:
        return np.unique(np.concatenate([member._knots(rows) for member in self.members]))

    def _rmst(self, tau: float) -> Floats:
        return self._mean(lambda member: member._rmst(tau))
