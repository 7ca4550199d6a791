"""All that a fitted network needs to predict: from a frame to hazards and curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.curves import GridCurves
from arcsurv.frame import Frame
from arcsurv.neural.inputs import Inputs
from arcsurv.neural.intervals import Intervals
from arcsurv.neural.network import Network


@dataclass(frozen=True, eq=False)
class Hazards:
    """`shifts` are added to the log odds, one an interval; `follow_up` has one end a stratum."""

    inputs: Inputs
    intervals: Intervals
    network: Network
    shifts: Floats
    follow_up: Floats

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        parts = {"inputs": Inputs, "intervals": Intervals, "network": Network}
        return cls(**state | {name: kind(**state[name]) for name, kind in parts.items()})

    def increments(self, X: Floats) -> Floats:
        """-log(1 - h), the cumulative hazard gained in each interval, from the network's inputs."""
        return np.logaddexp(0, self.network.logits(X, self.intervals.numbers) + self.shifts)


class NetworkCurves(GridCurves):
    """The curves of a frame's rows, with a constant hazard within each interval."""

    def __init__(self, hazards: Hazards, frame: Frame) -> None:
        edges, follow_up = hazards.intervals.edges, hazards.follow_up[frame.strata]
        super().__init__(frame.source_index, frame.positions, edges, follow_up, stepwise=False)
        self._hazards, self._X = hazards, hazards.inputs.of(frame)

    def _at_knots(self, rows: Ints) -> Floats:
        increments = self._hazards.increments(self._X[rows])
        return np.pad(increments.cumsum(axis=1), ((0, 0), (1, 0)))

    def risk(self) -> Floats:
        """Minus the mean survival, restricted to the follow-up of the fitted data."""
        return -self._rmst(float(self._hazards.follow_up.max()))

    def rates(self) -> Floats:
        """The hazard per unit of time, as rows x intervals. Time 0 alone has no rate."""
        widths = np.diff(self.knots)
        return self._hazards.increments(self._X)[:, widths > 0] / widths[widths > 0]
