"""What a fit expects to see in a row whose outcome is not known."""

from functools import cached_property

import numpy as np
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

# With fewer, a row's own event would move its stratum's baseline, and so its own chance.
STEADY_EVENTS = 20
_QUANTILES = 64
_EVEN_STEPS = 16  # for the tails, where quantiles lie far apart
_LOG_CERTAIN = 4.0  # a hazard of exp(4) leaves no survivor


class EventTimes:
    """The fitted event times t_k, hazard increments dH_k and risk-set means m_k, by group.

    A stratum with at least `fewest_events` events is a group. The other strata share one more
    group, whose baseline comes from all the fitted rows together, so that no row is overlooked
    merely because its stratum has not been seen.

    `y` and `weights` are those of the fitted `rows`; `eta` and `strata` cover all N rows.
    """

    def __init__(
        self,
        y: Surv,
        weights: Floats,
        eta: Floats,
        rows: Ints,
        strata: Ints,
        ties: str,
        *,
        fewest_events: int,
    ) -> None:
        events = np.bincount(strata[rows[y.event]], minlength=strata.max() + 1)
        own = events >= fewest_events
        self.group = np.where(own, np.cumsum(own) - 1, own.sum())[strata]
        self._members = np.flatnonzero(own[strata[rows]])
        member_group = self.group[rows[self._members]]
        if self.group.max() == own.sum():
            self._members = np.concatenate([self._members, np.arange(len(rows))])
            member_group = np.concatenate([member_group, np.full(len(rows), own.sum())])
        sets = RiskSets(y[self._members], member_group, weights[self._members], ties == "efron")
        self._likelihood = PartialLikelihood(sets, eta[rows[self._members]])
        self.y, self.eta = y, eta
        self.time, self.set_group = sets.time, sets.stratum
        self.log_hazard = self._likelihood.log_hazard
        self.starts = np.flatnonzero(np.diff(self.set_group, prepend=-1))

    def means(self, Z: Floats) -> Floats:
        """m_k, a row an event time, from some columns `Z` of the fitted rows."""
        return self._likelihood.means(Z[self._members])

    def log_cumulative(self, factors: Floats) -> Floats:
        """log sum_k dH_k factors_k over the event times of each row's group, for all N rows."""
        with np.errstate(divide="ignore"):
            terms = self.log_hazard + np.log(factors)
        return np.logaddexp.reduceat(terms, self.starts)[self.group]

    @cached_property
    def uncensored(self) -> Floats:
        """G_k: the Kaplan-Meier chance, unweighted, of not being censored before t_k."""
        if self.y.event.all():
            return np.ones(len(self.time))
        censoring = RiskSets(Surv.from_clean(self.y.stop, ~self.y.event, self.y.start))
        staying = 1 - ProductLimit(censoring).hazard
        # Under delayed entry a risk set can empty while later rows are still to come.
        curve = np.cumprod(np.concatenate([[1], np.where(staying > 0, staying, 1)]))
        return curve[np.searchsorted(censoring.time, self.time)]


class Incidence:
    """The chance pi of seeing each row's event, and the mean of m_k at which it would be seen.

    Within a group both depend on a row only through `eta`, so they are computed on a grid of
    its quantiles and interpolated.
    """

    def __init__(self, baseline: EventTimes) -> None:
        self.baseline, eta = baseline, baseline.eta
        quantiles = np.sort(eta)[np.linspace(0, len(eta) - 1, _QUANTILES).astype(np.int64)]
        grid = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1] + 1e-6, _EVEN_STEPS))
        place = np.interp(eta, grid, np.arange(len(grid)))
        below = np.minimum(place.astype(np.int64), len(grid) - 2)
        self._cell, self._share = baseline.group * len(grid) + below, place - below

        # p_k = (S_{k-1} - S_k) G_k: a row an event time, a column a point of the grid.
        hazard = np.exp(np.clip(baseline.log_hazard[:, None] + grid, -300, _LOG_CERTAIN))
        before = np.cumsum(hazard, axis=0) - hazard
        before -= before[baseline.starts][baseline.set_group]
        self._seen = np.exp(-before) * -np.expm1(-hazard) * baseline.uncensored[:, None]
        self._total = np.add.reduceat(self._seen, baseline.starts) + 1e-300
        log_total = np.log(self._total).ravel()
        low, high = log_total[self._cell], log_total[self._cell + 1]
        self.chance = np.exp(low + self._share * (high - low))

    def mean_table(self, Z: Floats) -> Floats:
        """sum_k p_k m_k / pi at each group and point of the grid, from the fitted rows `Z`."""
        cuts = self.baseline.starts[1:]
        groups = zip(np.split(self._seen, cuts), np.split(self.baseline.means(Z), cuts))
        return np.vstack([seen.T @ means for seen, means in groups]) / self._total.reshape(-1, 1)

    def interpolate(self, table: Floats, rows: Ints | slice) -> Floats:
        """Read a `mean_table` for some rows."""
        cell, share = self._cell[rows], self._share[rows]
        entries = np.column_stack([1 - share, share]).ravel()
        places = np.column_stack([cell, cell + 1]).ravel()
        ends = np.arange(0, len(entries) + 1, 2)
        return sparse.csr_array((entries, places, ends), (len(cell), len(table))) @ table
