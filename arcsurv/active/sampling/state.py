"""What a sampler is shown."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.active.sampling.incidence import EventTimes
from arcsurv.active.sampling.proxy import Proxy
from arcsurv.arrays import Bools, Floats, Ints, Matrix, read_only
from arcsurv.base import Results
from arcsurv.curves import Curves
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """A read-only record of the N rows outside the test set. It holds no hidden outcome.

    Attributes
    ----------
    fit : results
        The session's model, fitted to the labels so far.
    X : ndarray or sparse array
        The design, N rows.
    strata, offset : ndarray
        Each row's stratum, as a code, and its offset to the log hazard.
    labelled, available : ndarray of bool
        The rows that have a label, and those that may be chosen.
    weights : ndarray
        Each row's weight in the fit: 0 where there is no label.
    probability : ndarray
        Each row's chance of having been drawn so far, or NaN.
    eta : ndarray
        The fit's log hazard ratio with the offset, centred. Higher is worse under every model.
    proxy : Proxy or None
        The proxies' residuals, and the first proxy outcome as ``proxy.y``.
    horizon : float
        The time at which risk matters: by default the median event time among the labels.
    rows, y, label_weights
        The labelled rows, in the fit's order, with their outcomes and weights. Among competing
        causes, only the session's own is an event here.
    beta : ndarray
        The fit's log hazard ratios, one a column of `X`.
    curves : callable or None
        Gives the fit's curves for some rows; None under Cox's model, where `eta` determines them.
    ridge : float
        What the penalty adds to the information on standardised columns; at least 1.
    Z : InMemoryMatrix
        The design with standardised columns, to be read in chunks.
    """

    fit: Results[Any]
    beta: Floats
    ridge: float
    curves: Callable[[Ints], Curves] | None
    ties: str
    Z: InMemoryMatrix
    strata: Ints
    offset: Floats
    rows: Ints
    y: Surv
    label_weights: Floats
    available: Bools
    probability: Floats
    proxy: Proxy | None
    horizon: float

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                object.__setattr__(self, field.name, read_only(value))

    @cached_property
    def X(self) -> Matrix:
        return self.Z.raw().copy() if self.Z.is_sparse else read_only(self.Z.raw())

    @cached_property
    def weights(self) -> Floats:
        return read_only(np.bincount(self.rows, self.label_weights, len(self.strata)))

    @cached_property
    def labelled(self) -> Bools:
        return read_only(self.weights > 0)

    @cached_property
    def eta(self) -> Floats:
        return read_only(self.Z.combine(self.beta * self.Z.scale) + self.offset)

    @property
    def n_events(self) -> int:
        """How many labels are events."""
        return int(np.count_nonzero(self.y.event))

    def likelihood(self, eta: Floats) -> PartialLikelihood:
        """The labels' weighted partial likelihood at `eta`, which has an entry for each label."""
        sets = RiskSets(self.y, self.strata[self.rows], self.label_weights, self.ties == "efron")
        return PartialLikelihood(sets, eta)

    def baseline(self, fewest_events: int = 1, eta: Floats | None = None) -> EventTimes:
        """The baseline at `eta`, by default the fit's; pooled for strata with fewer events."""
        return EventTimes(
            self.y,
            self.label_weights,
            self.eta if eta is None else eta,
            self.rows,
            self.strata,
            self.ties,
            fewest_events=fewest_events,
        )
