"""What a sampler is shown."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from arcsurv.active.sampling.incidence import EventTimes
from arcsurv.active.sampling.proxy import Proxy
from arcsurv.arrays import Bools, Floats, Ints, Matrix
from arcsurv.cox.results import CoxResults
from arcsurv.linalg.standardised import Standardised


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """A read-only record of the N rows outside the test set. It holds no hidden outcome.

    Attributes
    ----------
    fit : CoxResults
        The fit on the labels so far.
    X : ndarray or sparse array
        The design, N rows.
    strata, offset : ndarray
        Each row's stratum, as a code, and its offset.
    labelled, available : ndarray of bool
        The rows that have a label, and those that may be chosen.
    weights : ndarray
        Each row's weight in the fit: 0 where there is no label.
    probability : ndarray
        Each row's chance of having been drawn so far, or NaN.
    eta : ndarray
        The fit's linear predictor with the offset, centred.
    proxy : Proxy or None
        The proxy outcome, as ``proxy.y``, and its residuals.
    horizon : float
        The time at which risk matters: by default the median event time among the labels.
    rows : ndarray
        The labelled rows, in the fit's order.
    Z : Standardised
        The design with standardised columns, to be read in chunks.
    """

    fit: CoxResults
    Z: Standardised
    strata: Ints
    offset: Floats
    rows: Ints
    available: Bools
    probability: Floats
    proxy: Proxy | None
    horizon: float

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                object.__setattr__(self, field.name, _read_only(value))

    @cached_property
    def X(self) -> Matrix:
        return self.Z.raw().copy() if self.Z.is_sparse else _read_only(self.Z.raw())

    @cached_property
    def weights(self) -> Floats:
        return _read_only(np.bincount(self.rows, self.fit.model.frame.weights, len(self.strata)))

    @cached_property
    def labelled(self) -> Bools:
        return _read_only(self.weights > 0)

    @cached_property
    def eta(self) -> Floats:
        return _read_only(self.Z.times(self.fit.beta * self.Z.sd) + self.offset)

    @property
    def ridge(self) -> float:
        """tau = max(1, n lam (1 - l1_ratio)): what the penalty adds to the information."""
        penalty = self.fit.estimate.penalty
        share = 0.0 if penalty is None else 1 - penalty.l1_ratio
        return max(1.0, len(self.rows) * self.fit.lam * share)

    def baseline(self, fewest_events: int = 1, eta: Floats | None = None) -> EventTimes:
        """The baseline at `eta`, by default the fit's; pooled for strata with fewer events."""
        model = self.fit.model
        return EventTimes(
            model.frame.y,
            model.frame.weights,
            self.eta if eta is None else eta,
            self.rows,
            self.strata,
            efron=model.ties == "efron",
            fewest_events=fewest_events,
        )
