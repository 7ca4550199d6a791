"""The absolute risk of one cause, from the proportional hazards of all.

At a step where a subject's hazards jump by x_1 ... x_J, with sum x, survival is multiplied by
exp(-x), and cause j takes the part x_j / x of what is lost. This is the matrix exponential that
R's multi-state survfit uses, so risks and survival sum to 1 however large a step is.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp
from arcsurv.curves.proportional import Steps
from arcsurv.curves.times import reach
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.progress import progress_bar

_LARGEST_LOG = 150  # of a relative risk or a step: the square of their product is still a float
_SMALL_STEP = 1e-4  # below this a series is more exact than 1 - exp(-x)
_LANES = 128  # subjects that go through the steps side by side


class StepHazard(Protocol):
    """A baseline hazard's jumps, in order of stratum and then time."""

    @property
    def time(self) -> Floats: ...
    @property
    def stratum(self) -> Ints: ...
    @property
    def log_hazard(self) -> Floats: ...
    @property
    def follow_up(self) -> Floats: ...


class Sensitivity(NamedTuple):
    """Some subjects' risk of a cause at every step, with what its derivatives are made of.

    The derivative of F(t) by the log of cause l's jump at step k, up to t, is
    ``gain[l, :, k] - F(t) * jumps[l, :, k]`` (Benichou and Gail, 1990, Biometrics 46, 813-826).
    """

    risk: Floats
    jumps: Floats
    gain: Floats


class Hazards:
    """The causes' baseline hazards on common steps.

    Attributes
    ----------
    steps : Steps
        The times and strata.
    jumps : ndarray
        A row a step and a column a cause.
    places : list of ndarray
        Where each cause's own steps are among them.
    """

    def __init__(self, baselines: Sequence[StepHazard]) -> None:
        keys = [baseline.stratum + 1j * baseline.time for baseline in baselines]
        common = np.unique(np.concatenate(keys))  # in order of the real part, then the imaginary
        self.places = [common.searchsorted(own) for own in keys]
        self.jumps = np.zeros((len(common), len(keys)))
        for cause, baseline in enumerate(baselines):
            self.jumps[self.places[cause], cause] = relative_risks(baseline.log_hazard)
        time, stratum = common.imag.copy(), common.real.astype(np.int64)
        self.steps = Steps(time, stratum, np.zeros(len(common)), baselines[0].follow_up)

    def after(self, time: float) -> "Hazards":
        """These hazards for someone who is free of events at `time`."""
        later = copy.copy(self)
        later.jumps = self.jumps * (self.steps.time > reach(np.array(time)))[:, None]
        return later

    def counts(self, steps: slice, times: Floats) -> Ints:
        """How many of one stratum's `steps` have come by each time."""
        return self.steps.time[steps].searchsorted(reach(times), side="right")

    def own_steps(self, cause: int, steps: slice) -> tuple[slice, Ints]:
        """Which of a cause's own steps lie among `steps`, and where."""
        own = slice(*self.places[cause].searchsorted([steps.start, steps.stop]))
        return own, self.places[cause][own] - steps.start

    def by_stratum(self, strata: Ints) -> Iterator[tuple[Ints, slice]]:
        """The positions in `strata` of each stratum's rows, and its steps."""
        order = np.argsort(strata, kind="stable")
        present, starts = np.unique(strata[order], return_index=True)
        for stratum, rows in zip(present, np.split(order, starts[1:])):
            yield rows, slice(*self.steps.bounds[stratum : stratum + 2])

    def risks(
        self, etas: Floats, steps: slice, counts: Ints, worth: Floats | None = None
    ) -> Floats:
        """Each cause's risk after each of the rising `counts` of `steps`: (rows, counts, causes).

        With `worth`, what a step adds to the risk is multiplied by its entry.
        """
        jumps, risks = self.jumps[steps], np.empty((len(etas), len(counts), etas.shape[1]))
        worth = np.ones(len(jumps)) if worth is None else worth
        with progress_bar(len(etas), "Absolute risk", None) as bar:
            for start in range(0, len(etas), _LANES):
                some = slice(start, start + _LANES)
                ratios = np.array(relative_risks(etas[some]).T, order="C")
                _integrate(ratios, jumps, worth, counts, risks[some])
                bar.update(ratios.shape[1])
        return risks

    def sensitivities(
        self, etas: Floats, steps: slice, causes: Bools
    ) -> Iterator[tuple[slice, Sensitivity]]:
        """For blocks of subjects, that of the risk of any of `causes`, over one stratum's steps."""
        baseline = self.jumps[steps].T[:, None]
        with progress_bar(len(etas), "Variance of absolute risk", None) as bar:
            for block in chunks(len(etas), 8 * baseline.size, IN_MEMORY):
                jumps = relative_risks(etas[block]).T[:, :, None] * baseline
                total = jumps.sum(axis=0)
                share = jumps / np.where(total > 0, total, 1)
                before = np.ones(total.shape)
                before[:, 1:] = np.exp(-total[:, :-1].cumsum(axis=1))
                lost = -before * np.expm1(-total)
                wanted = share[causes].sum(axis=0)
                risk = (lost * wanted).cumsum(axis=1)
                gain = jumps * (risk + (before - lost) * wanted)
                gain += lost * share * (causes[:, None, None] - wanted)
                yield block, Sensitivity(risk, jumps, gain)
                bar.update(len(risk))


def relative_risks(logs: Floats) -> Floats:
    """exp, within the range in which products stay finite."""
    return np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))


@compiled
def _integrate(ratios: Floats, jumps: Floats, worth: Floats, counts: Ints, risks: Floats) -> None:
    causes, size = ratios.shape
    survival, total, per_hazard = np.ones(size), np.empty(size), np.empty(size)
    sums, done = np.zeros((causes, size)), 0
    for column in range(len(counts)):
        for k in range(done, counts[column]):
            for i in range(size):
                total[i] = 0.0
            for cause in range(causes):
                jump = jumps[k, cause]
                if jump > 0:
                    for i in range(size):
                        total[i] += jump * ratios[cause, i]
            for i in range(size):
                x = total[i]
                left = exp(-x)
                mean = 1 - x / 2 * (1 - x / 3) if x < _SMALL_STEP else (1 - left) / x
                per_hazard[i] = survival[i] * mean
                survival[i] = survival[i] * left if survival[i] * left > 1e-100 else 0.0
            for cause in range(causes):
                jump = jumps[k, cause] * worth[k]
                if jump > 0:
                    for i in range(size):
                        sums[cause, i] += jump * per_hazard[i]
        done = counts[column]
        for i in range(size):
            for cause in range(causes):
                risks[i, column, cause] = sums[cause, i] * ratios[cause, i]
