"""The partial likelihood when column j of row i is x[i, j] * g[k, j] in risk set k.

R expands the table to a row for each subject and event time. Here memory stays linear in the rows:
follow-up is split if g has a few steps, and otherwise a few risk sets are held at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import chunks
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.harrell import Pairs
from arcsurv.progress import progress_bar
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

_MOST_STEPS = 12
_BLOCK_CELLS = 2**19
_FEWEST_SETS = 16
_SAME_RISK = 1e-14  # BLAS can round two equal rows differently


class TimeVaryingLikelihood(ABC):
    """The likelihood of a frame's rows, as a function of the coefficients."""

    def __init__(self, frame: Frame, sets: RiskSets, x: Floats, g: Floats) -> None:
        self.frame, self.sets, self.x, self.g = frame, sets, x, g
        self.offset = frame.offset - np.average(frame.offset, weights=frame.weights)

    @staticmethod
    def of(frame: Frame, efron: bool, centre: Floats) -> "TimeVaryingLikelihood":
        """Choose the way that suits the frame's functions of time."""
        sets = RiskSets(frame.y, frame.strata, frame.weights, efron)
        times, place = np.unique(sets.time, return_inverse=True)
        g, x = frame.design.multipliers(times), frame.untimed - centre
        steps = np.flatnonzero(np.append(True, (g[1:] != g[:-1]).any(axis=1)))
        if len(steps) > _MOST_STEPS:
            return _InBlocks(frame, sets, x, g[place])
        return _Split(frame, sets, x, g[steps], times[steps])

    @abstractmethod
    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        """The log-likelihood, its gradient and, if `second`, the information."""

    @abstractmethod
    def log_hazard(self, beta: Floats) -> Floats:
        """The log of the baseline's step in each risk set, where x is 0."""

    @abstractmethod
    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        """Each row's martingale residual, and its share of the score, before its weight."""

    @abstractmethod
    def concordance(self, beta: Floats) -> Estimate:
        """Harrell's C, each pair being compared by its risks at the time of its event."""


class _Split(TimeVaryingLikelihood):
    """An ordinary Cox likelihood, on a copy of the rows at risk in each step of g."""

    def __init__(self, frame: Frame, sets: RiskSets, x: Floats, g: Floats, firsts: Floats) -> None:
        super().__init__(frame, sets, x, g)
        y, ends = frame.y, np.append(firsts[1:], np.inf)
        entered = True if y.start is None else y.start < ends[:, None]
        step, self._rows = np.nonzero((y.stop >= firsts[:, None]) & entered)
        rows = y[self._rows]
        pieces = Surv.from_clean(rows.stop, rows.event & (rows.stop < ends[step]), rows.start)
        strata = frame.strata[self._rows] * len(firsts) + step
        self._sets = RiskSets(pieces, strata, frame.weights[self._rows], sets.efron)
        self._X = x[self._rows] * g[step]

    def _eta(self, beta: Floats) -> Floats:
        return np.einsum("ij,j->i", self._X, beta) + self.offset[self._rows]

    def _by_row(self, values: Floats) -> Floats:
        pieces = np.arange(len(self._rows))
        shape = (len(self.x), len(pieces))
        return csr_array((np.ones(len(pieces)), (self._rows, pieces)), shape) @ values

    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        at, zero = PartialLikelihood(self._sets, self._eta(beta)), np.zeros(len(beta))
        information = at.information(self._X, centre=zero) if second else zero
        return at.loglik, -(at.gradient @ self._X), information

    def log_hazard(self, beta: Floats) -> Floats:
        return PartialLikelihood(self._sets, self._eta(beta)).log_hazard

    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        at = PartialLikelihood(self._sets, self._eta(beta))
        martingale = self._by_row(-at.gradient / self._sets.weights)
        return martingale, self._by_row(at.score_residuals(self._X))

    def concordance(self, beta: Floats) -> Estimate:
        pieces = Pairs(self._sets).concordance(self._eta(beta))
        return Estimate(pieces.value, lambda: self._by_row(pieces.influence()))


