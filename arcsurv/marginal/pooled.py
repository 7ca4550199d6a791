"""Standardised curves from several imputations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.curves.pooled import PooledCurves
from arcsurv.kaplan_meier.differences import difference_table
from arcsurv.marginal.curves import MarginalCurves
from arcsurv.numerics import critical_value


class PooledMarginalCurves(PooledCurves):
    """The mean of each imputation's `MarginalCurves`, with their differences by Rubin's rules."""

    members: Sequence[MarginalCurves]

    def difference(
        self, times: ArrayLike, alpha: float = 0.05, extend: bool = False
    ) -> pd.DataFrame:
        """As `MarginalCurves.difference`."""
        table = self.at(times, extend)
        se = self._pooled_errors([each.difference(times, 0.05, extend) for each in self.members])
        return difference_table(self.index, table.columns, table.to_numpy(), se, alpha)

    def rmst_difference(
        self, tau: float, alpha: float = 0.05, extend: bool = False
    ) -> pd.DataFrame:
        """As `MarginalCurves.rmst_difference`."""
        se = self._pooled_errors([each.rmst_difference(tau, 0.05, extend) for each in self.members])
        means = self.rmst(tau, extend).to_numpy()[:, None]
        return difference_table(self.index, pd.Index([float(tau)], name="tau"), means, se, alpha)

    def _pooled_errors(self, tables: list[pd.DataFrame]) -> Floats:
        estimates, upper = (np.array([t[name] for t in tables]) for name in ("estimate", "upper"))
        within = (((upper - estimates) / critical_value(0.05)) ** 2).mean(axis=0)
        total = within + (self._spread(estimates) ** 2).sum(axis=0)
        return np.sqrt(total).reshape(len(self) - 1, -1)