class _InBlocks(TimeVaryingLikelihood):
    """Sums over blocks of risk sets, by matrix products."""

    @cached_property
    def kinds(self) -> tuple[Ints, Ints]:
        """A column for each distinct function of time, and which of these each column has."""
        _, examples, kind = np.unique(self.g, axis=1, return_index=True, return_inverse=True)
        return examples, kind.ravel()

    def _blocks(self, beta: Floats) -> Iterator["_Block"]:
        runs = list(chunks(len(self.sets), len(self.x), _BLOCK_CELLS, least=_FEWEST_SETS))
        with progress_bar(len(runs), "risk sets", None) as bar:
            for run in runs:
                yield _Block(self, beta, run.start, run.stop)
                bar.update(1)

    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        loglik, score, information = 0.0, np.zeros(len(beta)), np.zeros((len(beta),) * 2)
        for block in self._blocks(beta):
            block.sum_risks()
            loglik += block.loglik
            score += block.score
            if second:
                information += block.information(*self.kinds)
        return loglik, score, information

    def log_hazard(self, beta: Floats) -> Floats:
        return np.concatenate([block.sum_risks().log_hazard for block in self._blocks(beta)])

    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        martingale, scores = np.zeros(len(self.x)), np.zeros(self.x.shape)
        for block in self._blocks(beta):
            own = block.sum_risks().residuals()
            martingale[block.rows] += own[0]
            scores[block.rows] += own[1]
        return martingale, scores

    def concordance(self, beta: Floats) -> Estimate:
        lead, pairs = np.zeros((2, len(self.x)))
        for block in self._blocks(beta):
            dead = block.dead[np.lexsort((block.eta[block.own, block.dead], block.own))]
            bounds = np.append(block.starts, len(dead))
            _compare(block.eta, dead, bounds, block.weights, block.rows, lead, pairs)
        # Each pair is counted once for each of its rows.
        total = pairs.sum() or np.nan
        somers_d = lead.sum() / total
        return Estimate(float(1 + somers_d) / 2, lambda: (lead - somers_d * pairs) / total)


class _Block:
    """The risk sets `first` to `last`, by the rows that are at risk in any of them."""

    def __init__(self, whole: TimeVaryingLikelihood, beta: Floats, first: int, last: int) -> None:
        sets, numbers = whole.sets, np.arange(first, last)[:, None]
        always = (sets.first <= first) & (sets.last >= last) & (sets.last != last * sets.event)
        partly = np.flatnonzero((sets.first < last) & (sets.last > first) & ~always)
        self.rows = rows = np.concatenate([partly, np.flatnonzero(always)])
        self.x, self.g, self.weights = whole.x[rows], whole.g[first:last], sets.weights[rows]
        self.eta = (self.g * beta) @ self.x.T
        if whole.offset.any():
            self.eta += whole.offset[rows]
        absent = (numbers < sets.first[partly]) | (numbers >= sets.last[partly])
        self.eta[:, : len(partly)][absent] = -np.inf

        dead = np.flatnonzero(sets.event[partly] & (sets.last[partly] <= last))
        self.dead = dead[sets.last[partly[dead]].argsort(kind="stable")]
        self.own = sets.last[rows[self.dead]] - 1 - first
        counts = sets.n_deaths[first:last]
        self.starts, self._counts = counts.cumsum() - counts, counts[:, None]
        # Efron's rule: the j-th of d tied events sees j / d of their risk gone.
        rank = np.arange(len(dead)) - self.starts[self.own]
        self._gone = sets.efron * rank / counts[self.own]
        self._share = (sets.dead_weight[first:last] / counts)[self.own]

    def _by_set(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def sum_risks(self) -> "_Block":
        """Turn `eta` into risks, and find what each event sees: a total risk and a mean row."""
        dead, own, weights = self.dead, self.own, self.weights
        top = self.eta.max(axis=1)
        self.eta -= top[:, None]
        observed = weights[dead] @ self.eta[own, dead]
        self._risk = np.exp(self.eta, out=self.eta)
        weighted = weights[:, None] * np.column_stack([np.ones(len(weights)), self.x])
        dying = self._by_set(self._risk[own, dead, None] * weighted[dead])
        sums = (self._risk @ weighted)[own] - self._gone[:, None] * dying[own]
        self._means, self._hazards = sums[:, 1:] / sums[:, :1], self._share / sums[:, 0]
        self.loglik = float(observed - self._share @ np.log(sums[:, 0]))
        self.log_hazard = np.log(self._by_set(self._hazards)) - top
        changes = weighted[dead, 1:] - self._share[:, None] * self._means
        self.score = (changes * self.g[own]).sum(axis=0)
        return self

    def _exposed(self, values: Floats) -> Floats:
        """For each row, its expected events times `values` (a row an event), summed over events."""
        terms = self._hazards[:, None] * values
        sums = (self._by_set(terms).T @ self._risk).T
        spared = self._by_set(self._gone[:, None] * terms)[self.own]
        sums[self.dead] -= self._risk[self.own, self.dead, None] * spared
        return sums

    def information(self, examples: Ints, kind: Ints) -> Floats:
        """Minus the Hessian of `loglik`."""
        g = self.g[self.own]
        means = self._means * g
        information = -(self._share[:, None] * means).T @ means
        for number, column in enumerate(examples):
            expected = self._exposed(g[:, [column]] * g[:, examples]) * self.weights[:, None]
            information[kind == number] += self.x[:, kind == number].T @ (
                self.x * expected[:, kind]
            )
        return information

    def residuals(self) -> tuple[Floats, Floats]:
        """These sets' part of each row's martingale and score residuals."""
        g, dead = self.g[self.own], self.dead
        martingale = -self._exposed(np.ones((len(dead), 1)))[:, 0]
        martingale[dead] += 1
        scores = self._exposed(self._means * g) - self.x * self._exposed(g)
        scores[dead] += (self.x[dead] - (self._by_set(self._means) / self._counts)[self.own]) * g
        return martingale, scores


@compiled
def _compare(
    eta: Floats, dead: Ints, bounds: Ints, weights: Floats, rows: Ints, lead: Floats, pairs: Floats
) -> None:
    """Add to each row the weight of its pairs, and that of the concordant less the discordant.

    Set k's events are ``dead[bounds[k]:bounds[k + 1]]``, by rising risk. `eta` is overwritten.
    """
    for k in range(len(eta)):
        risk, events = eta[k], dead[bounds[k] : bounds[k + 1]]
        count = len(events)
        # By rank among the events: the risk, the events' weight below it, and the weight of the
        # survivors that are under it or over the one before.
        table = np.zeros((4, count + 1))
        ranked, dying, under, over = table[0], table[1], table[2], table[3]
        for rank in range(count):
            ranked[rank], risk[events[rank]] = risk[events[rank]], -np.inf
            dying[rank + 1] = dying[rank] + weights[events[rank]]
        surviving = 0.0
        for i in range(len(risk)):
            if risk[i] == -np.inf:
                continue
            margin = _SAME_RISK * (1 + abs(risk[i]))
            low = high = _rank(ranked, count, risk[i] - margin)
            if low < count and ranked[low] < risk[i] + margin:
                high = _rank(ranked, count, risk[i] + margin)
            lead[rows[i]] += weights[i] * (dying[count] - dying[high] - dying[low])
            pairs[rows[i]] += weights[i] * dying[count]
            under[high] += weights[i]
            over[low] += weights[i]
            surviving += weights[i]
        below, above = 0.0, surviving
        for rank in range(count):
            below, above = below + under[rank], above - over[rank]
            lead[rows[events[rank]]] += weights[events[rank]] * (below - above)
            pairs[rows[events[rank]]] += weights[events[rank]] * surviving


@compiled
def _rank(ranked: Floats, count: int, value: float) -> int:
    """How many of the first `count` are below `value`."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ranked[middle] < value else (low, middle)
    return low
